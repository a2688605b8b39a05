"""The Connect page's snippets work as pasted."""

import json
import os
import shutil
import subprocess
import tomllib

import pytest
from playwright.sync_api import expect

from catalog.providers import CHAT, MESSAGES, RESPONSES
from tests.support.browser import inspect, sign_in
from tests.support.connect import copied
from tests.support.needs import need

AWKWARD = 'Bob\'s "best" \\ $HOME `x` <b> 🙂 {env:HOME}'


@pytest.mark.parametrize(
    ("mode", "agent_name", "sdk"),
    [(CHAT, "OpenCode", "OpenAI SDK"), (RESPONSES, "Codex", "OpenAI SDK"), (MESSAGES, "Claude Code", "Anthropic SDK")],
)
def test_the_sdk_and_curl_snippets_run_as_pasted(gateway, simulator, monkeypatch, capsys, mode, agent_name, sdk):
    need(shutil.which("curl"), "curl")
    calls = gateway(mode, displayName=AWKWARD)
    snippets, key = copied(calls.operator, calls.profile["id"]), calls.operator.agent().key
    assert list(snippets) == [agent_name, sdk, "curl"]
    simulator.always(text="Hello from afar.")

    monkeypatch.setenv("AGENTBILL_API_KEY", key)
    exec(snippets[sdk][0], {})
    assert capsys.readouterr().out == "Hello from afar.\n"
    env = {"PATH": os.environ["PATH"], "AGENTBILL_API_KEY": key}
    assert b"Hello from afar." in subprocess.run(["sh", "-c", snippets["curl"][0]], env=env, capture_output=True).stdout
    assert simulator.billed_calls == 2
    assert calls.task("my-first-run")["used_units"] == simulator.bill_micros


def test_a_profiles_name_stays_text_in_the_agents_files(gateway):
    responses, chat = gateway(RESPONSES, displayName=AWKWARD), gateway(CHAT, displayName=AWKWARD)
    codex = copied(responses.operator, responses.profile["id"])["Codex"][0]
    config = tomllib.loads(f'{codex}\napproval_policy = "never"\n[model_providers.other]\nname = "Other"')
    assert config["model_providers"]["agentbill"]["name"] == f"AgentBill: {AWKWARD}"
    assert config["approval_policy"] == "never"
    opencode = copied(chat.operator, chat.profile["id"])["OpenCode"][0]
    model = json.loads(opencode)["provider"]["agentbill"]["models"][chat.profile["id"]]
    assert model["name"] == AWKWARD.replace("{env:HOME}", "(env:HOME)")


def test_another_accounts_profile_is_not_shown(gateway, stranger):
    assert copied(stranger, gateway().profile["id"]) == {}


def test_from_no_profile_to_a_key_for_the_chosen_one(page, gateway, operator):
    sign_in(page, operator, "/dashboard/connect")
    expect(page.get_by_role("heading", name="Add a profile first")).to_be_visible()
    inspect(page, "connect-empty")

    gateway(MESSAGES, profileId="sonnet", displayName="Claude Sonnet 4.6", allowShell=True)
    gateway(RESPONSES, profileId="reviewer", displayName="Reviewer", maxProxyOperations=["files_read", "grep_search"])
    page.reload()
    expect(page.get_by_role("row", name="Codex")).to_contain_text("Responses")
    expect(page.locator("main")).to_contain_text("This profile allows a shell.")
    page.get_by_label("Profile", exact=True).select_option("reviewer")
    expect(page.get_by_role("heading", name="Codex")).to_be_visible()
    expect(page.locator("main")).to_contain_text("allows files_read, grep_search. The gateway")
    expect(page.locator("main")).to_contain_text("This profile allows no shell.")
    inspect(page, "connect")
    page.get_by_role("button", name="Create a key for this profile").click()
    page.get_by_label("Label", exact=True).fill("Laptop")
    page.get_by_role("button", name="Create key").click()
    expect(page.locator("#dialog")).to_contain_text("agb_")
    assert operator.account.api_keys.get(label="Laptop").default_profile_id == "reviewer"
