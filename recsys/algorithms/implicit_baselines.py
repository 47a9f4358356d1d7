"""Trained by the implicit library, with its own defaults, then exported as `Factors`."""

from abc import abstractmethod
from itertools import count
from typing import Any

from scipy.sparse import csr_matrix

from recsys.algorithms.base import SIGNAL, Algorithm, Between, Context, Epoch, param
from recsys.data.interactions import Interactions
from recsys.errors import RecsysError
from recsys.scorers.factors import Factors, Side
from recsys.scorers.least_squares import Confidence
from recsys.scorers.signal import Signal, SignalKind


class ImplicitBaseline(Algorithm):
    role = "baseline"

    factors: int = param(100, "The length of each vector.", [16, 32, 64, 128], ge=1, le=1024)
    epochs: int
    signal: SignalKind = param("seen", SIGNAL, ["seen", "liked", "value", "log"])

    @abstractmethod
    def estimator(self, **shared: Any) -> Any:
        """The library's model, not yet fitted."""

    @abstractmethod
    def rule(self, signal: Signal) -> Confidence: ...

    def fit(self, train: Interactions, context: Context) -> Factors:
        from implicit.recommender_base import ModelFitError

        signal, epoch = Signal.of(self.signal, train), count(1)
        estimator = self.estimator(
            factors=self.factors,
            iterations=self.epochs,
            num_threads=context.workers.threads,
            random_state=context.seed,
        )

        def model() -> Factors:
            users, items = estimator.user_factors, estimator.item_factors
            return Factors(Side.of_factors(users), Side.of_factors(items), self.rule(signal))

        try:
            estimator.fit(
                csr_matrix(signal(train.by_user)),
                show_progress=False,
                callback=lambda *_: context.on_epoch(Epoch(next(epoch), self.epochs, None, model)),
            )
        except ModelFitError:
            raise RecsysError(f"{self.name} diverged. Lower lr, or raise reg.") from None
        return model()


class ImplicitALSBaseline(ImplicitBaseline):
    """implicit's AlternatingLeastSquares. Its confidence is alpha × signal, not 1 + that."""

    name = "implicit-als"

    reg: float = param(0.01, "The penalty.", Between(1.0, 1000.0), ge=0)
    alpha: float = param(1.0, "The confidence per unit of signal.", Between(1.0, 50.0), gt=0)
    epochs: int = param(15, "Passes over the data.", ge=1)

    def estimator(self, **shared: Any) -> Any:
        from implicit.cpu.als import AlternatingLeastSquares

        return AlternatingLeastSquares(regularization=self.reg, alpha=self.alpha, **shared)

    def rule(self, signal: Signal) -> Confidence:
        return Confidence(signal, self.alpha, self.reg, base=0.0)


class ImplicitBPRBaseline(ImplicitBaseline):
    """implicit's BayesianPersonalizedRanking. It runs on one thread, as more would race."""

    name = "implicit-bpr"

    reg: float = param(0.01, "The penalty.", Between(0.0005, 0.1), ge=0)
    lr: float = param(0.01, "The step size.", Between(0.002, 0.1), gt=0)
    epochs: int = param(100, "Passes over the data.", ge=1)

    def estimator(self, **shared: Any) -> Any:
        from implicit.cpu.bpr import BayesianPersonalizedRanking

        return BayesianPersonalizedRanking(
            regularization=self.reg, learning_rate=self.lr, **shared | {"num_threads": 1}
        )

    def rule(self, signal: Signal) -> Confidence:
        # The library cannot fold a user in, so least squares stands in for its loss.
        return Confidence(signal, alpha=1.0, reg=10.0)
