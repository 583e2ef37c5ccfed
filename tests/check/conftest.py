import pytest

from relucert_check.fast import engine, ranges, region


@pytest.fixture
def eager(monkeypatch):
    """The fast paths take even the smallest work, in this process."""
    monkeypatch.setattr(engine, "WORTHWHILE", 0)
    monkeypatch.setattr(ranges, "LONG", 1)
    monkeypatch.setattr(region, "MANY_LEAVES", 1)
    monkeypatch.setattr("relucert_check.fast.cores.cores", lambda: 1)
