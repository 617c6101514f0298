"""Transformers opens an exported folder as the model that was trained."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from transformers import AutoTokenizer, Qwen2Tokenizer, TokenizersBackend

from support import reference
from support.devices import CPU
from support.export_readers import TRANSFORMERS4_PYTHON, readings
from support.llama_descendants import T5GEMMA
from support.runner import Run, assert_same_bytes, ckpt_train, write_jsonl
from support.tiny_models import LLAMA, TINY_MODELS, TinyModel, tiny_run

T5 = "google-t5/t5-small"
FLAN_T5 = "google/flan-t5-small"
GPT2 = "distilbert/distilgpt2"
BERT = "google-bert/bert-base-uncased"
BART = "facebook/bart-large-cnn"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"

ADDED = ["<room>", "Wohnküche"]
# Transformers 4 and 5 cut the spaces at an end, before a digit and around an added token in different ways.
TEXTS = ["Turn on the light in <room> , please ", "Steps:\n\n1. Go to the  Wohnküche.\n\n2. It is   21 degrees"]
CHAT = [{"role": "user", "content": TEXTS[0]}, {"role": "assistant", "content": TEXTS[1]}]
DYNAMIC_ROPE = {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 700.0}}
MODELS = TINY_MODELS | {"llama-dynamic": TinyModel(LLAMA | DYNAMIC_ROPE)}
# Transformers 4 agrees with 5 on T5Gemma only for sources within the windows; docs/exports.md says where they part.
MODELS["t5gemma"] = TinyModel(
    T5GEMMA | {side: T5GEMMA[side] | {"sliding_window": 99} for side in ("encoder", "decoder")}
)

# A class saves its tokenizer into the base, as Transformers 5 spells it. Without one, model.tokenizer names the source.
FAMILY_TOKENIZERS = {
    "t5": (AutoTokenizer, T5),
    "flan": (None, FLAN_T5),
    "mt5": (AutoTokenizer, T5),
    "gpt2": (AutoTokenizer, GPT2),
    "llama": (None, GPT2),
    "llama3": (TokenizersBackend, SMOLLM2),
    "llama-dynamic": (None, SMOLLM2),
    "qwen2": (Qwen2Tokenizer, SMOLLM2),
    "qwen3": (Qwen2Tokenizer, SMOLLM2),
    "bert2bert": (AutoTokenizer, BERT),
    "gemma3": (TokenizersBackend, SMOLLM2),
}
if TRANSFORMERS4_PYTHON:
    FAMILY_TOKENIZERS |= {
        "bart": (AutoTokenizer, BART),
        "t5gemma": (TokenizersBackend, T5),
    }
    FAMILY_TOKENIZERS |= dict.fromkeys(
        ["mistral", "ministral", "phi3", "gemma2", "gemma3-text"], (TokenizersBackend, SMOLLM2)
    )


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


def save_base(folder, model):
    """A tiny model with a real vocabulary, and the settings that train it."""
    saver, source = FAMILY_TOKENIZERS[model]
    tokenizer = (saver or AutoTokenizer).from_pretrained(source)
    architecture = MODELS[model].architecture
    size = {"vocab_size": len(tokenizer)}
    sides = {side: architecture[side] | size for side in ("encoder", "decoder", "text_config") if side in architecture}
    replace(MODELS[model], architecture=architecture | (sides or size)).build().save_pretrained(folder)
    if saver is None:
        return {"model.from": folder, "model.tokenizer": source}
    tokenizer.save_pretrained(folder)
    return {"model.from": folder}


def assert_read_as_trained(folder, settings, kind):
    """Trains a step on rows of that kind. Each Transformers then finds the ids and the loss of training."""
    rows = {
        "pairs": [{"source": text, "target": text} for text in TEXTS],
        "texts": [{"text": text} for text in TEXTS],
        "chats": [{"messages": CHAT}],
    }[kind]
    data = write_jsonl(folder / "rows.jsonl", rows)
    run = Run(folder, {"data.train": data, "data.eval": data, "train.steps": 1, "train.device": "cpu", **settings})
    run.train()
    trained = run.preview(len(rows))
    expected = [row["input_ids"] for row in trained]

    for reading in readings("tokenizer", run.model, texts=TEXTS, rows=[], chats=[CHAT] if kind == "chats" else []):
        if kind == "chats":
            assert reading["chat_ids"] == expected, reading["version"]
        else:
            start = reading["frame"][:-1]
            assert [start + ids for ids in reading["ids"]] == [ids[:-1] for ids in expected], reading["version"]
    found = readings("model", run.model, prompts=TEXTS, rows=trained)
    for reading in found:
        # A tower keeps the names that it has in the base, and Transformers 4 does not know those that 5 gives it.
        unknown = ".vision_tower." if reading is not found[0] else None
        assert [name for name in reading["missing"] if not unknown or unknown not in name] == [], reading["version"]
        assert reading["loss"] == pytest.approx(run.evaluations()[-1]["eval_loss"], rel=2e-5), reading["version"]
        assert reading["greedy"] == found[0]["greedy"], reading["version"]
    return run


# The quick suite lets the families take turns.
FAMILY_CASES = [
    (model, added)
    for index, model in enumerate(FAMILY_TOKENIZERS)
    for added in (False, True)
    if TRANSFORMERS4_PYTHON or added == index % 2
]


@pytest.mark.parametrize(("model", "added"), FAMILY_CASES)
def test_each_family_is_read_as_it_was_trained(tmp_path, model, added):
    settings = save_base(tmp_path / "base", model) | {"model.add_tokens": ADDED if added else None}
    kind = "chats" if added else "texts"
    if MODELS[model].has_encoder:
        kind = "pairs"
        settings |= {"data.max_source_length": 64, "data.max_target_length": 64}
    run = assert_read_as_trained(tmp_path, settings, kind)
    assert "rope_parameters" not in (run.model / "config.json").read_text()
    tokenizer = json.loads((run.model / "tokenizer_config.json").read_text())
    assert tokenizer["tokenizer_class"] != "TokenizersBackend"
    assert not isinstance(tokenizer.get("extra_special_tokens"), list)


if TRANSFORMERS4_PYTHON:

    @pytest.mark.parametrize("added", [False, True])
    @pytest.mark.parametrize(("model", "kind"), [(T5, "pairs"), (GPT2, "texts"), (SMOLLM2, "chats")])
    def test_a_published_model_is_read_as_it_was_trained(tmp_path, model, kind, added):
        assert_read_as_trained(tmp_path, {"model.from": model, "model.add_tokens": ADDED if added else None}, kind)


def test_an_export_has_all_tokenizer_files_and_only_the_trained_template(tmp_path):
    settings = save_base(tmp_path / "base", "llama-dynamic") | {"data.chat_format": "vicuna"}
    run = assert_read_as_trained(tmp_path, settings, "chats")
    for name in ("vocab.json", "merges.txt", "special_tokens_map.json"):
        assert (run.model / name).read_bytes() == Path(hf_hub_download(SMOLLM2, name)).read_bytes()
    template = json.loads((run.model / "tokenizer_config.json").read_text())["chat_template"]
    assert template == (run.model / "chat_template.jinja").read_text()
    assert "SmolLM" not in template


@pytest.mark.parametrize(
    ("model", "given", "expected"),
    [
        ("llama", {"rope_parameters": {"rope_theta": 700.0}}, {"rope_theta": 700.0, "rope_scaling": None}),
        (
            "llama",
            {"rope_parameters": None, "rope_theta": 900, "rope_scaling": {"type": "llama3", "factor": 8}},
            {
                "rope_theta": 900,
                "rope_scaling": {"type": "llama3", "rope_type": "llama3", "factor": 8.0}
                | {"low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 211},
            },
        ),
        ("qwen3", {"num_key_value_heads": None}, {"num_key_value_heads": 6, "rope_theta": 900.0}),
        ("gpt2", {}, {"n_ctx": 211}),
        (
            "gemma3-text",
            {},
            {"rope_theta": 900.0, "rope_local_base_freq": 50.0, "rope_scaling": {"rope_type": "linear", "factor": 2.0}},
        ),
        (
            "phi3",
            {},
            {
                "partial_rotary_factor": 0.75,
                "rope_scaling": {"type": "longrope", "short_factor": [1.0, 1.1, 1.3], "long_factor": [1.5, 4.0, 9.0]},
            },
        ),
    ],
)
def test_config_json_spells_out_what_other_tools_would_miss(tmp_path, model, given, expected):
    architecture = TINY_MODELS[model].architecture | given
    rows = TINY_MODELS[model].rows(3, seed=1)
    settings = {"model.from": None, "model.architecture": architecture, "train.steps": 2}
    run = tiny_run(tmp_path, model, CPU, settings | {"data.eval": write_jsonl(tmp_path / "eval.jsonl", rows)})
    run.train()
    config = json.loads((run.model / "config.json").read_text())
    assert {key: config[key] for key in expected} == expected
    loss = reference.evaluate(reference.load(run.model), rows)["eval_loss"]
    assert run.evaluations()[-1]["eval_loss"] == pytest.approx(loss, rel=1e-5)


def test_config_json_keeps_no_folder_or_type_of_the_base(tmp_path):
    run = tiny_run(tmp_path, "bert2bert", CPU, {"train.steps": 2})
    config = json.loads((tmp_path / "base/config.json").read_text())
    for part in (config, config["encoder"], config["decoder"]):
        part |= {"_name_or_path": "/home/ann/secret", "torch_dtype": "float32", "dtype": "float32"}
    (tmp_path / "base/config.json").write_text(json.dumps(config))
    run.train()
    ckpt_train("export", run.output, "--to", tmp_path / "bf16", "--dtype", "bf16")
    text = (tmp_path / "bf16/config.json").read_text()
    assert "secret" not in text
    assert "float32" not in text
    assert text.count("bfloat16") == 3
