"""Measures what a save costs a run, and how long a resume takes, beside Transformers' Trainer."""

import statistics
import sys
import tempfile
from pathlib import Path

from benchmark.bench import Bench, follow_to_the_end
from benchmark.measurement import OURS, PEER, Trial
from benchmark.table import markdown

# Long enough for one save to end before the next begins.
STEPS_BETWEEN_SAVES = {"cuda": 120, "cpu": 12}


def measure_ours(bench: Bench, workload: str, folder: Path) -> list[str]:
    every = STEPS_BETWEEN_SAVES[bench.device]
    metrics = folder / "output/metrics.jsonl"
    command = bench.our_command(
        Trial(workload, OURS, "block"), metrics, f"checkpoint.every_steps={every}", "checkpoint.keep=1"
    )
    first, second = (metrics.parent / f"checkpoints/step-{step:06}" for step in (every, 2 * every))
    lines = follow_to_the_end(
        command, metrics, lambda seen: len(seen) > 2 * every + 2 and second.exists() and not first.exists()
    )
    # Just before the first save nothing runs in the background. A save costs all that later steps take beyond those.
    quiet_seconds = statistics.median(line["step_seconds"] for line in lines[every * 2 // 3 : every])

    def lost_between(start: int, end: int) -> float:
        return float(lines[end - 1]["seen"] - lines[start - 1]["seen"] - (end - start) * quiet_seconds)

    # With the log gone, its first line is the resumed run's own.
    metrics.unlink()
    resumed = follow_to_the_end(command, metrics, bool)[0]
    return [
        f"{lost_between(2 * every, len(lines)):.2f} s",
        f"{lost_between(bench.warmup_steps, 2 * every):.2f} s",
        f"{resumed['seen']:.1f} s",
    ]


def measure_peer(bench: Bench, workload: str, folder: Path) -> list[str]:
    metrics = folder / "output/metrics.jsonl"
    metrics.parent.mkdir()
    command = [sys.executable, "-m", "benchmark.peer_saving", workload, bench.device, str(bench.threads), str(metrics)]
    saved = follow_to_the_end(command, metrics, lambda lines: any("stall" in line for line in lines))[-1]
    metrics.unlink()
    resumed = follow_to_the_end(command, metrics, bool)[0]
    return [f"{saved['stall']:.2f} s", "", f"{resumed['seen']:.1f} s"]


def run(bench: Bench, workloads: list[str]) -> str:
    rows = []
    for workload in workloads:
        for trainer, measure in {OURS: measure_ours, PEER: measure_peer}.items():
            with tempfile.TemporaryDirectory(prefix="ckpt-bench-") as folder:
                rows.append([workload, trainer, *measure(bench, workload, Path(folder))])
            print(", ".join(rows[-1]), file=sys.stderr)
    header = ["Workload", "Trainer", "Training lost to a save", "To the first save", "Launch to first resumed step"]
    return markdown(header, rows)
