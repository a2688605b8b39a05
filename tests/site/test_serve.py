"""`agentbill-server serve`: the first start, its jobs, and bad settings."""

import os
import re
import shutil
import signal
import sqlite3
import subprocess
from pathlib import Path

import pytest

from budgets.models import Call
from tests import conftest
from tests.support.clients import PASSWORD, Agent
from tests.support.needs import need
from tests.support.postgres import free_port
from tests.support.server import Server, eventually

DOCS = Path(__file__).parents[2] / "docs"
OWNER = {"AGENTBILL_ADMIN_EMAIL": "owner@example.com", "AGENTBILL_ADMIN_PASSWORD": PASSWORD}


def jobs(server):
    return {pid: command for pid, command in server.children().items() if "celery" in command}


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return bool(state) and not state.startswith("Z")


def test_an_unattended_first_start_serves_the_documented_curl_script(start_server, new_install):
    server = start_server("--workers", "2", **new_install, **OWNER)
    home = new_install["AGENTBILL_HOME"]
    assert [(home / name).stat().st_mode & 0o777 for name in (".", "secret_key", "keyring.json")] == [
        0o700,
        0o600,
        0o600,
    ]
    assert "/setup/" not in server.output()

    script = re.search(r"```sh\n(.*?)```", (DOCS / "dashboard-api.md").read_text(), re.DOTALL)[1]
    env = {"PATH": os.environ["PATH"], "URL": server.url, "EMAIL": "owner@example.com", "PASSWORD": PASSWORD}
    result = subprocess.run(["sh", "-e", "-c", script], env=env, cwd=home, capture_output=True, text=True, check=True)
    assert '"runs": []' in result.stdout
    assert Agent(server.url, re.search(r"agb_\w{48}", result.stdout)[0]).preflight()["approved"]

    # A job process that dies is replaced, and SIGTERM leaves nothing behind.
    victim = min(eventually(lambda: len(found := jobs(server)) == 2 and found))
    os.kill(victim, signal.SIGKILL)
    eventually(lambda: len(jobs(server).keys() - {victim}) == 2)
    children = server.children()
    assert server.stop() == 0
    eventually(lambda: not any(map(is_running, children)))


@pytest.fixture(params=["filesystem", "redis"])
def broker_url(request, tmp_path):
    if request.param == "filesystem":
        yield "filesystem://"
        return
    port = free_port()
    command = [need(shutil.which("redis-server"), "Redis"), "--port", str(port), "--bind", "127.0.0.1", "--save", ""]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) as redis:
        yield f"redis://127.0.0.1:{port}"
        redis.kill()


def test_the_worker_runs_jobs_from_either_broker(broker_url, start_server, operator, agent):
    server = start_server(CELERY_BROKER_URL=broker_url, AGENTBILL_RESERVATION_TTL_SECONDS=1)
    Agent(server.url, agent.key).preflight()
    send = "from budgets.tasks import expire_holds; expire_holds.apply_async(countdown=1)"
    assert server.command("shell", "-c", send).returncode == 0
    assert eventually(lambda: Call.of(operator.account.pk).get().state == "expired", seconds=45)


@pytest.fixture
def outage(database_url):
    """A function that takes the database away, and one that brings it back."""
    if conftest.cluster:
        from django.db import connection

        return conftest.cluster.stop, lambda: (conftest.cluster.start(), connection.close())
    blocker = sqlite3.connect(Path(os.environ["AGENTBILL_HOME"]) / "agentbill.sqlite3")
    return lambda: blocker.execute("BEGIN IMMEDIATE"), blocker.close


def test_without_the_database_nothing_is_approved_and_a_record_waits(start_server, agent, outage):
    agent = Agent(start_server("--no-jobs").url, agent.key)
    hold = agent.preflight(task_ref="job", task_ceiling=100, estimated_units=40)["reservation_id"]
    take_away, bring_back = outage
    take_away()
    try:
        assert agent.http.post("/preflight", json={"agent_id": "a", "task_ref": "job"}).status_code == 503
        assert agent.http.post("/events", json=agent.event(units=30, reservation_id=hold)).status_code == 503
        assert agent.http.get("/health/db").status_code == (503 if conftest.cluster else 200)
    finally:
        bring_back()
    eventually(lambda: agent.task("job")["used_units"] == 30)
    assert agent.preflight(task_ref="job", estimated_units=70)["approved"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("AGENTBILL_RESERVATION_TTL_SECONDS", "0"),
        ("AGENTBILL_RESERVATION_TTL_SECONDS", "1h"),
        ("AGENTBILL_PUBLIC_URL", "bills.example.com"),
        ("DATABASE_URL", "mysql://127.0.0.1/agentbill"),
    ],
)
def test_a_bad_setting_is_refused_by_name(name, value):
    result = Server(**{name: value}).command("serve")
    assert result.returncode == 1
    assert name in result.stderr
    assert "Traceback" not in result.stderr


def test_a_port_that_is_taken_is_refused(server):
    assert "Cannot listen" in server.command("serve", "--port", str(server.port)).stderr
