"""What a run's page shows of its past and its family. The work is bounded however many calls or children it has."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Exists, OuterRef
from django.db.models.expressions import RawSQL

from accounts.clock import DAY_MS, from_ms
from budgets.models import Run
from budgets.reporting.charts import Tick, axis, dollar_label, height_on, percent
from budgets.rules.rows import USD
from budgets.rules.spawning import MAX_DEPTH
from budgets.rules.wording import amount_text

RUNS_PER_LEVEL = 15


class Point(NamedTuple):
    at: int
    used: int
    # Below the ceiling as it is now; negative above it.
    left: int


@dataclass(frozen=True)
class BurnDown:
    points: list[Point]
    # Paths in a box of 100 by 100.
    line: str
    area: str
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    limit: Tick


def run_points(run: Run) -> list[Point]:
    ceiling = run.budget.limit or 0
    return [Point(run.created_ms + age, used, ceiling - used) for age, used in run.trail]


def burn_down(run: Run) -> BurnDown | None:
    points, ceiling = run_points(run), run.budget.limit or 0
    if len(points) < 2:
        return None
    steps = axis(min(point.left for point in points), ceiling)
    down = height_on(steps)
    length = max(max(point.at for point in points) - run.created_ms, 1)
    line = f"M0 {100 * down(ceiling):.2f}" + "".join(
        f"H{100 * (point.at - run.created_ms) / length:.2f}V{100 * down(point.left):.2f}" for point in points
    )
    pattern = "%d %b %H:%M" if length > DAY_MS else "%H:%M:%S"
    return BurnDown(
        points=points,
        line=line,
        area=f"{line}V{100 * down(0):.2f}H0Z",
        x_ticks=[
            Tick(percent(share), from_ms(run.created_ms + int(share * length)).strftime(pattern))
            for share in (0, 0.5, 1)
        ],
        y_ticks=[
            Tick(percent(down(amount)), dollar_label(amount, steps) if run.unit == USD else f"{amount:,}")
            for amount in steps
        ],
        limit=Tick(percent(down(ceiling)), f"Ceiling {amount_text(ceiling, run.unit)}"),
    )


class Node(NamedTuple):
    run: Run
    # 0 for the run that was asked about.
    depth: int
    has_more_children: bool


def run_tree(root: Run) -> list[Node]:
    """The run, then its newest descendants, each below its parent. At most two queries."""
    table = Run._meta.db_table
    levels = ["level0 AS (SELECT CAST(%s AS bigint) AS id)"] + [
        f"level{depth} AS (SELECT id FROM {table} WHERE parent_id IN (SELECT id FROM level{depth - 1})"
        f" ORDER BY parent_id DESC, id DESC LIMIT {RUNS_PER_LEVEL})"
        for depth in range(1, MAX_DEPTH)
    ]
    union = " UNION ALL ".join(f"SELECT id FROM level{depth}" for depth in range(MAX_DEPTH))
    family = Run.objects.filter(pk__in=RawSQL(f"WITH {', '.join(levels)} {union}", [root.pk]))
    shown = list(family.select_related("budget").defer("trail", "recent_costs").order_by("-pk"))
    if len(shown) == 1:
        return [Node(root, 0, False)]

    ids = [run.pk for run in shown]
    hidden = Run.objects.filter(parent=OuterRef("pk")).exclude(pk__in=ids)
    with_more = set(Run.objects.filter(Exists(hidden), pk__in=ids).values_list("pk", flat=True))
    children = defaultdict(list)
    for run in shown:
        children[run.parent_id].append(run)

    def walk(run: Run, depth: int) -> Iterator[Node]:
        yield Node(run, depth, run.pk in with_more)
        for child in children[run.pk]:
            yield from walk(child, depth + 1)

    return list(walk(root, 0))
