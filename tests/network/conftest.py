import pytest

from astromesh_adk._http import retries


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(retries, "_FIRST_BACKOFF", 0.01)
