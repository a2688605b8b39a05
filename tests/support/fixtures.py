"""Tests share one database and one server, and stay apart by each having an account of its own."""

import uuid

import pytest
from django.core.management import call_command
from django.test import Client

from accounts.members import account_create
from tests.support.clients import PASSWORD, Operator
from tests.support.server import Server


@pytest.fixture(scope="session")
def db(database_url):
    """The migrated database. A test that uses it, even through another fixture, runs on both kinds."""
    call_command("migrate", verbosity=0)


@pytest.fixture(scope="session")
def server(db):
    """A real server on the shared database, with no Celery worker."""
    server = Server("--no-jobs").start()
    yield server
    server.stop()
    assert "Traceback" not in server.output(), server.output()


@pytest.fixture
def start_server(db):
    """Starts more servers: `start_server("--workers", "2", SOME_SETTING="value")`."""
    servers = []

    def start(*arguments, **env):
        servers.append(Server(*arguments, **env))
        return servers[-1].start()

    yield start
    for server in servers:
        server.kill()


@pytest.fixture
def new_install(tmp_path, new_database_url):
    """Settings for `start_server` that give an empty data folder and database, and the settings that we ship."""
    return {
        "AGENTBILL_HOME": tmp_path / "home",
        "DATABASE_URL": new_database_url(),
        "DJANGO_SETTINGS_MODULE": "agentbill_site.settings",
    }


@pytest.fixture
def new_owner(db):
    def create():
        name = uuid.uuid4().hex[:8]
        return account_create(actor="set-up", name=f"Team {name}", email=f"owner-{name}@example.com", password=PASSWORD)

    return create


@pytest.fixture
def owner(new_owner):
    """The owner of a new account."""
    return new_owner()


def signed_in(url, member):
    client = Client()
    client.force_login(member)
    return Operator(url, member, client.session.session_key)


@pytest.fixture
def operator(server, owner):
    return signed_in(server.url, owner)


@pytest.fixture
def stranger(server, new_owner):
    """The operator of another account."""
    return signed_in(server.url, new_owner())


@pytest.fixture
def agent(operator):
    return operator.agent()


@pytest.fixture
def admin_agent(operator):
    return operator.agent(scope="admin")
