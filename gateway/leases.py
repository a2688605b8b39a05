"""Spawning a run with a lease, recognising that lease, and ending it."""

import secrets
from typing import Annotated, Any, Literal

from django.db import transaction
from django.utils.crypto import salted_hmac
from msgspec import Meta, Struct, to_builtins

from accounts import keys
from accounts.clock import iso
from accounts.errors import Conflict, InvalidInput, LimitExceeded, NotFound
from accounts.models import ApiKey
from budgets.callers import Identity, key_identity
from budgets.ceiling_api.shapes import Id, whole
from budgets.ledger.batch import apply
from budgets.models import Run
from budgets.rules.book import Caller
from budgets.rules.rows import Amounts
from budgets.rules.runs import UNLABELLED
from budgets.rules.spawning import Close, Spawn
from gateway.admission import Confirm
from gateway.choosing import permissions_of, usable
from gateway.models import Lease
from models_app.operations import OPERATIONS, READ_ONLY, SHELL, in_order
from models_app.routes import Route

PREFIX = "agl_"
Limit = Annotated[int, whole(1, 10**15)]
OPERATION_RULE = f"a list of at most ten of {', '.join(OPERATIONS)}"


class SpawnBody(Struct, forbid_unknown_fields=True):
    profile_id: Id
    task_ref: Id = ""
    agent_id: Id = ""
    max_cost_micros: Limit = 0
    max_input_tokens: Limit = 0
    max_output_tokens: Limit = 0
    proxy_operations: Annotated[list[Literal[OPERATIONS]] | None, Meta(description=OPERATION_RULE)] = None  # type: ignore[valid-type]
    ttl_seconds: Annotated[int, whole(1, 7 * 86_400)] = 3600
    idempotency_key: Id = ""


def token_of(lease: Lease) -> str:
    """Derived, so that a replayed spawn can give it again although only its hash is stored."""
    return PREFIX + salted_hmac("gateway.lease", lease.pk, algorithm="sha256").hexdigest()


def recognise(digest: str) -> Identity | None:
    lease = Lease.objects.select_related("key__account", "run").filter(digest=digest).first()
    if lease is None:
        return None
    identity = key_identity(lease.key, lease.run_id)
    identity.lease = lease
    return identity


def spawn(identity: Identity, body: SpawnBody, route: Route | None) -> dict[str, Any]:
    spawn_key = body.idempotency_key and f"{(identity.lease or identity.key).pk}/{body.idempotency_key}"
    with transaction.atomic():
        # Takes the account's lock, so that two requests with one key cannot both find it unused.
        apply(Confirm(caller=identity.caller))
        lease = Lease.objects.filter(spawn_key=spawn_key).first() if spawn_key else None
        if lease and lease.spawn_request["body"] != to_builtins(body):
            raise Conflict("idempotency_key: a different request has used this key.")
        outcome = lease or _admit(identity, body, route, spawn_key or None)
    # Raised after the commit, which keeps the record of the refusal.
    if isinstance(outcome, LimitExceeded):
        raise outcome
    return {**describe(outcome), "lease_token": token_of(outcome), "replayed": lease is not None}


def _admit(identity: Identity, body: SpawnBody, route: Route | None, spawn_key: str | None) -> Lease | LimitExceeded:
    if route is None:
        raise NotFound(f"profile_id: there is no profile {body.profile_id}.")
    limits = _limits(body, usable(route))
    permissions = _permissions(body, route, identity.lease)
    run = apply(
        Spawn(
            caller=identity.caller,
            task_ref=body.task_ref or f"run_{secrets.token_hex(8)}",
            agent_id=body.agent_id or UNLABELLED,
            profile_id=route.profile_id,
            limits=limits,
            idle_ms=body.ttl_seconds * 1000,
        )
    )
    if isinstance(run, LimitExceeded):
        return run
    lease = Lease(
        account_id=run.account_id,
        key=identity.key,
        run_id=run.id,
        profile_id=route.profile_id,
        revision_id=route.revision_id,
        permissions=in_order(permissions),
        spawn_key=spawn_key,
        spawn_request={"body": to_builtins(body), "model": route.model, "api_mode": route.api_mode},
    )
    lease.digest = keys.digest(token_of(lease))
    lease.save(force_insert=True)
    return lease


def _limits(body: SpawnBody, route: Route) -> Amounts:
    names = ("max_cost_micros", "max_input_tokens", "max_output_tokens")
    for name in names:
        if getattr(body, name) > getattr(route, name):
            raise InvalidInput(f"{name}: the profile {route.profile_id} allows at most {getattr(route, name)}.")
    return Amounts(*(getattr(body, name) or getattr(route, name) for name in names))


def _permissions(body: SpawnBody, route: Route, parent: Lease | None) -> frozenset[str]:
    widest = permissions_of(route) & parent.allowed if parent else permissions_of(route)
    if body.proxy_operations is None:
        return widest
    asked = frozenset[str](body.proxy_operations)
    if wider := in_order(asked - widest):
        raise InvalidInput(f"proxy_operations: {', '.join(wider)} is not allowed by the profile or the parent run.")
    # A shell could change files in every way that was just given up.
    return asked | (widest & {SHELL}) if widest - READ_ONLY - {SHELL} <= asked else asked


def describe(lease: Lease) -> dict[str, Any]:
    run = Run.objects.get(pk=lease.run_id)
    return {
        "task_ref": run.task_ref,
        "expires_at": iso(run.expires_ms or run.closed_ms or 0),
        "profile_id": lease.profile_id,
        "revision_id": lease.revision_id,
        "model": lease.spawn_request["model"],
        "api_mode": lease.spawn_request["api_mode"],
        "proxy_operations": [name for name in lease.permissions if name != SHELL],
        "allow_shell": SHELL in lease.permissions,
    }


def end_leases_of(key: ApiKey) -> None:
    """Closes their runs, so that their caps do not stay reserved."""
    caller = Caller(account_id=key.account_id, is_admin=True)
    roots = Lease.objects.filter(key=key, run__closed_ms=None, run__parent=None)
    for task_ref in list(roots.values_list("run__task_ref", flat=True)):
        apply(Close(caller=caller, task_ref=task_ref))
