import pytest

from relucert_check.fast import engine, graph, program, region


@pytest.fixture
def eager(monkeypatch):
    """The fast paths take even the smallest work, in this process."""
    monkeypatch.setattr(engine, "WORTHWHILE", 0)
    monkeypatch.setattr(program, "LONG", 1)
    monkeypatch.setattr(graph, "LONG", 2)
    monkeypatch.setattr(graph, "SHORT", 2)
    monkeypatch.setattr(region, "MANY_LEAVES", 1)
    monkeypatch.setattr("relucert_check.fast.cores.cores", lambda: 1)
