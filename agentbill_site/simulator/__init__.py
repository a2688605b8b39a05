"""Simulated model providers on loopback, for tests, benchmarks and the demo. docs/simulator.md is the manual.

It shares no code with the product's registry or prices, so that its bill is an independent judge of the ledger.
"""

from agentbill_site.simulator.server import Simulator

__all__ = ["Simulator"]
