"""Every URL of the site, read from its routers, with requests that name an account's records."""

import itertools
import re

from django.apps import apps
from django.urls import get_resolver

from agentbill_site.api import api
from tests.support.clients import API

PARAMETER = re.compile(r"\(\?P<(\w+)>[^)]*\)|<(?:\w+:)?(\w+)>|\{(\w+)(?::\w+)?\}")


def site_paths(patterns=None, prefix="/"):
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        path = prefix + str(pattern.pattern).strip("^$")
        if hasattr(pattern, "url_patterns"):
            yield from site_paths(pattern.url_patterns, path)
        else:
            yield path


def dashboard_paths():
    return sorted({path for path in site_paths() if path.startswith("/dashboard/")})


def filled(path, names):
    """The path with the named records in it. A parameter that `names` does not know takes each of them in turn."""
    parameters = ["".join(groups) for groups in PARAMETER.findall(path)]
    choices = [[names[name]] if name in names else sorted(set(map(str, names.values()))) for name in parameters]
    for values in itertools.product(*choices):
        one = path
        for value in values:
            one = PARAMETER.sub(str(value), one, count=1)
        yield one


def json_bodies(names):
    """For each JSON route that takes one, a body that its schema is likely to accept: `{(method, path): body}`."""
    document = api.get_openapi_schema(path_prefix=API + "/")

    def example(schema, field=""):
        if "$ref" in schema:
            return example(document["components"]["schemas"][schema["$ref"].rpartition("/")[2]], field)
        if "anyOf" in schema:
            return example(schema["anyOf"][0], field)
        if "properties" in schema:
            return {name: example(schema["properties"][name], name) for name in schema.get("required", [])}
        name = re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", field)
        by_type = {"integer": 1, "number": 1, "boolean": True, "array": [], "object": {}}
        return names.get(name) or schema.get("enum", [by_type.get(schema.get("type"), "text")])[0]

    return {
        (method.upper(), PARAMETER.sub("*", path)): example(
            route["requestBody"]["content"]["application/json"]["schema"]
        )
        for path, routes in document["paths"].items()
        for method, route in routes.items()
        if "requestBody" in route
    }


def stored(account):
    """Every row that belongs to the account, in whichever table."""
    rows = {}
    for model in apps.get_models():
        if any(field.attname == "account_id" for field in model._meta.concrete_fields):
            rows[model._meta.label] = list(model.objects.filter(account_id=account.pk).order_by("pk").values())
    return rows | {"account": list(type(account).objects.filter(pk=account.pk).values())}
