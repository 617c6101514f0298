"""Preference rows give the ids and the scored tokens of TRL's DPOTrainer."""

import json
from pathlib import Path

import datasets
import pytest
from transformers import AutoTokenizer, GPT2Config, GPT2LMHeadModel
from trl import DPOConfig, DPOTrainer

from support.drivers import drive
from support.reference import IGNORED
from support.rows import PUBLISHED_TEMPLATES, SMOLLM2, assistant, user
from support.runner import parse_jsonl, write_jsonl

SAMPLES = Path(__file__).parents[2] / "configs" / "sample-data"
EARLIER = [{"role": "system", "content": "Be brief."}, user("A fruit?"), assistant("Fig."), user("Another?")]

TEXTS = [
    {"prompt": "Snow is", "chosen": " white.", "rejected": " a shade of green."},
    {"prompt": "Capital of Peru: ", "chosen": "Lima", "rejected": "\nQuito"},
    {"prompt": "It walk", "chosen": " on.", "rejected": "ed off.<|im_end|>"},
    {"prompt": "Count:", "chosen": " 1 2", "rejected": ""},
]
WHOLE_TEXTS = [
    {"chosen": "\n\nHuman: Tea?\n\nAssistant: Yes, please.", "rejected": "\n\nHuman: Tea?\n\nAssistant: No."},
    {"chosen": "The wall is blue.", "rejected": "The wall is black."},
    {"chosen": "Un café", "rejected": "Un cafè noir"},
    {"chosen": "Stop here", "rejected": "Stop here and there"},
]
TURNS = [
    {"prompt": [user("Name a tree.")], "chosen": [assistant("Oak.")], "rejected": [assistant("A rose, I think.")]},
    {"prompt": EARLIER, "chosen": [assistant("Plum.")], "rejected": [assistant("\nLeek.")]},
]
CONVERSATIONS = [
    {"chosen": [*EARLIER, assistant("Plum.")], "rejected": [*EARLIER, assistant("Leek.")]},
    {"chosen": [*EARLIER, assistant("Plum.")], "rejected": [*EARLIER[:2], assistant("Leek.")]},
]


@pytest.fixture(scope="module")
def tokenizer():
    return AutoTokenizer.from_pretrained(SMOLLM2)


def read_preferences(path, **data):
    case = {"data": {"train": str(path), **data}, "reads_preferences": True}
    (result,) = json.loads(drive("data", {"tokenizer": SMOLLM2, "cases": [case]}).stdout)
    assert "error" not in result, result
    return result


def rows_of_trl(folder, tokenizer, rows, max_length=None):
    config = GPT2Config(vocab_size=len(tokenizer), n_embd=2, n_head=1, n_layer=1)
    options = DPOConfig(output_dir=folder, use_cpu=True, bf16=False, report_to="none", max_length=max_length)
    trainer = DPOTrainer(
        GPT2LMHeadModel(config),
        GPT2LMHeadModel(config),
        options,
        train_dataset=datasets.Dataset.from_list(rows),
        processing_class=tokenizer,
    )

    def sequence(batch, index):
        is_token = batch["attention_mask"][index].bool()
        ids = batch["input_ids"][index]
        labels = ids.masked_fill(batch["completion_mask"][index] == 0, IGNORED)
        return {"input_ids": ids[is_token].tolist(), "labels": labels[is_token].tolist()}

    batches = (trainer.data_collator([example]) for example in trainer.train_dataset)
    return [{"chosen": sequence(batch, 0), "rejected": sequence(batch, 1)} for batch in batches]


@pytest.mark.parametrize(
    "rows", [TEXTS, WHOLE_TEXTS, TURNS, CONVERSATIONS], ids=["texts", "whole texts", "turns", "conversations"]
)
def test_each_form_is_what_trl_makes_of_it(tmp_path, tokenizer, rows):
    ours = read_preferences(write_jsonl(tmp_path / "rows.jsonl", rows))
    assert ours["rows"] == rows_of_trl(tmp_path, tokenizer, rows)


@pytest.mark.parametrize("name", ["qwen3", "deepseekv3"])
def test_published_templates_score_what_trl_scores(tmp_path, tokenizer, monkeypatch, name):
    template = PUBLISHED_TEMPLATES / f"{name}.jinja"
    monkeypatch.setattr(tokenizer, "chat_template", template.read_text())
    ours = read_preferences(write_jsonl(tmp_path / "rows.jsonl", TURNS), chat_format=str(template))
    assert ours["rows"] == rows_of_trl(tmp_path, tokenizer, TURNS)


def test_a_long_answer_after_a_short_prompt_is_cut_as_trl_cuts_it(tmp_path, tokenizer):
    rows = [{"prompt": "Count:", "chosen": " one two", "rejected": " one three five seven nine eleven thirteen"}]
    ours = read_preferences(write_jsonl(tmp_path / "rows.jsonl", rows), max_length=6)
    assert len(ours["rows"][0]["rejected"]["input_ids"]) == 6
    assert ours["rows"] == rows_of_trl(tmp_path, tokenizer, rows, max_length=6)


@pytest.mark.parametrize("name", ["preference-train.jsonl", "preference-eval.jsonl"])
def test_the_sample_preferences_give_no_warning(name):
    result = read_preferences(SAMPLES / name)
    assert result["warnings"] == []
    assert len(result["rows"]) == len(parse_jsonl((SAMPLES / name).read_text()))
