"""The benchmark counts work rightly, drives both trainers, and compares the right rows."""

import re

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmark import peer
from benchmark.bench import OUT_OF_MEMORY, Bench
from benchmark.measurement import OURS, PEER, Measurement, Trial, load, save
from benchmark.table import report
from benchmark.workload import WORKLOADS, Workload
from support.llama_descendants import T5GEMMA
from support.runner import BINARY
from support.tiny_models import FLAN, GPT2, LLAMA

WINDOWLESS_T5GEMMA = T5GEMMA | {side: T5GEMMA[side] | {"sliding_window": 99} for side in ("encoder", "decoder")}


@pytest.mark.parametrize(
    ("architecture", "label_length", "causal_multiply_adds"),
    [
        (FLAN, 5, 2 * 2 * 21 * 5**2),
        (GPT2, 0, 3 * 2 * 21 * 16**2),
        (LLAMA, 0, 3 * 2 * 60 * 16**2),
        (WINDOWLESS_T5GEMMA, 5, 3 * 2 * 60 * 5**2),
    ],
    ids=["flan", "gpt2", "llama", "t5gemma"],
)
def test_flops_are_those_that_pytorch_counts(architecture, label_length, causal_multiply_adds):
    workload = Workload("tiny", "cpu", architecture, {}, rows=3, input_length=16, label_length=label_length)
    model = peer.make_model(workload, "eager", "none")
    with FlopCounterMode(display=False) as counter:
        model(**peer.padded_batch(workload, 0, "cpu")).loss.backward()
    # PyTorch counts the masked half of causal attention too.
    # So it does the one small product that gives rotary angles.
    angles = (16 + label_length) * architecture.get("decoder", architecture).get("head_dim", 0)
    assert workload.model_flops() == counter.get_total_flops() - angles - 6 * workload.rows * causal_multiply_adds // 2


def test_flops_under_lora_are_those_that_pytorch_counts():
    workload = Workload("tiny", "cpu", LLAMA, {}, rows=1, input_length=16, lora_rank=4)
    model = peer.make_model(workload, "eager", "none")
    with FlopCounterMode(display=False) as counter:
        model(**peer.padded_batch(workload, 0, "cpu")).loss.backward()
    masked_half, angles = 3 * (3 * 2 * 60 * 16**2), 16 * LLAMA["head_dim"]
    assert workload.model_flops() == counter.get_total_flops() - angles - masked_half


def test_padding_is_not_counted_as_tokens():
    workload = WORKLOADS["flan-t5-base-ragged"]
    batch = peer.padded_batch(workload, 0, "cpu")
    assert torch.equal(batch["attention_mask"].sum(1), torch.linspace(64, 512, 32).round().long())
    assert workload.tokens() == batch["attention_mask"].sum() + (batch["labels"] != -100).sum()


def test_our_side_is_measured_and_then_ended():
    bench = Bench(BINARY, "cpu", "CPU", "now", threads=1, warmup_steps=1, timed_steps=1)
    measurement = bench.measure(Trial("t5-small", OURS, "block"))
    assert measurement.failure == ""
    assert (len(measurement.losses), len(measurement.step_seconds)) == (2, 1)
    assert measurement.peak_bytes > 60e6 * 12, "less than t5-small's weights and moments"


def test_each_comparison_takes_the_fastest_rows_that_qualify(tmp_path):
    def row(trainer, recompute, variant, seconds):
        return Measurement(Trial("gpt2-xl", trainer, recompute, variant), "H100", "now", "", [seconds], peak_bytes=1)

    rows = [
        row(OURS, "none", "", 0.2),
        row(OURS, "block", "", 0.25),
        row(PEER, "none", "compiled-sdpa", 0.3),
        row(PEER, "block", "compiled-sdpa", 0.4),
        row(PEER, "block", "sdpa", 0.6),
        row(PEER, "block", "eager", 0.7),
        Measurement(Trial("gpt2-xl", PEER, "none", "sdpa"), "H100", "now", OUT_OF_MEMORY),
    ]
    save(rows, tmp_path / "rows.json")
    _, fastest, recomputing, everything = report(load(tmp_path / "rows.json")).split("### ")
    assert re.findall(r"\d\.\d\dx", fastest) == ["1.50x", "3.00x"]
    assert re.findall(r"\d\.\d\dx", recomputing) == ["1.60x", "2.40x"]
    assert OUT_OF_MEMORY in everything
