"""Support staff read every account, and change things only through audited actions."""

import html
import re
import uuid

import pytest
from django.apps import apps
from django.contrib import admin
from django.urls import reverse

from accounts.members import staff_set
from accounts.models import ApiKey, AuditEvent
from tests.support.clients import API, PASSWORD, http_client
from tests.support.fixtures import signed_in


def token(page):
    return re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', page.text)[1]


@pytest.fixture
def staff(server):
    member = staff_set(actor="set-up", email=f"support-{uuid.uuid4().hex}@example.com", is_staff=True)
    http = signed_in(server.url, member).http
    http.headers["x-csrf-token"] = token(http.get("/admin/"))
    return http


def follow_recovery_link(url, text):
    """Sets a password as the member would, and gives the page that follows."""
    browser = http_client(url, follow_redirects=True)
    form = browser.get(re.search(r"/accounts/recover/[\w/-]+", text)[0])
    fields = {"new_password1": f"new {PASSWORD}", "new_password2": f"new {PASSWORD}"}
    return (
        browser.post(form.url, data={**fields, "csrfmiddlewaretoken": token(form)})
        if "new_password1" in form.text
        else form
    )


def test_staff_find_a_refused_run_from_its_task_ref(staff, operator, agent):
    ref = f"ticket-{uuid.uuid4().hex}"
    agent.preflight(task_ref=ref, task_ceiling=5, estimated_units=6)
    found = staff.get("/admin/budgets/run/", params={"q": ref}).text
    assert operator.account.name in found
    assert ">Refused<" in found
    run = staff.get(html.unescape(re.search(r'href="(/admin/budgets/run/\d+/[^"]*)"', found)[1])).text
    refusals = staff.get(re.search(r'href="([^"]+\?run[^"]+)">Refusals', run)[1]).text
    assert f"the ceiling of run {ref}" in refusals


def test_no_form_edits_anything_and_no_secret_is_shown(staff, operator, agent):
    agent.preflight(task_ref="job", task_ceiling=5, estimated_units=5)
    agent.preflight(task_ref="job")
    secrets = [ApiKey.objects.get(pk=agent.key_id).digest, operator.member.password]
    tried = set()
    for model in admin.site._registry:
        url = reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")
        assert staff.get(url, params={"q": "a"}).status_code == 200
        assert staff.post(f"{url}add/").status_code == 403
        has_account = any(field.name == "account" for field in model._meta.fields)
        rows = model.objects.filter(account=operator.account) if has_account else model.objects.all()
        if row := rows.first():
            before = list(rows.values())
            page = staff.get(f"{url}{admin.utils.quote(row.pk)}/change/")
            assert page.status_code == 200
            assert 'name="_save"' not in page.text
            assert not [secret for secret in secrets if secret in page.text]
            for action in ("change", "delete"):
                assert (
                    staff.post(f"{url}{admin.utils.quote(row.pk)}/{action}/", data={"post": "yes"}).status_code == 403
                )
            staff.post(url, data={"action": "delete_selected", "_selected_action": row.pk, "post": "yes"})
            assert list(rows.values()) == before
            tried.add(model.__name__)
    assert tried >= {"AuditEvent", "Budget", "Call", "Decision", "Entry", "Run", "ApiKey", "Member", "Account"}


def test_staff_revoke_a_key_and_the_account_sees_who_did(staff, operator, agent):
    staff.post("/admin/accounts/apikey/", data={"action": "revoke", "_selected_action": agent.key_id})
    assert agent.http.get("/tasks").json()["error"] == "key_revoked"
    event = operator.data("GET", "/audit")["events"][0]
    assert event["action"] == "api_key.revoked"
    assert event["actor"].endswith("(support)")


def test_staff_create_an_account_whose_owner_gets_a_one_time_link(server, staff):
    form = {"name": "Globex", "email": f"{uuid.uuid4().hex}@example.com"}
    created = staff.post("/admin/accounts/account/create/", data=form).text
    assert "Sign out" in follow_recovery_link(server.url, created).text
    assert "has been used" in follow_recovery_link(server.url, created).text
    assert "already a member" in staff.post("/admin/accounts/account/create/", data=form).text
    actions = AuditEvent.objects.filter(account__members__email=form["email"]).order_by("pk")
    assert [event.action for event in actions] == [
        "account.created",
        "member.recovery_link_issued",
        "member.password_changed",
    ]


def test_a_recovery_link_comes_from_the_admin_or_the_command_line(server, staff, operator):
    issued = staff.post(
        "/admin/accounts/member/", data={"action": "issue_recovery_link", "_selected_action": operator.member.pk}
    )
    assert "Sign out" in follow_recovery_link(server.url, issued.text).text
    assert operator.http.get(f"{API}/session").status_code == 401
    printed = server.command("recovery_link", operator.member.email.upper()).stdout
    assert "Sign out" in follow_recovery_link(server.url, printed).text
    assert "No member has" in server.command("recovery_link", "nobody@example.com").stderr


def test_only_staff_get_in_and_through_the_same_sign_in(server, operator):
    assert operator.http.get("/admin/", follow_redirects=True).status_code == 403
    assert http_client(server.url).get("/admin/", follow_redirects=True).url.path == "/accounts/login/"
    printed = server.command("make_staff", f"{uuid.uuid4().hex}@example.com").stdout
    assert follow_recovery_link(server.url, printed).url.path == "/admin/"


def test_no_list_filters_by_a_secret():
    for model, lookup in [
        ("accounts.Member", "password__startswith"),
        ("accounts.ApiKey", "digest__gt"),
        ("accounts.ApiKey", "member__password__startswith"),
        ("models_app.Check", "verification_ref__regex"),
        ("alerts.Channel", "ciphertext"),
    ]:
        page = admin.site.get_model_admin(apps.get_model(model))
        assert not page.lookup_allowed(lookup, "a", None)
        assert page.lookup_allowed("account__id__exact", "1", None)
