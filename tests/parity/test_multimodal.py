"""The text model of a multimodal folder is trained, and an export has the rest as it was."""

import json
import shutil

import pytest
import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM

from support import reference
from support.devices import CPU
from support.runner import Run, assert_same_bytes, ckpt_train, error_line, parse_jsonl, setting, warnings_of
from support.tiny_models import LORA, tiny_run

PROCESSOR = "preprocessor_config.json"

# What published files hold and a fresh model does not.
EXTRAS = {
    "gemma3": {},
    "qwen3.5": {"mtp.fc.weight": torch.rand(24, 48)},
    "gemma4": {
        "model.language_model.layers.4.self_attn.k_proj.weight": torch.rand(12, 24),
        "model.audio_tower.layers.0.input_max": torch.tensor(torch.inf),
    },
    "t5gemma2": {},
}


def is_carried(name, model):
    return name in EXTRAS[model] or any(part in name for part in ("vision", "visual", "multi_modal"))


def published_run(folder, model, settings=None):
    """Returns the run, and the tensors of its base, which is in bf16."""
    run = tiny_run(folder, model, CPU, {"train.steps": 3} | (settings or {}))
    file = folder / "base/model.safetensors"
    tensors = {name: tensor.bfloat16() for name, tensor in (load_file(file) | EXTRAS[model]).items()}
    save_file(tensors, file, {"format": "pt"})
    (folder / "base" / PROCESSOR).write_text('{"do_resize": true}')
    return run, tensors


@pytest.mark.parametrize(("model", "has_lora"), [*zip(EXTRAS, (False, True, False, True), strict=True)])
def test_an_export_is_the_whole_model_under_its_published_names(tmp_path, model, has_lora):
    run, base = published_run(tmp_path, model, LORA if has_lora else {})
    assert warnings_of(run.train()) == []
    folder = tmp_path / "export"
    ckpt_train("export", run.output, "--to", folder, "--dtype", "bf16", *["--merge-lora"] * has_lora)
    exported = load_file(folder / "model.safetensors")
    assert exported.keys() == base.keys()
    carried = {name: tensor for name, tensor in base.items() if is_carried(name, model)}
    assert carried
    assert_same_bytes({name: exported[name] for name in carried}, carried)
    assert not any(torch.equal(exported[name], base[name]) for name in base.keys() - carried.keys() if "q_proj" in name)
    assert (folder / PROCESSOR).read_text() == (tmp_path / "base" / PROCESSOR).read_text()
    classes = [json.loads((each / "config.json").read_text())["architectures"] for each in (folder, tmp_path / "base")]
    assert classes[0] == classes[1] == [type(reference.load(folder)).__name__]


def test_a_second_stage_carries_the_towers_on_after_the_first_is_gone(tmp_path):
    first, base = published_run(tmp_path / "first", "gemma4")
    first.train()
    rows = shutil.copy(first.settings["data.train"], tmp_path)
    second = Run(tmp_path / "second", first.settings | {"model.from": first.output, "data.train": rows})
    second.train("--stop-after", 1)
    shutil.rmtree(tmp_path / "first")
    second.train()
    ckpt_train("export", second.output, "--to", tmp_path / "fp16", "--dtype", "fp16")
    assert load_file(tmp_path / "fp16/model.safetensors").keys() == base.keys()
    assert (tmp_path / "fp16" / PROCESSOR).exists()


def test_a_resume_says_at_once_that_the_towers_are_gone(tmp_path):
    run, _ = published_run(tmp_path, "gemma3")
    run.train("--stop-after", 1)
    (tmp_path / "base/model.safetensors").unlink()
    assert "model.safetensors" in error_line(run.train(expect=2))
    assert len(run.steps()) == 1


def test_an_unknown_tensor_of_the_text_model_is_still_refused(tmp_path):
    run, tensors = published_run(tmp_path, "gemma3")
    name = "language_model.model.layers.3.mlp.up_proj.weight"
    save_file(tensors | {name: torch.zeros(37, 24)}, tmp_path / "base/model.safetensors")
    assert name in error_line(run.train(expect=2))


def test_files_may_use_the_names_of_the_modules(tmp_path):
    run, tensors = published_run(tmp_path, "gemma3", {"data.eval": tmp_path / "train.jsonl"})
    expected = run.evaluate()
    renamed = {name.replace("language_model.model.", "model.language_model."): each for name, each in tensors.items()}
    save_file(renamed, tmp_path / "base/model.safetensors")
    assert run.evaluate() == expected


def test_a_layer_scalar_is_required(tmp_path):
    run, tensors = published_run(tmp_path, "gemma4")
    del tensors["model.language_model.layers.1.layer_scalar"]
    save_file(tensors, tmp_path / "base/model.safetensors")
    assert "lacks the tensor model.language_model.layers.1.layer_scalar" in error_line(run.train(expect=2))


def test_a_head_that_only_the_files_show_is_frozen_by_its_name_in_transformers(tmp_path):
    run = tiny_run(tmp_path, "mistral3", CPU, {"model.freeze": ["lm_head.weight", "model.language_model.norm.*"]})
    config = json.loads((tmp_path / "base/config.json").read_text())
    del config["tie_word_embeddings"], config["text_config"]["tie_word_embeddings"]
    (tmp_path / "base/config.json").write_text(json.dumps(config))
    assert "never trained" in error_line(run.train(*setting("model.freeze=*vision_tower*"), expect=2))
    run.train()
    base, trained = load_file(tmp_path / "base/model.safetensors"), run.weights()
    unchanged = {name for name in base if name.startswith("language_model") and torch.equal(base[name], trained[name])}
    assert unchanged == {"language_model.lm_head.weight", "language_model.model.norm.weight"}


def test_an_adapter_that_peft_trained_on_the_text_model_alone(tmp_path):
    run = tiny_run(tmp_path, "qwen3.5", CPU, {"data.eval": tmp_path / "train.jsonl"})
    lora = LoraConfig(r=2, target_modules=["q_proj", "in_proj_qkv"], init_lora_weights=False)
    adapted = get_peft_model(AutoModelForCausalLM.from_pretrained(tmp_path / "base"), lora).eval()
    adapted.save_pretrained(tmp_path / "adapter")
    expected = reference.evaluate(adapted, parse_jsonl((tmp_path / "train.jsonl").read_text()))
    assert run.evaluate("--model", tmp_path / "adapter") == pytest.approx(expected, rel=1e-5)
