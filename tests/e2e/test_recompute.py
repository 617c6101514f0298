"""What is recomputed changes memory, and never a bit of the result."""

import pytest

from support.devices import CPU, CPU_BF16, CUDA, CUDA_BF16, cases
from support.runner import assert_identical
from support.tiny_models import FUSED_MODELS, TINY_MODELS, tiny_run

MAIN_CASES = cases([CPU, CUDA], "t5", "gpt2") + cases([CUDA_BF16], *FUSED_MODELS)


def assert_policies_agree(folder, model, device, settings):
    kept, *recomputed = (
        tiny_run(folder / policy, model, device, settings | {"train.steps": 4, "memory.recompute": policy})
        for policy in ("none", "selective", "block")
    )
    kept.train()
    for run in recomputed:
        run.train()
        assert_identical(run, kept)


@pytest.mark.parametrize(("device", "model"), MAIN_CASES)
def test_without_dropout(tmp_path, device, model):
    assert_policies_agree(tmp_path, model, device, {"model.dropout": 0})


@pytest.mark.parametrize(("device", "model"), MAIN_CASES + cases([CPU_BF16, CUDA_BF16], "flan", "gpt2"))
def test_with_dropout(tmp_path, device, model):
    assert_policies_agree(tmp_path, model, device, {"model.dropout": 0.5})


@pytest.mark.parametrize(("device", "model"), MAIN_CASES)
def test_with_frozen_embeddings(tmp_path, device, model):
    assert_policies_agree(tmp_path, model, device, {"model.freeze": TINY_MODELS[model].embeddings})
