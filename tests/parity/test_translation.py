"""Translation models get Transformers' ids and loss from text, and write in the language that they were taught."""

import json
import random
import re

import pytest
import torch
from transformers import AutoTokenizer

from support import reference
from support.runner import Run, ckpt_train, error_line, parse_jsonl, setting, warnings_of, write_jsonl
from support.tokenizer_probe import probe, varied_texts
from support.translation_models import TRANSLATORS, save_translator

pytestmark = pytest.mark.filterwarnings("ignore:Recommended. pip install sacremoses")

PAIRS = [
    {"source": "The Café", "target": "Café The"},
    {"source": "don't do not", "target": "unbelievably Straße"},
    {"source": "new word 1,000 " * 9, "target": "3.14159 fix " * 9},
]
LIMIT = 24
NEW_TOKENS = 6


def language_keys(name):
    codes = TRANSLATORS[name][2]
    return dict(zip(("data.source_language", "data.target_language"), codes, strict=True)) if codes else {}


def translation_run(folder, name, settings=None):
    rows = write_jsonl(folder / "rows.jsonl", PAIRS)
    defaults = {
        "model.from": save_translator(folder / "base", name),
        "data.train": rows,
        "data.eval": rows,
        "data.max_source_length": LIMIT,
        "data.max_target_length": LIMIT,
        "train.steps": 2,
        "train.device": "cpu",
        "optimizer.learning_rate": 3e-3,
    }
    return Run(folder, defaults | language_keys(name) | (settings or {}))


def generate(model, folder, *args, **options):
    arguments = ["--model", model, "--input", folder / "rows.jsonl", "--max-new-tokens", NEW_TOKENS, "--num-beams", 2]
    return ckpt_train(
        "generate", *arguments, *setting("train.device=cpu", f"data.max_source_length={LIMIT}"), *args, **options
    )


@pytest.mark.parametrize("name", TRANSLATORS)
def test_the_tokenizer_and_its_export(tmp_path, name):
    base, export = save_translator(tmp_path / "base", name), tmp_path / "export"
    export.mkdir()
    (export / "config.json").write_bytes((base / "config.json").read_bytes())
    texts = [*varied_texts()[:800], ">>de<< The", ">>xx<<", "a de_DE __de__ deu_Latn b"]
    added = ["new word", "<think>"]
    expected = AutoTokenizer.from_pretrained(base)
    expected.add_tokens(added)
    expected_ids = expected(texts, add_special_tokens=False).input_ids
    draw = random.Random(1)
    rows = expected_ids[::4] + [draw.choices(range(len(expected)), k=8) for _ in range(200)]

    ours = probe(base, added, texts, rows, save_to=str(export))
    for text, actual, ids in zip(texts, ours["ids"], expected_ids, strict=True):
        # In a long run of one character, orders of the same pieces tie, and versions of sentencepiece pick others.
        may_tie = name == "marian" and re.search(r"(.)\1{7}", text)
        assert (sorted(actual) == sorted(ids)) if may_tie else (actual == ids), ascii(text)
    for key, skip in [("decoded", False), ("decoded_without_special", True)]:
        for row, actual in zip(rows, ours[key], strict=True):
            assert actual == expected.decode(row, skip_special_tokens=skip), row
    assert (ours["size"], ours["end_id"], ours["pad_id"]) == (
        len(expected),
        expected.eos_token_id,
        expected.pad_token_id,
    )
    assert probe(export, [], texts, rows) == ours
    assert AutoTokenizer.from_pretrained(export)(texts, add_special_tokens=False).input_ids == expected_ids


@pytest.mark.parametrize("name", TRANSLATORS)
def test_from_text_to_translations(tmp_path, name):
    """The export alone tells Transformers and `generate` both languages."""
    run = translation_run(tmp_path, name)
    run.train()
    tokenizer, model = AutoTokenizer.from_pretrained(run.model), reference.load(run.model)
    encoded = [
        tokenizer(pair["source"], text_target=pair["target"], truncation=True, max_length=LIMIT) for pair in PAIRS
    ]
    rows = [{key: row[key] for key in ("input_ids", "labels")} for row in encoded]
    assert run.preview(len(PAIRS)) == rows
    assert run.evaluations()[-1]["eval_loss"] == pytest.approx(reference.evaluate(model, rows)["eval_loss"], rel=1e-5)

    expected = [
        model.generate(torch.tensor([row["input_ids"]]), max_new_tokens=NEW_TOKENS, num_beams=2)[0].tolist()
        for row in rows
    ]
    lines = parse_jsonl(generate(run.model, tmp_path).stdout)
    assert [line["output_ids"] for line in lines] == [ids[1:] for ids in expected]
    assert [line["output"] for line in lines] == tokenizer.batch_decode(expected, skip_special_tokens=True)
    if codes := TRANSLATORS[name][2]:
        assert (tokenizer.src_lang, tokenizer.tgt_lang) == codes
        assert all(codes[1] in tokenizer.decode(ids[:2]) for ids in expected)


def test_a_language_must_be_named_and_known(tmp_path):
    run = translation_run(tmp_path, "nllb")
    for key in language_keys("nllb"):
        assert f"set {key}" in error_line(run.train(*setting(f"{key}=null"), expect=2))
    assert "such as deu_Latn" in error_line(run.train(*setting("data.target_language=de"), expect=2))

    base, source = run.settings["model.from"], setting("data.source_language=eng_Latn")
    assert "set data.target_language" in error_line(generate(base, tmp_path, *source, expect=2))
    french = parse_jsonl(generate(base, tmp_path, *source, *setting("data.target_language=fra_Latn")).stdout)
    assert {line["output_ids"][0] for line in french} == {
        AutoTokenizer.from_pretrained(base).convert_tokens_to_ids("fra_Latn")
    }


def test_half_a_change_of_direction_is_refused(tmp_path):
    first = translation_run(tmp_path, "mbart50")
    first.train()
    second = setting(f"model.from={first.output}", f"output_dir={tmp_path / 'second'}", "data.target_language=null")
    assert "set both" in error_line(first.train(*second, *setting("data.source_language=de_DE"), expect=2))


def test_a_model_without_language_codes_refuses_one(tmp_path):
    run = translation_run(tmp_path, "marian", {"data.target_language": "de"})
    assert "has no language codes" in error_line(run.train(expect=2))


def test_marian_needs_a_tag_that_it_knows(tmp_path):
    run = translation_run(tmp_path, "marian")
    assert "such as >>de<<" in error_line(run.train(*setting("data.source_prefix=>>deu<< "), expect=2))
    several = setting('model.add_tokens=[">>fr<<"]')
    assert "such as >>de<< >>fr<<" in error_line(run.train(*several, expect=2))
    run.train(*several, *setting("data.source_prefix=>>de<< "))


def test_layer_drop_is_not_left_out_in_silence(tmp_path):
    run = translation_run(tmp_path, "m2m100")
    file = run.settings["model.from"] / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"decoder_layerdrop": 0.05}))
    assert any("decoder_layerdrop" in line for line in warnings_of(run.train()))
    with_rate = run.train(*setting("model.dropout=0.1", f"output_dir={tmp_path / 'other'}"))
    assert not any("layerdrop" in line for line in warnings_of(with_rate))


def test_a_forced_end_is_a_cut_and_a_least_length_gives_way_to_the_rows(tmp_path):
    run = translation_run(tmp_path, "marian")
    file = run.settings["model.from"] / "generation_config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"min_length": 2 * LIMIT}))
    for line in parse_jsonl(generate(file.parent, tmp_path).stdout):
        assert (line["output_ids"][NEW_TOKENS - 1 :], line["finish"]) == ([0], "length")
    run.train()
    assert "min_length" not in json.loads((run.model / "generation_config.json").read_text())
