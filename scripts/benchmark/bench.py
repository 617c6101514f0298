"""Runs one trial in a process of its own and follows its metrics.jsonl."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmark.measurement import OURS, Measurement, Trial
from benchmark.workload import EXIT_OUT_OF_MEMORY, LEARNING_RATE, MAX_GRAD_NORM, WEIGHT_DECAY, WORKLOADS

OUT_OF_MEMORY = "out of memory"
POLL_SECONDS = 0.01

Line = dict[str, Any]


@dataclass(frozen=True)
class Bench:
    """What all the trials of one run share."""

    binary: Path
    device: str
    hardware: str
    started: str
    threads: int
    warmup_steps: int
    timed_steps: int

    @property
    def steps(self) -> int:
        return self.warmup_steps + self.timed_steps

    def measure(self, trial: Trial) -> Measurement:
        with tempfile.TemporaryDirectory(prefix="ckpt-bench-") as name:
            folder = Path(name)
            metrics, log = folder / "output/metrics.jsonl", folder / "log.txt"
            command = self.our_command(trial, metrics) if trial.trainer == OURS else self.peer_command(trial, metrics)
            lines, exit_code = follow(command, metrics, log, lambda seen: len(seen) >= self.steps)
            lines = lines[: self.steps]
            if exit_code == EXIT_OUT_OF_MEMORY:
                return Measurement(trial, self.hardware, self.started, OUT_OF_MEMORY)
            if len(lines) < self.steps:
                print(log.read_text(errors="replace"), file=sys.stderr)
                return Measurement(trial, self.hardware, self.started, f"exit code {exit_code}")
        peak = "peak_device_bytes" if self.device == "cuda" else "peak_host_bytes"
        return Measurement(
            trial,
            self.hardware,
            self.started,
            step_seconds=[line["step_seconds"] for line in lines[self.warmup_steps :]],
            observed_step_seconds=(lines[-1]["seen"] - lines[self.warmup_steps - 1]["seen"]) / self.timed_steps,
            first_step_seconds=lines[0]["seen"],
            peak_bytes=max(line[peak] for line in lines),
            losses=[line["loss"] for line in lines],
        )

    def our_command(self, trial: Trial, metrics: Path, *changes: str) -> list[str]:
        """`changes` are KEY=VALUE."""
        workload = WORKLOADS[trial.workload]
        output = metrics.parent
        data, config = output.with_name("rows.jsonl"), output.with_name("run.json")
        data.write_text("".join(json.dumps(row) + "\n" for step in range(self.steps) for row in workload.batch(step)))
        limits = (
            {"max_source_length": workload.input_length, "max_target_length": workload.label_length}
            if workload.label_length
            else {"max_length": workload.input_length}
        )
        lora = {"lora": {"rank": workload.lora_rank, "alpha": 2 * workload.lora_rank}} if workload.lora_rank else {}
        settings = {
            "model": {"architecture": workload.architecture, **lora},
            "data": {"train": str(data), "shuffle": False, **limits},
            "train": {
                # Never reached: the last step would write a checkpoint of tens of gigabytes.
                "steps": 1000 * self.steps,
                "batch_size": workload.rows,
                "micro_batch_size": workload.rows,
                "device": self.device,
                "precision": trial.variant or ("bf16" if self.device == "cuda" else "fp32"),
                "threads": "auto" if self.device == "cuda" else self.threads,
            },
            "optimizer": {
                "learning_rate": LEARNING_RATE,
                "weight_decay": WEIGHT_DECAY,
                "max_grad_norm": MAX_GRAD_NORM,
                "schedule": "constant",
            },
            "memory": {"recompute": trial.recompute},
            "output_dir": str(output),
        }
        config.write_text(json.dumps(settings))
        return [str(self.binary), "--config", str(config), "--nproc", "1", *(f"--set={change}" for change in changes)]

    def peer_command(self, trial: Trial, metrics: Path) -> list[str]:
        metrics.parent.mkdir()
        options = {
            "workload": trial.workload,
            "device": self.device,
            "variant": trial.variant,
            "recompute": trial.recompute,
            "threads": self.threads,
            "steps": self.steps,
            "metrics": metrics,
        }
        return [sys.executable, "-m", "benchmark.peer", *(f"--{name}={value}" for name, value in options.items())]


def follow(
    command: list[str], metrics: Path, log: Path, is_enough: Callable[[list[Line]], bool]
) -> tuple[list[Line], int | None]:
    """Runs a trainer until its lines are enough or it has ended.

    Returns its lines, each with the seconds from launch until it was `seen`, and its exit code if it ended by itself.
    """
    lines: list[Line] = []
    environment = os.environ | {"CKPT_TOKEN_CACHE": str(log.with_name("tokens"))}
    exit_code = None
    launched = time.perf_counter()
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output, env=environment) as trainer:
        try:
            while not is_enough(lines) and exit_code is None:
                time.sleep(POLL_SECONDS)
                exit_code = trainer.poll()
                whole_lines = metrics.read_text().split("\n")[:-1] if metrics.exists() else []
                seen = time.perf_counter() - launched
                lines += [json.loads(line) | {"seen": seen} for line in whole_lines[len(lines) :]]
        finally:
            # Not SIGTERM, which asks ckpt-train for a checkpoint.
            trainer.kill()
    return lines, exit_code


def follow_to_the_end(command: list[str], metrics: Path, is_enough: Callable[[list[Line]], bool]) -> list[Line]:
    """The same for a trainer that must not fail."""
    log = metrics.parent.with_name("log.txt")
    lines, _ = follow(command, metrics, log, is_enough)
    if not is_enough(lines):
        sys.exit(log.read_text(errors="replace"))
    return lines
