"""The ids that `ckpt-train preview` shows are those of Transformers' AutoTokenizer, for the real tokenizers."""

import os
import random
import shutil
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download, scan_cache_dir
from transformers import AddedToken, AutoConfig, AutoTokenizer

from support.runner import Run, ckpt_train, parse_jsonl, write_jsonl

T5 = "google-t5/t5-small"
FLAN_T5 = "google/flan-t5-small"
GPT2 = "openai-community/gpt2"

SPACES = [" ", " ", "   ", "\t", "\n\n", "\r\n", "\x85", "\xa0", "\u180e", "\u2028", "\u3000", "\u200b", "▁", "▁▁"]
WORDS = ["The", "unbelievably", "don't", "WE'LL", " n't", "3.14159", "1,000", "snake_case", "a.b/c?d=1", "(", "Ġ"]
SCRIPTS = ["Straße", "İı", "привет", "中文分词", "한국어", "\u1112\u1161\u11ab", "क्षत्रिय", "مُحَمَّد", "ภาษาไทย"]
NORMALISED = [
    "e\u0301",
    "A\u0308\u0304",
    "\u0301",
    "ﬁx",
    "½",
    "①",
    "ｶﾞ",
    "Ａ\u0301",
    "＜unk＞",
    "\ufeff",
    "\x00",
    "\x1c",
]
EMOJI = ["🙂", "👍🏽", "👩\u200d🔬", "🇩🇪", "™\ufe0f"]
SPECIAL = ["</s>", "<pad>", "<unk>", "<extra_id_0>", "<extra_id_99>", "<extra_id_100>", "<extra_id_", "<|endoftext|>"]
ADDED = ["fix", "new word", "[left]", "[right]", "[word]", "[PAD]"]
# Runs of one character can be cut in several ways with equal scores.
TIES = [character * length for character in ".-=0a" for length in (3, 5, 11)]


def varied_texts() -> list[str]:
    groups = [SPACES, SPACES, WORDS, SCRIPTS, NORMALISED, EMOJI, SPECIAL, ADDED, TIES]
    chooser = random.Random(0)
    mixed = [
        "".join(chooser.choice(chooser.choice(groups)) for _ in range(chooser.randint(2, 12))) for _ in range(2000)
    ]
    alone = [fragment for group in groups for fragment in group]
    return [*alone, *mixed, "ab" * 400]


def assert_same_ids(folder: Path, model: str | Path) -> None:
    texts = varied_texts()
    tokenizer = AutoTokenizer.from_pretrained(model)
    encoded = tokenizer(texts).input_ids
    if AutoConfig.from_pretrained(model).is_encoder_decoder:
        rows = [{"source": text, "target": text} for text in texts]
        expected = [{"input_ids": ids, "labels": ids} for ids in encoded]
        limits = {"data.max_source_length": 1024, "data.max_target_length": 1024}
    else:
        rows = [{"text": text} for text in texts]
        closed = [[*ids, tokenizer.eos_token_id] for ids in encoded]
        expected = [{"input_ids": ids, "labels": ids} for ids in closed]
        limits = {}
    run = Run(folder, {"model.from": model, "data.train": write_jsonl(folder / "rows.jsonl", rows), **limits})
    for text, actual_row, expected_row in zip(texts, run.preview(len(texts)), expected, strict=True):
        assert actual_row == expected_row, ascii(text)


@pytest.mark.parametrize("model", [T5, FLAN_T5, GPT2])
def test_hub_models(tmp_path: Path, model: str) -> None:
    assert_same_ids(tmp_path, model)


@pytest.mark.parametrize(("model", "files"), [(T5, ["spiece.model"]), (GPT2, ["vocab.json", "merges.txt"])])
def test_folders_without_tokenizer_json(tmp_path: Path, model: str, files: list[str]) -> None:
    for name in ["config.json", *files]:
        shutil.copy(hf_hub_download(model, name), tmp_path)
    assert_same_ids(tmp_path, tmp_path)


@pytest.mark.parametrize("model", [T5, GPT2])
def test_folders_saved_with_added_tokens(tmp_path: Path, model: str) -> None:
    tokenizer = AutoTokenizer.from_pretrained(model, add_bos_token=model == GPT2)
    tokenizer.add_special_tokens({"pad_token": "[PAD]"})
    tokenizer.add_tokens(
        [
            "ﬁx",
            "new word",
            AddedToken("[left]", lstrip=True),
            AddedToken("[right]", rstrip=True, normalized=False),
            AddedToken("[word]", single_word=True),
        ]
    )
    tokenizer.save_pretrained(tmp_path)
    AutoConfig.from_pretrained(model, vocab_size=len(tokenizer)).save_pretrained(tmp_path)
    assert_same_ids(tmp_path, tmp_path)


def test_transformers_reads_our_cache(tmp_path: Path) -> None:
    cache = tmp_path / "cache"
    rows = write_jsonl(tmp_path / "rows.jsonl", [{"source": "Good morning", "target": "Guten Morgen"}])
    run = Run(tmp_path, {"model.from": T5, "data.train": rows})
    result = ckpt_train("preview", "--config", run.config, "--json", env={**os.environ, "HF_HUB_CACHE": str(cache)})

    assert scan_cache_dir(cache).warnings == []
    tokenizer = AutoTokenizer.from_pretrained(T5, cache_dir=cache, local_files_only=True)
    assert parse_jsonl(result.stdout)[0]["input_ids"] == tokenizer("Good morning").input_ids


def test_we_read_the_cache_of_transformers(tmp_path: Path) -> None:
    cache = tmp_path / "cache"
    tokenizer = AutoTokenizer.from_pretrained(T5, cache_dir=cache)
    rows = write_jsonl(tmp_path / "rows.jsonl", [{"source": "Good morning", "target": "Guten Morgen"}])
    run = Run(tmp_path, {"model.from": T5, "data.train": rows})
    offline = {**os.environ, "HF_HUB_CACHE": str(cache), "HF_HUB_OFFLINE": "1"}
    result = ckpt_train("preview", "--config", run.config, "--json", env=offline)

    assert parse_jsonl(result.stdout)[0]["input_ids"] == tokenizer("Good morning").input_ids
