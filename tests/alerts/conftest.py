import pytest

from budgets.alerts.models import Channel
from tests.models_app.conftest import beside_the_tests
from tests.support.fixtures import signed_in
from tests.support.receivers import MailReceiver, WebhookReceiver
from tests.support.server import Server


@pytest.fixture(scope="module")
def receivers():
    with WebhookReceiver() as webhooks, MailReceiver() as mail:
        yield webhooks, mail


@pytest.fixture
def receiver(receivers, db):
    receivers[0].received.clear()
    receivers[0].statuses.clear()
    yield receivers[0]
    Channel.objects.all().delete()


@pytest.fixture(scope="module")
def alerting_server(db, receivers, tmp_path_factory):
    """A real server with its Celery worker and beat."""
    env = beside_the_tests(tmp_path_factory.mktemp("alerting")) | receivers[0].env | receivers[1].env
    server = Server(**env).start()
    yield server
    server.stop()
    assert "Traceback" not in server.output(), server.output()


@pytest.fixture
def operator(alerting_server, owner):
    return signed_in(alerting_server.url, owner)
