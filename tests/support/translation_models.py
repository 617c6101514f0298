"""Tiny translation models, each with a small tokenizer in the layout that its real ones are published in."""

import io
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import sentencepiece
import tokenizers
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from transformers import AutoTokenizer, MBartTokenizer
from transformers.models.m2m_100 import tokenization_m2m_100
from transformers.models.mbart import tokenization_mbart
from transformers.models.nllb import tokenization_nllb

from support.tiny_models import TINY_MODELS
from support.tokenizer_probe import varied_texts

FAIRSEQ_TOKENS = ["<s>", "<pad>", "</s>", "<unk>"]


def train_sentencepiece(file: Path, model_type: str, first_text: int = 0) -> ModelProto:
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(text.replace("\0", "") for text in varied_texts()[first_text : first_text + 400]),
        model_writer=model,
        model_type=model_type,
        vocab_size=250,
        hard_vocab_limit=False,
        character_coverage=0.99,
        num_threads=1,
        minloglevel=2,
    )
    file.write_bytes(model.getvalue())
    return ModelProto.FromString(model.getvalue())


def ordinary_pieces(model: ModelProto) -> list[str]:
    return [piece.piece for piece in model.pieces[3:]]


def write_json(file: Path, content: Any) -> None:
    file.write_text(json.dumps(content))


def write_vocabulary(folder: Path, pieces: list[str]) -> None:
    write_json(folder / "vocab.json", {piece: id for id, piece in enumerate(dict.fromkeys(pieces))})


def write_marian(folder: Path) -> None:
    source = train_sentencepiece(folder / "source.spm", "unigram")
    target = train_sentencepiece(folder / "target.spm", "unigram", first_text=400)
    write_vocabulary(
        folder, ["</s>", "<unk>", *ordinary_pieces(source)[5:], *ordinary_pieces(target), ">>de<<", "<pad>"]
    )
    write_json(folder / "tokenizer_config.json", {"source_lang": "en", "target_lang": "de"})


def write_m2m100(folder: Path) -> None:
    write_vocabulary(
        folder, FAIRSEQ_TOKENS + ordinary_pieces(train_sentencepiece(folder / "sentencepiece.bpe.model", "bpe"))[::-1]
    )
    tokens = [f"__{code}__" for code in tokenization_m2m_100.FAIRSEQ_LANGUAGE_CODES["m2m100"]]
    write_json(folder / "special_tokens_map.json", {"additional_special_tokens": tokens})
    write_json(folder / "tokenizer_config.json", {"src_lang": None, "tgt_lang": None})


def write_nllb(folder: Path) -> None:
    char_map = train_sentencepiece(folder / "sentencepiece.bpe.model", "bpe").normalizer_spec.precompiled_charsmap
    pipeline = tokenizers.Tokenizer(tokenizers.models.BPE(unk_token="<unk>", fuse_unk=True))
    pipeline.normalizer = tokenizers.normalizers.Sequence(
        [tokenizers.normalizers.Precompiled(char_map), tokenizers.normalizers.Replace(tokenizers.Regex(" {2,}"), " ")]
    )
    pipeline.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    pipeline.decoder = tokenizers.decoders.Metaspace()
    trainer = tokenizers.trainers.BpeTrainer(vocab_size=250, special_tokens=FAIRSEQ_TOKENS, show_progress=False)
    pipeline.train_from_iterator(varied_texts()[:400], trainer)
    codes = tokenization_nllb.FAIRSEQ_LANGUAGE_CODES
    pipeline.add_special_tokens([*codes, tokenizers.AddedToken("<mask>", lstrip=True, normalized=True)])
    pipeline.post_processor = tokenizers.processors.TemplateProcessing(
        "$A </s> <unk>", special_tokens=[("</s>", 2), ("<unk>", 3)]
    )
    pipeline.save(str(folder / "tokenizer.json"))
    settings = {"tokenizer_class": "NllbTokenizer", "additional_special_tokens": codes, "src_lang": "eng_Latn"}
    write_json(folder / "tokenizer_config.json", settings)


def write_mbart(folder: Path) -> None:
    model = train_sentencepiece(folder / "sentencepiece.bpe.model", "unigram")
    scored = [(piece.piece, piece.score) for piece in model.pieces[3:]]
    last = [*tokenization_mbart.FAIRSEQ_LANGUAGE_CODES, "<mask>"]
    vocabulary = [*((token, 0.0) for token in FAIRSEQ_TOKENS), *scored, *((token, 0.0) for token in last)]
    pipeline = json.loads(MBartTokenizer(vocab=vocabulary).backend_tokenizer.to_str())
    # The class knows its languages, so a file need not list them.
    pipeline["added_tokens"] = [token for token in pipeline["added_tokens"] if token["content"].startswith("<")]
    write_json(folder / "tokenizer.json", pipeline)


def write_mbart50(folder: Path) -> None:
    train_sentencepiece(folder / "sentencepiece.bpe.model", "unigram")
    write_json(folder / "tokenizer_config.json", {"tokenizer_class": "MBart50Tokenizer", "src_lang": "en_XX"})


def write_byt5(folder: Path) -> None:
    named = {f"{name}_token": text for name, text in [("eos", "</s>"), ("unk", "<unk>"), ("pad", "<pad>")]}
    named = {key: {"__type": "AddedToken", "content": text, "normalized": True} for key, text in named.items()}
    write_json(folder / "tokenizer_config.json", {"tokenizer_class": "ByT5Tokenizer", "extra_ids": 125} | named)


# By name: the tiny model, what writes its tokenizer, and its codes for English and German.
TRANSLATORS = {
    "marian": ("marian", write_marian, None),
    "m2m100": ("m2m100", write_m2m100, ("en", "de")),
    "nllb": ("m2m100", write_nllb, ("eng_Latn", "deu_Latn")),
    "mbart": ("mbart", write_mbart, ("en_XX", "de_DE")),
    "mbart50": ("mbart", write_mbart50, ("en_XX", "de_DE")),
    "byt5": ("flan", write_byt5, None),
}


def save_translator(folder: Path, name: str) -> Path:
    model, write_tokenizer, _ = TRANSLATORS[name]
    tiny = TINY_MODELS[model]
    folder.mkdir()
    write_tokenizer(folder)
    write_json(folder / "config.json", {"model_type": tiny.architecture["model_type"]})
    size = len(AutoTokenizer.from_pretrained(folder))
    sizes = {"vocab_size": size} | (
        {"pad_token_id": size - 1, "decoder_start_token_id": size - 1} if name == "marian" else {}
    )
    built = replace(tiny, architecture=tiny.architecture | sizes).build()
    if name == "marian":
        built.generation_config.update(bad_words_ids=[[size - 1]], renormalize_logits=True)
    built.save_pretrained(folder)
    return folder
