"""Stored results, and the single-use reference that carries a draft's result onto a revision."""

from datetime import timedelta

from django.utils import timezone

from models_app.models import Check, Outcome, Revision

DRAFT_TTL = timedelta(minutes=15)


def draft_find(account_id: int, verification_ref: str | None) -> Check | None:
    if not verification_ref:
        return None
    recent = Check.objects.filter(account_id=account_id, created_at__gt=timezone.now() - DRAFT_TTL)
    return recent.filter(verification_ref=verification_ref).first()


def draft_fits(check: Check, plan: Revision) -> bool:
    return (
        check.route == plan.route and plan.credential is not None and check.key_version == plan.credential.key_version
    )


def draft_use(account_id: int, verification_ref: str | None, plan: Revision) -> Check | None:
    """Uses the reference up, and gives its check if that was of this very route. Call it in the save's transaction."""
    check = draft_find(account_id, verification_ref)
    if check is None:
        return None
    Check.objects.filter(pk=check.pk).update(verification_ref="")
    return check if draft_fits(check, plan) else None


def results_forget(account_id: int, **target: str) -> None:
    """The emptied rows stay until they are pruned, since they still count toward the rate limit."""
    done = Check.objects.filter(account_id=account_id, state=Check.State.DONE, **target)
    done.update(steps=[], outcome=Outcome.NOT_TESTED, verification_ref="")
