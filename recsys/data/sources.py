"""Public data sets by name: where they are published, and their checksums."""

import re
from typing import NamedTuple
from urllib.parse import unquote

from recsys.redaction import redact

DEMO = "demo"


class Source(NamedTuple):
    url: str
    checksum: str | None = None
    """`algorithm:hex`. Without one, the server is asked for changes on each run."""
    columns: str | None = None
    """The order of the columns, where the file has no header."""


_GROUPLENS = "https://files.grouplens.org/datasets"
_MOVIELENS = {
    "ml-100k": "sha256:50d2a982c66986937beb9ffb3aa76efe955bf3d5c6b761f4e3a7cd717c6a3229",
    "ml-1m": "sha256:a6898adb50b9ca05aa231689da44c217cb524e7ebd39d264c56e2832f2c54e20",
    "ml-10m": "md5:ce571fd55effeba0271552578f2648bd",
    "ml-20m": "sha256:96f243c338a8665f6bcc89c53edf6ee39162a846940de6b7c8c48aeada765ff3",
    "ml-25m": "sha256:8b21cfb7eb1706b4ec0aac894368d90acf26ebdfb6aced3ebd4ad5bd1eb9c6aa",
    "ml-32m": "md5:d472be332d4daa821edc399621853b57",
    "ml-latest-small": "sha256:696d65a3dfceac7c45750ad32df2c259311949efec81f0f144fdfb91ebc9e436",
}
SOURCES = {
    name: Source(f"{_GROUPLENS}/movielens/{name}.zip", checksum)
    for name, checksum in _MOVIELENS.items()
} | {
    "lastfm": Source(
        f"{_GROUPLENS}/hetrec2011/hetrec2011-lastfm-2k.zip", "md5:296d61afe4e8632b173fc2dd3be20ce2"
    )
}

_MCAULEY = "https://mcauleylab.ucsd.edu/public_datasets/data"
_AMAZON = {
    "2014": Source(
        "https://snap.stanford.edu/data/amazon/productGraph/categoryFiles/ratings_{}.csv",
        columns="user,item,rating,time",
    ),
    "2018": Source(
        f"{_MCAULEY}/amazon_v2/categoryFilesSmall/{{}}.csv", columns="item,user,rating,time"
    ),
    "2023": Source(f"{_MCAULEY}/amazon_2023/benchmark/0core/rating_only/{{}}.csv.gz"),
    "2023-5core": Source(f"{_MCAULEY}/amazon_2023/benchmark/5core/rating_only/{{}}.csv.gz"),
}
NAMES = [DEMO, *SOURCES, *(f"amazon-{release}-Electronics" for release in _AMAZON)]
"""For help and suggestions. Any of Amazon's categories may stand in place of Electronics."""


def named(name: str) -> Source | None:
    """The public set of that name, if there is one."""
    amazon = re.fullmatch(rf"amazon-({'|'.join(_AMAZON)})-(\w+)", name, re.ASCII)
    if amazon is None:
        return SOURCES.get(name)
    source, category = _AMAZON[amazon[1]], amazon[2]
    if category.islower():
        category = category.title().replace("_And_", "_and_").replace("_For_", "_for_")
    return source._replace(url=source.url.format(category))


def is_url(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def file_name(url: str) -> str:
    """The last step of a URL's path: safe as a file name, and free of the URL's secrets."""
    path = re.split(r"[?#;]", redact(re.sub(r'[\s"<>]', "_", url)).partition("://")[2])[0]
    name = unquote(path.rstrip("/").rpartition("/")[2]) if "/" in path.rstrip("/") else ""
    return re.sub(r"[^\w.-]+", "-", name)[-60:].strip("-.") or "data"
