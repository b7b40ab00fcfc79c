import pytest


@pytest.fixture(autouse=True)
def _own_instrument_locks(monkeypatch, tmp_path_factory):
    monkeypatch.setattr("physrc.acquisition.instrument_lock.INSTRUMENT_LOCKS", tmp_path_factory.getbasetemp())


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.nc"
