"""What both trainers are asked to do: a model with random weights, batches of random tokens, and one recipe."""

import json
import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmark.flops import MULTIPLY_ADDS, lora_multiply_adds

LEARNING_RATE = 1e-5
WEIGHT_DECAY = 0.01
MAX_GRAD_NORM = 1.0
FIRST_ORDINARY_TOKEN = 5

# ckpt-train's exit code for it, which the peer adopts.
EXIT_OUT_OF_MEMORY = 3

Row = dict[str, list[int]]


@dataclass(frozen=True)
class Workload:
    name: str
    device: str  # The kind that it is sized for.
    architecture: dict[str, Any]
    # For each recompute policy worth running, the peer's variants from fastest to slowest (for a GPU: on an H100).
    peer_ranking: dict[str, list[str]]
    rows: int
    input_length: int
    label_length: int = 0  # 0 for a decoder-only model, whose labels are its input.
    ragged: bool = False  # Lengths rise evenly from an eighth of the stated ones.
    lora_rank: int = 0  # Of adapters on every projection of the blocks; 0 trains the whole model.

    def lengths(self) -> list[tuple[int, int]]:
        """The input and label length of each row of a batch."""

        def length(longest: int, row: int) -> int:
            shortest = longest // 8 if self.ragged else longest
            return round(shortest + (longest - shortest) * row / max(self.rows - 1, 1))

        return [(length(self.input_length, row), length(self.label_length, row)) for row in range(self.rows)]

    def batch(self, step: int) -> list[Row]:
        draw = random.Random(step)
        vocabulary = range(FIRST_ORDINARY_TOKEN, self.architecture["vocab_size"])
        batch = []
        for inputs, labels in self.lengths():
            ids = draw.choices(vocabulary, k=inputs)
            batch.append({"input_ids": ids, "labels": draw.choices(vocabulary, k=labels) if labels else ids})
        return batch

    def tokens(self) -> int:
        """A step's real tokens, encoder and decoder together."""
        return sum(map(sum, self.lengths()))

    def model_flops(self) -> int:
        """A step's matrix products on real tokens, with nothing recomputed and causal attention counted as half."""
        if self.lora_rank:
            return 2 * sum(
                lora_multiply_adds(self.architecture, inputs, self.lora_rank) for inputs, _ in self.lengths()
            )
        count = MULTIPLY_ADDS[self.architecture["model_type"]]
        forward = sum(count(self.architecture, inputs, labels) for inputs, labels in self.lengths())
        # Two operations a multiply-add, and a backward pass of twice the forward pass.
        return 6 * forward


WORKLOADS = {
    name: Workload(name, **fields)
    for name, fields in json.loads(Path(__file__).with_name("workloads.json").read_text()).items()
}
