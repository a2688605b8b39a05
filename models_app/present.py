"""Records as the data for `shapes`."""

from typing import Any

from accounts.clock import to_ms
from accounts.keyring import Keyring
from catalog.providers import DOWNSTREAM_PATHS
from models_app.models import Check, Credential, Profile, Revision, Verifiable
from models_app.repricing import Review, pricing_reviews
from models_app.validation import Validation

CHANGE_FIELDS = {"cache_read": "cacheRead", "cache_write": "cacheWrite", "cache_write_5m": "cacheWrite5m"}


def credential(row: Credential, keyring: Keyring | None = None) -> dict[str, Any]:
    return {
        **_record(row, None),
        "id": row.pk,
        "label": row.label,
        "provider": row.provider_id,
        "auth_mode": row.auth_mode,
        "active_version": row.key_version,
        # Every process reads a change on its next call, so the one way to be out of step is a key that does not open.
        "sync_status": "FAILED" if row.is_locked(keyring) else "SYNCED",
    }


def profile(row: Profile, review: Review | None = None) -> dict[str, Any]:
    active = row.revision
    return {
        **_record(row, active.pk),
        "id": row.slug,
        "display_name": active.display_name,
        "credential_id": active.credential_id,
        "desired_revision_id": active.pk,
        "active_revision_id": active.pk,
        "active_revision": revision(row, active),
        **({"pricing_review": pricing_review(review)} if review else {}),
    }


def _record(row: Credential | Profile, revision_id: str | None) -> dict[str, Any]:
    return {
        "principal_id": str(row.account_id),
        "generation": row.generation,
        "status": str(row.status),
        "created_at": to_ms(row.created_at),
        "updated_at": to_ms(row.updated_at),
        **_last_verification(row, revision_id),
    }


def _last_verification(row: Verifiable, revision_id: str | None) -> dict[str, Any]:
    if row.checked_at is None:
        return {}
    latest = {"outcome": row.verification, "checked_at": to_ms(row.checked_at), "revision_id": revision_id}
    return {"last_verification": latest}


def planned_revision(row: Revision) -> dict[str, Any]:
    return {
        **vars(row),
        "provider": row.provider_id,
        "upstream_url": row.upstream_url,
        "pricing": row.prices,
        "price_provenance": row.provenance,
        "limits": vars(row),
        "max_proxy_operations": row.operations,
    }


def revision(owner: Profile, row: Revision) -> dict[str, Any]:
    return {
        **planned_revision(row),
        "profile_id": owner.slug,
        "principal_id": str(owner.account_id),
        "downstream_path": DOWNSTREAM_PATHS[row.api_mode],
        "digest": row.digest,
        "created_at": to_ms(row.created_at),
    }


def pricing_review(review: Review) -> dict[str, Any]:
    return {
        **vars(review),
        "changes": [
            {**vars(change), "field": CHANGE_FIELDS.get(change.name, change.name), "percent": change.percent}
            for change in review.changes
        ],
        "catalog_has_conditional_pricing": review.catalog_has_conditional_pricing,
    }


def validation(found: Validation, *, action: str, profile_id: str) -> dict[str, Any]:
    return {
        **vars(found),
        "valid": not found.issues,
        "action": action,
        "profile_id": profile_id,
        "issues": [{"code": issue.code.upper(), "message": str(issue)} for issue in found.issues],
        "revision": found.plan and planned_revision(found.plan),
        "pricing_review": found.plan and pricing_review(pricing_reviews([found.plan])[0]),
        "owner_approval_required_over_mcp": bool(found.escalations),
        "status_after_save_over_mcp": "DISABLED" if action == "create" else "unchanged",
    }


def check_result(check: Check) -> dict[str, Any]:
    usage = {"input_tokens": check.input_tokens, "output_tokens": check.output_tokens}
    return {
        "outcome": check.outcome,
        "checked_at": to_ms(check.created_at),
        "elapsed_ms": check.elapsed_ms,
        "provider": check.provider_id,
        "model": check.model or None,
        "api_mode": check.api_mode,
        "estimated_cost_micros": check.estimated_cost_micros,
        "checks": check.steps,
        **({} if check.input_tokens is None else {"usage": usage}),
        **({"verification_ref": check.verification_ref} if check.verification_ref else {}),
    }
