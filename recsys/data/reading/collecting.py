"""Tables gathered into one set of entries."""

from collections.abc import Iterable

import numpy as np

from recsys.data import limits
from recsys.data.entries import Entries
from recsys.data.notes import Notes
from recsys.data.reading.cells import Chunk, chunks
from recsys.data.reading.faults import BadRows
from recsys.data.reading.feedback import feedback_of
from recsys.data.reading.numbering import Coded, Column, IdColumn, merge, without_point_zero
from recsys.data.reading.roles import VALUES, Roles, find_roles, roles_in_words
from recsys.data.reading.table import Table
from recsys.data.spec import DataSpec
from recsys.errors import RecsysError


def collect(train: Iterable[Table], test: Iterable[Table], spec: DataSpec, notes: Notes) -> Entries:
    """The rows of all the tables. The training tables alone say what kind of feedback they are."""
    collector = _Collector(spec, notes)
    collector.add_all(train, spec.first_rows)
    trained = collector.rows
    collector.add_all(test, None)
    return collector.entries(trained)


class _Collector:
    def __init__(self, spec: DataSpec, notes: Notes) -> None:
        self.spec, self.notes = spec, notes
        self.ids = {"user": IdColumn(), "item": IdColumn()}
        self.value, self.time = Column(np.float32), Column(np.int64)
        self.rows = 0
        self.first: tuple[Table, Roles] | None = None

    def add_all(self, tables: Iterable[Table], most: int | None) -> None:
        start, names, words = self.rows, [], ""
        bad = BadRows(self.spec.skip_bad_rows)
        for table in tables:
            names.append(table.name)
            if not any(table.sample):
                continue
            roles = self._roles(table)
            words = words or roles_in_words(table, roles)
            for remark in table.remarks:
                self.notes.say(remark)
            for chunk in chunks(table, roles, self.spec):
                room = limits.ROWS.most + 1 if most is None else most - self.rows
                bad.add(int(np.count_nonzero(chunk.bad < room)), chunk.fault)
                self._add(chunk, room)
                if self.rows == most:
                    break
            if self.rows == most:
                self.notes.say(f"Read only the first {most:,} rows.")
                break
        if not names:
            return
        what = names[0] if len(names) == 1 else f"{len(names):,} files, {names[0]} to {names[-1]}"
        if self.rows == start:
            raise RecsysError(f"There are no rows to read in {what}. {bad.first}".strip())
        self.notes.count("rows_read", self.rows - start, f"In {what}, {words}")
        bad.report(self.notes)

    def entries(self, trained: int) -> Entries:
        assert self.first
        table, roles = self.first
        value = self.value.array()
        feedback = feedback_of(value[:trained], table, roles, self.spec.feedback, self.notes)
        columns, ids = {"value": value}, {}
        merge(list(self.ids.values()))
        for role, column in self.ids.items():
            ids[role], columns[role] = without_point_zero(column.known), column.rows.array()
            if ids[role] is not column.known:
                self.notes.say(f"Read {role} ids such as 196.0 as whole numbers.")
                coded = ids[role].dictionary_encode()
                ids[role], columns[role] = coded.dictionary, coded.indices.to_numpy()[columns[role]]
        if "time" in roles:
            columns["time"] = self.time.array()
        if trained < self.rows:
            columns["given"] = np.repeat([False, True], [trained, self.rows - trained])
        return Entries(ids, columns, feedback)

    def _roles(self, table: Table) -> Roles:
        """Further tables must have the first one's roles, and without a header, in its order."""
        if self.first is None:
            self.first = table, find_roles(table, self.spec)
            return self.first[1]
        first, expected = self.first
        if not table.header and len(table.sample) == len(first.sample):
            return expected
        roles = find_roles(table, self.spec)
        for kinds in (("time",), VALUES):
            if bool(set(roles) & set(kinds)) != bool(set(expected) & set(kinds)):
                raise RecsysError(
                    f"Only one of {first.name} and {table.name} has a {kinds[0]} column. Give "
                    f"both the same columns, or use --columns {kinds[0]}=none."
                )
        return roles

    def _add(self, chunk: Chunk, room: int) -> None:
        columns = {name: column[:room] for name, column in chunk.columns.items()}
        rows = len(columns["user"])
        self.rows += rows
        limits.ROWS.check(self.rows, "The data")
        for role, column in self.ids.items():
            column.add(Coded(columns[role], chunk.ids[role]))
        if due := [column for column in self.ids.values() if column.due]:
            merge(due)
        self.value.add(columns["value"] if "value" in columns else np.ones(rows, np.float32))
        if "time" in columns:
            self.time.add(columns["time"])
