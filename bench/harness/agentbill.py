"""`agentbill-server serve --no-jobs` on a throw-away database, set up through its own routes."""

import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import httpx

from accounts.money import MAX_MICROS, MICROS_PER_DOLLAR
from bench.harness.processes import ROOT, Failed, Process, environment
from catalog.providers import PROVIDERS
from tests.support.postgres import Postgres, free_port

COMMAND = Path(sys.executable).with_name("agentbill-server")
DATABASES = ("sqlite", "postgresql")
EMAIL, PASSWORD = "owner@example.com", "only for this benchmark"
# Nothing listens there.
NO_PROVIDER = "http://127.0.0.1:9"
# Dollars per million tokens, and so micro-dollars per token.
INPUT_PRICE, OUTPUT_PRICE = 3, 15
MANY_TOKENS = 10**15


def new_database(stack: ExitStack, kind: str) -> str:
    """A value for DATABASE_URL. The empty one means SQLite in the data folder."""
    if kind == "sqlite":
        return ""
    cluster = Postgres()
    stack.callback(cluster.remove)
    return cluster.new_database()


def http_client(url: str) -> httpx.Client:
    return httpx.Client(base_url=url, timeout=120, trust_env=False)


def answers(client: httpx.Client, path: str) -> bool:
    with suppress(httpx.TransportError):
        return client.get(path).is_success
    return False


class AgentBill:
    def __init__(
        self, stack: ExitStack, home: Path, database_url: str, *, provider: str = NO_PROVIDER, **settings: str
    ) -> None:
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self._env = environment(
            PYTHONPATH=str(ROOT),
            AGENTBILL_HOME=str(home),
            DATABASE_URL=database_url,
            AGENTBILL_ADMIN_EMAIL=EMAIL,
            AGENTBILL_ADMIN_PASSWORD=PASSWORD,
            AGENTBILL_PROVIDER_ORIGINS=",".join(f"{name}={provider}" for name in PROVIDERS if name != "custom"),
            **settings,
        )
        self.process = Process(stack, [COMMAND, "serve", "--no-jobs", "--port", str(port)], ROOT, self._env)
        # The owner's session, and an admin key with no limit that a benchmark could reach.
        self.http = stack.enter_context(http_client(self.url))
        self.process.wait_for(lambda: answers(self.http, "/health/db"))
        self.http.headers["Origin"] = self.url
        session = self.http.post("/dashboard/api/v1/session", json={"email": EMAIL, "password": PASSWORD})
        self.http.headers["x-csrf-token"] = session.raise_for_status().json()["csrfToken"]
        key = {"label": "bench", "scope": "admin", "dailyLimitMicros": None, "defaultRunCeilingMicros": MAX_MICROS}
        self.headers = {"Authorization": f"Bearer {self.api('POST', '/api-keys', key)['apiKey']}"}

    def api(self, method: str, path: str, body: dict[str, Any] | None = None) -> Any:
        response = self.http.request(method, f"/dashboard/api/v1{path}", json=body)
        if not response.is_success:
            raise Failed(f"{method} {path}: {response.text}")
        return response.json()["data"]

    def add_profile(self, model: str) -> None:
        """A profile that is named after its model."""
        credential = self.api("POST", "/provider-credentials", {"label": model, "provider": "openai", "apiKey": "sk-1"})
        profile = {
            **dict.fromkeys(["profileId", "displayName", "model"], model),
            "credentialId": credential["id"],
            "apiMode": "chat-completions",
            "pricing": {
                "inputMicrosPerMillionTokens": INPUT_PRICE * MICROS_PER_DOLLAR,
                "outputMicrosPerMillionTokens": OUTPUT_PRICE * MICROS_PER_DOLLAR,
            },
            "limits": {"maxCostMicros": MAX_MICROS, "maxInputTokens": MANY_TOKENS, "maxOutputTokens": MANY_TOKENS},
            "maxProxyOperations": ["files_read"],
        }
        self.api("POST", "/agent-model-profiles", profile)

    def spend(self) -> tuple[int, int, int]:
        """The account's settled, reserved and unreconciled micro-dollars this month."""
        windows = self.api("GET", "/model-spend")["summary"]["windows"]
        month = next(one for one in windows if (one["scope"], one["period"]) == ("principal", "month"))
        return month["estimatedSettledMicros"], month["estimatedReservedMicros"], month["estimatedUnreconciledMicros"]

    def command(self, *arguments: str) -> None:
        if subprocess.run([COMMAND, *arguments], env=self._env, stdout=subprocess.DEVNULL).returncode:
            raise Failed(f"agentbill-server {' '.join(arguments)} failed.")
