"""The `agentbill` command."""
