"""What a caller may send. The services take these, whether they come from a JSON route, a page or a file."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, StringConstraints, model_validator
from pydantic.alias_generators import to_camel

from accounts.json_api import Input, PageSize
from accounts.keys import PROFILE_ID_PATTERN
from accounts.money import MAX_MICROS
from catalog.outbound import MAX_URL_LENGTH
from catalog.prices import MAX_PRICE, Pricing
from models_app.loops import MAX_REPEATS
from models_app.operations import Operation

# The largest integer that JavaScript holds exactly.
MAX_LIMIT = 2**53 - 1
MAX_KEY_LENGTH = 4096
MAX_MODEL_TOKENS = 10**9


def _one_line(text: str) -> str:
    if any(character < " " for character in text):
        raise ValueError("Must be one line, without control characters")
    return text


Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100), AfterValidator(_one_line)]
Word = Annotated[str, Field(min_length=1, max_length=32)]
ProfileId = Annotated[str, Field(pattern=PROFILE_ID_PATTERN)]
CredentialId = Annotated[str, Field(pattern=r"^cred_[A-Za-z0-9_-]{20,80}$")]
VerificationRef = Annotated[str, Field(pattern=r"^vref_[A-Za-z0-9_-]{20,80}$")]
Url = Annotated[str, Field(max_length=MAX_URL_LENGTH)]
Price = Annotated[int, Field(ge=0, le=MAX_PRICE)]
Limit = Annotated[int, Field(ge=1, le=MAX_LIMIT)]
Repeats = Annotated[int, Field(ge=0, le=MAX_REPEATS)]
ModelTokens = Annotated[int, Field(ge=1, le=MAX_MODEL_TOKENS)]
Operations = Annotated[list[Operation], Field(min_length=1, max_length=10)]


class Versioned(Input):
    expected_generation: Limit


class KeyInput(Input):
    api_key: str = Field(min_length=1, max_length=MAX_KEY_LENGTH, repr=False, json_schema_extra={"writeOnly": True})
    secret_reference: str | None = Field(None, max_length=256, description="Accepted and not used.")


class NewCredential(KeyInput):
    label: Name
    provider: Word
    auth_mode: Word | None = None


class Rotation(KeyInput, Versioned):
    pass


class Renaming(Versioned):
    label: Name


class PricesInput(Input):
    input_micros_per_million_tokens: Price
    output_micros_per_million_tokens: Price
    cache_read_micros_per_million_tokens: Price | None = None
    cache_write_micros_per_million_tokens: Price | None = None
    cache_write_5m: Price | None = Field(None, alias="cacheWrite5mMicrosPerMillionTokens")


class TierInput(PricesInput):
    min_prompt_tokens: Limit


class PricingInput(PricesInput):
    tiers: list[TierInput] = Field([], max_length=16)

    def to_pricing(self) -> Pricing:
        return Pricing.from_json(self.model_dump(by_alias=True))

    def merely_repeats(self, saved: Pricing) -> bool:
        """Whether only the input and output prices were sent, and both are the saved ones."""
        return len(self.model_fields_set) == 2 and self.to_pricing() == Pricing(input=saved.input, output=saved.output)


class Limits(Input):
    max_input_tokens: Limit
    max_output_tokens: Limit
    max_cost_micros: Limit


class CatalogPriceRef(Input):
    source_model_id: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300)]


class ProfileOptions(Input):
    """What every kind of profile may leave out. In an edit, null clears a value and leaving it out keeps it."""

    context_window: ModelTokens | None = Field(None, description="Used if the catalog does not give the model's.")
    model_max_output_tokens: ModelTokens | None = Field(None, description="Per call. Used as contextWindow is.")
    hosted_tool_allowance_micros: Annotated[int, Field(ge=1, le=MAX_MICROS)] | None = Field(
        None, description="Held per call for the provider's hosted tools. With null they are dropped from requests."
    )
    loop_alert_repeats: Repeats | None = Field(
        None, description="Repeats of a tool call that alert: 10, or 0 for never."
    )
    loop_pause_repeats: Repeats | None = Field(None, description="Repeats that pause the run: 30, or 0 for never.")


class ProfileFields(ProfileOptions):
    display_name: Name | None = None
    credential_id: CredentialId | None = None
    model: Name | None = None
    api_mode: Word | None = None
    custom_upstream_url: Url | None = None
    pricing: PricingInput | None = None
    limits: Limits | None = None
    max_proxy_operations: Operations | None = None
    allow_shell: bool | None = None
    verification_ref: VerificationRef | None = None
    catalog_price_ref: CatalogPriceRef | None = None


class NewProfile(ProfileFields):
    profile_id: ProfileId
    display_name: Name
    credential_id: CredentialId
    model: Name
    api_mode: Word
    pricing: PricingInput
    limits: Limits
    max_proxy_operations: Operations


class ProfileUpdate(ProfileFields, Versioned):
    pass


class CreateToValidate(NewProfile):
    action: Literal["create"]


class UpdateToValidate(ProfileUpdate):
    action: Literal["update"]
    profile_id: ProfileId


class PaidChecks(Input):
    inference: bool | None = Field(default=None, description="By default it runs when a model is known.")
    tools: bool = False


class CheckRequest(Input):
    profile_id: ProfileId | None = None
    credential_id: CredentialId | None = None
    model: Name | None = None
    api_mode: Word | None = None
    custom_upstream_url: Url | None = None
    checks: PaidChecks = PaidChecks()

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        if (self.profile_id is None) == (self.credential_id is None):
            raise ValueError("Send exactly one of profileId and credentialId")
        if self.profile_id and (self.model or self.api_mode or self.custom_upstream_url):
            raise ValueError("model, apiMode and customUpstreamUrl go with credentialId, not with profileId")
        return self


class CatalogTarget(Input):
    provider: Word
    credential_id: CredentialId | None = None


class CatalogQuery(CatalogTarget):
    # A query string holds only text.
    model_config = ConfigDict(strict=False)

    q: str = ""
    cursor: str | None = Field(None, min_length=1, max_length=256)
    limit: PageSize = 25
    capability: Literal["tools", "reasoning", "vision"] | None = None


class RepricedProfile(Versioned):
    profile_id: ProfileId
    price_digest: str = Field(max_length=80, description="As the preview gave it.")


class Repricing(Input):
    profiles: list[RepricedProfile] = Field(min_length=1, max_length=1000)


def wire(**fields: Any) -> dict[str, Any]:
    """Python names as the camelCase ones that these classes read."""
    return {to_camel(name): value for name, value in fields.items()}
