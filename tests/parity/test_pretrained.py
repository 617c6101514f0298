"""Real models from the Hub, from text to loss."""

import json
from pathlib import Path

import pytest
import torch
from peft import PeftModel
from transformers import AutoTokenizer, EncoderDecoderModel

from support import reference
from support.runner import REPOSITORY, Run, ckpt_train, parse_jsonl, setting, write_jsonl

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
PAIRS = [
    {"source": "The ferry leaves at seven, unless the fog holds it in the harbour.", "target": " Ferry at seven."},
    {"source": "Zoë paid €12.50 for two crêpes.", "target": " Two crêpes cost €12.50, which Zoë paid in coins."},
    {"source": "Yes", "target": " No"},
    {"source": "The kettle boiled again and nobody came. " * 20, "target": " Nobody came."},
]
TEXTS = [{"text": pair["source"] + pair["target"]} for pair in PAIRS]


def seq2seq_rows(tokenizer, pairs, prefix, source_limit=512, target_limit=128):
    def ids(text, limit):
        return tokenizer(text, truncation=True, max_length=limit).input_ids

    return [
        {"input_ids": ids(prefix + pair["source"], source_limit), "labels": ids(pair["target"], target_limit)}
        for pair in pairs
    ]


def causal_row(tokenizer, row):
    source = tokenizer(row.get("source", "")).input_ids
    target = [*tokenizer(row.get("target") or row["text"]).input_ids, tokenizer.eos_token_id]
    return {"input_ids": source + target, "labels": [reference.IGNORED] * len(source) + target}


def assert_same_rows_and_loss(folder, model, text_rows, token_rows, settings):
    data = write_jsonl(folder / "rows.jsonl", text_rows)
    run = Run(folder, {"model.from": model, "data.train": data, "data.eval": data, "train.device": "cpu", **settings})
    expected = reference.evaluate(reference.load(model), token_rows)
    assert run.preview(len(text_rows)) == token_rows
    assert run.evaluate() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("model", ["google-t5/t5-small", "google/flan-t5-small"])
def test_t5_loss(tmp_path, model):
    rows = seq2seq_rows(AutoTokenizer.from_pretrained(model), PAIRS, "summarize: ", source_limit=150)
    settings = {"data.source_prefix": "summarize: ", "data.max_source_length": 150}
    assert_same_rows_and_loss(tmp_path, model, PAIRS, rows, settings)


@pytest.mark.parametrize("text_rows", [TEXTS, PAIRS], ids=["text", "source-and-target"])
def test_gpt2_loss(tmp_path, text_rows):
    tokenizer = AutoTokenizer.from_pretrained("distilbert/distilgpt2")
    rows = [causal_row(tokenizer, row) for row in text_rows]
    assert_same_rows_and_loss(tmp_path, "distilbert/distilgpt2", text_rows, rows, {})


def test_smollm2_loss(tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(SMOLLM2)
    assert_same_rows_and_loss(tmp_path, SMOLLM2, PAIRS, [causal_row(tokenizer, row) for row in PAIRS], {})


def test_bart_loss_and_summary(tmp_path):
    name = "facebook/bart-large-cnn"
    tokenizer, model = AutoTokenizer.from_pretrained(name), reference.load(name)
    rows = seq2seq_rows(tokenizer, PAIRS[:3], "")
    data = write_jsonl(tmp_path / "rows.jsonl", PAIRS[:3])
    run = Run(tmp_path, {"model.from": name, "data.train": data, "data.eval": data, "train.device": "cpu"})
    assert run.preview(len(rows)) == rows
    assert run.evaluate() == pytest.approx(reference.evaluate(model, rows), rel=1e-4)

    arguments = ["--model", name, "--input", write_jsonl(tmp_path / "one.jsonl", PAIRS[:1]), "--max-new-tokens", 12]
    (line,) = parse_jsonl(ckpt_train("generate", *arguments, *setting("train.device=cpu")).stdout)
    assert line["output_ids"] == model.generate(torch.tensor([rows[0]["input_ids"]]), max_new_tokens=12)[0, 1:].tolist()


@pytest.mark.parametrize("name", ["google-bert/bert-base-multilingual-cased", "google-bert/bert-base-uncased"])
def test_two_berts(tmp_path, name):
    data = write_jsonl(tmp_path / "rows.jsonl", PAIRS[:3])
    # Training only the head, and at a rate of 0, exports the model as it starts.
    settings = {
        "model.encoder_from": name,
        "model.decoder_from": name,
        "model.freeze": ["encoder.*", "decoder.bert.*"],
        "data.train": data,
        "data.eval": data,
        "train.device": "cpu",
        "optimizer.learning_rate": 0,
    }
    run = Run(tmp_path, settings)
    run.train()
    rows = seq2seq_rows(AutoTokenizer.from_pretrained(run.model), PAIRS[:3], "")
    assert run.preview(3) == rows == seq2seq_rows(AutoTokenizer.from_pretrained(name), PAIRS[:3], "")

    exported = reference.load(run.model)
    expected = reference.evaluate(exported, rows)
    assert run.evaluations()[0]["eval_loss"] == pytest.approx(expected["eval_loss"], rel=1e-4)
    assert run.evaluate("--model", run.model) == pytest.approx(expected, rel=1e-4)
    ours = exported.state_dict()
    for key, tensor in EncoderDecoderModel.from_encoder_decoder_pretrained(name, name).state_dict().items():
        assert "crossattention" in key or ours[key].equal(tensor), key


def test_added_tokens_get_rows_and_a_chat_template(tmp_path):
    added = ["<|im_start|>", "<|im_end|>"]
    messages = [{"role": "user", "content": "Tea?"}, {"role": "assistant", "content": "Yes, please."}]
    data = write_jsonl(tmp_path / "rows.jsonl", [{"messages": messages}])
    settings = {"model.from": "distilbert/distilgpt2", "model.add_tokens": added, "model.freeze": ["*.h.*", "*.wte.*"]}
    run = Run(tmp_path, settings | {"data.train": data, "data.eval": data, "train.device": "cpu"})
    run.train()
    tokenizer, model, rows = AutoTokenizer.from_pretrained(run.model), reference.load(run.model), run.preview(1)
    assert tokenizer.convert_tokens_to_ids(added) == [50257, 50258]
    assert tokenizer.apply_chat_template(messages)["input_ids"] == rows[0]["input_ids"]
    assert 50258 in model.generation_config.eos_token_id
    table = model.transformer.wte.weight
    torch.testing.assert_close(table[50257:], table[:50257].mean(0).expand(2, -1))
    assert run.evaluations()[-1]["eval_loss"] == pytest.approx(reference.evaluate(model, rows)["eval_loss"], rel=1e-4)


def test_the_chat_example_and_generating_from_its_adapter(tmp_path):
    run = Run(tmp_path, {})
    rows = write_jsonl(
        tmp_path / "rows.jsonl", parse_jsonl((REPOSITORY / "configs/sample-data/chat-eval.jsonl").read_text())[:1]
    )
    changes = [f"output_dir={run.output}", f"data.train={rows}", f"data.eval={rows}", "data.chat_format=vicuna"]
    ckpt_train(
        "--config",
        REPOSITORY / "configs/smollm2-lora.json",
        *setting(*changes, "train.device=cpu", "eval.max_new_tokens=4"),
    )
    assert run.evaluations()[-1]["eval_loss"] < run.evaluations()[0]["eval_loss"]

    (tmp_path / "prompts.txt").write_text("Is the ferry late?\n")
    arguments = ["--model", run.model, "--input", tmp_path / "prompts.txt", "--chat", "--max-new-tokens", 5]
    (line,) = parse_jsonl(ckpt_train("generate", *arguments, *setting("train.device=cpu")).stdout)
    turn = [{"role": "user", "content": line["prompt"]}]
    prompt = AutoTokenizer.from_pretrained(run.model).apply_chat_template(
        turn, add_generation_prompt=True, return_tensors="pt"
    )
    expected = PeftModel.from_pretrained(reference.load(SMOLLM2), run.model).generate(**prompt, max_new_tokens=5)
    assert line["output_ids"] == expected[0, prompt["input_ids"].shape[1] :].tolist()


@pytest.mark.with_cuda
def test_the_first_run_in_the_readme(tmp_path):
    run = Run(tmp_path, {})
    config = REPOSITORY / "configs/t5-small.json"
    first_epoch = setting("train.epochs=1", "eval.every_steps=20")
    ckpt_train("--config", config, *setting(f"output_dir={run.output}", "train.device=cpu"), *first_epoch)
    before, *_, after = (line["eval_loss"] for line in run.evaluations())
    assert after < 0.8 * before

    data = json.loads((run.output / "config.json").read_text())["data"]
    pairs = [pair for file in data["eval"] for pair in parse_jsonl(Path(file).read_text())]
    limits = data["max_source_length"], data["max_target_length"]
    rows = seq2seq_rows(AutoTokenizer.from_pretrained(run.model), pairs, data["source_prefix"], *limits)
    assert after == pytest.approx(reference.evaluate(reference.load(run.model), rows)["eval_loss"], rel=1e-4)
