"""Models & Budgets as tools. None takes or changes a provider's key or a policy, or activates a profile."""

import asyncio
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, Literal

from django.db import close_old_connections
from pydantic import Field, TypeAdapter, ValidationError

from accounts.errors import InvalidInput, NotFound
from accounts.json_api import Id, Input, describe_issue
from accounts.json_input import parse_storable_object
from accounts.models import ApiKey
from agentbill_site.mcp.tools import Json, Tool, ToolCall
from budgets import spend_api
from budgets.callers import Identity
from budgets.ledger.batch import DATABASE_DOWN, bring_up_to_date
from budgets.ledger.writer import database_down
from catalog.providers import PROVIDERS, provider_get
from models_app import catalogs, inputs, present, shapes
from models_app.agent_changes import change_submit, check_submit
from models_app.jobs import MAX_WAITERS
from models_app.repricing import reviewed_profiles
from models_app.selectors import credential_list
from models_app.validation import profile_validate

TOOLS: list[Tool] = []
Work = Callable[[ApiKey, Any], Json]

# Checks and searches wait for the worker, and must not take the threads that enforcement reads with.
_pool = ThreadPoolExecutor(MAX_WAITERS + 2, thread_name_prefix="mcp")


def tool(shape: Any, description: str, *, is_read_only: bool, schema: Json | None = None) -> Callable[[Work], Work]:
    """Offers a function as the tool of its name."""
    adapter = TypeAdapter(shape)

    def register(work: Work) -> Work:
        def serve(identity: Identity, arguments: Json) -> Json:
            close_old_connections()
            try:
                bring_up_to_date(identity.caller.account_id, identity.caller.generation)
                return work(identity.key, _parsed(adapter, arguments))
            except DATABASE_DOWN:
                raise database_down() from None

        async def run(call: ToolCall, identity: Identity) -> Json:
            return await asyncio.get_running_loop().run_in_executor(_pool, serve, identity, call.arguments)

        TOOLS.append(Tool(work.__name__, description, schema or adapter.json_schema(), run, is_read_only))
        return work

    return register


def _parsed(adapter: TypeAdapter[Any], arguments: Json) -> Any:
    try:
        return adapter.validate_python(parse_storable_object(json.dumps(arguments).encode()))
    except ValidationError as error:
        found = [describe_issue({**issue, "loc": ("arguments", *issue["loc"])}) for issue in error.errors()[:10]]
        raise InvalidInput(" ".join(found)) from None


class ProviderQuery(Input):
    provider: inputs.Word | None = None


class ProvidersAndKeys(shapes.Providers, shapes.Credentials):
    pass


@tool(ProviderQuery, "The providers, and the account's saved credentials without their keys.", is_read_only=True)
def model_provider_list(key: ApiKey, query: ProviderQuery) -> Json:
    providers = [provider_get(query.provider)] if query.provider else PROVIDERS.values()
    saved = credential_list(key.account_id).filter(provider_id__in=[provider.id for provider in providers])
    return ProvidersAndKeys.shaped(
        {"providers": [one.to_json() for one in providers], "credentials": [present.credential(row) for row in saved]}
    )


class CatalogQuery(inputs.CatalogQuery):
    q: str = Field("", alias="query")


@tool(CatalogQuery, "Searches a provider's models and their prices, best match first.", is_read_only=True)
def model_catalog_search(key: ApiKey, query: CatalogQuery) -> Json:
    options = query.model_dump(include={"cursor", "limit", "capability"})
    page = catalogs.catalog_search(
        key.account_id, query.provider, query.credential_id, wait=True, query=query.q, **options
    )
    return shapes.CatalogPage.shaped(page.to_json())


@tool(
    inputs.CheckRequest,
    "Checks a profile (profileId), or a credential with a model (credentialId), against its provider. The inference "
    "and tool checks spend a few tokens.",
    is_read_only=False,
)
def model_connection_verify(key: ApiKey, request: inputs.CheckRequest) -> Json:
    return shapes.CheckResult.shaped(present.check_result(check_submit(key=key, request=request)))


class ProfileQuery(Input):
    profile_id: inputs.ProfileId | None = None


@tool(ProfileQuery, "The saved profiles, or one, with prices, limits, permissions and generation.", is_read_only=True)
def model_profile_list(key: ApiKey, query: ProfileQuery) -> Json:
    found = [pair for pair in reviewed_profiles(key.account_id) if query.profile_id in (None, pair[0].slug)]
    if query.profile_id and not found:
        raise NotFound("There is no such profile.")
    return shapes.Profiles.shaped({"profiles": [present.profile(*pair) for pair in found]})


def _either_action() -> Json:
    """One flat object, because model APIs refuse a tool whose schema is a union."""
    schema = inputs.UpdateToValidate.model_json_schema()
    schema["properties"]["action"] = {"type": "string", "enum": ["create", "update"]}
    return schema | {"title": "ProfileToValidate", "required": ["action", "profileId"]}


@tool(
    Annotated[inputs.CreateToValidate | inputs.UpdateToValidate, Field(discriminator="action")],
    "Says what model_profile_create or model_profile_update would do with these fields, and whether an owner would "
    "have to approve. Saves nothing.",
    is_read_only=True,
    schema=_either_action(),
)
def model_profile_validate(key: ApiKey, fields: inputs.CreateToValidate | inputs.UpdateToValidate) -> Json:
    found = profile_validate(key.account_id, fields)
    return shapes.Validation.shaped(present.validation(found, action=fields.action, profile_id=fields.profile_id))


class Creation(inputs.NewProfile):
    idempotency_key: Id = Field(exclude=True)


@tool(Creation, "Saves a new profile, always disabled: a person activates it in the dashboard.", is_read_only=False)
def model_profile_create(key: ApiKey, fields: Creation) -> Json:
    saved = change_submit(key=key, idempotency_key=fields.idempotency_key, profile_id=fields.profile_id, fields=fields)
    return saved | {"activation": "dashboard_required"}


class Update(inputs.ProfileUpdate):
    profile_id: inputs.ProfileId = Field(exclude=True)
    idempotency_key: Id = Field(exclude=True)


@tool(
    Update,
    "Changes the fields that are sent. A change that could spend more, do more or move a key gives "
    "OWNER_APPROVAL_REQUIRED and waits for an owner; repeat the same call later to learn the answer.",
    is_read_only=False,
)
def model_profile_update(key: ApiKey, fields: Update) -> Json:
    return change_submit(key=key, idempotency_key=fields.idempotency_key, profile_id=fields.profile_id, fields=fields)


class SpendQuery(Input):
    period: Literal["day", "month"] | None = None


@tool(SpendQuery, "Estimated spend in the current UTC day and month, and the limits on it.", is_read_only=True)
def model_spend_summary(key: ApiKey, query: SpendQuery) -> Json:
    return spend_api.Spend.shaped(spend_api.spend_data(key.account_id, query.period))
