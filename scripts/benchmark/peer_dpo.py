"""Runs TRL's DPOTrainer for one epoch, and reports each step in ckpt-train's metrics.jsonl format."""

import json
import resource
import sys
import time
from pathlib import Path
from typing import Any

import datasets  # type: ignore[import-untyped]
import torch
from peft import LoraConfig
from transformers import AutoModelForCausalLM, AutoTokenizer, TrainerCallback
from trl.trainer.dpo_config import DPOConfig
from trl.trainer.dpo_trainer import DPOTrainer

from benchmark.dpo import LORA_ALPHA, LORA_RANK, MODEL, PAIRS
from benchmark.workload import LEARNING_RATE, MAX_GRAD_NORM


class Reporter(TrainerCallback):
    def __init__(self, metrics: Path, device: str) -> None:
        self.metrics = metrics.open("w")
        self.device = device
        self.began = 0.0

    def on_step_begin(self, *_args: Any, **_kwargs: Any) -> None:
        self.began = time.perf_counter()

    def on_step_end(self, *_args: Any, **_kwargs: Any) -> None:
        torch.get_device_module(self.device).synchronize()
        line = {
            "step_seconds": time.perf_counter() - self.began,
            "peak_device_bytes": torch.cuda.max_memory_allocated() if self.device == "cuda" else None,
            "peak_host_bytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024,
        }
        print(json.dumps(line), file=self.metrics, flush=True)


class TrainerInFileOrder(DPOTrainer):
    def _get_train_sampler(self, *_args: Any, **_kwargs: Any) -> Any:
        rows: Any = self.train_dataset
        return torch.utils.data.SequentialSampler(rows)


def main(device: str, threads: str, rows: str, metrics: str) -> None:
    if device == "cpu":
        torch.set_num_threads(int(threads))
    options = DPOConfig(
        str(Path(metrics).parent),
        use_cpu=device == "cpu",
        bf16=device == "cuda",
        gradient_checkpointing=False,
        precompute_ref_log_probs=True,
        num_train_epochs=1,
        per_device_train_batch_size=PAIRS,
        learning_rate=LEARNING_RATE,
        lr_scheduler_type="constant",
        max_grad_norm=MAX_GRAD_NORM,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    TrainerInFileOrder(
        AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32),
        args=options,
        train_dataset=datasets.Dataset.from_list([json.loads(line) for line in Path(rows).read_text().splitlines()]),
        processing_class=AutoTokenizer.from_pretrained(MODEL),
        peft_config=LoraConfig(r=LORA_RANK, lora_alpha=LORA_ALPHA, target_modules="all-linear"),
        callbacks=[Reporter(Path(metrics), device)],
    ).train()


if __name__ == "__main__":
    main(*sys.argv[1:])
