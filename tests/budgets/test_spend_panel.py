"""The Spend and limits panel in Chromium."""

from playwright.sync_api import expect

from tests.budgets.test_spend_policies import POLICIES, add, delete, hold, spend, spend_on_profile, update
from tests.models_app.helpers import PROFILES, generation
from tests.support.browser import inspect, sign_in
from tests.support.models import make_profile

TODAY, MONTH = "Today (UTC)", "This month (UTC)"


class Panel:
    def __init__(self, page, operator):
        sign_in(page, operator, "/dashboard/models")
        self.root = page.get_by_role("region", name="Spend and limits")
        self.form = self.root.get_by_role("form")
        self.limit = self.form.get_by_label("Limit (USD)")
        self.alert, self.status = self.root.get_by_role("alert"), self.root.get_by_role("status")

    def row(self, scope="All runs", window=TODAY):
        return self.root.get_by_role("row", name=f"{scope} {window}")

    def press(self, button, where=None):
        self.root.evaluate("panel => panel.dataset.old = true")
        (where or self.form).get_by_role("button", name=button).click()
        expect(self.root).not_to_have_attribute("data-old", "true")
        expect(self.root).not_to_contain_class("htmx-settling")

    def save(self, typed, button="Save limit"):
        self.limit.fill(typed)
        self.press(button)


def test_limits_are_added_edited_and_deleted_beside_live_spend(operator, agent, page):
    make_profile(operator, profileId="sonnet", displayName="Sonnet <b>4.6</b>")
    old = make_profile(operator, profileId="retired")
    add(operator, 2_000_000, "month", profileId="retired")
    spend_on_profile(operator, "retired", 2_000_000)
    operator.data("DELETE", f"{PROFILES}/retired", generation(old))
    spend(agent, 1_507_104)
    panel = Panel(page, operator)
    expect(panel.row()).to_contain_text("No limit")
    expect(panel.row("retired (profile deleted)", MONTH)).to_contain_text("Exceeded")
    expect(panel.row("retired (profile deleted)").get_by_role("button")).to_have_count(0)

    panel.save("1,5", "Add limit")
    expect(panel.limit).to_be_focused()
    expect(panel.limit).to_have_value("1,5")
    inspect(page, "spend-typo")
    panel.save("$ 5", "Add limit")
    expect(panel.row()).to_contain_text("$5.00warn at 80% OK")
    hold(agent, 500_000)
    amounts = [f"${amount}Estimate" for amount in ("3.507104", "0.500000", "0.000000", "4.007104")]
    expect(panel.row().get_by_role("cell")).to_contain_text([*amounts, "$5.00", "Warning"])

    panel.save("7", "Add limit")
    expect(panel.alert).to_contain_text("The account already has a daily limit")
    panel.form.get_by_label("Applies to").select_option(label="Sonnet <b>4.6</b> (sonnet)")
    panel.press("Add limit")
    expect(panel.row("Sonnet <b>4.6</b> (sonnet)")).to_contain_text("$7.00")
    panel.press("Set limit", panel.row(window=MONTH))
    expect(panel.form.get_by_label("Period")).to_have_value("month")
    expect(panel.limit).to_be_focused()

    panel.press("Edit limit", panel.row())
    expect(panel.limit).to_have_value("5.00")
    expect(panel.form.get_by_role("combobox")).to_have_count(0)
    inspect(page, "spend-edit")
    panel.save(".5")
    expect(panel.row()).to_contain_text("$4.007104Estimate $0.50warn at 80% Exceeded")

    panel.press("Delete limit", panel.row("retired (profile deleted)", MONTH))
    expect(panel.form).to_contain_text("Delete the monthly limit for retired (profile deleted)?")
    inspect(page, "spend-delete")
    panel.press("Cancel")
    assert len(operator.data("GET", POLICIES)["policies"]) == 3
    panel.press("Delete limit", panel.row("retired (profile deleted)", MONTH))
    panel.press("Delete limit")
    expect(panel.status).to_be_focused()
    expect(panel.row("retired (profile deleted)", MONTH)).to_contain_text("$2.000000Estimate None No limit")


def test_a_limit_edited_in_two_tabs_loses_no_change(operator, page):
    add(operator, 5_000_000)
    first, second = Panel(page, operator), Panel(page.context.new_page(), operator)

    def stored():
        (policy,) = operator.data("GET", POLICIES)["policies"]
        return policy

    for tab in (first, second):
        tab.press("Edit limit", tab.row())
    second.save("6")
    first.save("7")
    expect(first.alert).to_contain_text("changed since you opened it")
    expect(first.limit).to_have_value("6.00")
    assert stored()["limitMicros"] == 6_000_000

    delete(operator, stored())
    add(operator, 8_000_000)
    first.save("7")
    expect(first.alert).to_contain_text("a new one took its place")
    expect(first.limit).to_have_value("8.00")

    delete(operator, stored())
    first.form.get_by_label("Warn at (% of limit)").fill("60")
    first.save("$ 7")
    expect(first.form).to_have_accessible_name("Add a spend limit")
    expect(first.limit).to_have_value("$ 7")
    first.press("Add limit")
    assert (stored()["limitMicros"], stored()["warnPercent"]) == (7_000_000, 60)

    for meanwhile, message in [(update, "changed since you opened it"), (delete, "already have been deleted")]:
        first.press("Delete limit", first.row())
        assert meanwhile(operator, stored()).status_code == 200
        first.press("Delete limit")
        expect(first.alert).to_contain_text(message)
    expect(first.row()).to_contain_text("No limit")
