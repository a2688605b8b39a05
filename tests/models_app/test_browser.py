"""The page in Chromium, with the real server, worker and simulator behind it."""

from playwright.sync_api import expect

from tests.models_app.helpers import CREDENTIALS, PROFILES, act, catalog_priced, per_token, public_model, rotate
from tests.support.browser import inspect, sign_in
from tests.support.models import edit_profile, make_credential, make_profile, pricing

PAGE = "/dashboard/models"


def tab_to(page, target):
    for _ in range(60):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab never reaches {target}")


def press(page, name, within=None):
    tab_to(page, (within or page).get_by_role("button", name=name, exact=True))
    page.keyboard.press("Enter")


def tick(page, label):
    tab_to(page, page.get_by_label(label))
    page.keyboard.press("Space")


def at_step(page, title):
    expect(page.locator("[aria-current=step]")).to_have_text(title)


def row(page, text):
    return page.locator(".records tbody tr").filter(has=page.get_by_text(text, exact=True))


def test_by_keyboard_alone_from_no_credential_to_a_verified_profile_then_edit_and_duplicate(page, operator, simulator):
    keys, dialog = page.keyboard, page.locator("#dialog")
    sign_in(page, operator, PAGE)
    inspect(page, "models-empty")
    press(page, "Add profile")
    at_step(page, "Provider")
    keys.press("ArrowDown")
    inspect(page, "wizard-1-provider")
    keys.press("Enter")

    at_step(page, "Connect")
    keys.type("sk-ant-unsent")
    press(page, "Back")
    at_step(page, "Provider")
    expect(page.get_by_label("Anthropic Claude")).to_be_checked()
    keys.press("Enter")
    at_step(page, "Connect")
    expect(page.get_by_label("API key")).to_have_value("")
    keys.type(" sk-ant-marker ")
    inspect(page, "wizard-2-connect")
    keys.press("Enter")

    at_step(page, "Model")
    expect(page.locator("input[type=password]")).to_have_count(0)
    expect(dialog).to_contain_text("Catalog fresh")
    keys.press("ArrowDown")
    inspect(page, "wizard-3-model")
    keys.press("Escape")
    expect(page.get_by_role("listbox")).to_be_hidden()
    keys.type("claude sonnet 4.6")
    keys.press("ArrowDown")
    keys.press("Enter")
    expect(page.locator("#model-chosen")).to_contain_text("claude-sonnet-4-6$3.00 / $15.00Listed for your key")
    keys.press("Backspace")
    expect(page.locator(".results")).to_have_attribute("data-query", "claude-sonnet-4-")
    keys.press("Enter")
    expect(dialog).to_contain_text("Choose a model from the results")
    at_step(page, "Model")
    keys.press("ArrowDown")
    keys.press("Enter")
    inspect(page, "wizard-3-chosen")
    keys.press("Enter")

    at_step(page, "Review")
    expect(page.get_by_label("Display name")).to_have_value("Claude Sonnet 4.6")
    expect(page.locator("#prices")).to_contain_text("Saved as Catalog price")
    expect(page.locator("#prices")).to_contain_text("OpenRouter catalog, estimate, retrieved")
    tab_to(page, page.get_by_label("Read only"))
    keys.press("ArrowDown")
    keys.press("ArrowDown")
    inspect(page, "wizard-4-review")
    keys.press("Enter")

    at_step(page, "Verify and save")
    press(page, "Save profile")
    expect(dialog).to_contain_text("Verify the connection, or tick this")
    expect(dialog).to_contain_text("Tick this to allow them")
    inspect(page, "wizard-5-gates")
    simulator.next(stall=True)
    press(page, "Verify connection")
    expect(dialog.get_by_text("Passed")).to_have_count(1)
    keys.press("Escape")
    keys.press("Escape")
    expect(dialog).to_contain_text("Checking…")
    simulator.release()
    expect(page.get_by_role("button", name="Save profile")).to_be_enabled()
    at_step(page, "Verify and save")
    tick(page, "I understand")
    inspect(page, "wizard-5-verified")
    press(page, "Save profile")

    saved = row(page, "claude-sonnet-4-6")
    expect(saved).to_contain_text("Verified")
    expect(saved).to_contain_text("$3.00 / $15.00 Catalog price")
    assert [(call.key, call.api) for call in simulator.model_calls] == [("sk-ant-marker", "messages")]
    assert "marker" not in page.content()

    press(page, "Edit", saved)
    at_step(page, "Review")
    expect(page.locator("#prices")).to_contain_text("Saved price (unchanged)")
    tab_to(page, page.locator("summary"))
    keys.press("Enter")
    tab_to(page, page.get_by_label("Input price"))
    keys.type("1,5")
    keys.press("Enter")
    expect(dialog).to_contain_text("Use a point for decimals")
    expect(page.get_by_label("Input price")).to_be_focused()
    expect(page.get_by_text("Use a point for decimals")).to_be_in_viewport(ratio=1)
    at_step(page, "Review")
    inspect(page, "wizard-4-advanced")
    keys.press("Control+A")
    keys.type("$ 5")
    expect(page.locator("#prices")).to_contain_text("Saved as Custom price (override)")
    keys.press("Enter")
    at_step(page, "Verify and save")
    inspect(page, "wizard-5-edit")
    press(page, "Save changes")
    expect(saved).to_contain_text("$5.00 / $15.00 Custom price (override)")
    expect(saved).to_contain_text("Differs from catalog")

    press(page, "Duplicate", saved)
    at_step(page, "Review")
    keys.press("Enter")
    at_step(page, "Verify and save")
    tick(page, "Save without a verified connection")
    tick(page, "I understand")
    press(page, "Save profile")
    expect(row(page, "claude-sonnet-4-6-2")).to_contain_text("Not verified")
    copy, original = (profile["activeRevision"] for profile in operator.data("GET", PROFILES)["profiles"])
    assert (copy["digest"], copy["allowShell"], copy["contextWindow"]) == (original["digest"], True, 1_000_000)


def test_a_moved_catalog_price_is_reviewed_for_one_profile_and_then_for_all(page, operator, publish):
    tier = {"min_prompt_tokens": 200_000, **per_token(6, 20, input_cache_read=0.6)}
    publish([public_model(input_cache_read=0.2)])
    credential = make_credential(operator, "openrouter", label="Team OpenRouter")
    for name in ("Reviewer", "Researcher"):
        fields = catalog_priced(operator, credential, "openai/gpt-sim")
        make_profile(operator, credential, profileId=name.lower(), displayName=name, **fields)
    own = make_profile(operator, credential, profileId="discounted", displayName="Discounted", model="openai/gpt-sim")
    act(operator, edit_profile(operator, own, pricing=pricing(1, 5), allowShell=True), "disable")
    publish([public_model(prompt=2.5, input_cache_read=0.2, overrides=[tier])])

    sign_in(page, operator, PAGE)
    expect(row(page, "reviewer")).to_contain_text("Catalog price changed by 25% since saved")
    press(page, "Review catalog price", row(page, "reviewer"))
    at_step(page, "Review")
    expect(page.locator("#prices")).to_contain_text("$2.50")
    expect(page.locator("#prices")).to_contain_text("Saved as Catalog price")
    page.keyboard.press("Enter")
    at_step(page, "Verify and save")
    tick(page, "Save without a verified connection")
    press(page, "Save changes")
    expect(row(page, "reviewer")).to_contain_text("From 200,000 prompt tokens: $6.00 / $20.00")
    expect(row(page, "reviewer")).not_to_contain_text("changed")

    press(page, "Verify", row(page, "reviewer"))
    expect(page.locator("#dialog")).to_contain_text("Every check that ran passed.")
    expect(row(page, "reviewer")).to_contain_text("Verified")
    inspect(page, "models-verify")
    page.keyboard.press("Escape")
    expect(row(page, "reviewer").get_by_role("button", name="Verify")).to_be_focused()
    inspect(page, "models-list")

    for button, title in [("History", "History of Discounted"), ("Activate", "Activate Discounted?")]:
        press(page, button, row(page, "discounted"))
        expect(page.locator("#dialog-title")).to_have_text(title)
        inspect(page, f"models-{button.lower()}")
        page.keyboard.press("Escape")

    press(page, "Reprice all…")
    expect(page.locator("#dialog")).to_contain_text("$2.00 → $2.50 (+25.0%)")
    inspect(page, "models-reprice")
    press(page, "Save new prices")
    expect(page.get_by_text("Repriced 1 profile.")).to_be_visible()
    expect(row(page, "researcher")).to_contain_text("$2.50 / $10.00")
    expect(row(page, "discounted")).to_contain_text("$1.00 / $5.00")


def test_with_no_network_the_catalog_says_unavailable_and_typed_prices_still_make_a_profile(page, operator, simulator):
    simulator.always(api="any", status=503)
    make_credential(operator)
    dialog = page.locator("#dialog")
    sign_in(page, operator, PAGE)
    page.get_by_role("button", name="Add profile").click()
    for title in ("Provider", "Connect"):
        at_step(page, title)
        if title == "Connect":
            inspect(page, "wizard-2-saved-keys")
        dialog.get_by_role("button", name="Continue").click()
    expect(dialog).to_contain_text("The catalog is unavailable")
    inspect(page, "wizard-3-unavailable")
    page.get_by_label("Use a custom model ID").check()
    page.get_by_label("Model ID", exact=True).fill("house-1")
    page.keyboard.press("Enter")

    at_step(page, "Review")
    page.get_by_label("Any combination").check()
    page.get_by_role("button", name="Enter the input price").click()
    page.keyboard.type("0.000003")
    expect(page.locator("#prices")).to_contain_text("looks like a price per token")
    inspect(page, "wizard-4-typed")
    page.get_by_label("Model ID").fill("house-2")
    expect(page.get_by_label("Input price")).to_have_value("")
    page.get_by_label("Input price").fill(".5")
    page.get_by_label("Output price").fill("005")
    page.keyboard.press("Enter")
    at_step(page, "Verify and save")
    dialog.get_by_role("button", name="Verify connection").click()
    page.get_by_role("button", name="Check again").and_(page.locator(":enabled")).wait_for()
    inspect(page, "wizard-5-limited")
    page.get_by_label("Save without a verified connection").check()
    dialog.get_by_role("button", name="Save profile").click()
    expect(row(page, "house-2").first).to_contain_text("$0.50 / $5.00")
    expect(row(page, "house-2").first).to_contain_text("No catalog price to compare with")


def test_a_refused_credential_form_keeps_the_key_in_the_browser_only(page, operator):
    sign_in(page, operator, PAGE)
    press(page, "Add credential")
    page.get_by_label("API key").fill("sk-marker")
    with page.expect_response("**/credentials/new") as refused:
        press(page, "Save credential")
    assert (refused.value.status, "marker" in refused.value.text()) == (422, False)
    expect(page.get_by_label("Label")).to_be_focused()
    expect(page.get_by_label("API key")).to_have_value("sk-marker")
    inspect(page, "models-add-credential")
    page.keyboard.type("Work\n")
    press(page, "Rotate", row(page, "Work"))
    page.get_by_label("New API key").fill("sk-next")
    page.keyboard.press("Enter")
    expect(row(page, "Work")).to_contain_text("key version 2")

    rotate(operator, operator.data("GET", CREDENTIALS)["credentials"][0], "sk-elsewhere")
    press(page, "Delete", row(page, "Work"))
    press(page, "Delete credential")
    expect(page.locator("#dialog")).to_contain_text("Work has changed since you opened it")
    expect(row(page, "Work")).to_contain_text("key version 3")


def test_the_api_docs_work_offline_under_the_policy_and_only_when_signed_in(page, operator):
    for path in ("docs", "openapi.json"):
        assert page.request.get(f"{operator.url}/dashboard/api/v1/{path}").status == 401
    sign_in(page, operator, "/dashboard/api/v1/docs")
    operation = page.locator(".opblock-post", has_text="/model-catalog/refresh")
    operation.locator(".opblock-summary-control").click()
    operation.get_by_role("button", name="Try it out").click()
    operation.locator("textarea").fill('{"provider": "openrouter"}')
    operation.get_by_role("button", name="Execute").click()
    expect(operation.locator(".live-responses-table")).to_contain_text("entryCount")
