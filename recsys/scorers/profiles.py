"""A user's profile is a weighted sum of the feature vectors of their items."""

from dataclasses import dataclass

import numpy as np

from recsys.arrays import Floats, Rows, Sparse
from recsys.scorers.links import Links, distinct, pair_sums
from recsys.scorers.neighbours import OwnResiduals
from recsys.scorers.signal import Signal
from recsys.scorers.similarity import cosines


@dataclass(frozen=True, eq=False)
class ProfileLinks(Links):
    """`users` holds the histories, and `right` the features, terms × items."""

    def left(self, users: Rows) -> Sparse:
        return self.signal(self.users[users]) @ self.by_item

    def contributions(self, history: Sparse, items: Rows) -> Floats:
        alike = (self.by_item[items] @ self.by_item[history.indices].T).toarray()
        return np.asarray(alike * self.signal.weights(history.data))


@dataclass(frozen=True, eq=False)
class ProfileRatings(OwnResiduals):
    """Every rated item is a neighbour, as near as the cosine of the two feature vectors."""

    features: Sparse
    """Items × terms."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(self.features.shape[0] == self.shape[1], "features for each item")

    def sums(self, user: Rows, item: Rows) -> Floats:
        users, row = distinct(user)
        errors = self.residuals[users]
        profiles = (weights @ self.features for weights in (errors, Signal("seen")(errors)))
        return np.stack([pair_sums(profile, row, self.features, item)[0] for profile in profiles])

    def similarity(self, item: int) -> Floats:
        return cosines(self.features, item)
