"""The demo's account: its owner, provider keys, profiles and limits."""

import secrets

from accounts.members import first_owner_create
from accounts.models import Member
from budgets.policies import WHOLE_ACCOUNT, policy_create
from budgets.rules import scopes
from catalog import fetching
from catalog.providers import CHAT, MESSAGES, RESPONSES
from catalog.sources import PUBLIC
from models_app.catalogs import entry_for
from models_app.credentials import credential_create
from models_app.inputs import NewProfile, wire
from models_app.operations import PRESETS, SHELL, in_order
from models_app.profiles import profile_create

EMAIL = "demo@example.com"
# By id: the provider, its model, the API mode and the preset.
PROFILES = {
    "sonnet": ("anthropic", "claude-sonnet-4-6", MESSAGES, "coding-agent"),
    "reviewer": ("openai", "gpt-sim", RESPONSES, "read-only"),
    "quick": ("deepseek", "deepseek-sim", CHAT, "read-only"),
}
POLICIES = [
    (WHOLE_ACCOUNT, "month", 150_000_000),
    (WHOLE_ACCOUNT, "day", 30_000_000),
    ((scopes.PROFILE, "sonnet"), "day", 20_000_000),
]


def create_account() -> tuple[Member, str]:
    """The owner, and a password made for this one demo."""
    password = secrets.token_hex(6)
    owner = first_owner_create(email=EMAIL, password=password, account_name="Demo")
    fetching.claim_due([PUBLIC])
    fetching.fetch(PUBLIC)
    assert owner.account_id
    for profile_id in PROFILES:
        _create_profile(owner.account_id, owner, profile_id)
    for limited, period, limit in POLICIES:
        policy_create(
            account_id=owner.account_id,
            actor=owner,
            owner=limited,
            period=period,
            limit_micros=limit,
            warn_percent=None,
        )
    return owner, password


def _create_profile(account_id: int, owner: Member, profile_id: str) -> None:
    provider, model, api_mode, preset = PROFILES[profile_id]
    credential = credential_create(
        account_id=account_id, actor=owner, label=f"Simulated {provider} key", provider=provider, api_key="simulated"
    )
    entry, permissions = entry_for(credential, model), PRESETS[preset].permissions
    assert entry, "The simulator lists every model of the demo."
    fields = wire(
        profile_id=profile_id,
        display_name=entry.display_name,
        credential_id=credential.pk,
        model=model,
        api_mode=api_mode,
        pricing=entry.pricing.to_json(),
        catalog_price_ref=wire(source_model_id=entry.provenance.source_model_id),
        limits=wire(max_cost_micros=10_000_000, max_input_tokens=100_000_000, max_output_tokens=2_000_000),
        max_proxy_operations=in_order(permissions - {SHELL}),
        allow_shell=SHELL in permissions,
    )
    profile_create(account_id=account_id, actor=owner, fields=NewProfile.model_validate(fields))
