"""Ids and decoded text are those of Transformers' AutoTokenizer.

The real tokenizers of Llama 2, Llama 3 and Qwen cannot be had everywhere, so small ones are made in their layouts.
"""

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


def assert_same_tokenizer(model: str | Path, added_tokens: Sequence[str] = ()) -> dict[str, Any]:
    """Compares all that a tokenizer does, on varied texts and on rows of random ids, and returns our answers."""
    reference = AutoTokenizer.from_pretrained(model)
    reference.add_tokens(list(added_tokens))
    texts = ["", *varied_texts()]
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
