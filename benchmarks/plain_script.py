"""The peer of a whole run: Surprise's SVD and implicit's ALS under Prefect and MLflow.

python plain_script.py RATINGS.csv     validate, refit, test and log both models
python plain_script.py                 an empty flow that opens MLflow
"""

import json
import sys

import mlflow
from prefect import flow, task
from prefect.cache_policies import NO_CACHE

step = task(cache_policy=NO_CACHE, persist_result=False)
K = 10


def split(table):
    """Hold out each user's latest fifth."""
    latest = table.groupby("user")["time"].rank(method="first", pct=True) > 0.8
    return table[~latest], table[latest]


def as_matrix(table, shape):
    import numpy as np
    from scipy.sparse import csr_matrix

    return csr_matrix((np.ones(len(table), np.float32), (table["user"], table["item"])), shape)


def fit_svd(train, shape):
    """Returns factors with the biases as extra columns."""
    import numpy as np
    from surprise import SVD, Dataset, Reader

    data = Dataset.load_from_df(train[["user", "item", "rating"]], Reader()).build_full_trainset()
    model = SVD(64, 15, random_state=0).fit(data)
    p, q = (np.zeros((count, 66), np.float32) for count in shape)
    p[:, 65] = q[:, 64] = 1
    users = [data.to_raw_uid(row) for row in data.all_users()]
    items = [data.to_raw_iid(row) for row in data.all_items()]
    p[users, :65], q[items, :64], q[items, 65] = np.c_[model.pu, model.bu], model.qi, model.bi
    p[:, 64] += data.global_mean
    return p, q


def fit_als(train, shape):
    from implicit.cpu.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(64, 50, alpha=6, iterations=8, random_state=0)
        model.fit(as_matrix(train, shape), show_progress=False)
    return model.user_factors, model.item_factors


def score(p, q, train, test, shape, predicts):
    import numpy as np
    from implicit.cpu.topk import topk

    liked = as_matrix(test[test["rating"] >= 4], shape)
    users = np.flatnonzero(liked.getnnz(axis=1))
    lists, _ = topk(q, p[users], K, filter_query_items=as_matrix(train, shape)[users])
    hits = liked[users[:, None], lists].toarray()
    wanted, ranks = liked.getnnz(axis=1)[users], np.arange(1, K + 1)
    gains = 1 / np.log2(ranks + 1)
    found = {
        "ndcg_at_10": hits @ gains / gains.cumsum()[wanted.clip(max=K) - 1],
        "precision_at_10": hits,
        "recall_at_10": hits.sum(axis=1) / wanted,
        "map_at_10": (hits * hits.cumsum(axis=1) / ranks).sum(axis=1) / wanted,
        "mrr_at_10": (hits / ranks).max(axis=1),
        "hit_rate_at_10": hits.max(axis=1),
    }
    if predicts:
        errors = np.einsum("ij,ij->i", p[test["user"]], q[test["item"]]).clip(1, 5) - test["rating"]
        found |= {"rmse": np.sqrt(np.mean(errors**2)), "mae": np.abs(errors)}
    return {name: float(np.mean(values)) for name, values in found.items()}


class Logged(mlflow.pyfunc.PythonModel):
    def __init__(self, p, q):
        self.p, self.q = p, q

    def predict(self, context, model_input, params=None):
        return (self.p[model_input] @ self.q.T).argsort(axis=1)[:, : -K - 1 : -1]


@step
def preprocess(path):
    import pandas as pd

    table = pd.read_csv(path, dtype={"user": str, "item": str})
    for column in ("user", "item"):
        table[column] = pd.factorize(table[column])[0]
    table.to_parquet(prepared := f"{path}.parquet")
    return prepared


@step
def train_and_evaluate(prepared, name):
    import pandas as pd

    table, fit = pd.read_parquet(prepared), {"svd": fit_svd, "als": fit_als}[name]
    shape = table["user"].max() + 1, table["item"].max() + 1
    train, test = split(table)
    inner, validation = split(train)
    with mlflow.start_run(run_name=name, nested=True):
        checked = score(*fit(inner, shape), inner, validation, shape, name == "svd")
        factors = fit(train, shape)
        found = score(*factors, train, test, shape, name == "svd")
        mlflow.log_params({"model": name, "factors": 64})
        mlflow.log_metrics(found | {f"validation_{key}": value for key, value in checked.items()})
        mlflow.pyfunc.log_model(
            name="model", python_model=Logged(*factors), pip_requirements=["numpy"]
        )
    return found


@flow
def compare(path: str | None):
    with mlflow.start_run():
        prepared = path and preprocess(path)
        names = ("svd", "als") if path else ()
        return [{"model": name, "metrics": train_and_evaluate(prepared, name)} for name in names]


if __name__ == "__main__":
    print(json.dumps({"results": compare(sys.argv[1] if sys.argv[1:] else None)}))
