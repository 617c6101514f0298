"""Ids and decoded text are those of Transformers' AutoTokenizer.

Many real tokenizers, such as those of Llama, Qwen and Gemma, cannot be had everywhere, so small ones are made in their
layouts.
"""

import base64
import io
import json
import os
import random
import shutil
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pytest
import sentencepiece
import tokenizers
from huggingface_hub import hf_hub_download, scan_cache_dir
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from tokenizers import decoders, models, normalizers, pre_tokenizers, processors, trainers
from transformers import AddedToken, AutoConfig, AutoTokenizer
from transformers.convert_slow_tokenizer import bytes_to_unicode
from transformers.models.qwen3_5 import tokenization_qwen3_5
from transformers.tokenization_utils_base import generate_merges
from transformers.utils import cached_file

from support.export_readers import TRANSFORMERS4_PYTHON, readings
from support.runner import Run, ckpt_train, parse_jsonl, write_jsonl
from support.tokenizer_probe import PROBE, probe, varied_texts

T5 = "google-t5/t5-small"
FLAN_T5 = "google/flan-t5-small"
GPT2 = "openai-community/gpt2"
BERT = "google-bert/bert-base-uncased"
BART = "facebook/bart-large-cnn"
MULTILINGUAL_BERT = "google-bert/bert-base-multilingual-cased"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"

NEW_TOKENS = ["new word", "Café", "<think>", "The", "ﬁx", "<unk>", "[SEP]", "new word", "中文"]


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


def assert_same_tokenizer(
    model: str | Path, added_tokens: Sequence[str] = (), count: int | None = None
) -> dict[str, Any]:
    """Compares all that a tokenizer does, on varied texts and on rows of random ids, and returns our answers."""
    reference = AutoTokenizer.from_pretrained(model)
    reference.add_tokens(list(added_tokens))
    texts = ["", *varied_texts()[:count]]
    expected = reference(texts, add_special_tokens=False).input_ids
    draw = random.Random(1)
    size = len(reference)
    pools = [range(size), range(300), range(size - 8, size + 2)]
    rows = expected[1::4] + [[draw.choice(draw.choice(pools)) for _ in range(8)] for _ in range(300)]
    ours = probe(model, added_tokens, texts, rows)

    for text, actual_ids, expected_ids in zip(texts, ours["ids"], expected, strict=True):
        assert actual_ids == expected_ids, ascii(text)
    for key, skip in [("decoded", False), ("decoded_without_special", True)]:
        for row, actual in zip(rows, ours[key], strict=True):
            assert actual == reference.decode(row, skip_special_tokens=skip), row
    framed = reference("a", return_special_tokens_mask=True)
    starts, ends = framed.special_tokens_mask[0], framed.special_tokens_mask[-1]
    assert ours["start_id"] == (framed.input_ids[0] if starts else None)
    assert ours["end_id"] == (framed.input_ids[-1] if ends else reference.eos_token_id)
    assert (ours["pad_id"], ours["size"]) == (reference.pad_token_id, size)
    return ours


def assert_export_is_alike(export: Path, model: str | Path, added_tokens: Sequence[str] = ()) -> None:
    """We, Transformers and the tokenizers library read the saved files as we read the model's with those tokens."""
    texts = ["", *varied_texts()[:600]]
    export.mkdir()
    trained_ids = probe(model, added_tokens, texts, [], save_to=str(export))["ids"]
    # The model beside the files need not be of their family.
    (export / "config.json").write_text('{"model_type": "qwen3"}')
    alone = tokenizers.Tokenizer.from_file(str(export / "tokenizer.json"))
    frame = AutoTokenizer.from_pretrained(model)("").input_ids
    assert alone.encode("").ids == frame
    for text, ids in zip(texts, trained_ids, strict=True):
        assert alone.encode(text, add_special_tokens=False).ids == ids, ascii(text)

    # Transformers 4 decodes an added token as it was given, and 5 as it is normalised.
    respelt = {
        id
        for id, token in alone.get_added_tokens_decoder().items()
        if token.normalized and alone.normalizer and alone.normalizer.normalize_str(token.content) != token.content
    }
    rows = [ids for ids in trained_ids[::4] if respelt.isdisjoint(ids)]
    ours = probe(export, [], texts, rows)
    assert ours["ids"] == trained_ids
    for reading in readings("tokenizer", export, texts=texts, rows=rows, chats=[]):
        assert reading["frame"] == frame, reading["version"]
        for key in ("size", "pad_id", "ids", "decoded", "decoded_without_special"):
            assert reading[key] == ours[key], (reading["version"], key)


def assert_export_keeps_added_tokens(export: Path, model: str | Path) -> None:
    ours = assert_same_tokenizer(model, NEW_TOKENS)
    if TRANSFORMERS4_PYTHON:
        assert_export_is_alike(export.with_name("plain"), model)
    assert_export_is_alike(export, model, NEW_TOKENS)
    shutil.copy(cached_file(model, "config.json"), export)
    reloaded = assert_same_tokenizer(export)
    for key in ("ids", "decoded", "size", "start_id", "end_id", "pad_id"):
        assert reloaded[key] == ours[key], key


def write_settings(folder: Path, model_type: str, settings: dict[str, Any] | None) -> None:
    (folder / "config.json").write_text(json.dumps({"model_type": model_type}))
    if settings is not None:
        (folder / "tokenizer_config.json").write_text(json.dumps(settings))


@pytest.mark.parametrize("model", [FLAN_T5, GPT2, BERT, MULTILINGUAL_BERT, SMOLLM2, BART])
def test_real_tokenizers_in_full(model: str) -> None:
    assert_same_tokenizer(model)


@pytest.mark.parametrize("model", [T5, BERT, SMOLLM2])
def test_tokens_added_to_real_tokenizers(tmp_path: Path, model: str) -> None:
    assert_export_keeps_added_tokens(tmp_path / "export", model)


@pytest.mark.parametrize(
    ("model", "name", "model_type", "settings"),
    [
        (FLAN_T5, "tokenizer.json", "t5", None),
        (BERT, "vocab.txt", "bert", None),
        (BERT, "tokenizer.json", "bert", {"tokenizer_class": "PreTrainedTokenizerFast"}),
        (BERT, "vocab.txt", "bert", {"strip_accents": False, "clean_up_tokenization_spaces": True}),
        (MULTILINGUAL_BERT, "vocab.txt", "bert", {"do_lower_case": False, "tokenize_chinese_chars": False}),
        # Unlike the class that SmolLM2 names, the generic one runs its Digits step.
        (SMOLLM2, "tokenizer.json", "llama", None),
    ],
)
def test_one_file_of_a_real_tokenizer(
    tmp_path: Path, model: str, name: str, model_type: str, settings: dict[str, Any] | None
) -> None:
    shutil.copy(hf_hub_download(model, name), tmp_path)
    write_settings(tmp_path, model_type, settings)
    assert_same_tokenizer(tmp_path)
    assert_export_is_alike(tmp_path / "export", tmp_path)


@pytest.mark.parametrize(
    ("model", "names", "settings"),
    [
        (T5, ["spiece.model"], {"tokenizer_class": "T5Tokenizer", "add_prefix_space": True}),
        (GPT2, ["vocab.json", "merges.txt"], {"add_bos_token": True, "add_prefix_space": True}),
    ],
)
def test_an_export_gains_a_tokenizer_json(
    tmp_path: Path, model: str, names: list[str], settings: dict[str, Any]
) -> None:
    for name in names:
        shutil.copy(hf_hub_download(model, name), tmp_path)
    write_settings(tmp_path, "gpt2", settings)
    assert_export_is_alike(tmp_path / "export", tmp_path, NEW_TOKENS)
    for name in names:
        assert (tmp_path / "export" / name).read_bytes() == (tmp_path / name).read_bytes()


def test_the_layout_of_codet5(tmp_path: Path) -> None:
    """A T5 with RoBERTa's tokenizer, whose sentinels swallow the space before them."""
    for name in ("vocab.json", "merges.txt"):
        shutil.copy(hf_hub_download(BART, name), tmp_path)
    sentinels = [{"content": f"<extra_id_{index}>", "lstrip": True, "normalized": True} for index in (99, 0)]
    (tmp_path / "special_tokens_map.json").write_text(json.dumps({"additional_special_tokens": sentinels}))
    write_settings(tmp_path, "t5", {"tokenizer_class": "RobertaTokenizer", "add_prefix_space": False})
    # Transformers 5 fails on such sentinels, so the judge is its reading of our export.
    export = tmp_path / "export"
    export.mkdir()
    texts = varied_texts()[:600]
    ids = probe(tmp_path, [], texts, [], save_to=str(export))["ids"]
    shutil.copy(tmp_path / "config.json", export)
    assert AutoTokenizer.from_pretrained(export)(texts, add_special_tokens=False).input_ids == ids
    assert probe(tmp_path, [], ["a <extra_id_0>"], [])["ids"] == [[102, 50266]]
    assert_same_tokenizer(export)


def test_an_export_takes_further_tokens(tmp_path: Path, llama2_model: bytes) -> None:
    (tmp_path / "tokenizer.model").write_bytes(llama2_model)
    write_settings(tmp_path, "llama", LLAMA2)
    AutoTokenizer.from_pretrained(tmp_path, extra_special_tokens=["<|im_end|>"]).save_pretrained(tmp_path / "saved")
    assert_export_is_alike(tmp_path / "first", tmp_path / "saved", NEW_TOKENS[:3])
    (tmp_path / "first/config.json").unlink()
    assert_export_is_alike(tmp_path / "second", tmp_path / "first", NEW_TOKENS[3:])
    texts = varied_texts()
    assert probe(tmp_path / "second", [], texts, []) == probe(tmp_path / "saved", NEW_TOKENS, texts, [])


def test_bert_classes_characters_alike() -> None:
    codes = [*range(0x3400), *range(0xA000, 0xAC00), *range(0xF900, 0x14000), *range(0x16000, 0x17000)]
    texts = [" ".join(f"a{chr(code)}b" for code in codes[first : first + 16]) for first in range(0, len(codes), 16)]
    expected = AutoTokenizer.from_pretrained(BERT)(texts, add_special_tokens=False).input_ids
    for text, actual_ids, expected_ids in zip(texts, probe(BERT, [], texts, [])["ids"], expected, strict=True):
        assert actual_ids == expected_ids, ascii(text)


def corpus() -> list[str]:
    return varied_texts()[:400]


@pytest.fixture(scope="module")
def llama2_model() -> bytes:
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(text.replace("\0", "") for text in corpus()),
        model_writer=model,
        model_type="bpe",
        vocab_size=800,
        byte_fallback=True,
        character_coverage=0.98,
        split_digits=True,
        allow_whitespace_only_pieces=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        user_defined_symbols=["[word]"],
        num_threads=1,
        minloglevel=2,
    )
    return model.getvalue()


LLAMA2 = {"tokenizer_class": "LlamaTokenizer", "add_bos_token": True, "add_eos_token": False}
VICUNA = LLAMA2 | {
    "legacy": False,
    "pad_token": None,
    "bos_token": {"__type": "AddedToken", "content": "<s>", "normalized": True},
    "eos_token": {"__type": "AddedToken", "content": "</s>", "normalized": False},
}


@pytest.mark.parametrize("settings", [LLAMA2 | {"legacy": True}, LLAMA2 | {"add_prefix_space": False}, VICUNA, None])
def test_llama2_from_tokenizer_model(tmp_path: Path, llama2_model: bytes, settings: dict[str, Any] | None) -> None:
    (tmp_path / "tokenizer.model").write_bytes(llama2_model)
    write_settings(tmp_path, "llama", settings)
    if settings == VICUNA:
        tokens = {"pad_token": "<unk>", "eos_token": {"content": "</s>", "normalized": False, "rstrip": True}}
        (tmp_path / "special_tokens_map.json").write_text(json.dumps(tokens))
    assert_same_tokenizer(tmp_path)
    assert_export_keeps_added_tokens(tmp_path / "export", tmp_path)


@pytest.mark.parametrize("marks_in_normalizer", [True, False])
@pytest.mark.parametrize("settings", [LLAMA2, LLAMA2 | {"legacy": True}, None])
def test_llama2_from_tokenizer_json(
    tmp_path: Path, llama2_model: bytes, marks_in_normalizer: bool, settings: dict[str, Any] | None
) -> None:
    (tmp_path / "tokenizer.model").write_bytes(llama2_model)
    write_settings(tmp_path, "llama", LLAMA2)
    pipeline = AutoTokenizer.from_pretrained(tmp_path).backend_tokenizer
    if marks_in_normalizer:
        pipeline.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
        pipeline.pre_tokenizer = None
    folder = tmp_path / "json"
    folder.mkdir()
    pipeline.save(str(folder / "tokenizer.json"))
    write_settings(folder, "llama", settings)
    assert_same_tokenizer(folder)
    assert_export_keeps_added_tokens(tmp_path / "export", folder)


def t5_proto() -> ModelProto:
    return ModelProto.FromString(Path(hf_hub_download(T5, "spiece.model")).read_bytes())


def write_sentencepiece(folder: Path, model: ModelProto) -> Path:
    is_bpe = model.trainer_spec.model_type == model.trainer_spec.BPE
    write_settings(folder, "llama" if is_bpe else "t5", LLAMA2 if is_bpe else None)
    file = folder / ("tokenizer.model" if is_bpe else "spiece.model")
    file.write_bytes(model.SerializeToString())
    return file


def assert_only_the_library_differs(file: Path, agreed: str, texts: list[str], rows: list[list[int]]) -> None:
    """The linked sentencepiece library gives Transformers' ids for `agreed`, but for none of `texts`, and its text for
    none of `rows`. We give all of them."""
    reference = AutoTokenizer.from_pretrained(file.parent)
    expected_ids = reference([agreed, *texts], add_special_tokens=False).input_ids
    expected_texts = [reference.decode(row) for row in rows]
    ours = probe(file.parent, [], [agreed, *texts], rows, sentencepiece_file=str(file))
    assert (ours["ids"], ours["decoded"]) == (expected_ids, expected_texts)
    assert ours["library"]["ids"][0] == expected_ids[0]
    for text, ids, expected in zip(texts, ours["library"]["ids"][1:], expected_ids[1:], strict=True):
        assert ids != expected, ascii(text)
    for row, text, expected in zip(rows, ours["library"]["decoded"], expected_texts, strict=True):
        assert text != expected, row


def test_why_t5_needs_steps_of_our_own(tmp_path: Path) -> None:
    texts = [
        ".......",  # Unigram: two cuts tie, and the library's rounding picks the other.
        "Ａ\u0301",  # Precompiled: Transformers replaces a whole cluster by the rule for its first character.
        "a\x85b",  # WhitespaceSplit: the library cuts only at spaces.
        "a</s>",  # Added tokens: the library does not look for control pieces in a text.
    ]
    rows = [[2], [71, 1]]  # Decoders: the library respells <unk> and drops </s>.
    assert_only_the_library_differs(write_sentencepiece(tmp_path, t5_proto()), "The ﬁrst .... words", texts, rows)


def test_why_llama_needs_steps_around_the_library(tmp_path: Path, llama2_model: bytes) -> None:
    model = ModelProto.FromString(llama2_model)
    for piece, score in [("☀", -9), ("☁", -9), ("☂", -9), ("☀☁", -2), ("☁☂", -1), ("☀☃", -1)]:
        model.pieces.add(piece=piece, score=score)
    texts = [
        " The",  # Metaspace: the library puts a second mark before a space.
        "[word]",  # A user-defined symbol is an added token, which gets no mark.
        "☀☁☂",  # Transformers merges by id, and the library by score.
        "☀☃",  # Transformers turns a character that is no piece into bytes before it merges.
    ]
    first_byte = [piece.piece for piece in model.pieces].index("<0x00>")
    rows = [[first_byte + 0x41, first_byte + 0xFF]]  # ByteFallback: in Transformers, a stray byte spoils its whole run.
    assert_only_the_library_differs(write_sentencepiece(tmp_path, model), "The 中 ☁☂", texts, rows)


def test_a_sentencepiece_self_test_is_not_run(tmp_path: Path) -> None:
    """Transformers ignores it, while the library would log its failure and refuse the model."""
    self_test = b"\x22\x08\x0a\x06\x0a\x01a\x12\x01b"  # Field 4, with one sample: "a" must give the piece "b".
    file = write_sentencepiece(tmp_path, t5_proto())
    file.write_bytes(file.read_bytes() + self_test)
    request = json.dumps({"model": str(tmp_path), "added_tokens": [], "texts": ["A"], "rows": []})
    result = subprocess.run([PROBE], input=request, capture_output=True, text=True, check=True)
    assert (json.loads(result.stdout)["ids"], result.stderr) == ([[71]], "")


def test_the_generic_class_applies_a_character_map(tmp_path: Path, llama2_model: bytes) -> None:
    model = ModelProto.FromString(llama2_model)
    model.normalizer_spec.precompiled_charsmap = t5_proto().normalizer_spec.precompiled_charsmap
    (tmp_path / "tokenizer.model").write_bytes(model.SerializeToString())
    write_settings(tmp_path, "llama", None)
    assert_same_tokenizer(tmp_path)


def unigram_of_mixed_steps() -> tokenizers.Tokenizer:
    pipeline = tokenizers.Tokenizer(
        models.Unigram([(piece.piece, piece.score) for piece in t5_proto().pieces[:999]], 2)
    )
    pipeline.normalizer = normalizers.Sequence(
        [
            normalizers.Precompiled(t5_proto().normalizer_spec.precompiled_charsmap),
            normalizers.Strip(left=False),
            normalizers.Replace(tokenizers.Regex(" {2,}"), "▁"),
        ]
    )
    pipeline.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Metaspace(), pre_tokenizers.Digits()])
    pipeline.decoder = decoders.Sequence([decoders.Metaspace(prepend_scheme="never"), decoders.Strip("e", 2, 0)])
    return pipeline


def bpe_of_mixed_steps() -> tokenizers.Tokenizer:
    pipeline = tokenizers.Tokenizer(models.BPE(unk_token="<unk>", fuse_unk=True))
    pipeline.normalizer = normalizers.Sequence([normalizers.BertNormalizer(), normalizers.NFC()])
    pipeline.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Metaspace("_", prepend_scheme="never"), pre_tokenizers.BertPreTokenizer()]
    )
    trainer = trainers.BpeTrainer(vocab_size=400, special_tokens=["<unk>"], show_progress=False)
    pipeline.train_from_iterator([text for text in corpus() if text.isascii()], trainer)
    return pipeline


@pytest.mark.parametrize("make", [unigram_of_mixed_steps, bpe_of_mixed_steps])
def test_steps_compose(tmp_path: Path, make: Callable[[], tokenizers.Tokenizer]) -> None:
    make().save(str(tmp_path / "tokenizer.json"))
    write_settings(tmp_path, "llama", None)
    assert_same_tokenizer(tmp_path)


def byte_level_pipeline(digits: str, **model_options: Any) -> tokenizers.Tokenizer:
    words = rf"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*"
    split = pre_tokenizers.Split(tokenizers.Regex(words + r"|\s*[\r\n]+|\s+(?!\S)|\s+"), "isolated")
    pipeline = tokenizers.Tokenizer(models.BPE(**model_options))
    pipeline.pre_tokenizer = pre_tokenizers.Sequence(
        [split, pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)]
    )
    pipeline.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    pipeline.train_from_iterator(
        corpus(), trainers.BpeTrainer(vocab_size=900, initial_alphabet=alphabet, show_progress=False)
    )
    return pipeline


def test_llama3(tmp_path: Path) -> None:
    pipeline = byte_level_pipeline(r"\p{N}{1,3}", ignore_merges=True)
    start = "<|begin_of_text|>"
    pipeline.add_special_tokens([start, "<|eot_id|>"])
    template = processors.TemplateProcessing(f"{start} $A", special_tokens=[(start, pipeline.token_to_id(start))])
    pipeline.post_processor = processors.Sequence([processors.ByteLevel(), template])
    file = json.loads(pipeline.to_str())
    # This leaves pieces that no merge leads to, which only ignore_merges can give.
    del file["model"]["merges"][300:]
    (tmp_path / "tokenizer.json").write_text(json.dumps(file))
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "bos_token": start, "eos_token": "<|eot_id|>"}
    write_settings(tmp_path, "llama", settings | {"clean_up_tokenization_spaces": True})
    assert_same_tokenizer(tmp_path)
    assert_export_keeps_added_tokens(tmp_path / "export", tmp_path)


@pytest.mark.parametrize(
    ("model_type", "tokenizer_class", "as_json"),
    [("qwen2", "Qwen2Tokenizer", False), ("qwen3", "Qwen2Tokenizer", True), ("qwen3", "TokenizersBackend", True)],
)
def test_qwen(tmp_path: Path, model_type: str, tokenizer_class: str, as_json: bool) -> None:
    pipeline = byte_level_pipeline(r"\p{N}")
    pipeline.normalizer = normalizers.NFC()
    pipeline.add_special_tokens(["<|endoftext|>", "<|im_end|>"])
    pipeline.add_tokens([AddedToken("<think>", normalized=False)])
    if as_json:
        pipeline.save(str(tmp_path / "tokenizer.json"))
    else:
        pipeline.model.save(str(tmp_path))
    settings = {
        "tokenizer_class": tokenizer_class,
        "added_tokens_decoder": {id: token.__getstate__() for id, token in pipeline.get_added_tokens_decoder().items()},
        "bos_token": None,
        "unk_token": None,
        "eos_token": "<|im_end|>",
        "pad_token": "<|endoftext|>",
    }
    write_settings(tmp_path, model_type, settings)
    assert_same_tokenizer(tmp_path)
    assert_export_keeps_added_tokens(tmp_path / "export", tmp_path)


def write_pipeline(
    folder: Path,
    pipeline: tokenizers.Tokenizer,
    model_type: str,
    settings: dict[str, Any],
    *,
    lists_tokens: bool = True,
) -> None:
    """Transformers 4 lists the added tokens in the settings too, and Transformers 5 does not."""
    pipeline.save(str(folder / "tokenizer.json"))
    listed = {id: token.__getstate__() for id, token in pipeline.get_added_tokens_decoder().items()}
    write_settings(folder, model_type, settings | ({"added_tokens_decoder": listed} if lists_tokens else {}))


def set_frame(pipeline: tokenizers.Tokenizer, template: str) -> None:
    tokens = [(token, pipeline.token_to_id(token)) for token in template.split() if token != "$A"]
    pipeline.post_processor = processors.TemplateProcessing(template, special_tokens=tokens)


def assert_same_with_its_export(folder: Path) -> None:
    """The export is read with the model's own config.json, and as an adapter is, with none of its family."""
    ours = assert_same_tokenizer(folder, NEW_TOKENS, count=600)
    export = folder / "export"
    assert_export_is_alike(export, folder, NEW_TOKENS)
    shutil.copy(folder / "config.json", export)
    texts = varied_texts()[:600]
    assert AutoTokenizer.from_pretrained(export)(texts, add_special_tokens=False).input_ids == ours["ids"][1:]
    reloaded = probe(export, [], texts, [])
    assert reloaded["ids"] == ours["ids"][1:]
    for key in ("size", "start_id", "end_id", "pad_id"):
        assert reloaded[key] == ours[key], key


def spaced_bpe(model: ModelProto) -> tokenizers.Tokenizer:
    """A SentencePiece BPE with the steps that the tokenizer.json files of Gemma, Mistral 7B and Phi-3 share."""
    ids = {piece.piece: id for id, piece in enumerate(model.pieces)}
    bpe = models.BPE(ids, generate_merges(ids), unk_token="<unk>", fuse_unk=True, byte_fallback=True)
    pipeline = tokenizers.Tokenizer(bpe)
    pipeline.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()])
    return pipeline


GEMMA_SYMBOLS = ["<mask>", "<start_of_turn>", "<end_of_turn>", "\n\n", "▁▁", *(f"<unused{n}>" for n in range(100))]
GEMMA = {"tokenizer_class": "GemmaTokenizer", "add_bos_token": True, "add_eos_token": False}


def gemma_proto(llama2_model: bytes) -> ModelProto:
    """Four special pieces, user-defined ones that include white space, and the bytes. The tab is no piece."""
    model = ModelProto.FromString(llama2_model)
    ordinary = [piece for piece in model.pieces[3:] if piece.piece not in GEMMA_SYMBOLS and "\t" not in piece.piece]
    kinds = ModelProto.SentencePiece
    gemma = ModelProto(trainer_spec=model.trainer_spec)
    for piece in ["<pad>", "<eos>", "<bos>", "<unk>"]:
        gemma.pieces.add(piece=piece, type=kinds.UNKNOWN if piece == "<unk>" else kinds.CONTROL)
    for piece in GEMMA_SYMBOLS:
        gemma.pieces.add(piece=piece, type=kinds.USER_DEFINED)
    gemma.pieces.extend(ordinary)
    return gemma


@pytest.mark.parametrize("model_type", ["gemma2", "gemma3", "gemma4"])
def test_gemma_from_tokenizer_json(tmp_path: Path, llama2_model: bytes, model_type: str) -> None:
    model = gemma_proto(llama2_model)
    next(piece for piece in model.pieces if piece.piece == "<0x09>").piece = "\t"
    pipeline = spaced_bpe(model)
    pipeline.normalizer = normalizers.Replace(" ", "▁")
    pipeline.add_special_tokens(["<pad>", "<eos>", "<bos>", "<unk>", "<start_of_turn>", "<end_of_turn>"])
    settings = GEMMA | {"bos_token": "<bos>", "eos_token": "<eos>", "pad_token": "<pad>", "unk_token": "<unk>"}
    if model_type != "gemma2":
        pipeline.pre_tokenizer = pre_tokenizers.Split(" ", "merged_with_previous")
    if model_type == "gemma4":
        # Its chat models leave the start token to their template.
        set_frame(pipeline, "$A")
        del settings["add_bos_token"]
        settings |= {"eot_token": "<end_of_turn>", "extra_special_tokens": ["<unused7>"]}
    else:
        set_frame(pipeline, "<bos> $A")
        plain = [piece for piece in GEMMA_SYMBOLS if not piece.endswith("_turn>")]
        pipeline.add_tokens([AddedToken(piece, normalized=False) for piece in plain])
    if model_type == "gemma3":
        pipeline.add_special_tokens(["<image_soft_token>"])
        image = {"image_token": "<image_soft_token>"}
        settings |= image | {"extra_special_tokens": image}
    write_pipeline(tmp_path, pipeline, model_type, settings, lists_tokens=model_type != "gemma4")
    assert_same_with_its_export(tmp_path)


def test_gemma_from_tokenizer_model(tmp_path: Path, llama2_model: bytes) -> None:
    (tmp_path / "tokenizer.model").write_bytes(gemma_proto(llama2_model).SerializeToString())
    write_settings(tmp_path, "gemma2", GEMMA)
    assert_same_with_its_export(tmp_path)


@pytest.mark.parametrize("model_type", ["mistral", "phi3"])
def test_llamas_class_is_overruled(tmp_path: Path, llama2_model: bytes, model_type: str) -> None:
    """Mistral 7B and Phi-3 name it, and Transformers runs their tokenizer.json instead."""
    pipeline = spaced_bpe(ModelProto.FromString(llama2_model))
    pipeline.decoder = decoders.Sequence([pipeline.decoder, decoders.Strip(" ", 1, 0)])
    pipeline.add_special_tokens(["<unk>", "<s>"])
    settings = LLAMA2 | {"legacy": False, "bos_token": "<s>", "unk_token": "<unk>"}
    if model_type == "mistral":
        pipeline.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
        pipeline.add_special_tokens(["</s>", "[INST]"])
        set_frame(pipeline, "<s> $A")
        settings |= {"eos_token": "</s>", "add_prefix_space": True}
    else:
        pipeline.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
        pipeline.add_tokens([AddedToken("</s>", rstrip=True, normalized=False)])
        pipeline.add_special_tokens(["<|endoftext|>", AddedToken("<|im_end|>", rstrip=True, normalized=False)])
        set_frame(pipeline, "$A")
        settings |= {"eos_token": "<|endoftext|>", "pad_token": "<|endoftext|>", "add_bos_token": False}
    (tmp_path / "tokenizer.model").write_bytes(llama2_model)
    write_pipeline(tmp_path, pipeline, model_type, settings)
    assert_same_with_its_export(tmp_path)


def cased_words(ending: str, digits: str) -> str:
    """The pattern of Mistral's Tekken and of GPT-4o, which start a word at a capital."""
    upper, lower, before = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]", r"[^\r\n\p{L}\p{N}]?"
    words = [f"{before}{upper}*{lower}+{ending}", f"{before}{upper}+{lower}*{ending}", digits]
    return "|".join([*words, r" ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"])


TEKKEN_WORDS = cased_words("", r"\p{N}")


def cutting_pipeline(words: str, behavior: str = "isolated", **model_options: Any) -> tokenizers.Tokenizer:
    """It is trained on whole texts, so that merges would cross a cut that is missed."""
    pipeline = tokenizers.Tokenizer(models.BPE(**model_options))
    in_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    pipeline.pre_tokenizer, pipeline.decoder = in_bytes, decoders.ByteLevel()
    pipeline.train_from_iterator(
        corpus(), trainers.BpeTrainer(vocab_size=900, initial_alphabet=in_bytes.alphabet(), show_progress=False)
    )
    split = pre_tokenizers.Split(tokenizers.Regex(words), behavior, invert=behavior == "removed")
    pipeline.pre_tokenizer = pre_tokenizers.Sequence([split, in_bytes])
    return pipeline


def test_phi4(tmp_path: Path) -> None:
    """It names GPT-2's class, whose pattern is another."""
    pipeline = cutting_pipeline(cased_words("(?i:'s|'t|'re|'ve|'m|'ll|'d)?", r"\p{N}{1,3}"), "removed")
    tokens = ["<|endoftext|>", "<|im_end|>"]
    pipeline.add_special_tokens([AddedToken(token, lstrip=True, rstrip=True, normalized=False) for token in tokens])
    settings = {"tokenizer_class": "GPT2Tokenizer", "bos_token": tokens[0], "eos_token": tokens[1]}
    write_pipeline(tmp_path, pipeline, "phi3", settings | {"add_prefix_space": False})
    assert_same_with_its_export(tmp_path)


def test_tekken_from_tokenizer_json(tmp_path: Path) -> None:
    pipeline = cutting_pipeline(TEKKEN_WORDS, ignore_merges=True)
    pipeline.add_special_tokens(["<unk>", "<s>", "</s>", "[INST]"])
    set_frame(pipeline, "<s> $A")
    settings = {"tokenizer_class": "LlamaTokenizerFast", "bos_token": "<s>", "eos_token": "</s>", "legacy": True}
    write_pipeline(tmp_path, pipeline, "mistral3", settings | {"fix_mistral_regex": True})
    assert_same_with_its_export(tmp_path)


def test_tekken_json(tmp_path: Path) -> None:
    byte_of = {character: byte for byte, character in bytes_to_unicode().items()}
    ids = cutting_pipeline(TEKKEN_WORDS).get_vocab()
    ranked = [bytes(map(byte_of.__getitem__, piece)) for piece in sorted(ids, key=ids.__getitem__)]
    special = ["<unk>", "<s>", "</s>", "<pad>"]
    ranked = [piece for piece in ranked if piece.decode("latin-1") not in special]
    file = {
        "config": {"pattern": TEKKEN_WORDS, "default_vocab_size": 800, "default_num_special_tokens": 10},
        "vocab": [{"rank": rank, "token_bytes": base64.b64encode(piece).decode()} for rank, piece in enumerate(ranked)],
        "special_tokens": [{"rank": rank, "token_str": token} for rank, token in enumerate(special)][::-1],
    }
    (tmp_path / "tekken.json").write_text(json.dumps(file))
    write_settings(tmp_path, "mistral3", None)
    # Transformers has to be told the start and the end token, which we take for granted.
    untold = probe(tmp_path, NEW_TOKENS, varied_texts(), [])
    write_settings(tmp_path, "mistral3", {"bos_token": "<s>", "eos_token": "</s>", "add_bos_token": True})
    assert probe(tmp_path, NEW_TOKENS, varied_texts(), []) == untold
    assert_same_with_its_export(tmp_path)


@pytest.mark.parametrize("tokenizer_class", ["Qwen2Tokenizer", "Qwen3_5Tokenizer"])
def test_qwen3_5(tmp_path: Path, tokenizer_class: str) -> None:
    """The published files name Qwen2's class, which Transformers believes, and which cuts words at combining marks."""
    pipeline = cutting_pipeline(tokenization_qwen3_5.PRETOKENIZE_REGEX)
    pipeline.normalizer = normalizers.NFC()
    pipeline.add_special_tokens(["<|endoftext|>", "<|im_end|>", "<|image_pad|>"])
    pipeline.add_tokens([AddedToken("<think>", normalized=False)])
    settings = {
        "tokenizer_class": tokenizer_class,
        "additional_special_tokens": ["<|im_end|>", "<|image_pad|>"],
        "extra_special_tokens": {"image_token": "<|image_pad|>"},
        "eos_token": "<|im_end|>",
        "unk_token": None,
    }
    write_pipeline(tmp_path, pipeline, "qwen3_5", settings)
    assert_same_with_its_export(tmp_path)


def test_umt5(tmp_path: Path) -> None:
    """It names T5's class, which would take <s> for the unknown token."""
    sentinels = [f"<extra_id_{index}>" for index in range(300)]
    special = ["<pad>", "</s>", "<s>", "<unk>"]
    scored = [(piece, 0.0) for piece in [*special, *(f"<0x{byte:02X}>" for byte in range(256))]]
    scored += [(piece.piece, piece.score) for piece in t5_proto().pieces[3:999]]
    scored += [(piece, 0.0) for piece in reversed(sentinels)]
    pipeline = tokenizers.Tokenizer(models.Unigram(scored, 3, byte_fallback=True))
    pipeline.normalizer = normalizers.Replace(tokenizers.Regex(" {2,}"), " ")
    pipeline.pre_tokenizer, pipeline.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    # Where <unk> is no added token, its spelling in a text reaches the model, which treats it apart.
    pipeline.add_special_tokens([*special[:3], *sentinels])
    set_frame(pipeline, "$A </s>")
    settings = {"tokenizer_class": "T5Tokenizer", "extra_ids": 300, "additional_special_tokens": sentinels}
    settings |= {"bos_token": "<s>", "eos_token": "</s>", "pad_token": "<pad>", "clean_up_tokenization_spaces": True}
    write_pipeline(tmp_path, pipeline, "umt5", settings)
    assert_same_with_its_export(tmp_path)


@pytest.mark.parametrize("named", [None, "GPT2Tokenizer"])
def test_the_class_of_each_model_type(tmp_path: Path, llama2_model: bytes, named: str | None) -> None:
    """The default tokens and the cuts tell the classes apart."""
    byte_level = cutting_pipeline(r"\S+")
    gemma = spaced_bpe(gemma_proto(llama2_model))
    texts = corpus()[:150]
    model_types = "gemma2 gemma3 gemma3_text gemma4 gemma4_text t5gemma t5gemma2 ministral ministral3 mistral mistral3"
    for model_type in [*model_types.split(), "phi3", "qwen3_5", "qwen3_5_text", "umt5"]:
        (gemma if "gemma" in model_type and not named else byte_level).save(str(tmp_path / "tokenizer.json"))
        write_settings(tmp_path, model_type, {"tokenizer_class": named})
        AutoConfig.for_model(model_type).save_pretrained(tmp_path)
        reference = AutoTokenizer.from_pretrained(tmp_path)
        ours = probe(tmp_path, [], texts, [])
        assert ours["ids"] == reference(texts, add_special_tokens=False).input_ids, model_type
        assert (ours["end_id"], ours["pad_id"]) == (reference.eos_token_id, reference.pad_token_id), model_type
