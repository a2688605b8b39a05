import json
import os
import pty
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from agentbill.cli.environment import withheld

from budgets.models import Run
from tests.gateway.calls import CHAT
from tests.support.server import eventually

AGENTBILL = str(Path(sys.executable).with_name("agentbill"))
PROVIDER_KEY = "sk-proj-" + "x" * 40
SPEND = """
import json, os, urllib.request as http
body = json.dumps({"model": "any", "max_tokens": 300, "messages": [{"role": "user", "content": "Hi"}]}).encode()
headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "Content-Type": "application/json"}
try:
    for _ in range(100):
        http.urlopen(http.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers)).read()
except http.HTTPError as refusal:
    print(refusal.code)
    raise SystemExit(7)
"""


class Shell:
    def __init__(self, gateway):
        self.agent, self.profile = gateway.agent, gateway.profile["id"]
        self.env = {"PATH": os.defpath, "AGENTBILL_API_KEY": self.agent.key, "AGENTBILL_BASE_URL": self.agent.url}

    def line(self, *words):
        return [AGENTBILL, "run", "--profile", self.profile, "--ref", "job", *words]

    def call(self, line, **env):
        return subprocess.run(line, env=self.env | env, capture_output=True, text=True, timeout=90)

    def run(self, *words, **env):
        return self.call(self.line(*words), **env)

    def start(self, *words):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(self.line(*words), env=self.env, text=True, **pipes)
        assert process.stdout.readline() == "ready\n"
        return process


@pytest.fixture
def shell(gateway):
    return Shell(gateway(CHAT))


def test_a_command_spends_up_to_its_cap_and_leaves_a_receipt(shell, simulator):
    simulator.always(text="word " * 250)
    finished = shell.run("--cap", "$0.02", "--", sys.executable, "-c", SPEND)
    assert (finished.returncode, finished.stdout) == (7, "402\n")
    task = shell.agent.task("job")
    assert task["closed"]
    assert 10_000 < task["used_units"] == simulator.bill_micros <= 20_000
    assert f"${task['used_usd']} of $0.02" in finished.stderr
    assert f"in {simulator.billed_calls} calls" in finished.stderr
    assert finished.stderr.endswith(f"{shell.agent.url}/dashboard/runs/job\n")
    assert shell.call([AGENTBILL, "status", "job"]).stdout == finished.stderr


def test_the_command_gets_a_lease_and_no_key(shell):
    keys = {"OPENAI_API_KEY": PROVIDER_KEY, "ANTHROPIC_API_KEY": PROVIDER_KEY, "COPY": f"Bearer {shell.agent.key}"}
    others = {"CLAUDE_CODE_USE_BEDROCK": "1", "SEARCH_API_KEY": "search", "http_proxy": "http://127.0.0.1:9"}
    finished = shell.run("--keep", "SEARCH_API_KEY", "--keep", "COPY", "--", "env", **keys, **others)
    assert shell.agent.key not in finished.stdout + finished.stderr
    assert PROVIDER_KEY not in finished.stdout + finished.stderr
    assert "(see --keep): CLAUDE_CODE_USE_BEDROCK, COPY\n" in finished.stderr
    seen = dict(line.split("=", 1) for line in finished.stdout.splitlines())
    tokens = {
        seen[name] for name in ("AGENTBILL_API_KEY", "OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    }
    assert [token[:4] for token in tokens] == ["agl_"]
    assert (seen["ANTHROPIC_BASE_URL"], seen["OPENAI_BASE_URL"]) == (shell.agent.url, f"{shell.agent.url}/v1")
    assert (seen["SEARCH_API_KEY"], seen["no_proxy"]) == ("search", "127.0.0.1")
    assert "CLAUDE_CODE_USE_BEDROCK" not in seen
    assert json.loads(seen["OPENCODE_CONFIG_CONTENT"])["enabled_providers"] == ["agentbill"]


def test_variables_are_withheld_by_their_shape_and_ordinary_ones_pass():
    names = "NEWCO_API_KEY CLAUDE_CODE_OAUTH_TOKEN AWS_BEARER_TOKEN_BEDROCK AZURE_OPENAI_ENDPOINT HF_TOKEN openai_key"
    unsafe = dict.fromkeys(names.split(), "1") | {"MINE": PROVIDER_KEY, "CONFIG": json.dumps({"key": PROVIDER_KEY})}
    unsafe["AGENTBILL_ADMIN_PASSWORD"] = "secret"
    names = "PATH GITHUB_TOKEN SSH_AUTH_SOCK DATABASE_URL CODEX_HOME CLAUDE_CODE_MAX_OUTPUT_TOKENS HF_HOME HTTPS_PROXY"
    ordinary = dict.fromkeys(names.split(), "1") | {"PWD": "/src/sk-learn-experiments-of-last-year"}
    assert withheld(unsafe | ordinary, keep=[]) == set(unsafe)


def test_nested_use_makes_a_child_that_cannot_outspend_its_parent(shell, simulator):
    simulator.always(text="word " * 250)
    inner = shlex.join([AGENTBILL, "run", "--ref", "child", "--cap", "1", "--", sys.executable, "-c", SPEND])
    finished = shell.run("--cap", ".02", "--", "sh", "-c", f"OUTER=$OPENAI_API_KEY {inner}")
    assert finished.returncode == 7, finished.stderr
    assert "(see --keep): OUTER\n" in finished.stderr
    assert 0 < shell.agent.task("child")["used_units"] == shell.agent.task("job")["used_units"] <= 20_000


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_reaches_the_command_and_the_run_is_closed(shell, number):
    program = "import signal as s; s.signal(s.SIGINT, s.SIG_DFL); print('ready', flush=True); input()"
    with shell.start("--", sys.executable, "-c", program) as process:
        process.send_signal(number)
        assert process.wait(60) == -number
    assert shell.agent.task("job")["closed"]


def test_a_terminal_stays_interactive_and_ctrl_c_arrives_once(shell):
    program = """
import signal as s
s.pthread_sigmask(s.SIG_BLOCK, [s.SIGINT, s.SIGUSR1])
print("hello", input("name?"), open("/dev/tty").isatty(), flush=True)
s.sigwait([s.SIGINT])
print("interrupted", flush=True)
s.sigwait([s.SIGUSR1])
print("again:", s.SIGINT in s.sigpending())
"""
    keyboard, terminal = pty.openpty()
    line = shell.line("--", sys.executable, "-c", program)
    process = subprocess.Popen(line, env=shell.env, preexec_fn=lambda: os.login_tty(terminal))
    os.close(terminal)

    def expect(text):
        shown = b""
        while text not in shown:
            shown += os.read(keyboard, 1)

    expect(b"name?")
    os.write(keyboard, b"Ada\n")
    expect(b"hello Ada True")
    # Held still, agentbill can only pass Ctrl-C on after the command has taken the terminal's own.
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    os.write(keyboard, b"\x03")
    expect(b"interrupted")
    process.send_signal(signal.SIGUSR1)
    process.send_signal(signal.SIGCONT)
    expect(b"again: False")
    expect(b"Run job (closed)")
    assert process.wait(60) == 0
    os.close(keyboard)


def test_the_lease_is_kept_alive_while_the_command_is_idle(shell, owner):
    def expiry():
        return Run.of(owner.account.pk).get(task_ref="job").expires_ms

    with shell.start("--ttl", "12", "--", "sh", "-c", "echo ready; read line") as process:
        first = expiry()
        assert eventually(lambda: expiry() > first)
        process.communicate("\n")


def test_what_cannot_start_says_why_and_leaves_no_run_open(shell):
    ambiguous = shell.run("--cap", "2,500", "--", "echo", "ran")
    assert (ambiguous.returncode, ambiguous.stdout, "no comma" in ambiguous.stderr) == (2, "", True)
    unknown = shell.run("--cap", "2", "--", "echo", "ran", AGENTBILL_API_KEY="agb_unknown")
    assert (unknown.returncode, unknown.stdout, "key is unknown" in unknown.stderr) == (125, "", True)
    missing = shell.run("--", "no-such-program")
    assert (missing.returncode, "cannot start no-such-program" in missing.stderr) == (127, True)
    assert shell.agent.task("job")["closed"]


def test_a_cap_that_the_daily_limit_cannot_cover_does_not_start_the_command(shell, gateway):
    small = gateway(CHAT).operator.agent(dailyLimitMicros=1_000_000)
    refused = shell.run("--cap", "2.50", "--", "echo", "ran", AGENTBILL_API_KEY=small.key)
    assert (refused.returncode, refused.stdout) == (125, "")
    assert "daily limit" in refused.stderr
    assert "$2.50 asked" in refused.stderr
