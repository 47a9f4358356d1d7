"""The code of a logged model. MLflow copies this file into each one, and runs it to load it.

A request has a row for each user, with `user`, `rated` (item: value) or both. With an `item`
column, and optionally `time`, it asks for ratings instead of recommendations.
"""

import json
import sys
from typing import Any

import pandas as pd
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
        request, params = model_input.reset_index(drop=True), params or {}
        if "item" in request:
            ratings = self.model.predict(request["user"], request["item"], request.get("time"))
            return request[["user", "item"]].assign(rating=ratings)
        options = {key: list(params.get(key, [])) or None for key in ("allow", "deny")}
        n = int(params.get("n", 10))
        if "rated" not in request:
            return self.model.recommend(request["user"], n, **options)
        users = request["user"].fillna("new") if "user" in request else ["new"] * len(request)
        lists = [
            self.model.recommend(user, n, rated=_history(rated), **options)
            for user, rated in zip(users, request["rated"], strict=True)
        ]
        return pd.concat(lists or [self.model.recommend([])], ignore_index=True)


def _history(rated: Any) -> Any:
    if isinstance(rated, str):
        return json.loads(rated)
    return None if pd.api.types.is_scalar(rated) else rated


set_model(Served())
