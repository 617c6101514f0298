"""Under LoRA, the rows of added tokens train as PEFT's trainable tokens do, and PEFT opens the adapter."""

import json

import pytest
import torch
from peft import AutoPeftModelForCausalLM, AutoPeftModelForSeq2SeqLM, PeftModel, get_peft_model_state_dict
from safetensors.torch import load_file

from support import reference
from support.devices import CPU, CPU_BF16, CUDA_BF16, cases
from support.runner import Run, assert_identical, assert_same_bytes, ckpt_train, setting, warnings_of, write_jsonl
from support.tiny_models import TINY_MODELS, VOCABULARY, tiny_run
from support.tiny_tokenizer import save_tiny_tokenizer

SETTINGS = {
    "model.lora": {"rank": 3, "alpha": 5},
    "model.dropout": 0,
    "data.shuffle": False,
    "train.epochs": 2,
    "optimizer.learning_rate": 0.02,
    "optimizer.eps": 1e-3,
    "optimizer.max_grad_norm": 0.05,
}
# The vocabulary has "k" already, and its row is trained all the same.
ADDED = ["<a>", "k", "<b>"]


def run_with_tokens(folder, model, device=CPU, changes=None):
    """Returns the run and its rows, in which a tenth of the tokens are new."""
    run = tiny_run(folder, model, device, SETTINGS | {"model.add_tokens": ADDED} | (changes or {}))
    save_tiny_tokenizer(folder / "base")
    rows = [
        {key: [VOCABULARY + each % 2 if each > 90 else each for each in ids] for key, ids in row.items()}
        for row in TINY_MODELS[model].rows(11)
    ]
    write_jsonl(run.settings["data.train"], rows)
    return run, rows


def open_with_peft(run, model):
    if model == "bert2bert":
        base = reference.load(run.settings["model.from"])
        for side in (base.encoder, base.decoder):
            side.resize_token_embeddings(VOCABULARY + 2)
        return PeftModel.from_pretrained(base, run.model).eval()
    if model == "flan":
        base = reference.load(run.settings["model.from"])
        base.config.tie_word_embeddings = False
        base.resize_token_embeddings(VOCABULARY + 2)
        return PeftModel.from_pretrained(base, run.model).eval()
    auto = AutoPeftModelForSeq2SeqLM if TINY_MODELS[model].has_encoder else AutoPeftModelForCausalLM
    return auto.from_pretrained(run.model, attn_implementation="eager").eval()


@pytest.mark.parametrize("model", ["t5", "gpt2", "llama"])
def test_training(tmp_path, model):
    start, rows = run_with_tokens(tmp_path / "start", model, changes={"optimizer.learning_rate": 0})
    run, _ = run_with_tokens(tmp_path / "run", model)
    start.train()
    assert warnings_of(run.train()) == []
    expected = open_with_peft(start, model)
    steps = reference.train(expected, rows, run.settings)
    for key in ("loss", "grad_norm"):
        assert [line[key] for line in run.steps()] == pytest.approx([line[key] for line in steps], rel=1e-4)
    weights = get_peft_model_state_dict(expected, save_embedding_layers=False)
    torch.testing.assert_close(run.weights(), weights, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    "model", ["t5", "flan", "llama", "qwen3", "bert2bert", "mbart", "gemma3", "gemma4", "t5gemma", "t5gemma2"]
)
def test_the_adapter_and_its_merge_are_the_trained_model(tmp_path, model):
    run, rows = run_with_tokens(tmp_path, model, changes={"data.eval": tmp_path / "train.jsonl"})
    assert ("spare rows" in run.train().stderr) == (model == "flan")
    trained = run.evaluations()[-1]["eval_loss"]
    assert run.evaluate("--model", run.model)["eval_loss"] == trained
    ckpt_train("export", run.output, "--to", tmp_path / "merged", "--merge-lora")
    ckpt_train("export", run.model, "--to", tmp_path / "again", "--merge-lora")
    assert_same_bytes(*(load_file(tmp_path / name / "model.safetensors") for name in ("again", "merged")))
    for opened in (open_with_peft(run, model), reference.load(tmp_path / "merged")):
        assert reference.evaluate(opened, rows)["eval_loss"] == pytest.approx(trained, rel=1e-4)


def test_a_separate_head_of_a_t5_with_spare_rows(tmp_path):
    pairs = [{"source": "Say <a>.", "target": "<a> it is"}, {"source": "<a>?", "target": "no"}]
    rows = write_jsonl(tmp_path / "rows.jsonl", pairs)
    settings = {
        "model.from": "google/flan-t5-small",
        "model.add_tokens": ["<a>"],
        "data.train": rows,
        "data.eval": rows,
    }
    run = Run(tmp_path, SETTINGS | settings | {"train.device": "cpu"})
    assert "spare rows" not in run.train().stderr
    expected = reference.evaluate(AutoPeftModelForSeq2SeqLM.from_pretrained(run.model).eval(), run.preview(2))
    assert run.evaluations()[-1]["eval_loss"] == pytest.approx(expected["eval_loss"], rel=1e-4)


def test_tokens_that_were_meant_as_a_list(tmp_path):
    run, _ = run_with_tokens(tmp_path, "gpt2", changes={"model.add_tokens": "<a>,<b>"})
    write_jsonl(run.settings["data.train"], TINY_MODELS["gpt2"].rows(11))
    assert "one token with a comma" in "".join(warnings_of(run.train()))


def test_a_second_stage_goes_on_with_the_rows_or_adds_more(tmp_path):
    first, _ = run_with_tokens(tmp_path, "llama", changes={"data.eval": tmp_path / "train.jsonl"})
    first.train()
    same = Run(tmp_path / "same", first.settings | {"model.from": first.model, "model.add_tokens": None})
    more = Run(tmp_path / "more", first.settings | {"model.from": first.model, "model.add_tokens": ["<c>"]})
    same.train()
    more.train()
    assert same.evaluations()[0]["eval_loss"] == first.evaluations()[-1]["eval_loss"]
    assert same.weights().keys() == first.weights().keys()
    config = json.loads((more.model / "adapter_config.json").read_text())
    assert config["trainable_token_indices"]["lm_head"] == [VOCABULARY + 2]
    assert config["base_model_name_or_path"] == str(more.output / "base")


@pytest.mark.parametrize(("device", "model"), cases([CPU_BF16], "t5") + cases([CUDA_BF16], "qwen3-head64"))
def test_no_layout_changes_a_bit_or_leaves_the_plan(tmp_path, device, model):
    plain, spread = (run_with_tokens(tmp_path / name, model, device, {"model.dropout": 0.1})[0] for name in "ab")
    plain.train()
    assert plain.peak_bytes() <= plain.plan()["device"]["total"]
    spread.train("--stop-after", 2, *setting("memory.recompute=block", "memory.offload=all"))
    spread.train_on(2, *setting("memory.recompute=selective", "memory.keep_gathered=false"))
    assert_identical(spread, plain)
