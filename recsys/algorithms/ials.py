import numpy as np

from recsys.algorithms.alternation import alternate
from recsys.algorithms.base import SIGNAL, Algorithm, Between, Context, param
from recsys.data.interactions import Interactions
from recsys.scorers.factors import Factors
from recsys.scorers.least_squares import Confidence
from recsys.scorers.signal import Signal, SignalKind


class ImplicitALS(Algorithm):
    """Alternating least squares for implicit feedback (Hu, Koren and Volinsky, 2008).

        Σ over all pairs of c (x − pᵤ·qᵢ)² + Σ over users and items of reg c̄^nu ‖p‖²

    x is 1 where there is a signal and 0 elsewhere, and the confidence c is 1 + alpha × signal.
    c̄ is its mean over a user's or an item's pairs: nu = 1 is the frequency-scaled penalty of
    Rendle et al., 2022.
    """

    name = "ials"
    shards = True

    factors: int = param(64, "The length of each vector.", [16, 32, 64, 128], ge=1, le=1024)
    reg: float | None = param(
        None, "The penalty. By default it grows with the data.", Between(1.0, 1000.0), ge=0
    )
    alpha: float = param(5.0, "The extra confidence per unit of signal.", Between(0.1, 50.0), ge=0)
    nu: float = param(0.0, "How far the penalty follows frequency.", [0.0, 1.0], ge=0, le=1)
    signal: SignalKind = param("seen", SIGNAL, ["seen", "liked", "value", "log"])
    epochs: int = param(8, "Passes over the data.", ge=1)

    def fit(self, train: Interactions, context: Context) -> Factors:
        signal = Signal.of(self.signal, train)
        context.facts["reg"] = reg = (
            self._noise_level(train, signal) if self.reg is None else self.reg
        )
        rule = Confidence(signal, self.alpha, reg, self.nu, exact=True)
        return alternate(train, rule, context, rank=self.factors, epochs=self.epochs, spread=1.0)

    def _noise_level(self, train: Interactions, signal: Signal) -> float:
        """The penalty removes each direction whose singular value is below it.

        Chance alone gives singular values that grow as the root of a typical entry's numbers of
        neighbours in its row and its column.
        """
        of_user, of_item = (np.diff(matrix.indptr) for matrix in (train.by_user, train.by_item))
        # A geometric mean for users, so that one crawler does not set the level for everyone.
        in_row = np.exp(np.average(np.log(of_user), weights=of_user))
        neighbours = in_row + np.average(of_item, weights=of_item)
        confidence = 1 + self.alpha * signal.weights(train.by_user.data).mean()
        return float(0.6 * confidence * np.sqrt(neighbours))
