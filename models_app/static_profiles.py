"""Profiles from the file that AGENTBILL_PROFILES_FILE names. It is read once per process."""

from functools import cache
from pathlib import Path
from typing import Any, Literal

from django.conf import settings
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from pydantic import Field, ValidationError

from accounts.errors import InvalidInput
from accounts.json_api import Input
from catalog import prices
from catalog.outbound import check_custom_url
from models_app.inputs import Limits, Name, Operations, PricingInput, ProfileId, ProfileOptions, Url
from models_app.models import digest_of


class StaticProfile(ProfileOptions):
    profile_id: ProfileId
    display_name: Name
    model: Name
    api_mode: Literal["chat-completions", "responses", "messages"]
    upstream_url: Url
    credential_file: str = Field(min_length=1)
    auth_mode: Literal["bearer", "x-api-key"] = "bearer"
    pricing: PricingInput
    limits: Limits
    max_proxy_operations: Operations
    allow_shell: bool = False
    account_ids: list[int] | None = None

    @property
    def revision_id(self) -> str:
        return f"rev_{digest_of(self.model_dump())[-32:]}"

    @property
    def key_path(self) -> Path:
        return Path(settings.PROFILES_FILE).parent / self.credential_file


class StaticFile(Input):
    profiles: list[StaticProfile] = Field(max_length=100)


def static_profiles(account_id: int) -> dict[str, StaticProfile]:
    found = _load(settings.PROFILES_FILE).items()
    return {name: one for name, one in found if one.account_ids is None or account_id in one.account_ids}


@cache
def _load(path: str) -> dict[str, StaticProfile]:
    if not path:
        return {}
    try:
        listed = StaticFile.model_validate_json(Path(path).read_text("utf-8-sig")).profiles
    except (OSError, UnicodeError) as error:
        raise ImproperlyConfigured(f"AGENTBILL_PROFILES_FILE cannot be read: {error}") from None
    except ValidationError as error:
        issues = "; ".join(f"{'.'.join(map(str, issue['loc']))}: {issue['msg']}" for issue in error.errors()[:5])
        raise ImproperlyConfigured(f"AGENTBILL_PROFILES_FILE: {issues}.") from None
    profiles: dict[str, StaticProfile] = {}
    for profile in listed:
        try:
            if profile.profile_id in profiles:
                raise InvalidInput("The ID is used twice.")
            profile.upstream_url = check_custom_url(profile.upstream_url)
            prices.check(profile.pricing.to_pricing(), None, profile.api_mode)
        except InvalidInput as problem:
            raise ImproperlyConfigured(f"AGENTBILL_PROFILES_FILE: {profile.profile_id}: {problem}") from None
        profiles[profile.profile_id] = profile
    return profiles


def check_profiles_file(**kwargs: Any) -> list[checks.Error]:
    try:
        _load(settings.PROFILES_FILE)
    except ImproperlyConfigured as error:
        return [checks.Error(str(error), hint="docs/models.md describes the file.", id="models_app.E001")]
    return []
