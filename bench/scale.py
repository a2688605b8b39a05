"""Times every page, route, admin list and check_ledger on a small ledger and a large one, side by side."""

import argparse
import hashlib
import re
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path
from statistics import median
from threading import Event

from platformdirs import user_cache_path

from bench.harness.agentbill import DATABASES, EMAIL, AgentBill, new_database
from bench.harness.load import Load, run_load
from bench.harness.paths import PROFILE, readable_paths
from bench.harness.processes import ROOT, Failed, require, workspace
from bench.harness.tables import figure, print_table, progress
from tests.support.postgres import binary

AIM_MS = 100
# A path that takes longer than this is asked only twice.
SLOW_SECONDS = 1
CONNECTIONS = 64
EXPORT_BYTES = 100_000


@dataclass
class Figures:
    # Milliseconds and queries by path.
    reads: dict[str, tuple[float, int]] = field(default_factory=dict)
    not_timed: dict[str, int] = field(default_factory=dict)
    check_seconds: float = 0
    admission: dict[str, Load] = field(default_factory=dict)


def filled_home(folder: Path, database: str, calls: int) -> Path:
    """A data folder with `calls` calls, kept for the next run until the schema or the traffic changes."""
    sources = sorted([*ROOT.glob("*/migrations/0*.py"), ROOT / "bench/harness/fill.py"])
    version = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:8]
    kept = folder / f"{database}-{calls}-{version}"
    if kept.exists():
        return kept
    progress(f"Filling {kept}")
    with workspace() as (stack, scratch):
        home, database_url = scratch / "home", new_database(stack, database)
        server = AgentBill(stack, home, database_url)
        server.add_profile(PROFILE)
        server.process.stop()
        server.command("make_staff", EMAIL)
        server.command("shell", "--no-imports", "-c", f"from bench.harness.fill import fill; fill({calls})")
        if database_url:
            subprocess.run([binary("pg_dump"), "-Fc", "-Z1", "-f", home / "dump", database_url], check=True)
        for outdated in folder.glob(f"{database}-{calls}-????????"):
            shutil.rmtree(outdated)
        folder.mkdir(parents=True, exist_ok=True)
        shutil.move(home, kept)
    return kept


def start_on_copy(stack: ExitStack, scratch: Path, kept: Path, database: str) -> AgentBill:
    """Measuring admission adds calls, so the kept database is never served itself."""
    home, database_url = shutil.copytree(kept, scratch / "home"), new_database(stack, database)
    if database_url:
        subprocess.run([binary("pg_restore"), "-j2", "-d", database_url, home / "dump"], check=True)
        subprocess.run([binary("vacuumdb"), "--quiet", "--analyze", database_url], check=True)
    return AgentBill(stack, home, database_url, DJANGO_SETTINGS_MODULE="bench.harness.counting")


def read(server: AgentBill, path: str) -> int:
    with server.http.stream("GET", path, headers=server.headers) as response:
        # A whole export grows with the ledger by its nature, so only its start is timed.
        for _ in response.iter_bytes():
            if ".csv" in path and response.num_bytes_downloaded > EXPORT_BYTES:
                break
    status = response.status_code
    if status >= 500:
        raise Failed(f"GET {path} answered {status}:\n{server.process.output()[-3000:]}")
    return status


def time_path(server: AgentBill, path: str, rounds: int) -> tuple[float, int]:
    """The median time, and the fewest queries, since the server's own upkeep adds some now and then."""
    seconds: list[float] = []
    queries = []
    while len(seconds) < rounds and not (seconds and seconds[0] > SLOW_SECONDS):
        before, started = int(server.http.get("/query-count").text), time.perf_counter()
        read(server, path)
        seconds.append(time.perf_counter() - started)
        queries.append(int(server.http.get("/query-count").text) - before)
    return median(seconds) * 1000, min(queries)


def admission(server: AgentBill, browsed: list[str], seconds: float) -> Load:
    """Preflights and records on a hot run, while someone opens the paths one after another without a pause."""
    done = Event()

    def browse() -> None:
        for path in cycle(browsed):
            if done.is_set():
                return
            read(server, path)

    with ThreadPoolExecutor(1) as pool:
        browsing = pool.submit(browse)
        try:
            load = run_load(server.url, "hot-run", headers=server.headers, connections=CONNECTIONS, seconds=seconds)
        finally:
            done.set()
    browsing.result()
    return load


def measure(calls: int, options: argparse.Namespace) -> Figures:
    kept, figures = filled_home(options.folder, options.database, calls), Figures()
    progress(f"Measuring {calls:,} calls")
    with workspace() as (stack, scratch):
        server = start_on_copy(stack, scratch, kept, options.database)
        for path in filter(re.compile(options.only).search, readable_paths(scratch / "unused")):
            if (status := read(server, path)) == 200:
                figures.reads[path] = time_path(server, path, options.rounds)
            elif status != 405:
                figures.not_timed[path] = status
        if not options.only:
            started = time.perf_counter()
            server.command("check_ledger")
            figures.check_seconds = time.perf_counter() - started
        if options.seconds:
            slowest_first = sorted(figures.reads, key=figures.reads.__getitem__, reverse=True)
            admission(server, [], min(options.seconds, 0.5))
            figures.admission["alone"] = admission(server, [], options.seconds)
            figures.admission["while browsing"] = admission(server, slowest_first, options.seconds)
    return figures


def report(sizes: list[int], small: Figures, large: Figures) -> None:
    rows = []
    for path in sorted(small.reads.keys() & large.reads.keys()):
        (small_ms, small_queries), (large_ms, large_queries) = small.reads[path], large.reads[path]
        faults = {
            "OVER 2x": large_ms > 2 * small_ms,
            "MORE QUERIES": large_queries > small_queries,
            f"over {AIM_MS} ms": large_ms > AIM_MS,
        }
        times = [figure(small_ms), figure(large_ms), f"{large_ms / small_ms:.1f}x"]
        rows.append([path, *times, f"{small_queries} / {large_queries}", ", ".join(filter(faults.get, faults))])
    print_table(["GET", *(f"{calls:,} calls, ms" for calls in sizes), "Ratio", "Queries", "Falls short"], rows)

    rows = []
    if small.check_seconds:
        rows.append(["check_ledger, seconds", figure(small.check_seconds), figure(large.check_seconds)])
    for when in small.admission:
        for measured, label in [("rate", "calls a second"), ("p99_ms", "p99 ms"), ("slowest_ms", "slowest ms")]:
            values = (getattr(figures.admission[when], measured) for figures in (small, large))
            rows.append([f"Admission {when}, {label}", *map(figure, values)])
    if rows:
        print_table(["", *(f"{calls:,} calls" for calls in sizes)], rows)
    timed = {path.partition("?")[0] for path in small.reads.keys() & large.reads.keys()}
    for path, status in (small.not_timed | large.not_timed).items():
        if path not in timed:
            print(f"Not timed: {path} answered {status}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", nargs=2, type=int, default=[10_000, 1_000_000], help="there is a run for every 20")
    parser.add_argument("--database", choices=DATABASES, default="sqlite")
    parser.add_argument("--rounds", type=int, default=5, help="requests for each path")
    parser.add_argument("--seconds", type=float, default=5, help="of each admission figure; 0 leaves them out")
    parser.add_argument("--only", default="", metavar="REGEX", help="only these paths, and no check_ledger")
    parser.add_argument("--folder", type=Path, default=user_cache_path("agentbill-bench") / "filled")
    options = parser.parse_args()
    require("wrk")
    report(options.calls, *(measure(calls, options) for calls in options.calls))


if __name__ == "__main__":
    main()
