"""The life of a connection check: asked for, run by a worker, and stored with what it cost."""

import math
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from django.views.decorators.debug import sensitive_variables

from accounts.audit import Actor, audit_record
from accounts.clock import MILLISECOND
from accounts.errors import InvalidInput, LimitExceeded, NotFound
from accounts.keyring import KeyringError
from accounts.models import Account
from catalog.outbound import Deadline
from catalog.prices import Pricing, Rates, Tokens, cost, resolve
from catalog.providers import CHAT
from models_app import alerts, catalogs, jobs
from models_app.checks.probe import STEPS, Charge, Probe, step, worst_charges
from models_app.checks.results import DRAFT_TTL
from models_app.inputs import CheckRequest
from models_app.models import Check, Credential, Outcome, Profile
from models_app.revisions import custom_upstream
from models_app.selectors import credential_get, credential_list, profile_get
from models_app.signals import check_billed

CHECKS_PER_WINDOW, WINDOW = 6, timedelta(seconds=60)
# For a worker to store its result once the deadline has passed.
GRACE = timedelta(seconds=5)
NO_WORKER = "No background worker picked up this check. The Celery worker is stopped or busy; nothing was sent."
WORKER_LOST = "The background worker stopped before this check ended. Try again."


def check_start(*, account_id: int, actor: Actor, request: CheckRequest) -> Check:
    with account_turn(account_id):
        check = _planned(account_id, request)
        _require_unpaused(check)
        _require_allowance(account_id)
        check.actor = str(actor)
        check.save(force_insert=True)
    jobs.wake("run_check", check.pk)
    return check


def check_and_wait(*, account_id: int, actor: Actor, request: CheckRequest) -> Check:
    with jobs.waiting_place():
        check = check_start(account_id=account_id, actor=actor, request=request)
        jobs.wait_until(lambda: check_follow(account_id, check.pk).is_done)
    return check_follow(account_id, check.pk)


def check_follow(account_id: int, check_id: str) -> Check:
    """The check as it stands. Whoever follows one also wakes a worker again, or ends it when none is coming."""
    check = Check.objects.filter(account_id=account_id, pk=check_id).first()
    if check is None:
        raise NotFound("This connection check has expired. Run it again.")
    now, queued = timezone.now(), check.state == Check.State.QUEUED
    if queued and now > _pickup_deadline(check):
        _abandon(check, NO_WORKER)
    elif queued and now > check.woken_at + jobs.WAKE_AGAIN_AFTER:
        Check.objects.filter(pk=check.pk).update(woken_at=now)
        jobs.wake("run_check", check.pk)
        return check
    elif check.state == Check.State.RUNNING and now > _deadline(check) + GRACE:
        _abandon(check, WORKER_LOST, worst_charges(check))
    else:
        return check
    check.refresh_from_db()
    return check


@sensitive_variables()
def check_run(check_id: str) -> None:
    """The worker's part. Of several wake-ups for one check, only the first does anything."""
    check = Check.objects.filter(pk=check_id, state=Check.State.QUEUED).first()
    if check is None:
        return
    if timezone.now() > _pickup_deadline(check):
        _abandon(check, NO_WORKER)
        return
    if not Check.objects.filter(pk=check_id, state=Check.State.QUEUED).update(state=Check.State.RUNNING):
        return
    check.state = Check.State.RUNNING
    try:
        _require_unpaused(check)
        credential = _active(credential_get(check.account_id, check.credential_id))
        key = credential.unseal()
    except (NotFound, InvalidInput, KeyringError) as problem:
        _finish(check, {"authentication": step("authentication", Outcome.NOT_TESTED, message=str(problem))})
        return
    check.key_version = credential.key_version
    probe = Probe(check, key, credential.auth_mode, Deadline.after((_deadline(check) - timezone.now()).total_seconds()))
    for _ in probe.run():
        Check.objects.filter(pk=check_id, state=Check.State.RUNNING).update(steps=list(probe.steps.values()))
    _finish(check, probe.steps, probe.charges, probe.credential_outcome)


def checks_sweep() -> None:
    """Looks after the checks that nobody follows, and prunes old ones."""
    for account_id, check_id in list(Check.objects.exclude(state=Check.State.DONE).values_list("account_id", "pk")):
        check_follow(account_id, check_id)
    Check.objects.filter(state=Check.State.DONE, created_at__lt=timezone.now() - 4 * DRAFT_TTL).delete()


def _deadline(check: Check) -> datetime:
    return check.created_at + timedelta(seconds=settings.CHECK_DEADLINE_SECONDS)


def _pickup_deadline(check: Check) -> datetime:
    return check.created_at + timedelta(seconds=settings.CHECK_DEADLINE_SECONDS / 3)


@contextmanager
def account_turn(account_id: int) -> Iterator[None]:
    """The account's lock comes first, as in the ledger and in every change of configuration."""
    with transaction.atomic():
        Account.objects.select_for_update().get(pk=account_id)
        yield


def _planned(account_id: int, request: CheckRequest) -> Check:
    check = Check(account_id=account_id, tools=request.checks.tools)
    if request.profile_id:
        revision = profile_get(account_id, request.profile_id).revision
        credential = _active(credential_get(account_id, revision.credential_id))
        check.profile_slug, check.revision_id, check.prices = request.profile_id, revision.pk, revision.prices
        _, check.model, check.api_mode, check.upstream_url = revision.route
    else:
        credential = _active(credential_get(account_id, request.credential_id))
        check.model, check.api_mode = request.model or "", request.api_mode or CHAT
        credential.provider.check_api_mode(check.api_mode)
        if check.model or request.custom_upstream_url:
            typed = custom_upstream(credential, check.api_mode, request.custom_upstream_url)
            check.upstream_url = typed or credential.provider.endpoints[check.api_mode]
        entry = catalogs.entry_for(credential, check.model)
        check.prices = entry.pricing.to_json() if entry and entry.pricing.is_known else None
    check.credential_id, check.key_version = credential.pk, credential.key_version
    check.provider_id = credential.provider_id
    check.inference = bool(check.model) if request.checks.inference is None else request.checks.inference
    if (check.inference or check.tools) and not check.model:
        raise InvalidInput("The inference and tool-call checks need a model.", field="model")
    return check


def _active(credential: Credential) -> Credential:
    if not credential.is_active:
        raise InvalidInput(f"{credential} is {credential.status.lower()}, so it is never sent to the provider.")
    return credential


def _require_unpaused(check: Check) -> None:
    if (check.inference or check.tools) and Account.objects.get(pk=check.account_id).paused_at:
        raise InvalidInput("The account is paused, so the paid inference and tool-call checks are not sent.")


def _require_allowance(account_id: int) -> None:
    now = timezone.now()
    recent = Check.objects.filter(account_id=account_id, created_at__gt=now - WINDOW).order_by("-created_at")
    if oldest := recent[CHECKS_PER_WINDOW - 1 : CHECKS_PER_WINDOW].first():
        seconds = math.ceil((oldest.created_at + WINDOW - now).total_seconds())
        raise LimitExceeded(f"At most {CHECKS_PER_WINDOW} connection checks a minute. Try again in {seconds} seconds.")


def _abandon(check: Check, message: str, charges: Sequence[Charge] = ()) -> None:
    steps = {one["name"]: one for one in check.steps}
    name = next(name for name in ("authentication", "streaming_inference", "tool_call") if name not in steps)
    _finish(check, steps | {name: step(name, Outcome.LIMITED, error_category="timeout", message=message)}, charges)


def _finish(
    check: Check, steps: dict[str, dict[str, Any]], charges: Sequence[Charge] = (), key_outcome: str | None = None
) -> None:
    """Without `key_outcome` the provider was not heard, so the last verification of profile and key stands."""
    check.steps = [steps.get(name) or step(name, Outcome.NOT_TESTED) for name in STEPS]
    check.outcome = max((one["outcome"] for one in check.steps), key=Outcome.values.index)
    check.elapsed_ms = max(0, (timezone.now() - check.created_at) // MILLISECOND)
    rates = resolve(Pricing.from_json(check.prices), check.provider, check.api_mode) if check.prices else None
    tokens = None
    if reported := [charge.tokens for charge in charges if charge.tokens]:
        tokens = Tokens(input=sum(one.input for one in reported), output=sum(one.output for one in reported))
        check.input_tokens, check.output_tokens = tokens.input, tokens.output
        check.estimated_cost_micros = _estimate(rates, tokens) if rates and check.profile_slug else None
    if key_outcome and check.model and not check.profile_slug:
        check.verification_ref = f"vref_{secrets.token_hex(16)}"

    with account_turn(check.account_id):
        # Whoever ends it first stores and books it, once.
        if not Check.objects.filter(pk=check.pk, state=check.state).update(state=Check.State.DONE):
            return
        check.state = Check.State.DONE
        check.save()
        if key_outcome:
            _store_latest(check, key_outcome)
        _audit(check)
        if charges:
            check_billed.send(
                sender=Check,
                account_id=check.account_id,
                check_id=check.pk,
                profile_id=check.profile_slug or None,
                provider=check.provider_id,
                model=check.model,
                tokens=tokens,
                cost_micros=_booked_cost(rates, charges),
            )


def _estimate(rates: Rates, tokens: Tokens) -> int:
    return cost(rates, Tokens(input=tokens.input)) + cost(rates, Tokens(output=tokens.output))


def _booked_cost(rates: Rates | None, charges: Sequence[Charge]) -> int | None:
    reported = [charge.reported_cost_micros for charge in charges]
    if rates is None:
        return None if None in reported else sum(filter(None, reported))
    return sum(max(_estimate(rates, one.tokens or one.most), one.reported_cost_micros or 0) for one in charges)


def _store_latest(check: Check, key_outcome: str) -> None:
    # A result belongs to the key version and the revision that it checked, and a slow one never replaces a newer one.
    older = Q(checked_at=None) | Q(checked_at__lte=check.created_at)
    credential = credential_list(check.account_id).filter(older, pk=check.credential_id, key_version=check.key_version)
    profile = Profile.objects.filter(older, active_revision=check.revision_id)
    if key_outcome == Outcome.VERIFIED:
        credential.update(rejected_key_version=0)
    elif any(one.get("error_category") == "auth" for one in check.steps) and credential.exists():
        alerts.credential_rejected(check.credential_id, check.key_version, during="a connection check")
    for target, outcome in [(credential, key_outcome), (profile, check.outcome)]:
        if outcome != Outcome.NOT_TESTED:
            target.update(verification=outcome, checked_at=check.created_at)


def _audit(check: Check) -> None:
    audit_record(
        account_id=check.account_id,
        actor=check.actor,
        action="model_connection.verified",
        subject_type="model_profile" if check.profile_slug else "model_credential",
        subject_id=check.profile_slug or check.credential_id,
        details={
            "outcome": check.outcome,
            "provider": check.provider_id,
            "target": "profile" if check.profile_slug else "draft",
            "credentialId": check.credential_id,
            "keyVersion": check.key_version,
            "model": check.model or None,
            "apiMode": check.api_mode,
            "elapsedMs": check.elapsed_ms,
            "inputTokens": check.input_tokens,
            "outputTokens": check.output_tokens,
        },
    )
