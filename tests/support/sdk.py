import subprocess
from pathlib import Path

from tests.support.needs import need

ROOT = Path(__file__).parents[2]


def run_with_sdk(code, agent):
    """Runs Python code under the published SDK, pointed at the agent's server. Gives what it printed."""
    python = ROOT / ".venv-sdk/bin/python"
    need(python.exists(), "The published SDK (make .venv-sdk/.installed)")
    env = {"AGENTBILL_API_KEY": agent.key, "AGENTBILL_BASE_URL": agent.url}
    result = subprocess.run([python, "-"], input=code, env=env, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return result.stdout
