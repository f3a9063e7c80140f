import pytest

from lmmcheck.validation.audit import runner as audited


@pytest.fixture(params=["oracle", "engine"])
def reference(request, monkeypatch):
    """Runs an audit's checks by each reference, without the oracle's slow search."""
    monkeypatch.setattr(audited, "MAX_ORACLE_SEARCH_ENTRY_COUNT", 0)
    if request.param == "engine":
        monkeypatch.setattr(audited, "MAX_ORACLE_ENTRY_COUNT", 0)
    return request.param
