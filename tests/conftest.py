"""Gives the tests a data folder and a database of their own. TEST_DATABASE=postgresql picks the second kind."""

import atexit
import os
import shutil
import tempfile

import django
import pytest
from hypothesis import settings

from tests.support import postgres
from tests.support.needs import need

ON_POSTGRES = os.environ.get("TEST_DATABASE") == "postgresql"
cluster = postgres.Postgres() if ON_POSTGRES and postgres.find_binaries() else None
if cluster:
    atexit.register(cluster.remove)

# Nothing from the developer's own installation may reach the tests.
for name in list(os.environ):
    if name.startswith(("AGENTBILL_", "SECRET_KEYRING", "CELERY_")):
        del os.environ[name]
os.environ["AGENTBILL_HOME"] = tempfile.mkdtemp(prefix="agentbill-tests-")
atexit.register(shutil.rmtree, os.environ["AGENTBILL_HOME"], ignore_errors=True)
os.environ["DATABASE_URL"] = cluster.new_database() if cluster else ""
os.environ["DJANGO_SETTINGS_MODULE"] = "tests.support.settings"
os.environ["PYTHONPATH"] = os.path.dirname(os.path.dirname(__file__))  # noqa: PTH120
# No test may reach a real provider. Nothing listens on port 9; a test that needs an answer uses the simulator.
PROVIDERS = ("openai", "anthropic", "openrouter", "google", "deepseek", "opencode-go")
os.environ["AGENTBILL_PROVIDER_ORIGINS"] = ",".join(f"{name}=http://127.0.0.1:9" for name in PROVIDERS)
django.setup()

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

pytest_plugins = ["tests.support.fixtures", "tests.support.browser", "tests.support.simulator"]


@pytest.fixture(scope="session")
def database_url():
    need(cluster or not ON_POSTGRES, "PostgreSQL")
    return os.environ["DATABASE_URL"]


@pytest.fixture
def new_database_url(database_url):
    return lambda: cluster.new_database() if cluster else ""


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Marks the browser tests. The run on PostgreSQL leaves out what does not depend on the database."""
    for item in items:
        if "page" in item.fixturenames:
            item.add_marker("browser")
    if ON_POSTGRES:
        items[:] = [item for item in items if "database_url" in item.fixturenames]
