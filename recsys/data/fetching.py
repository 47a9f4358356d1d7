"""One URL to one verified file in the cache."""

import hashlib
import json
import logging
import os
import re
import time
from collections.abc import Callable
from email.utils import parsedate_tz
from pathlib import Path
from urllib.parse import urlsplit

import httpx
from filelock import FileLock

from recsys.atomic import atomic
from recsys.data import limits
from recsys.data.sources import Source, file_name
from recsys.data.unpacking import first_bytes
from recsys.errors import RecsysError
from recsys.home import cache
from recsys.redaction import redact, redact_record

PAUSES = (0.5, 2.0)
"""Seconds before each further try."""

log = logging.getLogger("recsys")
# httpx logs the whole URL of each request.
logging.getLogger("httpx").addFilter(redact_record)


class _Failure(Exception):
    def __init__(self, reason: str, passing: bool = False) -> None:
        self.reason, self.passing = reason, passing


def fetch(source: Source, public: bool, progress: Callable[[int, int | None], None]) -> Path:
    """The cached file, downloaded first if it is missing, damaged or has changed on the server.

    A `public` set comes from `RECSYS_MIRROR` where that is set, and may be put in place by hand.
    """
    folder = cache() / "downloads" / hashlib.sha256(source.url.encode()).hexdigest()[:16]
    target = folder / file_name(source.url)
    url = _mirrored(source.url) if public else source.url
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if source.checksum and target.exists() and _matches(target, source.checksum):
            return target
        try:
            _with_retries(lambda: _transfer(url, source.checksum, target, progress))
        except _Failure as failure:
            problem = f"Cannot download {redact(url)}: {redact(failure.reason)}."
            # A published set does not change, but the user's own data must not go stale unseen.
            if public and not source.checksum and target.exists():
                log.warning("%s Using the copy at %s.", problem, target)
                return target
            advice = f"save it as {target}, or set RECSYS_MIRROR" if public else "give its path"
            raise RecsysError(f"{problem} Try again, or get it by hand and {advice}.") from None
    return target


def _mirrored(url: str) -> str:
    mirror = os.environ.get("RECSYS_MIRROR")
    return mirror.rstrip("/") + urlsplit(url).path if mirror else url


def _with_retries(attempt: Callable[[], None]) -> None:
    for pause in PAUSES:
        try:
            return attempt()
        except _Failure as failure:
            if not failure.passing:
                raise
            log.info("The download failed (%s). Trying again.", redact(failure.reason))
            time.sleep(pause)
    return attempt()


def _transfer(
    url: str, checksum: str | None, target: Path, progress: Callable[[int, int | None], None]
) -> None:
    record = target.parent.with_suffix(".json")
    have = target.exists() and record.exists() and not checksum
    known = json.loads(record.read_bytes()) if have else {}
    headers = {"Accept-Encoding": "identity"}
    if "etag" in known:
        headers["If-None-Match"] = known["etag"]
    try:
        with httpx.stream("GET", url, headers=headers, follow_redirects=True, timeout=30) as reply:
            if known and reply.status_code == httpx.codes.NOT_MODIFIED:
                return
            _check_reply(reply, url)
            version = _version(reply)
            if known and version == known:
                return
            with atomic(target) as draft:
                _save(reply, draft, progress)
                _verify(draft, checksum)
                record.unlink(missing_ok=True)
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, UnicodeError):
        # Their messages quote pieces of the URL, which may be pieces of a password.
        raise _Failure("it is not a valid URL; percent-encode any password in it") from None
    except httpx.HTTPError as error:
        reason = str(error).rstrip(".") or type(error).__name__
        raise _Failure(reason, passing="CERTIFICATE" not in reason) from None
    with atomic(record) as draft:
        draft.write_text(json.dumps(version))


def _check_reply(reply: httpx.Response, url: str) -> None:
    if (status := reply.status_code) != httpx.codes.OK:
        reason = f"the server answered {status} {httpx.codes.get_reason_phrase(status)}"
        raise _Failure(reason, passing=status >= 500 or status in (408, 429))
    if url.lower().startswith("https:") and reply.url.scheme != "https":
        raise _Failure("it redirects to a connection that is not verified")


def _version(reply: httpx.Response) -> dict[str, str]:
    """The headers that change when the file does. Empty if the server gives none to trust."""
    headers = reply.headers
    if "etag" in headers:
        return {"etag": headers["etag"]}
    modified, now = (parsedate_tz(headers.get(name, "")) for name in ("last-modified", "date"))
    # Dates count whole seconds, so a file written just now could change again and keep its date.
    if modified and now and modified[:6] < now[:6]:
        return {name: headers.get(name, "") for name in ("last-modified", "content-length")}
    return {}


def _save(reply: httpx.Response, draft: Path, progress: Callable[[int, int | None], None]) -> None:
    total = int(reply.headers.get("content-length", 0)) or None
    limits.UNPACKED.check(total or 0, draft.name)
    with draft.open("wb") as file:
        try:
            for block in reply.iter_bytes():
                file.write(block)
                limits.UNPACKED.check(file.tell(), draft.name)
                progress(reply.num_bytes_downloaded, total)
        except httpx.TransportError:
            reason = f"it was cut short after {file.tell():,} bytes, so no checksum can match"
            raise _Failure(reason, passing=True) from None


def _verify(draft: Path, checksum: str | None) -> None:
    start = first_bytes(draft)
    page = re.match(rb"\W*<(!doctype|html|head|body|\?xml)", start, re.IGNORECASE)
    if checksum and not _matches(draft, checksum):
        what = "a web page" if page else "the file"
        raise _Failure(f"{what} came, whose checksum is not {checksum}", passing=not page)
    if page or not start:
        raise _Failure(f"the server sent {'a web page' if page else 'nothing'}, not data")


def _matches(path: Path, checksum: str) -> bool:
    algorithm, _, expected = checksum.partition(":")
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False))
    return digest.hexdigest() == expected
