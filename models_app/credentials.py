"""Changes to provider credentials. A key comes in here and is never given back."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from django.utils import timezone
from django.views.decorators.debug import sensitive_variables

from accounts.audit import Actor, audit_record
from accounts.configuration import configuration_change
from accounts.errors import Conflict, InvalidInput
from catalog.providers import provider_get
from models_app import catalogs
from models_app.checks.results import results_forget
from models_app.models import Credential
from models_app.selectors import credential_get, profile_list, require_generation

# Copying from a web page or a file can bring these along unseen.
INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200c\u200d\u2060\ufeff"))


@sensitive_variables()
def clean_key(pasted: str) -> str:
    key = pasted.translate(INVISIBLE).strip()
    if not key:
        raise InvalidInput("Paste the API key.", field="apiKey")
    if not re.fullmatch(r"[!-~]+", key):
        message = "The API key has a space, a line break or an unusual character inside it. Paste the key alone."
        raise InvalidInput(message, field="apiKey")
    return key


@sensitive_variables()
def credential_create(
    *, account_id: int, actor: Actor, label: str, provider: str, api_key: str, auth_mode: str | None = None
) -> Credential:
    entry = provider_get(provider)
    credential = Credential(
        account_id=account_id, label=label, provider_id=entry.id, auth_mode=auth_mode or entry.default_auth_mode
    )
    entry.check_auth_mode(credential.auth_mode)
    credential.seal(clean_key(api_key))
    with configuration_change(account_id):
        credential.save(force_insert=True)
        _audit(credential, actor, "created")
    return credential


@sensitive_variables()
def credential_rotate(
    *, account_id: int, actor: Actor, credential_id: str, generation: int, api_key: str
) -> Credential:
    """The old key is overwritten. Calls in flight already hold it, and finish with it."""
    with _changing(account_id, actor, credential_id, generation, "rotated") as credential:
        _refuse_revoked(credential)
        credential.key_version += 1
        credential.seal(clean_key(api_key))
        credential.verification, credential.checked_at = "", None
        catalogs.listing_forget(credential)
    return credential


def credential_rename(*, account_id: int, actor: Actor, credential_id: str, generation: int, label: str) -> Credential:
    with _changing(account_id, actor, credential_id, generation, "renamed") as credential:
        credential.label = label
    return credential


def credential_set_active(
    *, account_id: int, actor: Actor, credential_id: str, generation: int, active: bool
) -> Credential:
    with _changing(account_id, actor, credential_id, generation, "activated" if active else "disabled") as credential:
        _refuse_revoked(credential)
        credential.status = Credential.Status.ACTIVE if active else Credential.Status.DISABLED
    return credential


def credential_revoke(*, account_id: int, actor: Actor, credential_id: str, generation: int) -> Credential:
    """Erases the key for good, even while profiles use it."""
    with _changing(account_id, actor, credential_id, generation, "revoked") as credential:
        credential.status = Credential.Status.REVOKED
        credential.erase_secret()
        catalogs.listing_forget(credential)
    return credential


def credential_delete(*, account_id: int, actor: Actor, credential_id: str, generation: int) -> None:
    with configuration_change(account_id):
        credential = credential_get(account_id, credential_id)
        require_generation(credential, generation)
        if users := [str(user) for user in profile_list(account_id).filter(active_revision__credential=credential)]:
            named = ", ".join(users[:5]) + (f" and {len(users) - 5} more" if len(users) > 5 else "")
            raise Conflict(f"{credential} is used by {named}. Select another key there, or delete the profile, first.")
        _audit(credential, actor, "deleted")
        results_forget(account_id, credential_id=credential.pk)
        catalogs.listing_forget(credential)
        credential.delete()


@contextmanager
def _changing(account_id: int, actor: Actor, credential_id: str, generation: int, verb: str) -> Iterator[Credential]:
    with configuration_change(account_id):
        credential = credential_get(account_id, credential_id)
        require_generation(credential, generation)
        loaded = dict(vars(credential))
        yield credential
        credential.generation += 1
        credential.updated_at = timezone.now()
        # Only what changed, so that a rename cannot undo a re-encryption that runs beside it.
        changed = {name for name, value in vars(credential).items() if value != loaded[name]}
        credential.save(update_fields=changed | set(Credential.SECRET_FIELDS if "nonce" in changed else ()))
        _audit(credential, actor, verb)


def _refuse_revoked(credential: Credential) -> None:
    if credential.status == Credential.Status.REVOKED:
        raise Conflict(f"{credential} is revoked, and that is final. Add a new credential.")


def _audit(credential: Credential, actor: Actor, verb: str) -> None:
    audit_record(
        account_id=credential.account_id,
        actor=actor,
        action=f"model_credential.{verb}",
        subject_type="model_credential",
        subject_id=credential.pk,
        generation=credential.generation,
        details={"label": credential.label, "provider": credential.provider_id, "keyVersion": credential.key_version},
    )
