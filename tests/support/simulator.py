"""Fixtures for the provider simulator."""

import pytest
from django.test import override_settings

from agentbill_site.simulator import Simulator


@pytest.fixture(scope="session")
def running_simulator():
    """Keeps its ports for the whole run, so a long-lived server can be given `**running_simulator.env`."""
    with Simulator() as simulator:
        yield simulator


@pytest.fixture
def simulator(running_simulator):
    """A simulator with no rules, log or bill. Code that runs in this process is pointed at it."""
    running_simulator.reset()
    origins, custom = running_simulator.provider_origins, running_simulator.origin("custom")
    with override_settings(PROVIDER_ORIGINS=origins, PRIVATE_UPSTREAMS=[custom]):
        yield running_simulator
    running_simulator.release()
