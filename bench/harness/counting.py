"""AgentBill's settings, plus a count of the process's queries on every thread, which /query-count gives."""

from collections.abc import Callable
from typing import Any

from django.db.backends.signals import connection_created
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse

from agentbill_site import settings
from agentbill_site.settings import *  # noqa: F403

View = Callable[[HttpRequest], HttpResponse]

MIDDLEWARE = [f"{__name__}.query_count", *settings.MIDDLEWARE]

_queries = 0


def _count(execute: Callable[..., Any], *arguments: Any) -> Any:
    global _queries
    _queries += 1
    return execute(*arguments)


@receiver(connection_created)
def _watch(connection: Any, **kwargs: Any) -> None:
    if _count not in connection.execute_wrappers:
        connection.execute_wrappers.append(_count)


def query_count(view: View) -> View:
    return lambda request: HttpResponse(str(_queries)) if request.path == "/query-count" else view(request)
