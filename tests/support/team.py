"""More members for an account, and a browser without a window for the sign-in pages."""

import re
import uuid

from django.core.cache import cache
from django.db import transaction

from accounts.members import member_create
from tests.support.clients import PASSWORD, http_client
from tests.support.fixtures import signed_in


def new_address():
    return f"member-{uuid.uuid4().hex[:8]}@example.com"


def colleague(operator, role):
    """Another signed-in member of the same account."""
    with transaction.atomic():
        member = member_create(email=new_address(), account=operator.account, password=PASSWORD, role=role)
    return signed_in(operator.url, member)


def visitor(url):
    return http_client(url, follow_redirects=True)


def submit(browser, form_page, **fields):
    """Posts the page's form with its hidden fields."""
    hidden = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', form_page.text))
    return browser.post(form_page.url, data=hidden | fields, follow_redirects=True)


def is_signed_in(browser):
    return browser.get("/dashboard/api/v1/session").status_code == 200


def forget_failed_sign_ins():
    """Every test comes from one address, which allauth throttles as a whole."""
    cache.clear()
