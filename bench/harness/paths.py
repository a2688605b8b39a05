"""Every path that reads something, found from the URL configuration so that a new page cannot be left out."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import django
from django.contrib import admin
from django.urls import get_resolver, reverse

PROFILE = "model-0"
# Values for the parameters in paths. These rows are in every filled database.
VALUES = {"task_ref": "job-7", "ref": "job-7", "profile_id": PROFILE}
# Searches, filters and the longest run, which no URL pattern shows.
VARIANTS = [
    "/dashboard/runs?q=job-7",
    "/dashboard/runs?q=nothing-matches",
    "/dashboard/runs?agent=agent-3",
    "/dashboard/runs?group=agent",
    "/dashboard/runs/longest",
    "/dashboard/change-ceiling?ref=job-7",
    "/dashboard/refusals?q=nothing-matches",
    "/dashboard/customers?q=customer-1",
    "/dashboard/api/v1/runs?q=nothing-matches",
    "/dashboard/api/v1/refusals?taskRef=longest",
    "/dashboard/api/v1/calls?taskRef=longest",
    "/dashboard/api/v1/model-catalog?provider=openai",
    "/tasks?sort=used",
    "/tasks?agent_id=agent-3",
    "/tasks/longest",
    "/decisions?agent_id=agent-3",
    "/budget?customer_id=customer-0",
    "/usage?by=event_type&days=30",
    "/admin/budgets/run/?q=job-7",
    "/admin/budgets/call/?q=longest",
    "/admin/budgets/decision/?q=nothing-matches",
    "/admin/budgets/budget/?q=customer-1",
]
PARAMETER = re.compile(r"\(\?P<(\w+)>.*\)|<(?:\w+:)?(\w+)>|\{(\w+)(?::\w+)?\}")


def _django_paths(patterns: Iterable[Any], prefix: str = "/") -> Iterator[str]:
    for pattern in patterns:
        path = prefix + str(pattern.pattern).strip("^$")
        if hasattr(pattern, "url_patterns"):
            yield from _django_paths(pattern.url_patterns, path)
        elif path.startswith("/dashboard/") and not path.startswith("/dashboard/api/"):
            yield path


def readable_paths(home: Path) -> list[str]:
    """A parameter with no known value stays as it is, and its path is then reported as not timed."""
    os.environ |= {"DJANGO_SETTINGS_MODULE": "agentbill_site.settings", "AGENTBILL_HOME": str(home), "DATABASE_URL": ""}
    django.setup()
    from starlette.routing import Route

    from agentbill_site.api import api
    from agentbill_site.routing import router

    paths = list(_django_paths(get_resolver().url_patterns))
    paths += [path for path, methods in api.get_openapi_schema()["paths"].items() if "get" in methods]
    paths += [route.path for route in router.routes if isinstance(route, Route) and "GET" in (route.methods or ())]
    paths += [reverse(f"admin:{one._meta.app_label}_{one._meta.model_name}_changelist") for one in admin.site._registry]
    filled = (PARAMETER.sub(lambda found: VALUES.get(found[found.lastindex or 0], found[0]), path) for path in paths)
    return sorted({*filled, *VARIANTS})
