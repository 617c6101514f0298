"""Loss, gradient norm and weights follow Transformers over several steps of AdamW or Adafactor."""

import math
import shutil
from dataclasses import replace

import pytest
import torch

from support import reference
from support.devices import CPU, CPU_BF16, CUDA, CUDA_BF16, cases
from support.runner import Run, assert_identical, parse_jsonl, setting, write_jsonl
from support.tiny_models import FUSED_MODELS, GPT2, TINY_MODELS, TinyModel, tiny_run

SETTINGS = {
    "model.dropout": 0,
    "data.shuffle": False,
    "train.epochs": 2,
    "train.micro_batch_size": 4,
    "optimizer.max_grad_norm": 0.25,
    "optimizer.betas": [0.8, 0.95],
    # With an eps as large as the gradients, an update shows each gradient's size and not just its sign. A wrongly
    # scaled gradient then fails, and rounding noise in a gradient that is truly zero does not.
    "optimizer.eps": 1e-3,
}


def column(lines, key):
    return [line[key] for line in lines]


def assert_trains_like_transformers(run: Run):
    model = reference.load(run.settings["model.from"])
    start = reference.weights(model)
    expected_steps = reference.train(model, parse_jsonl(run.settings["data.train"].read_text()), run.settings)
    expected = reference.weights(model)
    assert min(column(expected_steps, "grad_norm")) > run.settings["optimizer.max_grad_norm"], "clipping is idle"

    run.train()
    steps, trained = run.steps(), run.weights()
    if hasattr(model, "vision_tower") or "text_config" in model.config.sub_configs:
        trained = reference.weights(reference.load(run.model))  # Its files name tensors otherwise than its modules.
    exact = run.settings["train.precision"] == "fp32"
    assert column(steps, "label_tokens") == column(expected_steps, "label_tokens")
    assert column(steps, "loss") == pytest.approx(column(expected_steps, "loss"), rel=1e-4 if exact else 1e-2)
    assert column(steps, "grad_norm") == pytest.approx(column(expected_steps, "grad_norm"), rel=1e-4 if exact else 5e-2)
    assert trained.keys() == expected.keys()
    if exact:
        torch.testing.assert_close(trained, expected, rtol=1e-4, atol=1e-5)
    # Weights move little, so each tensor's error is also held against how far it moved. A frozen one must be equal.
    # A key's bias shifts all of a query's scores alike, so without RoPE only rounding moves it.
    idle = ("key.bias", "k_proj.bias") if model.config.is_encoder_decoder else ()
    for name in (name for name in expected if not name.endswith(idle)):
        error, moved = (trained[name] - expected[name]).norm(), (expected[name] - start[name]).norm()
        assert error <= (1e-2 if exact else 0.25) * moved, name


# In these, rounding the first weights to bf16 changes Transformers' own gradient norms by 30% or more.
ILL_CONDITIONED = ("gemma4", "t5gemma2", "qwen3.5", "qwen3.5-text")


def well_conditioned(architecture):
    """With smaller weights, and norms that do not magnify a short vector's rounding."""
    parts = {
        key: well_conditioned(part)
        for key, part in architecture.items()
        if key in ("text_config", "encoder", "decoder")
    }
    return architecture | parts | {"initializer_range": 0.1, "rms_norm_eps": 1e-2}


@pytest.mark.parametrize(
    ("device", "model"),
    cases([CPU, CUDA], *TINY_MODELS)
    + cases([CPU_BF16], "t5", "flan", "gpt2")
    + cases([CUDA_BF16], *(model for model in TINY_MODELS if model not in FUSED_MODELS))
    + cases([CUDA_BF16], *FUSED_MODELS, emulated=True),
)
def test_steps(tmp_path, monkeypatch, device, model):
    if device == CUDA_BF16 and model in ILL_CONDITIONED:
        tiny = TINY_MODELS[model]
        monkeypatch.setitem(TINY_MODELS, model, replace(tiny, architecture=well_conditioned(tiny.architecture)))
    assert_trains_like_transformers(tiny_run(tmp_path, model, device, SETTINGS))


@pytest.mark.parametrize("micro_batch_size", [1, 3])
@pytest.mark.parametrize(("device", "model"), cases([CPU], "t5", "gpt2") + cases([CUDA_BF16], "flan-head64"))
def test_accumulation_weighs_every_label_alike(tmp_path, device, model, micro_batch_size):
    settings = SETTINGS | {"train.micro_batch_size": micro_batch_size}
    assert_trains_like_transformers(tiny_run(tmp_path, model, device, settings))


@pytest.mark.parametrize(
    ("device", "model", "frozen"),
    [
        (CPU, "t5", ["shared.weight"]),
        (CPU, "t5", ["encoder.*", "shared.weight"]),
        (CPU, "flan", ["decoder.*", "lm_head.weight"]),
        (CPU, "flan", ["*relative_attention_bias*", "*.wi_0.weight", "*.k.weight"]),
        (CPU, "gpt2", ["transformer.w?e.weight", "transformer.h.0.*", "*.c_fc.bias"]),
        pytest.param(CUDA_BF16, "flan-head64", ["*relative_attention_bias*", "*.k.weight"], marks=pytest.mark.gpu),
    ],
    ids=str,
)
def test_frozen_tensors(tmp_path, device, model, frozen):
    assert_trains_like_transformers(tiny_run(tmp_path, model, device, SETTINGS | {"model.freeze": frozen}))


@pytest.mark.parametrize(("device", "model"), cases([CPU], "t5", "bert2bert") + cases([CUDA_BF16], "qwen3-head64"))
def test_label_smoothing(tmp_path, device, model):
    assert_trains_like_transformers(tiny_run(tmp_path, model, device, SETTINGS | {"train.label_smoothing": 0.2}))


def test_default_betas_and_eps_with_no_clipping(tmp_path):
    settings = SETTINGS | {"optimizer.max_grad_norm": 0, "optimizer.learning_rate": 3e-4}
    del settings["optimizer.betas"], settings["optimizer.eps"]
    assert_trains_like_transformers(tiny_run(tmp_path, "flan", CPU, settings))


def adafactor_run(folder, model, device):
    # Adafactor makes full steps of the rounding noise in a gradient that is truly zero, as that of a key's bias is.
    frozen = {"gpt2": ["*.c_attn.bias"], "bert2bert": ["*.key.bias"]}.get(model.partition("-")[0], [])
    settings = {"optimizer.name": "adafactor", "optimizer.betas": None, "optimizer.eps": None, "model.freeze": frozen}
    return tiny_run(folder, model, device, SETTINGS | settings)


@pytest.mark.parametrize(
    ("device", "model"),
    cases([CPU], "t5", "gpt2", "bert2bert", "llama", "qwen3.5-text")
    + cases([CPU_BF16], "flan")
    + cases([CUDA], "t5")
    + cases([CUDA_BF16], "qwen3-head64", emulated=True),
)
def test_adafactor(tmp_path, device, model):
    assert_trains_like_transformers(adafactor_run(tmp_path, model, device))


def test_adafactor_with_matrices_of_several_tiles_that_span_several_shards(tmp_path, monkeypatch):
    monkeypatch.setitem(TINY_MODELS, "gpt2-wide", TinyModel(GPT2 | {"n_inner": 60_013, "n_layer": 1}, longest_row=5))
    alone, shared = (adafactor_run(tmp_path / name, "gpt2-wide", CPU) for name in ("alone", "shared"))
    assert_trains_like_transformers(alone)
    shared.train_on(2, "--stop-after", 3, *setting("memory.offload=all"))
    shared.train_on(7)
    assert_identical(shared, alone)


@pytest.mark.parametrize(
    ("model", "dtype", "shard_size"),
    [("flan", torch.float32, "20KB"), ("t5", torch.bfloat16, "1GB"), ("gpt2", torch.float16, "10KB")],
    ids=["sharded", "bf16", "sharded-fp16"],
)
def test_ways_to_store_a_model(tmp_path, model, dtype, shard_size):
    run = tiny_run(tmp_path, model, CPU, SETTINGS)
    base = run.settings["model.from"]
    shutil.rmtree(base)
    TINY_MODELS[model].build().to(dtype).save_pretrained(base, max_shard_size=shard_size)
    assert (base / "model.safetensors.index.json").exists() == shard_size.endswith("KB")
    assert_trains_like_transformers(run)


@pytest.mark.parametrize(
    ("settings", "name", "warmup_steps", "options"),
    [
        ({"schedule": "linear", "warmup_steps": 0}, "linear", 0, {}),
        ({"schedule": "linear", "warmup_steps": None, "warmup_ratio": 0.25}, "linear", math.ceil(0.25 * 9), {}),
        ({"schedule": "cosine"}, "cosine", 2, {}),
        ({"schedule": "cosine", "min_learning_rate": 1e-3}, "cosine_with_min_lr", 2, {"min_lr": 1e-3}),
        ({"schedule": "constant"}, "constant_with_warmup", 2, {}),
        ({"schedule": "inverse_sqrt"}, "inverse_sqrt", 2, {}),
        ({"schedule": "inverse_sqrt", "warmup_steps": 0}, "inverse_sqrt", 0, {}),
    ],
)
def test_schedules(tmp_path, settings, name, warmup_steps, options):
    run = tiny_run(tmp_path, "gpt2", CPU, {f"optimizer.{key}": value for key, value in settings.items()})
    expected = reference.learning_rates(name, run.settings["optimizer.learning_rate"], warmup_steps, 9, **options)
    run.train()
    assert column(run.steps(), "learning_rate") == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(("device", "model"), cases([CPU], "t5", "gpt2") + cases([CUDA_BF16], "t5-head128"))
def test_evaluation_before_and_after_training(tmp_path, device, model):
    rows = TINY_MODELS[model].rows(7, seed=1)
    run = tiny_run(tmp_path, model, device, {"data.eval": write_jsonl(tmp_path / "eval.jsonl", rows)})
    before = reference.evaluate(reference.load(run.settings["model.from"]), rows)
    run.train()
    after = reference.evaluate(reference.load(run.model), rows)
    evaluations, tolerance = run.evaluations(), 1e-5 if device == CPU else 1e-2
    assert column(evaluations, "step") == [0, 3, 6, 9]
    assert evaluations[0]["eval_loss"] == pytest.approx(before["eval_loss"], rel=tolerance)
    assert evaluations[-1]["eval_loss"] == pytest.approx(after["eval_loss"], rel=tolerance)
    assert run.evaluate("--model", run.model) == pytest.approx(after, rel=tolerance)
