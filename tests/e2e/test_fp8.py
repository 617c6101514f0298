"""Training in fp8 follows bf16 closely, keeps every invariant, and is refused where it cannot work."""

import pytest

from support.devices import CPU_BF16, CUDA_BF16, cases
from support.runner import assert_identical, ckpt_train, emulated, error_line, setting, warnings_of
from support.tiny_models import LORA, tiny_run

FP8 = {"train.precision": "fp8"}
MODELS = cases([CPU_BF16], "gpt2-head64") + cases([CUDA_BF16], "bert2bert-head64", "gpt2-head64")


@pytest.mark.parametrize(("device", "model"), MODELS)
def test_it_rounds_only_the_products_of_training(tmp_path, device, model):
    settings = {"train.steps": 4, "data.eval": tmp_path / "bf16/train.jsonl"}
    bf16, fp8 = (
        tiny_run(tmp_path / name, model, device, settings | {"train.precision": name}) for name in ("bf16", "fp8")
    )
    bf16.train()
    assert " in fp8: " in fp8.train().stderr
    for narrow, wide in zip(fp8.steps(), bf16.steps(), strict=True):
        assert narrow["loss"] != wide["loss"]
        assert narrow["loss"] == pytest.approx(wide["loss"], rel=0.02)
    assert fp8.evaluate()["eval_loss"] == fp8.evaluate(*setting("train.precision=bf16"))["eval_loss"]


@pytest.mark.parametrize(
    ("device", "model", "settings"),
    [
        (CPU_BF16, "gpt2-head64", {}),
        pytest.param(CUDA_BF16, "bert2bert-head64", {}, marks=pytest.mark.gpu),
        pytest.param(CUDA_BF16, "marian-head64", LORA, marks=pytest.mark.gpu),
    ],
    ids=["cpu", "gpu", "gpu-lora"],
)
def test_the_layout_changes_no_bit(tmp_path, device, model, settings):
    settings = FP8 | settings | {"train.steps": 4}
    plain, changing = (tiny_run(tmp_path / name, model, device, settings) for name in ("plain", "changing"))
    assert warnings_of(plain.train(*setting("memory.recompute=none"))) == []
    changing.train_on(2, "--stop-after", 2, *setting("memory.recompute=selective", "memory.offload=all"))
    changing.train(*setting("memory.recompute=block"))
    assert_identical(changing, plain)


@pytest.mark.emulated
def test_an_older_card_is_refused(tmp_path):
    run = tiny_run(tmp_path, "gpt2-head64", CUDA_BF16, FP8)
    assert "needs cards of compute capability 8.9" in error_line(run.train(env=emulated("86"), expect=2))
    elsewhere = ["--gpus", 1, "--card", "A100", *setting("memory.budget=38GiB")]
    assert "the A100 has no fp8" in error_line(ckpt_train("plan", "--config", run.config, *elsewhere, expect=2))


def test_a_model_that_is_too_odd_for_it_is_warned_of(tmp_path):
    run = tiny_run(tmp_path, "t5", CPU_BF16, FP8 | {"train.steps": 2})
    assert "has no effect" in warnings_of(run.train())[0]


def test_dpo_is_refused(tmp_path):
    run = tiny_run(tmp_path, "gpt2", CPU_BF16, FP8 | {"train.objective": "dpo"})
    assert 'train.precision "fp8" does not go with train.objective "dpo"' in error_line(run.train(expect=2))
