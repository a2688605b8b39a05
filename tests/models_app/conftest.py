import os
import subprocess

import pytest
from django.conf import settings

from agentbill_site.management.commands.serve import JOBS
from catalog import fetching
from catalog.models import ForcedRefresh, ModelList
from catalog.sources import PUBLIC
from tests.support.fixtures import signed_in
from tests.support.server import Server, eventually


def beside_the_tests(home):
    """Settings for a server that shares the tests' database and secrets, but has a broker of its own."""
    return {
        "AGENTBILL_HOME": home,
        "DATABASE_URL": os.environ["DATABASE_URL"] or f"sqlite:///{settings.DATABASES['default']['NAME']}",
        "AGENTBILL_SECRET_KEY": settings.SECRET_KEY,
        "SECRET_KEYRING_FILE": settings.SECRET_KEYRING_FILE,
    }


@pytest.fixture(scope="package")
def working_server(db, running_simulator, tmp_path_factory):
    """A real server and Celery worker on the simulator. No beat, which would fetch the catalog in mid-test."""
    home = tmp_path_factory.mktemp("working")
    server = Server("--no-jobs", **beside_the_tests(home), **running_simulator.env)
    with subprocess.Popen(JOBS["Celery worker"], env=server.env, stdout=server.log, stderr=server.log) as worker:
        try:
            server.start()
            eventually(lambda: any((home / "broker").glob("*.exchange")), seconds=90)
            yield server
        finally:
            worker.kill()
            server.kill()
    assert "Traceback" not in server.output(), server.output()


@pytest.fixture
def operator(working_server, simulator, owner):
    return signed_in(working_server.url, owner)


@pytest.fixture
def stranger(working_server, new_owner):
    return signed_in(working_server.url, new_owner())


@pytest.fixture(autouse=True)
def no_catalog(db):
    """Every account shares the public list, so each test starts and ends without one."""
    ForcedRefresh.objects.all().delete()
    ModelList.objects.all().delete()
    yield
    ModelList.objects.all().delete()


@pytest.fixture
def publish(simulator):
    """Makes a list OpenRouter's, by default the simulator's own, and has it in the cache."""

    def publish(models=None):
        if models:
            simulator.set_models("openrouter", models)
        PUBLIC.row().delete()
        fetching.claim_due([PUBLIC])
        fetching.fetch(PUBLIC)
        assert PUBLIC.row().get().model_count

    return publish
