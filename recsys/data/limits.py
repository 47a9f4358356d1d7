"""How much input is accepted. Each limit is far above real use, and is checked while reading."""

from typing import NamedTuple

from recsys.errors import TooLargeError


class Limit(NamedTuple):
    most: int
    unit: str
    advice: str

    def check(self, amount: float, where: str) -> None:
        if amount > self.most:
            raise TooLargeError(
                f"{where} is over the limit of {self.most:,} {self.unit}. {self.advice}"
            )


ROWS = Limit(2_000_000_000, "rows", "Use --first-rows.")
IDS = Limit(500_000_000, "distinct ids", "Use --first-rows.")
ID_LENGTH = Limit(4096, "bytes in an id", "Name the id columns with --columns.")
LINE = Limit(16 << 20, "bytes in a line", "Save it as a table, with one row per line.")
UNPACKED = Limit(256 << 30, "bytes", "Unpack or download it yourself, and give the path.")
PACKING = Limit(500, "times its packed size", "If it is sound, unpack it and give the path.")
MEMBERS = Limit(100_000, "files", "Give the file or folder that holds the ratings.")
