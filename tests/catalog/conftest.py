import pytest

from catalog import fetching
from catalog.models import ForcedRefresh, ModelList
from catalog.sources import PUBLIC, Source


def forget_everything():
    ModelList.objects.all().delete()
    ForcedRefresh.objects.all().delete()


@pytest.fixture
def empty_catalog(db, simulator):
    """The public list belongs to no account, so these tests start and end without one."""
    forget_everything()
    yield
    forget_everything()


@pytest.fixture
def load(empty_catalog, simulator, owner):
    """Has the simulator serve a list, fetches it, and gives its source."""

    def fetch(provider="openrouter", models=None):
        source = PUBLIC if provider == "openrouter" else Source(provider, owner.account_id, f"cred_{provider}", 1)
        if models is not None:
            simulator.set_models(provider, models)
        source.row().delete()
        assert fetching.claim_due([source]) == [source]
        fetching.fetch(source, key="sk-test")
        return source

    return fetch
