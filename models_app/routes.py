"""All that the gateway needs to know about a revision, as one plain value."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from django.views.decorators.debug import sensitive_variables

from accounts.errors import InvalidInput
from accounts.keyring import Keyring, KeyringError, keyring_load
from catalog.outbound import OutboundError, destination
from catalog.prices import Rates, resolve
from catalog.providers import Provider, auth_headers, output_cap_field
from models_app.credentials import clean_key
from models_app.loops import loop_thresholds
from models_app.models import Profile, Revision
from models_app.selectors import profile_list
from models_app.static_profiles import StaticProfile, static_profiles

Reason = Literal[
    "profile_disabled",
    "credential_disabled",
    "credential_revoked",
    "credential_deleted",
    "cannot_decrypt",
    "unsupported_settings",
    "forbidden_host",
]


@dataclass(frozen=True)
class Unusable:
    reason: Reason
    # A sentence for whoever made the call.
    message: str


@dataclass(frozen=True, kw_only=True)
class Route:
    profile_id: str
    display_name: str
    revision_id: str
    # Both are None for a static profile.
    provider: Provider | None
    credential_id: str | None
    # Changes whenever the key does; 0 for a static profile.
    key_version: int
    model: str
    api_mode: str
    # Where to send a call: AGENTBILL_PROVIDER_ORIGINS is applied, and the URL has passed `outbound.destination`.
    upstream_url: str
    output_cap_field: str
    auth_mode: str
    # Empty when the route is not usable.
    key: str = field(repr=False)
    rates: Rates
    context_window: int | None
    model_max_output_tokens: int | None
    max_input_tokens: int
    max_output_tokens: int
    max_cost_micros: int
    operations: frozenset[str]
    allow_shell: bool
    hosted_tool_allowance_micros: int | None
    loop_thresholds: tuple[int, int]
    unusable: Unusable | None

    @property
    def usable(self) -> bool:
        return self.unusable is None

    @property
    def auth_headers(self) -> dict[str, str]:
        return auth_headers(self.key, self.auth_mode)


def account_routes(account_id: int) -> dict[str, Route]:
    """The active revision of every profile by profile id, in one query. A saved profile hides a static namesake."""
    keyring = None
    with suppress(KeyringError):
        keyring = keyring_load()
    static = {name: static_route(profile) for name, profile in static_profiles(account_id).items()}
    return static | {one.slug: saved_route(one, one.revision, keyring) for one in profile_list(account_id)}


def revision_route(account_id: int, revision_id: str) -> Route | None:
    """Any revision, with its credential's current key. None once its profile is deleted, or its static entry edited."""
    revisions = Revision.objects.filter(profile__account_id=account_id).select_related("profile", "credential")
    if revision := revisions.filter(pk=revision_id).first():
        return saved_route(revision.profile, revision)
    static = (profile for profile in static_profiles(account_id).values() if profile.revision_id == revision_id)
    return next(map(static_route, static), None)


@sensitive_variables()
def saved_route(profile: Profile, revision: Revision, keyring: Keyring | None = None) -> Route:
    credential = revision.credential
    key: str | Unusable
    try:
        key = _obstacle(profile, revision) or (credential.unseal(keyring) if credential else "")
    except KeyringError as error:
        key = Unusable("cannot_decrypt", str(error))
    return Route(
        **_connection(revision.provider, revision.api_mode, revision.upstream_url, key),
        **_copied(revision),
        profile_id=profile.slug,
        revision_id=revision.pk,
        credential_id=revision.credential_id,
        key_version=credential.key_version if credential else 0,
        auth_mode=credential.auth_mode if credential else revision.provider.default_auth_mode,
        rates=revision.rates,
        max_input_tokens=revision.max_input_tokens,
        max_output_tokens=revision.max_output_tokens,
        max_cost_micros=revision.max_cost_micros,
        operations=frozenset(revision.operations),
    )


@sensitive_variables()
def static_route(profile: StaticProfile) -> Route:
    key: str | Unusable
    try:
        key = clean_key(profile.key_path.read_text("utf-8"))
    except (OSError, UnicodeError, InvalidInput):
        message = f"The credentialFile of the static profile {profile.profile_id} is missing, or is not one key."
        key = Unusable("credential_deleted", message)
    return Route(
        **_connection(None, profile.api_mode, profile.upstream_url, key),
        **_copied(profile),
        **profile.limits.model_dump(),
        profile_id=profile.profile_id,
        revision_id=profile.revision_id,
        credential_id=None,
        key_version=0,
        auth_mode=profile.auth_mode,
        rates=resolve(profile.pricing.to_pricing(), None, profile.api_mode),
        operations=frozenset(profile.max_proxy_operations),
    )


def _obstacle(profile: Profile, revision: Revision) -> Unusable | None:
    credential, provider = revision.credential, revision.provider
    if profile.status != Profile.Status.ACTIVE:
        return Unusable("profile_disabled", f"The profile {profile} is disabled.")
    if credential is None:
        return Unusable("credential_deleted", f"The key that this revision of the profile {profile} used is deleted.")
    if not credential.is_active:
        reason: Reason = "credential_revoked" if credential.status == "REVOKED" else "credential_disabled"
        return Unusable(reason, f"The key of the profile {profile} is {credential.status.lower()}.")
    if credential.auth_mode not in provider.auth_modes or revision.api_mode not in provider.api_modes:
        message = f"{provider.display_name} no longer accepts the auth header or API mode of the profile {profile}."
        return Unusable("unsupported_settings", message)
    return None


@sensitive_variables()
def _connection(provider: Provider | None, api_mode: str, stored_url: str, key: str | Unusable) -> dict[str, Any]:
    url = stored_url
    try:
        url = destination(provider, stored_url)
    except OutboundError as error:
        key = key if isinstance(key, Unusable) else Unusable("forbidden_host", str(error))
    return {
        "provider": provider,
        "api_mode": api_mode,
        "upstream_url": url,
        "output_cap_field": output_cap_field(api_mode, stored_url),
        "key": key if isinstance(key, str) else "",
        "unusable": key if isinstance(key, Unusable) else None,
    }


def _copied(source: Revision | StaticProfile) -> dict[str, Any]:
    bounds = ("context_window", "model_max_output_tokens", "hosted_tool_allowance_micros")
    copied = {name: getattr(source, name) for name in ("display_name", "model", "allow_shell", *bounds)}
    return copied | {"loop_thresholds": loop_thresholds(source)}
