"""Peak tensor memory, as metrics.jsonl reports it."""

import pytest

from support import reference
from support.devices import CPU, device_settings
from support.runner import Run, write_jsonl
from support.tiny_models import GPT2, T5

ROW = {"input_ids": list(range(64)) * 2, "labels": list(range(64)) * 2}


def one_step(folder, architecture, rows, settings):
    folder.mkdir()
    defaults = {
        "model.architecture": architecture,
        "data.train": write_jsonl(folder / "train.jsonl", [ROW] * rows),
        "train.batch_size": rows,
        "train.micro_batch_size": rows,
    }
    run = Run(folder, defaults | device_settings(CPU) | settings)
    run.train()
    return run


def peak_bytes(run):
    return run.steps()[-1]["peak_device_bytes"]


@pytest.mark.parametrize("architecture", [T5 | {"num_layers": 12}, GPT2 | {"n_layer": 12}], ids=["t5", "gpt2"])
def test_recomputing_more_takes_less(tmp_path, architecture):
    none, selective, block = (
        peak_bytes(one_step(tmp_path / policy, architecture, 8, {"memory.recompute": policy}))
        for policy in ("none", "selective", "block")
    )
    assert none > selective > block
    assert block < none / 2


def test_accumulating_more_takes_no_more(tmp_path):
    two, eight = (
        peak_bytes(one_step(tmp_path / str(rows), T5, rows, {"train.micro_batch_size": 2})) for rows in (4, 16)
    )
    assert eight <= 1.01 * two


def test_all_the_logits_are_never_held_at_once(tmp_path):
    vocabulary, rows = 32_003, 64
    settings = {"model.dropout": 0, "optimizer.learning_rate": 0, "memory.recompute": "block"}
    run = one_step(tmp_path / "run", GPT2 | {"vocab_size": vocabulary, "n_layer": 1}, rows, settings)
    assert peak_bytes(run) < rows * len(ROW["labels"]) * vocabulary * 4
    expected = reference.evaluate(reference.load(run.model), [ROW])["eval_loss"]
    assert run.steps()[0]["loss"] == pytest.approx(expected, rel=1e-5)
