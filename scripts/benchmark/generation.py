"""Measures generation beside Transformers' `generate`, on a workload's model with random weights.

No token ends a text, so both sides write the same number. The first batch is not timed.
"""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
from transformers import BertTokenizer, GenerationConfig

from benchmark.bench import Bench
from benchmark.peer import make_model
from benchmark.table import markdown
from benchmark.workload import WORKLOADS

BATCHES = 3
BATCH_SIZE = 16
NEW_TOKENS = 64
TIMED_TOKENS = (BATCHES - 1) * BATCH_SIZE * NEW_TOKENS
WORDS = [f"w{number}" for number in range(1000)]


def our_rate(binary: Path, folder: Path, beams: int, *arguments: str) -> float:
    options = [
        f"--model={folder}",
        f"--input={folder}/prompts.txt",
        f"--batch-size={BATCH_SIZE}",
        f"--num-beams={beams}",
    ]
    with subprocess.Popen([binary, "generate", *options, *arguments], stdout=subprocess.PIPE) as generator:
        arrivals = [time.perf_counter() for _ in generator.stdout or []]
    if generator.returncode != 0:
        sys.exit(generator.returncode)
    return TIMED_TOKENS / (arrivals[-1] - arrivals[BATCH_SIZE - 1])


def peer_rate(model: Any, tokenizer: Any, prompts: list[str], beams: int) -> float:
    arrivals = []
    for first in range(0, len(prompts), BATCH_SIZE):
        batch = tokenizer(
            prompts[first : first + BATCH_SIZE], padding=True, return_token_type_ids=False, return_tensors="pt"
        )
        tokenizer.batch_decode(model.generate(**batch.to(model.device), num_beams=beams))
        arrivals.append(time.perf_counter())
    return TIMED_TOKENS / (arrivals[-1] - arrivals[0])


def measure(bench: Bench, name: str, folder: Path) -> list[list[str]]:
    on_gpu = bench.device == "cuda"
    with torch.device(bench.device):
        model = make_model(WORKLOADS[name], "sdpa", "none").eval().to(torch.bfloat16 if on_gpu else torch.float32)
    model.config.eos_token_id, model.config.use_cache = None, True
    model.generation_config = GenerationConfig(max_new_tokens=NEW_TOKENS, pad_token_id=0, decoder_start_token_id=0)
    model.save_pretrained(folder)
    vocabulary = {word: index for index, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS])}
    tokenizer = BertTokenizer(vocabulary, padding_side="right" if model.config.is_encoder_decoder else "left")
    tokenizer.save_pretrained(folder)
    draw = random.Random(0)
    prompts = [" ".join(draw.choices(WORDS, k=draw.randint(16, 64))) for _ in range(BATCHES * BATCH_SIZE)]
    (folder / "prompts.txt").write_text("\n".join(prompts))

    rows = []
    device = f"--set=train.device={bench.device}"
    for beams in (1, 4):
        ours = our_rate(bench.binary, folder, beams, device, "--nproc=1", f"--set=train.threads={bench.threads}")
        peer = peer_rate(model, tokenizer, prompts, beams)
        rows.append([name, str(beams), "Transformers", f"{ours:,.0f}", f"{peer:,.0f}", f"{ours / peer:.2f}x"])
    if not on_gpu:
        each = [device, "--set=train.threads=1"]
        too_little_for_all_weights = f"--set=memory.budget={4 * model.num_parameters()}B"
        split = our_rate(bench.binary, folder, 1, *each, "--nproc=2", too_little_for_all_weights)
        whole = our_rate(bench.binary, folder, 1, *each)
        rows.append(
            [
                f"{name}, split over two ranks",
                "1",
                "one rank",
                f"{split:,.0f}",
                f"{whole:,.0f}",
                f"{split / whole:.2f}x",
            ]
        )
    return rows


def run(bench: Bench, workloads: list[str]) -> str:
    torch.set_num_threads(bench.threads)
    rows = []
    for name in workloads:
        with tempfile.TemporaryDirectory(prefix="ckpt-bench-") as folder:
            rows += measure(bench, name, Path(folder))
    return markdown(["Model", "Beams", "Against", "Our tokens/s", "Its tokens/s", "Ratio"], rows)
