"""Measures what a memory budget costs: a step of eight micro-batches, with all the card and with less."""

import re
import statistics
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmark.bench import Bench, follow_to_the_end
from benchmark.measurement import OURS, Trial
from benchmark.table import markdown
from benchmark.workload import WORKLOADS

MICRO_BATCHES = 8
STEPS = 3  # The first is not timed.


def measure(bench: Bench, workload: str, budget: str) -> tuple[float, list[str]]:
    with tempfile.TemporaryDirectory(prefix="ckpt-bench-") as folder:
        metrics = Path(folder, "output/metrics.jsonl")
        changes = [f"train.batch_size={MICRO_BATCHES * WORKLOADS[workload].rows}", f"memory.budget={budget}"]
        with_enough_rows = replace(bench, warmup_steps=0, timed_steps=MICRO_BATCHES)
        command = with_enough_rows.our_command(Trial(workload, OURS, "auto"), metrics, *changes)
        lines = follow_to_the_end(command, metrics, lambda seen: len(seen) >= STEPS)
        (policy,) = re.findall(r"plan: .*?, (.*)", Path(folder, "log.txt").read_text())
    seconds = statistics.median(line["step_seconds"] for line in lines[1:])
    return seconds, [workload, budget, policy, f"{lines[-1]['peak_device_bytes'] / 2**30:.1f} GiB", f"{seconds:.2f} s"]


def run(bench: Bench, workloads: list[str], budgets: list[str]) -> str:
    rows = []
    for workload in workloads:
        results = []
        for budget in ["auto", *budgets]:
            results.append(measure(bench, workload, budget))
            rows.append([*results[-1][1], f"{results[0][0] / results[-1][0]:.0%}"])
            print(", ".join(rows[-1]), file=sys.stderr)
    return markdown(["Workload", "Budget", "Plan", "Peak memory", "Step", "Speed"], rows)
