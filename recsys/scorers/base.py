"""What every kind of fitted model can do."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from recsys.arrays import Floats, Rows, Sparse, Times
from recsys.kernels.top import Barred, Lists, best_scores
from recsys.scorers.stored import Stored

_BLOCK_SCORES = 1 << 21


@dataclass(frozen=True, eq=False)
class Scorer(Stored, ABC):
    """Methods run on the calling thread; the `Recommender` calls them from several.

    A `history` has a row for each user and a column for each item, with values as in the data.
    """

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """The numbers of users and items."""

    @abstractmethod
    def predict(self, user: Rows, item: Rows, time: Times | None = None) -> Floats:
        """A finite, unclipped score for each pair. Row -1 is an unknown user or item."""

    @abstractmethod
    def scores(self, users: Rows) -> Floats:
        """A new users × items array, for known users."""

    @abstractmethod
    def fold_in(self, history: Sparse) -> "Scorer":
        """The same model, with the rows of `history` as its users."""

    @abstractmethod
    def similarity(self, item: int) -> Floats:
        """Of each item to this one."""

    def contributions(self, history: Sparse, items: Rows) -> Floats | None:
        """What each entry of one user's `history` adds to the score of each of `items`.

        An items × entries array, or None if the scores are no such sums.
        """
        return None

    def deviation(self, user: Rows, item: Rows, time: Times | None = None) -> Floats | None:
        """The standard deviation of each rating about its prediction, if the model knows it."""
        return None

    def top(self, users: Rows, barred: Barred, lists: Lists) -> None:
        """Fill `lists` with the best items of each of these known users."""
        size = max(_BLOCK_SCORES // self.shape[1], 1)
        for start in range(0, len(users), size):
            block = slice(start, start + size)
            mine = Lists(lists.items[block], lists.scores[block])
            best_scores(self.scores(users[block]), users[block], barred, mine)
