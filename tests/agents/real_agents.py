"""What `make agents` checks. The file's name keeps it out of `make test`."""

from itertools import count

import pytest
from playwright.sync_api import expect

from budgets.models import Call, Run
from gateway.prompts import INSTRUCTION_TOKENS, TEMPLATE_TOKENS
from models_app.selectors import profile_list
from tests.agents.programs import NOTE, PROGRAMS
from tests.models_app.conftest import operator, working_server  # noqa: F401
from tests.support.browser import sign_in
from tests.support.connect import copied

pytestmark = pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.agent_id)


def profile_from_wizard(page, member, program, preset):
    """Takes every default, and never opens Advanced."""

    def go_on(to):
        page.get_by_role("button", name="Continue").click()
        expect(page.locator("[aria-current=step]")).to_have_text(to)

    sign_in(page, member, "/dashboard/models")
    page.get_by_role("button", name="Add profile").first.click()
    page.locator(f"[name=provider][value={program.provider}]").check()
    go_on("Connect")
    page.get_by_label("API key").fill("sk-simulated")
    if page.get_by_label("API mode").count():
        page.get_by_label("API mode").select_option(program.api_mode)
    go_on("Model")
    expect(page.locator("#dialog")).to_contain_text("Catalog fresh")
    page.locator("#model-search").fill(program.model)
    expect(page.get_by_role("listbox").get_by_role("option")).to_have_count(1)
    page.get_by_role("listbox").get_by_role("option").click()
    go_on("Review")
    page.get_by_label(preset).check()
    expect(page.locator("#dialog details[open]")).to_have_count(0)
    go_on("Verify and save")
    page.get_by_role("button", name="Verify connection").click()
    expect(page.locator("#dialog").get_by_text("Passed").first).to_be_visible()
    expect(page.get_by_role("button", name="Save profile")).to_be_enabled()
    if preset != "Read only":
        page.get_by_label("I understand").check()
    page.get_by_role("button", name="Save profile").click()
    expect(page.locator("#dialog")).to_be_hidden()
    return profile_list(member.account.pk).get()


@pytest.fixture
def connected(page, operator, simulator, program, tmp_path):  # noqa: F811
    """`connected(preset)` gives the profile, and a function that runs one session of the program on it."""

    def connect(preset):
        profile, sessions = profile_from_wizard(page, operator, program, preset), count()
        snippets = copied(operator, profile.slug)[program.name]

        def session(**key):
            home = tmp_path / f"home-{next(sessions)}"
            simulator.reset()
            simulator.always(text="All finished.", cache=True)
            arguments = program.read_arguments(str(home / "project" / "note.txt"))
            simulator.always(after_tool=False, tool=program.read_tool, tool_arguments=arguments)
            return program.run(snippets, operator.agent(defaultProfileId=profile.slug, **key).key, home)

        return profile, session

    return connect


def tool_names(holder):
    for tool in holder.get("tools", []):
        if tool.get("type") == "namespace":
            yield from tool_names(tool)
        else:
            yield tool.get("name") or tool.get("function", {}).get("name") or tool["type"]
    for item in holder.get("input", []):
        yield from tool_names(item)


def test_it_completes_a_task_as_its_own_run_and_stops_at_a_ceiling(connected, simulator, program):
    profile, session = connected("Coding agent")
    done = session()
    assert done.returncode == 0 and "All finished." in done.stdout, done.stdout
    first, second = (call for call in simulator.model_calls if any(tool_names(call.json)))
    assert NOTE.encode() in second.body and NOTE.encode() not in first.body, done.stdout
    run = Run.objects.get(account=profile.account)
    assert run.agent_id == program.agent_id and not run.task_ref.startswith("key_")
    assert run.budget.used == simulator.bill_micros
    print(f"\n{program.name}: run {run.task_ref}, {run.calls} calls, {run.budget.used} micro-USD as billed")

    # A side call, such as the one for a session's title, has the smallest prompt.
    turns = sorted(Call.objects.filter(run=run), key=lambda call: call.input + call.cache_read + call.cache_write)[-2:]
    counted = [call.input + call.cache_read + call.cache_write + call.cache_write_1h for call in turns]
    rates = profile.revision.rates.level(0)
    input_holds = [call.held - call.details["cap"] * rates.output / 1e6 for call in turns]
    bound = input_holds[1] * 1e6 / max(rates.input, rates.cache_write)
    new_bytes = len(second.body) - len(first.body)
    print(f"  counted {counted} tokens; turn 2 has {len(second.body)} bytes, {new_bytes} new; bound {bound:.0f}")
    assert counted[1] <= bound <= counted[0] + new_bytes + 2 * (TEMPLATE_TOKENS + INSTRUCTION_TOKENS)

    refused = session(defaultRunCeilingMicros=100)
    other = Run.objects.exclude(pk=run.pk).get(account=profile.account)
    said = " ".join(refused.stdout.split())
    assert f"Refused by the ceiling of run {other.task_ref}" in said, refused.stdout
    assert simulator.bill_micros == 0
    print("  at the ceiling:", [line for line in refused.stdout.splitlines() if "Refused by" in line][-1])


def test_a_read_only_profile_leaves_it_no_tool_that_can_change_a_file(connected, simulator, program):
    profile, session = connected("Read only")
    done = session()
    assert done.returncode == 0, done.stdout
    offered = {name for call in simulator.model_calls for name in tool_names(call.json)}
    calls = Call.objects.filter(run__account=profile.account)
    dropped = {name for call in calls for name in call.details.get("dropped", [])}
    print(f"\n{program.name}, Read only: the provider received {sorted(offered)}; dropped {sorted(dropped)}")
    assert offered and offered <= set(program.harmless_tools.split())
