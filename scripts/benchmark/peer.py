"""Trains a workload with Transformers, the usual way: fp32 weights, bf16 autocast on a GPU, fused AdamW, clipping.
Under LoRA it is PEFT, and on a GPU the frozen weights are bf16.

It is a process of its own, and reports each step in ckpt-train's metrics.jsonl format, so that one piece of code
measures both.
"""

import argparse
import json
import resource
import sys
import time
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM
from transformers.modeling_layers import GradientCheckpointingLayer

from benchmark.workload import EXIT_OUT_OF_MEMORY, LEARNING_RATE, MAX_GRAD_NORM, WEIGHT_DECAY, WORKLOADS, Workload


def make_model(workload: Workload, variant: str, recompute: str) -> Any:
    config = AutoConfig.for_model(**workload.architecture, use_cache=False)
    family: Any = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
    speedup, _, attention = variant.rpartition("-")
    if speedup == "liger":
        from liger_kernel import transformers as liger  # Needs a GPU.

        getattr(liger, f"apply_liger_kernel_to_{config.model_type}")()
    frozen_in_bf16 = workload.lora_rank and torch.get_default_device().type == "cuda"
    model = family.from_config(
        config, attn_implementation=attention, dtype=torch.bfloat16 if frozen_in_bf16 else torch.float32
    )
    if recompute == "block":
        model.gradient_checkpointing_enable(gradient_checkpointing_kwargs={"use_reentrant": False})
    if speedup == "compiled":
        # Block by block: like blocks share one graph, which keeps the wait for the compiler short.
        for block in filter(lambda module: isinstance(module, GradientCheckpointingLayer), model.modules()):
            block.compile()
        # T5 computes its loss inline, with no function to replace.
        if not config.is_encoder_decoder:
            model.loss_function = torch.compile(model.loss_function)
    if workload.lora_rank:
        lora = LoraConfig(r=workload.lora_rank, lora_alpha=2 * workload.lora_rank, target_modules="all-linear")
        model = get_peft_model(model, lora)
    return model.train()


def padded_batch(workload: Workload, step: int, device: str) -> dict[str, torch.Tensor]:
    rows = workload.batch(step)

    def column(key: str, padding: int) -> torch.Tensor:
        return pad_sequence([torch.tensor(row[key]) for row in rows], True, padding).to(device)

    batch = {"input_ids": column("input_ids", 0), "labels": column("labels", -100)}
    # Full rows go without a mask, which would rule out the fastest attention kernels.
    if workload.ragged:
        batch["attention_mask"] = batch["input_ids"] != 0
    return batch


def train(args: argparse.Namespace) -> None:
    workload = WORKLOADS[args.workload]
    on_gpu = args.device == "cuda"
    if not on_gpu:
        torch.set_num_threads(args.threads)
    with torch.device(args.device):
        model = make_model(workload, args.variant, args.recompute)
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(trained, LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True)
    batches = [padded_batch(workload, step, args.device) for step in range(args.steps)]
    device = torch.get_device_module(args.device)

    with args.metrics.open("w") as metrics:
        for batch in batches:
            device.synchronize()
            began = time.perf_counter()
            with torch.autocast(args.device, dtype=torch.bfloat16, enabled=on_gpu):
                loss = model(**batch).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(trained, MAX_GRAD_NORM)
            optimizer.step()
            optimizer.zero_grad(set_to_none=True)
            device.synchronize()
            line = {
                "step_seconds": time.perf_counter() - began,
                "loss": loss.item(),
                "peak_device_bytes": torch.cuda.max_memory_allocated() if on_gpu else None,
                "peak_host_bytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024,
            }
            print(json.dumps(line), file=metrics, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("workload", "device", "variant", "recompute"):
        parser.add_argument(f"--{name}", required=True)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--metrics", type=Path, required=True)
    try:
        train(parser.parse_args())
    except torch.OutOfMemoryError:
        sys.exit(EXIT_OUT_OF_MEMORY)


if __name__ == "__main__":
    main()
