"""Small updates survive bf16, large activations fit in it, and a non-finite step is never hidden or saved."""

import math

import pytest
import torch

from support import reference
from support.devices import CPU, CPU_BF16, CUDA_BF16, cases
from support.runner import error_line, write_jsonl
from support.tiny_models import TINY_MODELS, tiny_run


@pytest.mark.parametrize(("device", "model"), cases([CPU_BF16, CUDA_BF16], "flan"))
def test_updates_too_small_for_bf16_add_up(tmp_path, device, model):
    settings = {"model.dropout": 0, "train.steps": 30, "optimizer.learning_rate": 1e-5}
    start = reference.weights(TINY_MODELS[model].build())
    movements = []
    for each in (CPU, device):
        run = tiny_run(tmp_path / each, model, each, settings)
        run.train()
        weights = run.weights()
        movements.append(torch.cat([weights[name] - start[name] for name in start if "layer_norm" in name]))
    in_fp32, in_bf16 = movements
    assert (in_bf16 - in_fp32).norm() < 0.2 * in_fp32.norm()


@pytest.mark.parametrize(("device", "model"), cases([CPU_BF16], "t5") + cases([CUDA_BF16], "t5-head128"))
def test_activations_beyond_the_range_of_fp16_stay_finite(tmp_path, device, model):
    run = tiny_run(tmp_path, model, device)
    enlarged = TINY_MODELS[model].build()
    for block in [*enlarged.encoder.block, *enlarged.decoder.block]:
        block.layer[-1].DenseReluDense.wo.weight.data *= 1e6
    enlarged.save_pretrained(run.settings["model.from"])
    run.train()
    assert all(math.isfinite(line["loss"] + line["grad_norm"]) for line in run.steps())
    assert all(tensor.isfinite().all() for tensor in run.weights().values())


@pytest.mark.parametrize(("device", "model"), cases([CPU], "gpt2") + cases([CUDA_BF16], "gpt2-head64"))
def test_a_non_finite_loss_ends_the_run_before_it_is_saved(tmp_path, device, model):
    # Only the third row reaches the poisoned position, whose table is frozen and so is not in the checkpoints.
    data = write_jsonl(tmp_path / "rows.jsonl", ({"input_ids": [2] * length} for length in (5, 6, 20, 7)))
    settings = {
        "model.freeze": ["transformer.wpe.weight"],
        "data.train": data,
        "data.shuffle": False,
        "train.batch_size": 1,
        "train.micro_batch_size": 1,
        "checkpoint.every_steps": 1,
    }
    run = tiny_run(tmp_path, model, device, settings)
    poisoned = TINY_MODELS[model].build()
    poisoned.transformer.wpe.weight.data[10] = math.nan
    poisoned.save_pretrained(run.settings["model.from"])
    assert "step 3" in error_line(run.train(expect=1))
    assert run.checkpoint_steps() == [1, 2]
    assert all(tensor.isfinite().all() for tensor in run.saved_state().values())
    assert not run.model.exists()
