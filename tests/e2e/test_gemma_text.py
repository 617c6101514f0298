"""Gemma's tokenizers and templates frame a text in their own ways, and what is trained is what is later asked for."""

import pytest
from tokenizers import processors
from transformers import AutoTokenizer, TokenizersBackend

from support.devices import CPU, device_settings
from support.rows import PUBLISHED_TEMPLATES, assistant, user
from support.runner import Run, ckpt_train, parse_jsonl, setting, warnings_of, write_jsonl
from support.tiny_models import TINY_MODELS, VOCABULARY
from support.tiny_tokenizer import save_tiny_tokenizer

MARKERS = ["<bos>", "<|turn>", "<turn|>", "<|think|>", "<|channel>", "<channel|>"]


def save_tokenizer(folder, frame):
    pipeline = AutoTokenizer.from_pretrained(save_tiny_tokenizer(folder)).backend_tokenizer
    pipeline.add_special_tokens(MARKERS)
    special = [(token, pipeline.token_to_id(token)) for token in ("<bos>", "<end>")]
    pipeline.post_processor = processors.TemplateProcessing(frame, special_tokens=special)
    tokenizer = TokenizersBackend(tokenizer_object=pipeline, bos_token="<bos>", eos_token="<end>")
    tokenizer.save_pretrained(folder)
    return tokenizer


@pytest.mark.parametrize("frame", ["$A", "<bos> $A", "<bos> $A <end>"])
def test_a_t5gemma_reads_a_source_as_its_tokenizer_gives_it(tmp_path, frame):
    tokenizer = save_tokenizer(tmp_path / "tokenizer", frame)
    architecture = TINY_MODELS["t5gemma"].architecture
    sides = {side: architecture[side] | {"vocab_size": len(tokenizer)} for side in ("encoder", "decoder")}
    sources = ["Short", "A source that is cut"]
    rows = write_jsonl(tmp_path / "rows.jsonl", [{"source": source, "target": "Yes"} for source in [*sources, ""]])
    settings = {"model.architecture": architecture | sides, "model.tokenizer": tmp_path / "tokenizer"}
    *usual, empty = Run(tmp_path, settings | {"data.train": rows, "data.max_source_length": 9}).preview(3)
    assert [row["input_ids"] for row in usual] == tokenizer(sources, truncation=True, max_length=9).input_ids
    assert empty["input_ids"][-1] == tokenizer.eos_token_id
    assert usual[0]["labels"] == [*tokenizer.encode("Yes", add_special_tokens=False), tokenizer.eos_token_id]


def test_the_reasoning_of_gemma_4_is_set_apart_from_its_answer(tmp_path):
    save_tokenizer(tmp_path / "tokenizer", "$A")
    conversation = [user("On?"), assistant("No.", reasoning_content="Look")]
    rows = write_jsonl(tmp_path / "rows.jsonl", [{"messages": conversation}])
    model = {"model_type": "gpt2", "vocab_size": VOCABULARY + len(MARKERS), "n_embd": 32, "n_head": 2, "n_layer": 1}
    settings = {
        "model.architecture": model,
        "model.tokenizer": tmp_path / "tokenizer",
        "model.dropout": 0,
        "data.train": rows,
        "data.chat_format": PUBLISHED_TEMPLATES / "gemma4_v10.jinja",
        "train.steps": 80,
        "optimizer.learning_rate": 1e-2,
    }
    run = Run(tmp_path, settings | device_settings(CPU))
    (warning,) = warnings_of(ckpt_train("preview", "--config", run.config))
    assert "answer without any" in warning
    assert warnings_of(run.train(*setting('data.chat_variables={"enable_thinking": true}'))) == []

    asked = ["--model", run.output, *setting("train.device=cpu")]
    (line,) = parse_jsonl(ckpt_train("generate", *asked, "--input", rows).stdout)
    assert line["output"] == "<|channel>thought\nLook\n<channel|>No."
    (scores,) = parse_jsonl(
        ckpt_train("eval", *asked, *setting(f"data.eval={rows}", "eval.metrics=exact_match")).stdout
    )
    assert scores["eval_exact_match"] == 1
