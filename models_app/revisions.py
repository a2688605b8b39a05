"""Works out the revision that a save would create. Nothing here writes."""

from typing import Any

from msgspec.structs import replace

from accounts.errors import InvalidInput
from catalog import prices
from catalog.entries import Entry
from catalog.outbound import check_custom_url
from catalog.prices import Pricing
from models_app import catalogs
from models_app.inputs import ProfileFields
from models_app.models import Credential, Revision
from models_app.operations import in_order
from models_app.selectors import credential_get

OVERRIDE = {"source": "user", "sourceModelId": None, "retrievedAt": None, "confidence": "unknown", "isOverride": True}


def revision_plan(account_id: int, fields: ProfileFields, current: Revision | None) -> Revision:
    """An unsaved revision: `current`, if there is one, with the fields that were sent."""

    def given(name: str, stored_as: str = "") -> Any:
        value = getattr(fields, name)
        return getattr(current, stored_as or name, None) if value is None else value

    credential = credential_get(account_id, given("credential_id"))
    _check_credential(credential, current)
    credential.provider.check_api_mode(given("api_mode"))
    limits = fields.limits or current
    assert limits is not None
    plan = Revision(
        number=current.number + 1 if current else 1,
        display_name=given("display_name"),
        credential=credential,
        provider_id=credential.provider_id,
        model=given("model"),
        api_mode=given("api_mode"),
        max_input_tokens=limits.max_input_tokens,
        max_output_tokens=limits.max_output_tokens,
        max_cost_micros=limits.max_cost_micros,
        operations=in_order(given("max_proxy_operations", "operations")),
        allow_shell=bool(given("allow_shell")),
        hosted_tool_allowance_micros=_optional(fields, "hosted_tool_allowance_micros", current),
        loop_alert_repeats=_optional(fields, "loop_alert_repeats", current),
        loop_pause_repeats=_optional(fields, "loop_pause_repeats", current),
    )
    plan.custom_upstream_url = custom_upstream(credential, plan.api_mode, fields.custom_upstream_url, current)

    entry = catalogs.entry_for(credential, plan.model)
    same_model = current if current and (current.provider_id, current.model) == (plan.provider_id, plan.model) else None
    plan.context_window = (entry and entry.context_window) or _optional(fields, "context_window", same_model)
    plan.model_max_output_tokens = (entry and entry.max_output_tokens) or _optional(
        fields, "model_max_output_tokens", same_model
    )

    pricing, plan.provenance = planned_prices(fields, credential.pk, plan.model, entry, current)
    prices.check(pricing, plan.provider, plan.api_mode)
    plan.prices = pricing.to_json()
    return plan


def planned_prices(
    fields: ProfileFields, credential_id: str, model: str, entry: Entry | None, current: Revision | None
) -> tuple[Pricing, dict[str, Any]]:
    """The prices to pin, and their provenance. `entry` is the catalog's for the routed model."""
    sent = fields.pricing
    if current and (sent is None or sent.merely_repeats(current.pricing)):
        unmoved = (current.credential_id, current.model) == (credential_id, model)
        return current.pricing, current.provenance if unmoved else OVERRIDE
    assert sent is not None
    reference = fields.catalog_price_ref.source_model_id if fields.catalog_price_ref else None
    return sent.to_pricing(), _provenance(sent.to_pricing(), reference, entry)


def custom_upstream(credential: Credential, api_mode: str, typed: str | None, current: Revision | None = None) -> str:
    """The URL that a Custom credential is sent to. Other providers have none."""
    field = "customUpstreamUrl"
    typed = (typed or "").strip()
    if not credential.provider.requires_custom_upstream:
        if typed:
            raise InvalidInput(f"Only a Custom credential takes an upstream URL, and {credential} is not.", field=field)
        return ""
    if typed:
        # Twice, because percent-encoding can take it past the longest URL allowed.
        return check_custom_url(check_custom_url(typed))
    if current and (current.credential_id, current.api_mode) == (credential.pk, api_mode):
        return current.custom_upstream_url
    if current and current.custom_upstream_url:
        raise InvalidInput("Enter the custom upstream URL again, since the key or the API mode changed.", field=field)
    raise InvalidInput("A Custom credential needs a custom upstream URL.", field=field)


def _optional(fields: ProfileFields, name: str, current: Revision | None) -> int | None:
    value: int | None = getattr(fields if name in fields.model_fields_set else current, name, None)
    return value


def _check_credential(credential: Credential, current: Revision | None) -> None:
    if credential.auth_mode not in credential.provider.auth_modes:
        raise InvalidInput(
            f"{credential.provider.display_name} no longer accepts the auth header of {credential}. Add a new "
            f"credential with a supported one ({', '.join(credential.provider.auth_modes)}) and select it.",
            field="credentialId",
        )
    if not credential.is_active and not (current and current.credential_id == credential.pk):
        raise InvalidInput(f"{credential} is {credential.status.lower()}. Select an active key.", field="credentialId")


def _provenance(pricing: Pricing, reference: str | None, entry: Entry | None) -> dict[str, Any]:
    if not entry or not reference or reference != entry.provenance.source_model_id:
        return OVERRIDE
    found = entry.provenance.to_json()
    # Leaving out the five-minute price can only over-charge, so it still counts as the catalog's price.
    if pricing in (entry.pricing, _without_5m(entry.pricing)):
        return {**found, "isOverride": False}
    return {**OVERRIDE, "sourceModelId": found["sourceModelId"], "retrievedAt": found["retrievedAt"]}


def _without_5m(pricing: Pricing) -> Pricing:
    tiers = tuple(replace(tier, cache_write_5m=None) for tier in pricing.tiers)
    return replace(pricing, cache_write_5m=None, tiers=tiers)
