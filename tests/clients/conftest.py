import pytest
from agentbill import AgentBillClient

from tests.clients.network import Network
from tests.gateway.conftest import gateway, server  # noqa: F401 (a server whose providers are the simulator)


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr("agentbill.exchange.FIRST_PAUSE_SECONDS", 0.005)
    monkeypatch.setattr("agentbill.outbox.PAUSE_SECONDS", 0.02)


@pytest.fixture
def network(agent):
    with Network(agent.url) as network:
        yield network


@pytest.fixture
def client(agent, network):
    with AgentBillClient(agent.key, base_url=network.url) as client:
        yield client
