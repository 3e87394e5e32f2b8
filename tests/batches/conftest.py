import pytest

from astromesh_adk._http import retries


@pytest.fixture
def impatient(monkeypatch):
    """Shrinks the two minutes for which a refusing server is waited for."""
    monkeypatch.setattr(retries, "PATIENCE", 0.3)
    monkeypatch.setattr(retries, "LONGEST_BACKOFF", 0.05)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "job.db"
