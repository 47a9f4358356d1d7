"""DuckDB, which sniffs separators and reads JSON."""

from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def cursor() -> "DuckDBPyConnection":
    return _database().cursor()


@cache
def _database() -> "DuckDBPyConnection":
    # Most files need no DuckDB, which takes longer to start than they take to read.
    import duckdb

    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    return duckdb.connect(config={**offline, "temp_directory": ""})
