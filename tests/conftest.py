import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def recsys_home(tmp_path_factory):
    """No test touches the user's own state."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RECSYS_HOME", str(tmp_path_factory.mktemp("home")))
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        patch.delenv("PREFECT_API_URL", raising=False)
        yield Path(os.environ["RECSYS_HOME"])


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data sets, which may not be redistributed."""
    if not os.environ.get("RECSYS_TEST_DATA"):
        pytest.skip("RECSYS_TEST_DATA is not set")
    return Path(os.environ["RECSYS_TEST_DATA"]).resolve()
