"""The code of a logged model. MLflow copies this file into each one, and runs it to load it.

A request has a row for each user, with `user`, `rated` (item: value) or both. With an `item`
column, and optionally `time`, it asks for ratings instead of recommendations.
"""

import json
import sys
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel, PythonModelContext


class Served(PythonModel):
    def load_context(self, context: PythonModelContext) -> None:
        # The model brings the library with it, for where that is not installed.
        sys.path.append(context.artifacts["library"])
        from recsys.recommender import Recommender

        self.model = Recommender.load(context.artifacts["model"])

    def predict(
        self, context: Any, model_input: pd.DataFrame, params: dict[str, Any] | None = None
    ) -> pd.DataFrame:
        request = model_input.reset_index(drop=True)
        try:
            if "item" in request:
                return self._ratings(request)
            return self._lists(request, params or {})
        except ValueError as error:
            # The server passes on the message of no other kind of error.
            raise MlflowException.invalid_parameter_value(str(error)) from error

    def _ratings(self, request: pd.DataFrame) -> pd.DataFrame:
        pairs = pd.DataFrame({name: _ids(request, name) for name in ("user", "item")})
        if pairs.isna().any(axis=None):
            raise ValueError("To predict ratings, give each row a `user` and an `item`.")
        return pairs.assign(
            rating=self.model.predict(pairs["user"], pairs["item"], request.get("time"))
        )

    def _lists(self, request: pd.DataFrame, params: dict[str, Any]) -> pd.DataFrame:
        options: dict[str, Any] = {k: list(params.get(k, [])) or None for k in ("allow", "deny")}
        n, users = int(params.get("n", 10)), _ids(request, "user")
        histories = [_history(rated) for rated in request.get("rated", [None] * len(request))]
        rows = list(zip(users, histories, strict=True))
        # MLflow drops the columns that it does not know, and with the last one the rows.
        if not rows or any(pd.isna(user) and rated is None for user, rated in rows):
            raise ValueError("Give each row a `user`, or the items that a new user has `rated`.")
        if all(rated is None for rated in histories):
            return self.model.recommend(users, n, **options)
        lists = (
            self.model.recommend("new" if pd.isna(user) else user, n, rated=rated, **options)
            for user, rated in rows
        )
        return pd.concat(lists, ignore_index=True)


def _ids(request: pd.DataFrame, name: str) -> pd.Series:
    """As text, and missing where a row has none."""
    from recsys.data.ids import as_text

    given = request.reindex(columns=[name])[name].dropna()
    # Where a row has none, pandas has made floats of the others.
    if given.dtype.kind == "f" and (given.abs() >= 2**53).any():
        raise ValueError(f"A `{name}` is too long for a number. Send it as text, in quotes.")
    return pd.Series(list(as_text(given)), given.index, object).reindex(request.index)


def _history(rated: Any) -> Any:
    rated = json.loads(rated) if isinstance(rated, str) and rated[:1] in "[{" else rated
    if pd.api.types.is_scalar(rated):
        return None if pd.isna(rated) else [rated]
    return {item: float(v) for item, v in rated.items()} if isinstance(rated, dict) else rated


set_model(Served())
