"""Where rows may be long, layers work in tiles of tokens, with Transformers' numbers and the same bits anywhere."""

from dataclasses import replace

import pytest
import torch

from support import reference
from support.devices import CPU, CUDA_BF16, cases
from support.runner import assert_identical, setting, write_jsonl
from support.tiny_models import LORA, TINY_MODELS, tiny_run

TILE_TOKENS = {CPU: 2048, CUDA_BF16: 8192}


def with_positions(architecture, count):
    return {
        key: with_positions(value, count)
        if isinstance(value, dict)
        else count
        if key in ("max_position_embeddings", "n_positions")
        else value
        for key, value in architecture.items()
    }


@pytest.fixture
def tiled_run(tmp_path, monkeypatch):
    """The limit on a row's length turns tiles on. Its many short rows make a micro-batch of several tiles."""

    def make(name, model, device, settings):
        limit = TILE_TOKENS[device] + 1
        tiny = replace(TINY_MODELS[model], longest_row=29)
        monkeypatch.setitem(TINY_MODELS, model, replace(tiny, architecture=with_positions(tiny.architecture, limit)))
        rows = tiny.rows(limit // 13)
        assert sum(len(row["input_ids"]) for row in rows) > limit
        sizes = {
            "data.max_source_length" if tiny.has_encoder else "data.max_length": limit,
            "train.batch_size": len(rows),
            "train.micro_batch_size": len(rows),
            "train.epochs": 2,
            "optimizer.warmup_steps": 0,
        }
        run = tiny_run(tmp_path / name, model, device, sizes | settings)
        write_jsonl(run.settings["data.train"], rows)
        return run, rows

    return make


@pytest.mark.parametrize("model", ["t5", "gpt2", "bert2bert", "gemma4", "t5gemma2", "qwen3.5"])
def test_the_steps_are_those_of_transformers(tiled_run, model):
    settings = {"model.dropout": 0, "data.shuffle": False, "optimizer.eps": 1e-3, "memory.recompute": "block"}
    run, rows = tiled_run("run", model, CPU, settings | {"optimizer.max_grad_norm": 0.05})
    run.train()
    expected = reference.load(run.settings["model.from"])
    steps = reference.train(expected, rows, run.settings)
    for key in ("loss", "grad_norm"):
        assert [line[key] for line in run.steps()] == pytest.approx([line[key] for line in steps], rel=1e-4)
    trained = reference.weights(reference.load(run.model))
    torch.testing.assert_close(trained, reference.weights(expected), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(("device", "model"), cases([CPU], "t5", "qwen3") + cases([CUDA_BF16], "qwen3-head64"))
def test_the_layout_changes_no_bit_and_the_plan_holds(tiled_run, device, model):
    settings = {} if model == "t5" else LORA
    (plain, _), (lean, _) = (tiled_run(name, model, device, settings) for name in ("plain", "lean"))
    plain.train(*setting("memory.recompute=none"))
    policy = setting("memory.recompute=block", "memory.offload_activations=true")
    lean.train("--stop-after", 1, *policy)
    assert lean.peak_bytes() <= lean.plan(*policy)["device"]["total"]
    assert lean.peak_bytes() < plain.peak_bytes()
    lean.train_on(2, *setting("memory.recompute=selective", "memory.offload=disk"))
    assert_identical(lean, plain)
