"""Installs and starts the gateways that we compare with. They live in the user's cache, outside the project."""

import json
import re
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from bench.harness.agentbill import INPUT_PRICE, OUTPUT_PRICE, AgentBill
from bench.harness.processes import Process, environment, require
from tests.support.postgres import free_port

CACHE = user_cache_path("agentbill-bench")
MODEL = "gpt-bench"
CHAT = "/v1/chat/completions"
PYTHON_PEERS = {"litellm": "litellm[proxy]==1.108.22", "tensorzero": "tensorzero==2026.6.0"}
# With a later node-server, Portkey's streams fail.
PORTKEY = {"dependencies": {"@portkey-ai/gateway": "1.15.2"}, "overrides": {"@hono/node-server": "1.13.8"}}
# Without these it downloads each one as it starts.
LITELLM_LOCAL = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")

LITELLM_CONFIG = """
model_list:
  - model_name: {model}
    litellm_params:
      model: openai/{model}
      api_base: {provider}/v1
      api_key: sk-1
      input_cost_per_token: {input_price:f}
      output_cost_per_token: {output_price:f}
litellm_settings:
  telemetry: false
general_settings:
  master_key: {key}
"""
TENSORZERO_CONFIG = """
[gateway]
disable_pseudonymous_usage_analytics = true
observability.enabled = false

[models.{model}]
routing = ["mock"]

[models.{model}.providers.mock]
type = "openai"
model_name = "{model}"
api_base = "{provider}/v1/"
api_key_location = "none"
cost = [
  {{ pointer = "/usage/prompt_tokens", cost_per_million = {input_price}, required = true }},
  {{ pointer = "/usage/completion_tokens", cost_per_million = {output_price}, required = true }},
]
"""
TENSORZERO_LIMIT = """
[rate_limiting]
default_cost = 0.01

[[rate_limiting.rules]]
always = true
# From $100,000 on, it cannot read its own balance back from Redis.
cost_per_day = 99_000
"""
TENSORZERO_PROGRAM = """
import os, signal, tensorzero
gateway = tensorzero._start_http_gateway(
    config_file="tensorzero.toml", clickhouse_url=None, postgres_url=None, async_setup=False,
    valkey_url=os.environ.get("TENSORZERO_VALKEY_URL"),
)
print("Listening at", gateway.base_url, flush=True)
signal.pause()
"""


@dataclass(frozen=True)
class Target:
    url: str
    process: Process
    headers: dict[str, str]
    model: str = MODEL
    # Set where there is a ledger to compare with the bill.
    agentbill: AgentBill | None = None


def install(peer: str) -> None:
    folder, wanted = CACHE / peer, PYTHON_PEERS.get(peer) or json.dumps(PORTKEY)
    installed = folder / "installed"
    if installed.exists() and installed.read_text() == wanted:
        return
    print(f"Installing {peer} in {folder}", file=sys.stderr)
    folder.mkdir(parents=True, exist_ok=True)
    if peer in PYTHON_PEERS:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", "--disable-pip-version-check", wanted], check=True)
    else:
        require("npm")
        (folder / "package.json").write_text(wanted)
        subprocess.run(["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund"], cwd=folder, check=True)
    installed.write_text(wanted)


def start_portkey(stack: ExitStack, folder: Path, provider: str) -> Target:
    """It has no budgets and no authentication."""
    port, program = free_port(), CACHE / "portkey/node_modules/@portkey-ai/gateway/build/start-server.js"
    env = environment(HOME=str(folder), NODE_ENV="production", TRUSTED_CUSTOM_HOSTS="127.0.0.1")
    process = Process(stack, ["node", program, "--headless", f"--port={port}"], folder, env)
    process.wait_for_port(port)
    headers = {
        "Authorization": "Bearer sk-1",
        "x-portkey-provider": "openai",
        "x-portkey-custom-host": f"{provider}/v1",
    }
    return Target(f"http://127.0.0.1:{port}{CHAT}", process, headers)


def start_tensorzero(stack: ExitStack, folder: Path, provider: str, *, with_limit: bool) -> Target:
    """It has no authentication here. Its cost limit is kept in Redis, which writes nothing to disk."""
    config = TENSORZERO_CONFIG.format(
        model=MODEL, provider=provider, input_price=INPUT_PRICE, output_price=OUTPUT_PRICE
    )
    env = environment(HOME=str(folder), TENSORZERO_DISABLE_PSEUDONYMOUS_USAGE_ANALYTICS="1")
    if with_limit:
        require("redis-server")
        port = free_port()
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
        Process(stack, command, folder, env).wait_for_port(port)
        config += TENSORZERO_LIMIT
        env["TENSORZERO_VALKEY_URL"] = f"redis://127.0.0.1:{port}"
    (folder / "tensorzero.toml").write_text(config)
    process = Process(stack, [CACHE / "tensorzero/bin/python", "-c", TENSORZERO_PROGRAM], folder, env)
    listening = re.compile(r"Listening at (http://[^/\s]+)")
    process.wait_for(lambda: listening.search(process.output()))
    origin = listening.findall(process.output())[0]
    return Target(f"{origin}/openai{CHAT}", process, {}, model=f"tensorzero::model_name::{MODEL}")


def start_litellm(stack: ExitStack, folder: Path, provider: str) -> Target:
    """At its fastest: one master key, no budget and no database."""
    port, key = free_port(), "sk-only-for-this-benchmark"
    config = LITELLM_CONFIG.format(
        model=MODEL, provider=provider, key=key, input_price=INPUT_PRICE / 1e6, output_price=OUTPUT_PRICE / 1e6
    )
    (folder / "config.yaml").write_text(config)
    local = {f"LITELLM_LOCAL_{name}": "True" for name in LITELLM_LOCAL}
    env = environment(HOME=str(folder), LITELLM_MODE="PRODUCTION", LITELLM_LOG="ERROR", **local)
    options = ["--config", "config.yaml", "--host", "127.0.0.1", "--port", str(port), "--telemetry", "False"]
    process = Process(stack, [CACHE / "litellm/bin/litellm", *options], folder, env)
    process.wait_for_port(port)
    return Target(f"http://127.0.0.1:{port}{CHAT}", process, {"Authorization": f"Bearer {key}"})
