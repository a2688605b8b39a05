import os
import re
import signal
import subprocess

import httpx
import pytest

from tests.support.clients import API, http_client
from tests.support.postgres import free_port
from tests.support.server import COMMAND, eventually


def test_the_demo_stops_its_runaway_touches_no_real_data_and_leaves_nothing(tmp_path):
    port, log, scratch = free_port(), tmp_path / "log", tmp_path / "scratch"
    scratch.mkdir()
    real = {"AGENTBILL_HOME": str(tmp_path / "real"), "DATABASE_URL": f"sqlite:///{tmp_path}/real.sqlite3"}
    with log.open("w") as output:
        demo = subprocess.Popen(
            [COMMAND, "demo", "--port", str(port), "--pause", "0"],
            env={**os.environ, **real, "TMPDIR": str(scratch)},
            stdout=output,
            stderr=output,
        )

    def printed(pattern):
        assert demo.poll() is None, log.read_text()
        return re.search(pattern, log.read_text())

    http = http_client(f"http://127.0.0.1:{port}")
    try:
        details = eventually(lambda: printed(r"Email +(\S+)\n +Password +(\S+)\n"), seconds=180)
        assert "<strong>Demo." in http.get("/accounts/login/").text
        assert http.post(f"{API}/session", json={"email": details[1], "password": details[2]}).status_code == 200
        eventually(lambda: printed("HTTP 402. Refused by the ceiling of run runaway"), seconds=60)
        calls = http.get(f"{API}/calls", params={"taskRef": "runaway"}).json()["data"]["calls"]
        assert 1_700_000 < sum(call["charged"] for call in calls) <= 2_000_000
        runs = http.get("/dashboard/runs").text
        assert all(text in runs for text in ("<strong>Demo.", "claude-code", "support-bot", "crawler"))
        assert "report-100-sources" in http.get("/dashboard/runs/report-100").text
        assert "crawl-1" in http.get("/dashboard/refusals").text
        (home,) = scratch.glob("agentbill-demo-*")
        check = [COMMAND, "check_ledger"]
        assert subprocess.run(check, env={**os.environ, "AGENTBILL_HOME": str(home)}).returncode == 0
    finally:
        demo.send_signal(signal.SIGINT)
        status = demo.wait(60)
    assert status == 0 and "Traceback" not in log.read_text(), log.read_text()
    assert not home.exists() and not list(tmp_path.glob("real*"))
    with pytest.raises(httpx.TransportError):
        http.get("/accounts/login/")
