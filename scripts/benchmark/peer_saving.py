"""Runs Transformers' Trainer on a workload until it has saved, or from its checkpoint if there is one."""

import json
import sys
import time
from pathlib import Path
from typing import Any

import torch
from transformers import Trainer, TrainerCallback, TrainingArguments

from benchmark.peer import make_model
from benchmark.workload import WORKLOADS

SAVE_STEP = 4


class Reporter(TrainerCallback):
    """Writes a line after each step, and one with the wait after the save."""

    def __init__(self, metrics: Path, device: str) -> None:
        self.metrics = metrics.open("w")
        self.device = torch.get_device_module(device)
        self.step_ended = 0.0

    def on_step_end(self, *_args: Any, **_kwargs: Any) -> None:
        self.device.synchronize()
        self.step_ended = time.perf_counter()
        print("{}", file=self.metrics, flush=True)

    def on_save(self, *_args: Any, **_kwargs: Any) -> None:
        print(json.dumps({"stall": time.perf_counter() - self.step_ended}), file=self.metrics, flush=True)
        sys.exit()


def main(name: str, device: str, threads: str, metrics: str) -> None:
    if device == "cpu":
        torch.set_num_threads(int(threads))
    workload, folder = WORKLOADS[name], Path(metrics).parent
    with torch.device(device):
        model = make_model(workload, "sdpa", "block")
    arguments = TrainingArguments(
        str(folder),
        max_steps=2 * SAVE_STEP,
        save_steps=SAVE_STEP,
        per_device_train_batch_size=workload.rows,
        bf16=device == "cuda",
        use_cpu=device == "cpu",
        disable_tqdm=True,
    )
    rows: Any = [row for step in range(2 * SAVE_STEP) for row in workload.batch(step)]
    trainer = Trainer(model, arguments, train_dataset=rows, callbacks=[Reporter(Path(metrics), device)])
    trainer.train(resume_from_checkpoint=any(folder.glob("checkpoint-*")) or None)


if __name__ == "__main__":
    main(*sys.argv[1:])
