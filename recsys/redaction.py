"""Keeps the secrets in URLs out of logs, parameters, errors and reports."""

import logging
import re

_URL = re.compile(r"(?<=://)[^\s\"<>]+")
# A password may hold a bare `@`, `/`, `?` or `#`; a token may stand alone, with no colon.
_LOGIN = re.compile(r"^(?:[^/:@]*:(?!\d+/).*|[^/?]*)@")
# Signed links name their secrets in too many ways to list, so the whole query goes.
_QUERY = re.compile(r"([?#]).*?(?=['.,:;)\]]*$)")


def redact(text: str) -> str:
    """`text` with the login, the query and the fragment of each URL replaced by `***`."""
    return _URL.sub(lambda url: _QUERY.sub(r"\1***", _LOGIN.sub("***@", url[0]), count=1), text)


def redact_record(record: logging.LogRecord) -> bool:
    """A logging filter, for libraries that log whole URLs."""
    record.msg, record.args = redact(record.getMessage()), None
    return True
