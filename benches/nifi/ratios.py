"""Runs each workload on Sluicegate and on NiFi, and prints how many times better Sluicegate is."""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path
from statistics import median
from typing import NamedTuple

from workloads import WORKLOADS, Bench, Figures

REPOSITORY = Path(__file__).parents[2]
BENCH = ["cargo", "bench", "--quiet", "--offline", "--bench", "runtime", "--"]
# Ours take seconds, where one slow fsync shows; NiFi's take minutes.
RUNS = 3


class Row(NamedTuple):
    ours: str
    unit: str
    goal: int | None = None
    theirs: str | None = None  # where NiFi's figure has another name


ROWS = {
    "chain": [
        Row("throughput", "FlowFiles/s", 100),
        Row("throughput", "FlowFiles/s", theirs="provenance in memory"),
    ],
    "queue": [Row("fill and drain", "s", 50)],
    "fan-in": [Row("time", "s", 100)],
    "signal": [Row("median", "ms", 100), Row("CPU while waiting", "% of a core")],
    "shards": [Row("the processor", "MB/s", 10), Row("from folder to folders", "MB/s")],
    "idle": [Row("memory", "MB", 40), Row("start to first FlowFile", "ms", 100)],
}


def bench(*arguments: str) -> str:
    return subprocess.check_output([*BENCH, *arguments], cwd=REPOSITORY, text=True)


def write_orders(rows: int, path: Path) -> None:
    bench("--write-orders", str(rows), str(path))


def measure_ours(workload: str) -> Figures:
    runs = "".join(bench(workload, "--json") for _ in range(RUNS))
    lines = [json.loads(line) for line in runs.splitlines()]
    return {
        name: median(line["value"] for line in lines if line["figure"] == name)
        for name in {line["figure"] for line in lines}
    }


def shown(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def describe(workload: str, row: Row, ours: float, theirs: float) -> str:
    larger, smaller = (ours, theirs) if row.unit.endswith("/s") else (theirs, ours)
    ratio = larger / smaller if smaller else float("inf")
    verdict = f"{row.goal}x {'met' if ratio >= row.goal else 'MISSED'}" if row.goal else ""
    title = f"{workload}: {row.theirs or row.ours} ({row.unit})"
    return f"{title:46}{shown(ours):>12}{shown(theirs):>10}{shown(ratio):>8}x  {verdict}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="benches/against-nifi", description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    chosen = parser.parse_args().workloads or list(WORKLOADS)
    if unknown := [name for name in chosen if name not in WORKLOADS]:
        parser.error(f"there is no workload {unknown[0]}; there are {', '.join(WORKLOADS)}")
    os.environ.pop("SLUICE_BENCH_SCALE", None)  # both sides get the same sizes
    # The same disk as ours, since /tmp may be in memory.
    scratch = Path(os.environ.get("CARGO_TARGET_DIR", REPOSITORY / "target")) / "tmp"
    print(f"{'':46}{'Sluicegate':>12}{'NiFi':>10}{'ratio':>9}  goal", flush=True)
    for workload in chosen:
        os.sync()  # so that neither side's fsync pays for the other's writes
        ours = measure_ours(workload)
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            theirs = WORKLOADS[workload](Bench(Path(folder).absolute(), write_orders))
        for row in ROWS[workload]:
            print(
                describe(workload, row, ours[row.ours], theirs[row.theirs or row.ours]), flush=True
            )


if __name__ == "__main__":
    main()
