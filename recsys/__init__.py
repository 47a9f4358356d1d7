"""Recommenders for ratings and implicit feedback: `load` data, `fit` a model, `evaluate` it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Names load on first use, so that `recsys --help` does not wait for NumPy and numba.
_MODULES = {
    "Interactions": "recsys.data.interactions",
    "Recommender": "recsys.recommender",
    "RecsysError": "recsys.errors",
    "evaluate": "recsys.evaluation.protocol",
    "fit": "recsys.training",
    "load": "recsys.data.loading",
    "split": "recsys.data.splitting",
}
__all__ = ["Interactions", "Recommender", "RecsysError", "evaluate", "fit", "load", "split"]

if TYPE_CHECKING:
    from recsys.data.interactions import Interactions
    from recsys.data.loading import load
    from recsys.data.splitting import split
    from recsys.errors import RecsysError
    from recsys.evaluation.protocol import evaluate
    from recsys.recommender import Recommender
    from recsys.training import fit


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'recsys' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
