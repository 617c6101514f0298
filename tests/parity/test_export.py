"""Transformers opens an exported folder as the model that was trained."""

import pytest
import torch
from safetensors.torch import load_file

from support import reference
from support.devices import CPU
from support.runner import assert_same_bytes, ckpt_train, write_jsonl
from support.tiny_models import TINY_MODELS, tiny_run


def inline_architecture(model):
    return {"model.from": None, "model.architecture": TINY_MODELS[model].architecture}


@pytest.mark.parametrize("inline", [False, True], ids=["folder", "architecture"])
@pytest.mark.parametrize("model", ["t5", "flan", "mt5", "gpt2"])
def test_transformers_computes_the_same_loss(tmp_path, model, inline):
    rows = TINY_MODELS[model].rows(5, seed=1)
    settings = {"data.eval": write_jsonl(tmp_path / "eval.jsonl", rows)}
    run = tiny_run(tmp_path, model, CPU, settings | (inline_architecture(model) if inline else {}))
    run.train()
    exported = reference.load(run.model)
    assert_same_bytes(reference.weights(exported), run.weights())
    assert ("lm_head.weight" in run.weights()) == TINY_MODELS[model].separate_head
    expected = reference.evaluate(exported, rows)["eval_loss"]
    assert run.evaluations()[-1]["eval_loss"] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("model", ["t5-head128", "gpt2-head64"])
def test_an_architecture_starts_at_the_scale_that_transformers_gives_it(tmp_path, model):
    run = tiny_run(tmp_path, model, CPU, inline_architecture(model) | {"train.steps": 1, "optimizer.learning_rate": 0})
    run.train()
    weights = run.weights()
    for name, expected in reference.weights(TINY_MODELS[model].build()).items():
        if expected.dim() == 1:
            assert weights[name].unique().tolist() == [expected.mean().round()], name
        else:
            assert weights[name].std().item() == pytest.approx(expected.std().item(), rel=0.3), name


def test_export_from_a_checkpoint_takes_frozen_weights_from_the_base(tmp_path):
    run = tiny_run(tmp_path, "flan", CPU, {"model.freeze": ["shared.weight"]})
    run.train()
    ckpt_train("export", run.checkpoints()[-1], "--to", tmp_path / "fp32")
    assert_same_bytes(reference.weights(reference.load(tmp_path / "fp32")), run.weights())

    ckpt_train("export", run.output, "--to", tmp_path / "bf16", "--dtype", "bf16")
    rounded = {name: tensor.to(torch.bfloat16) for name, tensor in run.weights().items()}
    assert_same_bytes(load_file(tmp_path / "bf16/model.safetensors"), rounded)
