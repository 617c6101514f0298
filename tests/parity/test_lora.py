"""Adapters train as PEFT's do, and PEFT and Transformers open what is exported."""

import json

import pytest
import torch
from peft import PeftModel, get_peft_model_state_dict

from support import reference
from support.devices import CPU
from support.runner import ckpt_train, error_line, parse_jsonl, setting
from support.tiny_models import FAMILIES, TINY_MODELS, tiny_run

SETTINGS = {
    "model.lora": {"rank": 3, "alpha": 5},
    "model.dropout": 0,
    "data.shuffle": False,
    "train.epochs": 2,
    "optimizer.max_grad_norm": 0.05,
    "optimizer.learning_rate": 0.02,
    "optimizer.eps": 1e-3,
}


def with_adapter(run):
    return PeftModel.from_pretrained(reference.load(run.settings["model.from"]), run.model).eval()


def logits(model, row):
    return model(**{key: torch.tensor([ids]) for key, ids in row.items()}).logits


@pytest.mark.parametrize("model", FAMILIES)
def test_training_and_both_exports(tmp_path, model):
    # At a rate of 0, the export is the adapter as it starts.
    start = tiny_run(tmp_path / "start", model, CPU, SETTINGS | {"optimizer.learning_rate": 0})
    run = tiny_run(tmp_path / "run", model, CPU, SETTINGS | {"data.eval": start.settings["data.train"]})
    start.train()
    run.train()
    rows = parse_jsonl(run.settings["data.train"].read_text())
    expected = with_adapter(start)
    steps = reference.train(expected, rows, run.settings)
    for key in ("loss", "grad_norm"):
        assert [line[key] for line in run.steps()] == pytest.approx([line[key] for line in steps], rel=1e-4)
    torch.testing.assert_close(run.weights(), get_peft_model_state_dict(expected), rtol=1e-4, atol=1e-5)

    adapted = with_adapter(run)
    assert run.evaluate("--model", run.model) == pytest.approx(reference.evaluate(adapted, rows), rel=1e-5)
    ckpt_train("export", run.output, "--to", tmp_path / "merged", "--merge-lora")
    row = TINY_MODELS[model].rows(1, seed=3)[0]
    torch.testing.assert_close(
        logits(reference.load(tmp_path / "merged"), row), logits(adapted, row), rtol=1e-4, atol=1e-4
    )
    assert not torch.allclose(logits(reference.load(run.settings["model.from"]), row), logits(adapted, row), atol=1e-2)


def test_targets(tmp_path):
    run = tiny_run(tmp_path, "llama", CPU, {"model.lora": {"targets": ["v_proj", "0.mlp.up_proj"]}})
    assert "q_proj" in error_line(run.train(*setting("model.lora.targets=lm_head"), expect=2))
    run.train()
    modules = json.loads((run.model / "adapter_config.json").read_text())["target_modules"]
    assert sorted(module.split(".", 2)[2] for module in modules) == [
        "0.mlp.up_proj",
        *(f"{layer}.self_attn.v_proj" for layer in range(3)),
    ]
    assert len(run.weights()) == 2 * len(modules)
    narrow = ckpt_train("export", run.output, "--to", tmp_path / "merged", "--merge-lora", "--dtype", "bf16")
    assert "rounding changes the merged weights" in narrow.stderr
