"""Measures what a save costs a run, and how long a resume takes, beside Transformers' Trainer."""

import statistics
import sys
import tempfile
from pathlib import Path

from benchmark.bench import Bench, follow_to_the_end
from benchmark.measurement import OURS, PEER, Trial
from benchmark.table import markdown

# How many saves, and the steps between them, which are enough for one to end before the next begins. A CPU's steps
# vary so much that it takes several to see a save's cost.
SAVES_AND_STEPS = {"cuda": (2, 120), "cpu": (8, 4)}


def measure_ours(bench: Bench, workload: str, folder: Path) -> list[str]:
    saves, every = SAVES_AND_STEPS[bench.device]
    metrics = folder / "output/metrics.jsonl"
    changes = [f"checkpoint.every_steps={every}", "checkpoint.keep=1"]
    command = bench.our_command(Trial(workload, OURS, "block"), metrics, *changes)
    earlier, last = (metrics.parent / f"checkpoints/step-{save * every:06}" for save in (saves - 1, saves))
    lines = follow_to_the_end(
        command, metrics, lambda seen: len(seen) > saves * every + 1 and last.exists() and not earlier.exists()
    )
    # Just before a save nothing runs in the background. A save costs all that the steps after it take beyond those.
    busy_steps = every * 2 // 3
    quiet = [line for save in range(saves - 1) for line in lines[save * every + busy_steps : (save + 1) * every]]
    quiet_seconds = statistics.median(line["step_seconds"] for line in quiet)

    def lost_between(start: int, end: int) -> float:
        return float(lines[end - 1]["seen"] - lines[start - 1]["seen"] - (end - start) * quiet_seconds)

    later = [lost_between(save * every, save * every + busy_steps) for save in range(2, saves)]
    later.append(lost_between(saves * every, len(lines)))
    # With the log gone, its first line is the resumed run's own.
    metrics.unlink()
    resumed = follow_to_the_end(command, metrics, bool)[0]
    return [
        f"{statistics.median(later):.2f} s",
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
