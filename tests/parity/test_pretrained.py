"""Real models from the Hub, from text to loss."""

import json
from pathlib import Path

import pytest
from transformers import AutoTokenizer

from support import reference
from support.runner import REPOSITORY, Run, ckpt_train, parse_jsonl, write_jsonl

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


def test_the_first_run_in_the_readme(tmp_path):
    run = Run(tmp_path, {})
    config = REPOSITORY / "configs/t5-small.json"
    ckpt_train("--config", config, "--set", f"output_dir={run.output}", "--set", "train.device=cpu")
    before, *_, after = (line["eval_loss"] for line in run.evaluations())
    assert after < 0.8 * before

    data = json.loads((run.output / "config.json").read_text())["data"]
    pairs = [pair for file in data["eval"] for pair in parse_jsonl(Path(file).read_text())]
    limits = data["max_source_length"], data["max_target_length"]
    rows = seq2seq_rows(AutoTokenizer.from_pretrained(run.model), pairs, data["source_prefix"], *limits)
    assert after == pytest.approx(reference.evaluate(reference.load(run.model), rows)["eval_loss"], rel=1e-4)
