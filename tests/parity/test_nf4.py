"""An NF4 base has the values that Transformers gets from bitsandbytes, and its adapter is one of PEFT's."""

import bitsandbytes
import pytest
import torch
from peft import PeftModel, get_peft_model_state_dict
from transformers import AutoConfig, BitsAndBytesConfig
from transformers.pytorch_utils import Conv1D

from support import reference
from support.runner import assert_identical, ckpt_train, error_line, parse_jsonl, setting
from support.tiny_models import FAMILIES, TINY_MODELS, tiny_run

NF4 = {"model.quantize": "nf4"}
SETTINGS = {
    "model.lora": {"rank": 3, "alpha": 5},
    "model.dropout": 0,
    "data.shuffle": False,
    "train.epochs": 1,
    "optimizer.warmup_steps": 0,
    "optimizer.learning_rate": 0.02,
    "optimizer.eps": 1e-3,
    "optimizer.max_grad_norm": 0.05,
}


def load_in_4_bits(folder):
    quantization = BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4")
    model = reference.model_class(AutoConfig.from_pretrained(folder)).from_pretrained(
        folder, quantization_config=quantization, dtype=torch.float32, device_map="cpu"
    )
    for module in model.modules():
        # On some CPUs bitsandbytes would repack its weights for inference in bf16.
        module.support_avx512bf16_for_cpu = False
    return model.eval()


def replace_with_widened_values(folder):
    plain = reference.load(folder)
    for name, module in load_in_4_bits(folder).named_modules():
        if isinstance(module, bitsandbytes.nn.Linear4bit):
            values = bitsandbytes.functional.dequantize_4bit(module.weight.data, module.weight.quant_state)
            own = plain.get_submodule(name)
            own.weight.data = values.T.contiguous() if isinstance(own, Conv1D) else values
    plain.save_pretrained(folder)


# GPT-2's matrices are held transposed under NF4, which rounds differently. The next test covers it.
@pytest.mark.parametrize("model", [family for family in FAMILIES if family != "gpt2"])
def test_the_values_are_those_of_bitsandbytes(tmp_path, model):
    quantized = tiny_run(tmp_path / "quantized", model, settings=SETTINGS | NF4)
    widened = tiny_run(tmp_path / "widened", model, settings=SETTINGS)
    replace_with_widened_values(widened.settings["model.from"])
    quantized.train()
    widened.train()
    assert_identical(quantized, widened)


@pytest.mark.parametrize("model", ["gpt2", "llama", "flan"])
def test_training_follows_peft_and_the_adapter_merges_into_the_plain_base(tmp_path, model):
    start = tiny_run(tmp_path / "start", model, settings=SETTINGS | NF4 | {"optimizer.learning_rate": 0})
    run = tiny_run(tmp_path / "run", model, settings=SETTINGS | NF4)
    start.train()
    assert "over an NF4 base" in run.train().stderr
    assert "nf4" in (run.model / "README.md").read_text().partition("Quantisation of the base")[2]
    base = run.settings["model.from"]
    expected = PeftModel.from_pretrained(load_in_4_bits(base), start.model).eval()
    steps = reference.train(expected, parse_jsonl(run.settings["data.train"].read_text()), run.settings)
    for key in ("loss", "grad_norm"):
        assert [line[key] for line in run.steps()] == pytest.approx([line[key] for line in steps], rel=1e-4)
    torch.testing.assert_close(run.weights(), get_peft_model_state_dict(expected), rtol=1e-4, atol=1e-5)

    ckpt_train("export", run.output, "--to", tmp_path / "merged", "--merge-lora")
    adapted = PeftModel.from_pretrained(reference.load(base), run.model).eval()
    rows = TINY_MODELS[model].rows(3, seed=3)
    merged = reference.load(tmp_path / "merged")
    assert reference.evaluate(merged, rows) == pytest.approx(reference.evaluate(adapted, rows), rel=1e-5)


def test_it_needs_lora_and_changes_the_result(tmp_path):
    run = tiny_run(tmp_path, "llama", settings=SETTINGS | NF4)
    assert "model.quantize needs model.lora" in error_line(run.train(*setting("model.lora=null"), expect=2))
    run.train("--stop-after", 1)
    assert "model.quantize" in error_line(run.train(*setting("model.quantize=null"), expect=2))


def test_a_weight_that_is_not_finite_is_not_rounded_away(tmp_path):
    run = tiny_run(tmp_path, "llama", settings=SETTINGS | NF4)
    model = reference.load(run.settings["model.from"])
    model.model.layers[1].mlp.up_proj.weight.data[2, 3] = torch.nan
    model.save_pretrained(run.settings["model.from"])
    assert "check the model's weights" in error_line(run.train(expect=1))
