from accounts.models import Account, AuditEvent, Member
from accounts.paging import Slice, newest_first

# A member, or a description such as "command line".
Actor = Member | str
COMMAND_LINE = "command line"


def audit_record(
    *,
    account_id: int | None,
    actor: Actor,
    action: str,
    subject_type: str,
    subject_id: str,
    generation: int | None = None,
    details: dict[str, str | int | bool | None] | None = None,
) -> None:
    """Call it inside the transaction of the change. Details are flat, in camelCase, and never hold a secret."""
    if isinstance(actor, Member):
        actor = actor.email if actor.account_id == account_id else f"{actor.email} (support)"
    AuditEvent.objects.create(
        account_id=account_id,
        actor=actor,
        action=action,
        subject_type=subject_type,
        subject_id=subject_id,
        subject_generation=generation,
        details={name: value for name, value in (details or {}).items() if value is not None},
    )


def audit_list(*, account: Account, cursor: str | None, limit: int = 50) -> Slice[AuditEvent]:
    """The cursor is the last event already seen; an unknown one gives an empty page."""
    events = AuditEvent.objects.filter(account=account)
    if cursor:
        events = events.filter(pk__lt=events.filter(public_id=cursor).values("pk"))
    page = newest_first(events, cursor=None, limit=limit)
    return Slice(page.rows, page.next_cursor and page.rows[-1].public_id)
