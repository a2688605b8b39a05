"""What the JSON routes answer with. An answer holds the fields listed here and no others."""

from typing import Any, Literal

from pydantic import Field

from accounts.json_api import Output


class LastVerification(Output):
    outcome: str
    checked_at: int
    revision_id: str | None


class Credential(Output):
    id: str
    principal_id: str
    label: str
    provider: str
    auth_mode: str
    active_version: int
    generation: int
    status: Literal["ACTIVE", "DISABLED", "REVOKED"]
    sync_status: Literal["SYNCED", "FAILED"] = Field(description="FAILED if the keyring cannot decrypt the key.")
    created_at: int
    updated_at: int
    last_verification: LastVerification | None = None


class Prices(Output):
    input_micros_per_million_tokens: int | None
    output_micros_per_million_tokens: int | None
    cache_read_micros_per_million_tokens: int | None
    cache_write_micros_per_million_tokens: int | None
    cache_write_5m: int | None = Field(None, alias="cacheWrite5mMicrosPerMillionTokens")


class Tier(Prices):
    min_prompt_tokens: int


class Pricing(Prices):
    tiers: list[Tier] = []


class Provenance(Output):
    source: str
    source_model_id: str | None
    retrieved_at: int | None
    confidence: str


class PriceProvenance(Provenance):
    is_override: bool


class Limits(Output):
    max_input_tokens: int
    max_output_tokens: int
    max_cost_micros: int


class PlannedRevision(Output):
    credential_id: str
    provider: str
    model: str
    api_mode: str
    upstream_url: str
    pricing: Pricing
    price_provenance: PriceProvenance
    limits: Limits
    max_proxy_operations: list[str]
    allow_shell: bool
    context_window: int | None
    model_max_output_tokens: int | None
    hosted_tool_allowance_micros: int | None
    loop_alert_repeats: int | None
    loop_pause_repeats: int | None


class Revision(PlannedRevision):
    id: str
    profile_id: str
    principal_id: str
    downstream_path: str
    digest: str
    created_at: int


class Difference(Output):
    label: str
    before: str
    after: str


class PastRevision(Revision):
    number: int
    created_by: str
    differences: list[Difference]


class PriceChange(Output):
    field: str
    min_prompt_tokens: int | None
    pinned: int | None
    catalog: int | None
    percent: float | None


class PricingReview(Output):
    state: Literal["current", "repriced", "unknown"]
    changes: list[PriceChange]
    catalog_retrieved_at: int | None
    is_override: bool
    catalog_has_conditional_pricing: bool


class Profile(Output):
    id: str
    principal_id: str
    display_name: str
    credential_id: str
    desired_revision_id: str
    active_revision_id: str
    active_revision: Revision
    generation: int
    status: Literal["ACTIVE", "DISABLED"]
    created_at: int
    updated_at: int
    last_verification: LastVerification | None = None
    pricing_review: PricingReview | None = None


class Issue(Output):
    code: str
    message: str


class Validation(Output):
    valid: bool
    action: str
    profile_id: str
    issues: list[Issue]
    revision: PlannedRevision | None
    pricing_review: PricingReview | None
    verification_attachable: bool
    escalations: list[str]
    owner_approval_required_over_mcp: bool
    status_after_save_over_mcp: Literal["DISABLED", "unchanged"]
    current_generation: int | None


class CheckStep(Output):
    name: str
    outcome: str
    elapsed_ms: int
    error_category: str | None = None
    http_status: int | None = None
    message: str | None = None


class Usage(Output):
    input_tokens: int
    output_tokens: int


class CheckResult(Output):
    outcome: Literal["verified", "limited", "failed", "not_tested"]
    checked_at: int
    elapsed_ms: int
    provider: str
    model: str | None
    api_mode: str
    usage: Usage | None = None
    estimated_cost_micros: int | None
    verification_ref: str | None = None
    checks: list[CheckStep]


class CatalogPricing(Pricing):
    has_conditional_pricing: bool
    provenance: Provenance


class CatalogEntry(Output):
    provider: str
    provider_model_id: str
    display_name: str
    canonical_model_id: str | None
    context_window: int | None
    max_output_tokens: int | None
    expires_at: int | None
    capabilities: dict[str, str]
    availability: str
    pricing: CatalogPricing


class Age(Output):
    state: Literal["fresh", "stale", "unavailable"]
    fetched_at: int | None


class SourceFreshness(Age):
    source: str
    error: str | None


class Freshness(Age):
    sources: list[SourceFreshness]


class CatalogPage(Output):
    entries: list[CatalogEntry]
    next_cursor: str | None
    freshness: Freshness


class CatalogRefresh(Output):
    entry_count: int
    freshness: Freshness


class RepricingRow(Output):
    profile_id: str
    expected_generation: int
    price_digest: str
    pricing: Pricing
    pricing_review: PricingReview


class RepricingPreview(Output):
    profiles: list[RepricingRow]


class Providers(Output):
    providers: list[dict[str, Any]]


class Credentials(Output):
    credentials: list[Credential]


class Profiles(Output):
    profiles: list[Profile]


class Revisions(Output):
    revisions: list[PastRevision]


class Deleted(Output):
    deleted: bool
