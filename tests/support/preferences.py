"""Tiny DPO runs on rows of random letters."""

import random
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from support.devices import CPU
from support.runner import Row, Run, write_jsonl
from support.tiny_models import tiny_run
from support.tiny_tokenizer import save_tiny_tokenizer

DPO_METRICS = [f"rewards/{name}" for name in ("chosen", "rejected", "margins", "accuracies")]
DPO_METRICS += ["logps/chosen", "logps/rejected"]


def preference_rows(count: int, seed: int = 0) -> list[Row]:
    """Ragged. Each letter is a token, and the two answers differ from their first."""
    draw = random.Random(seed)

    def text(first: str) -> str:
        return first + "".join(draw.choices("abcdefgh", k=draw.randint(0, 11)))

    return [{"prompt": text("Q"), "chosen": text("Y"), "rejected": text("N")} for _ in range(count)]


def dpo_run(folder: Path, model: str, device: str = CPU, settings: Mapping[str, Any] | None = None) -> Run:
    """As `tiny_run`, with five evaluation rows."""
    folder.mkdir(parents=True, exist_ok=True)
    defaults = {
        "train.objective": "dpo",
        "train.dpo_beta": 0.3,
        "data.train": write_jsonl(folder / "preferences.jsonl", preference_rows(11)),
        "data.eval": write_jsonl(folder / "eval.jsonl", preference_rows(5, seed=1)),
    }
    run = tiny_run(folder, model, device, defaults | dict(settings or {}))
    save_tiny_tokenizer(run.settings["model.from"])
    return run
