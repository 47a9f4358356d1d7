import pytest


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes to a file under the test's folder, and returns its path."""

    def write(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def said(caplog):
    """What has been logged so far, by any library."""
    caplog.set_level("INFO")
    caplog.set_level("INFO", "recsys")
    return lambda: "\n".join(caplog.messages)
