"""Each client is built into a package, installed outside the checkout, and used from there."""

import importlib.util
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.clients.test_python_client import figures
from tests.support.models import make_profile
from tests.support.needs import need
from tests.support.sdk import ROOT

EXAMPLES = Path(__file__).with_name("examples")
HTTPX_AND_ITS_NEEDS = ("httpx", "httpcore", "h11", "anyio", "certifi", "idna", "typing_extensions")


def documented(language):
    """The manual's first example in that language."""
    return (ROOT / "docs/clients.md").read_text().split(f"```{language}\n")[1].split("```")[0]


@pytest.fixture
def call(agent, tmp_path):
    env = {"PATH": os.environ["PATH"], "HOME": tmp_path, "npm_config_update_notifier": "false"}
    env |= {"AGENTBILL_API_KEY": agent.key, "AGENTBILL_BASE_URL": agent.url}

    def call(*command, cwd=tmp_path, **more):
        finished = subprocess.run(command, cwd=cwd, env=env | more, capture_output=True, text=True, timeout=180)
        assert finished.returncode == 0, finished.stdout + finished.stderr
        return finished.stdout

    return call


def test_the_python_wheel_works_with_httpx_alone(call, agent, tmp_path):
    call(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT / "clients/python")
    venv.create(tmp_path / "venv", symlinks=True)
    python, (wheel,) = tmp_path / "venv/bin/python", tmp_path.glob("agentbill_client-*.whl")
    call(sys.executable, "-m", "pip", "--python", python, "install", "--no-index", "--no-deps", wheel)
    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    for name in HTTPX_AND_ITS_NEEDS:
        origin = Path(importlib.util.find_spec(name).origin)
        source = origin.parent if origin.stem == "__init__" else origin
        (packages / source.name).symlink_to(source)

    example = (EXAMPLES / "1-by-hand.py.txt").read_text().replace("agb_your_key", agent.key)
    call(python, "-c", "run_agent = str\n" + example)
    assert "12 units of 500 units" in call(tmp_path / "venv/bin/agentbill", "status", "job-142")
    call(python, "-c", documented("python"))
    assert figures(agent, "job-142") == (12 + 1 + 9, 0)
    assert (packages / "agentbill/py.typed").exists()


def test_the_node_package_runs_the_classic_example_as_written(call, agent, tmp_path):
    need(shutil.which("node") and shutil.which("npm"), "Node with npm")
    (tmp_path / "package.json").write_text("{}")
    package = call("npm", "pack", "--offline", "--silent", ROOT / "clients/node").strip()
    call("npm", "install", "--offline", "--no-audit", f"./{package}")
    (tmp_path / "example.mjs").write_text((EXAMPLES / "node.js.txt").read_text() + "async function runAgent() {}")
    call("node", "example.mjs")
    assert figures(agent, "job-142") == (12, 0)
    call("node", "--input-type=module", "-e", documented("js"))
    assert figures(agent, "job-142") == (12 + 1 + 9, 0)
    assert (tmp_path / "node_modules/agentbill/src/index.d.ts").exists()


def test_the_node_client_passes_its_own_tests(call, operator):
    need(shutil.which("node"), "Node")
    files = sorted((ROOT / "clients/node/test").glob("*.test.js"))
    report = call("node", "--test", *files, TEST_PROFILE=make_profile(operator)["id"])
    assert "fail 0" in report
    assert "pass 0" not in report
