import pytest

from tests.gateway.calls import Gateway
from tests.support.fixtures import signed_in
from tests.support.server import Server


@pytest.fixture(scope="package")
def server(db, running_simulator):
    """Takes the place of the shared server here, with its providers pointed at the simulator."""
    server = Server("--no-jobs", **running_simulator.env).start()
    yield server
    server.stop()
    assert "Traceback" not in server.output(), server.output()


@pytest.fixture(scope="package")
def second_server(server, running_simulator):
    second = Server("--no-jobs", **running_simulator.env).start()
    yield second
    second.stop()
    assert "Traceback" not in second.output(), second.output()


@pytest.fixture
def gateway(server, simulator, owner):
    """`gateway(mode, ceiling=, **profile fields)` makes a profile at Claude Sonnet 4.6's prices and a key for it."""
    operator = signed_in(server.url, owner)
    return lambda *mode, **fields: Gateway(operator, *mode, **fields)
