"""A run's figures, for a person."""

from urllib.parse import quote

from agentbill.answers import Task


def amount(units: int, unit: str) -> str:
    if unit != "usd":
        return f"{units:,} {unit}{'' if units == 1 else 's'}"
    dollars, micros = divmod(units, 1_000_000)
    return f"${dollars:,}.{f'{micros:06d}'.rstrip('0'):0<2}"


def run_url(base_url: str, task_ref: str) -> str:
    return f"{base_url}/dashboard/runs/{'?ref=' if task_ref in ('.', '..') else ''}{quote(task_ref, safe='')}"


def receipt(task: Task, base_url: str) -> str:
    state = "stopped" if task.stopped else "closed" if task.closed else "open"
    rows = [("Spent", f"{amount(task.used_units, task.unit)} of {amount(task.ceiling_units, task.unit)}")]
    if task.unreconciled_units:
        rows.append(
            ("Unreconciled", f"{amount(task.unreconciled_units, task.unit)} of that, for want of usage figures")
        )
    if task.reserved_units:
        rows.append(("Held", f"{amount(task.reserved_units, task.unit)} by calls in flight"))
    if not task.closed:
        rows.append(("Left", amount(task.remaining_units, task.unit)))
    for row in task.breakdown["by_model"] if task.breakdown else []:
        # Whoever made a record chose this name, and it must not control the terminal.
        model = "".join(filter(str.isprintable, row["model"] or "other"))
        calls = f"{row['calls']:,} call{'' if row['calls'] == 1 else 's'}"
        rows.append((model, f"{amount(row['units'], task.unit)} in {calls}"))
    width = max(len(label) for label, _ in rows)
    lines = [f"{label:<{width}}  {text}" for label, text in rows]
    return "\n  ".join([f"Run {task.task_ref} ({state})", *lines, run_url(base_url, task.task_ref)])
