"""Runs under the published agentbill-sdk, in that package's own environment. Prints what it saw as JSON."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import openai
from agentbill import (
    AgentBillClient,
    AuthenticationError,
    BudgetExhaustedError,
    CeilingExceededError,
    Refusal,
    TaskCeilingExceededError,
    TaskCeilingRequiredError,
    meter,
    wrap,
)

KEY, URL = os.environ["AGENTBILL_API_KEY"], os.environ["AGENTBILL_BASE_URL"]
client = AgentBillClient(api_key=KEY, base_url=URL)
seen = {}


def raised(call, *arguments, **fields):
    try:
        call(*arguments, **fields)
    except (
        AuthenticationError,
        BudgetExhaustedError,
        CeilingExceededError,
        TaskCeilingRequiredError,
        ZeroDivisionError,
    ) as error:
        return type(error).__name__


def figures(ref):
    task = client.get_task(ref)
    return [task.used_units, task.reserved_units, task.remaining_units]


client.preflight(agent_id="researcher", task_ref="job-142", task_ceiling=500, estimated_units=12)
client.record(agent_id="researcher", task_ref="job-142", units=12)
client.preflight(agent_id="writer", task_ref="job-142", estimated_units=40)
seen["by hand"] = figures("job-142")


@client.gate(agent_id="researcher", task_ref="job-142", task_ceiling=500, estimated_units=12)
def run_agent(task):
    return 1 / len(task)


seen["failing gate"] = [raised(run_agent, ""), figures("job-142")]
seen["gated calls"] = 0
try:
    while True:
        run_agent("analyze this")
        seen["gated calls"] += 1
except TaskCeilingExceededError as e:
    seen["refusal"] = f"run {e.task_ref} hit its ceiling of {e.task_ceiling} units"

careful = AgentBillClient(api_key=KEY, ceiling=50, base_url=URL)
seen["errors"] = [
    raised(careful.preflight, agent_id="researcher", estimated_units=51),
    raised(client.preflight, agent_id="researcher", task_ref="never-opened"),
    raised(client.preflight, agent_id="researcher", customer_id="small", estimated_units=11),
    raised(AgentBillClient(api_key="agb_" + "0" * 48, base_url=URL).preflight, agent_id="researcher"),
]


@meter(event="report", units=5, customer_id="small", preflight=True)
def report():
    return "done"


seen["meter"] = [report(), report(), raised(report)]
seen["checkpoint"] = [client.checkpoint("researcher", n, ceiling=10).approved for n in (10, 11)]
seen["steps"] = [client.record_step("researcher", "search", units).anomaly for units in (10, 10, 10, 10, 10, 21)]


class Provider(BaseHTTPRequestHandler):
    """Every answer uses 1,000 tokens, and has the same id, as those of some proxies do."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "Hello"}}
        usage = {"prompt_tokens": 900, "completion_tokens": 100, "total_tokens": 1000}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"id": "same", "model": "local", "choices": [choice], "usage": usage}).encode())


provider = HTTPServer(("127.0.0.1", 0), Provider)
threading.Thread(target=provider.serve_forever, daemon=True).start()
model = openai.OpenAI(api_key="unused", base_url=f"http://127.0.0.1:{provider.server_port}/v1")

for ref, ceiling in [("tokens", {"task_ceiling": 3500}), ("dollars", {"task_ceiling_usd": 0.25})]:
    llm = wrap(model, task_ref=ref, agent_id="writer", agentbill_client=client, **ceiling)
    replies = [
        llm.chat.completions.create(model="local", messages=[{"role": "user", "content": "Hi"}]) for _ in range(4)
    ]
    seen[f"wrap {ref}"] = [[isinstance(reply, Refusal) for reply in replies], figures(ref)]

print(json.dumps(seen))
