"""Measures a DPO step on SmolLM2 with LoRA beside TRL's DPOTrainer, which also computes its reference beforehand."""

import json
import random
import statistics
import sys
import tempfile
from pathlib import Path

from benchmark.bench import Bench, Line, follow_to_the_end
from benchmark.table import markdown
from benchmark.workload import LEARNING_RATE, MAX_GRAD_NORM

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LORA_RANK, LORA_ALPHA = 16, 32
PAIRS = 4
PROMPT_TOKENS = 64
# The tokens of a step's eight answers, each with its end token. Equal ones give TRL no padding.
ANSWER_TOKENS = {"equal": [64] * 8, "ragged": [22, 82, 58, 34, 106, 70, 46, 94]}
WORDS = [" time", " year", " people", " way", " day", " thing", " world", " life", " hand", " part"]  # A token each.


def write_rows(path: Path, lengths: list[int], steps: int) -> None:
    draw = random.Random(0)

    def text(first: str, tokens: int) -> str:
        return first + "".join(draw.choices(WORDS, k=tokens - 1))

    rows = [
        {"prompt": text("The", PROMPT_TOKENS), "chosen": text(" yes", chosen - 1), "rejected": text(" no", other - 1)}
        for _ in range(steps)
        for chosen, other in zip(lengths[::2], lengths[1::2], strict=True)
    ]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def our_command(bench: Bench, rows: Path, metrics: Path) -> list[str]:
    settings = {
        "model.from": MODEL,
        "model.lora.rank": LORA_RANK,
        "model.lora.alpha": LORA_ALPHA,
        "data.train": rows,
        "data.shuffle": "false",
        "train.objective": "dpo",
        "train.epochs": 2,  # Never reached, so that no save is timed.
        "train.batch_size": PAIRS,
        "train.micro_batch_size": PAIRS,
        "train.device": bench.device,
        "train.threads": "auto" if bench.device == "cuda" else bench.threads,
        "optimizer.learning_rate": LEARNING_RATE,
        "optimizer.max_grad_norm": MAX_GRAD_NORM,
        "optimizer.schedule": "constant",
        "memory.recompute": "none",
        "output_dir": metrics.parent,
    }
    return [str(bench.binary), "--nproc", "1", *(f"--set={key}={value}" for key, value in settings.items())]


def peer_command(bench: Bench, rows: Path, metrics: Path) -> list[str]:
    metrics.parent.mkdir()
    return [sys.executable, "-m", "benchmark.peer_dpo", bench.device, str(bench.threads), str(rows), str(metrics)]


def measure(bench: Bench, answers: str) -> list[str]:
    sides: list[list[Line]] = []
    for command_of in (our_command, peer_command):
        with tempfile.TemporaryDirectory(prefix="ckpt-bench-") as folder:
            rows, metrics = Path(folder, "rows.jsonl"), Path(folder, "output/metrics.jsonl")
            write_rows(rows, ANSWER_TOKENS[answers], bench.steps)
            lines = follow_to_the_end(command_of(bench, rows, metrics), metrics, lambda seen: len(seen) >= bench.steps)
        sides.append(lines[: bench.steps])
    peak = "peak_device_bytes" if bench.device == "cuda" else "peak_host_bytes"
    ours, theirs = (statistics.median(line["step_seconds"] for line in side[bench.warmup_steps :]) for side in sides)
    memory = [f"{max(line[peak] for line in side) / 2**30:.1f}" for side in sides]
    return [answers, f"{ours:.2f} s", f"{theirs:.2f} s", f"{theirs / ours:.2f}x", *memory]


def run(bench: Bench) -> str:
    header = ["Answers", "Our step", "TRL's step", "Speed-up", "Our GiB", "TRL's GiB"]
    return markdown(header, [measure(bench, answers) for answers in ANSWER_TOKENS])
