"""What happens to the rows that cannot be read."""

from dataclasses import dataclass

from recsys.data.notes import Notes
from recsys.errors import RecsysError


@dataclass
class BadRows:
    """Stops at the first one, or counts them all if they are to be skipped."""

    skip: bool
    number: int = 0
    first: str = ""

    def add(self, number: int, fault: str) -> None:
        """`fault` says where the first of these rows is, and what is wrong with it."""
        if not number:
            return
        if not self.skip:
            times = ", or all times with --columns time=none" if ": the time in" in fault else ""
            raise RecsysError(
                f"{fault}. Correct it, or drop such rows with --skip-bad-rows{times}."
            )
        self.number += number
        self.first = self.first or fault

    def report(self, notes: Notes) -> None:
        sentence = f"Dropped {self.number:,} bad row(s). The first is in {self.first}."
        notes.count("bad_rows", self.number, sentence)
