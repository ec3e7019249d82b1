import pytest


@pytest.fixture
def cold_cache(tmp_path, monkeypatch):
    """No description that an earlier run kept."""
    monkeypatch.setattr("skillyard_core.cache.cache_folder", lambda: tmp_path / "cache")
