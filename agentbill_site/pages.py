"""The page registry: the navigation, and each page's heading and help."""

from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest


@dataclass(frozen=True)
class Page:
    # A URL name. URLs named "<name>.<anything>" belong to the same page.
    name: str
    group: str
    title: str
    help: str


PAGES = [
    Page("overview", "Spend", "Overview", "Where the money goes, and how much of each limit is left."),
    Page("runs", "Spend", "Runs", "Every call that passes the same task_ref counts against that run's ceiling."),
    Page("inbox", "Spend", "Inbox", "What agents have asked for, waiting for your answer."),
    Page("refusals", "Spend", "Refusals", "Calls that a limit stopped, and spend that was recorded above a limit."),
    Page("customers", "Spend", "Customers", "A customer's limit caps its calls in units and tokens, across all runs."),
    Page("reports", "Spend", "Reports", "Spend over any period by one dimension, or over a calendar month by run."),
    Page("models", "Configuration", "Models & Budgets", "Provider keys, model profiles with their prices, and limits."),
    Page(
        "connect", "Configuration", "Connect", "Settings that put an agent under a ceiling, with no change to its code."
    ),
    Page("keys", "Configuration", "API keys", "Agents send a key with every call. A key is shown only once."),
    Page("alerts", "Configuration", "Alerts", "Where alerts are sent, and what has been delivered."),
    Page("team", "Configuration", "Team", "Who can sign in to this account, and what they may do."),
    Page("audit", "Configuration", "Audit log", "Who changed what in this account."),
]


def navigation(request: HttpRequest) -> dict[str, Any]:
    url_name = request.resolver_match and request.resolver_match.url_name
    section = (url_name or "").partition(".")[0]
    return {"nav_pages": PAGES, "nav_page": next((page for page in PAGES if page.name == section), None)}
