"""Sizes over the limits of docs/limits.md are refused, and huge ones that do no harm are not."""

import json
import os
import resource
import subprocess

import pytest

from support.devices import CPU, device_settings
from support.runner import Run, assert_identical, ckpt_train, error_line, parse_jsonl, setting, write_jsonl
from support.tiny_models import BERT, GPT2, LLAMA, T5, bert2bert, tiny_run
from support.tiny_tokenizer import save_tiny_tokenizer

HUGE = 2**31 - 1
ON_CPU = setting("train.device=cpu", "train.threads=1")
ROW = {"input_ids": [2, 3, 4], "labels": [2, 3, 4]}


def cap_memory():
    """A limit that is missing must fail its test, and not take the machine's memory."""
    resource.setrlimit(resource.RLIMIT_DATA, (4 << 30, 4 << 30))


def capped(*args, **options):
    return ckpt_train(*args, preexec_fn=cap_memory, **options)


def assert_refused(mentions, *args, expect=2, **options):
    message = error_line(capped(*args, expect=expect, **options))
    for mention in mentions:
        assert str(mention) in message


def config_of(folder, architecture, settings=None):
    rows = write_jsonl(folder / "rows.jsonl", [ROW] * 3)
    defaults = {"model.architecture": architecture, "data.train": rows, "train.steps": 1}
    return Run(folder, defaults | device_settings(CPU) | (settings or {})).config


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folders = {name: tmp_path_factory.mktemp(name) for name in ("t5", "gpt2")}
    return {name: save_tiny_tokenizer(tiny_run(at, name).settings["model.from"]) for name, at in folders.items()}


@pytest.mark.parametrize(
    ("architecture", "mentions"),
    [
        (GPT2 | {"n_layer": 100_000}, ["model.architecture", "n_layer", 4096]),
        (T5 | {"num_decoder_layers": 4097}, ["num_decoder_layers", 4096]),
        (LLAMA | {"num_hidden_layers": 2**24}, ["num_hidden_layers", 4096]),
        (bert2bert(BERT | {"num_hidden_layers": 4097}), ["encoder", "num_hidden_layers", 4096]),
        (GPT2 | {"vocab_size": 2**24 + 1}, ["vocab_size", 2**24]),
        (T5 | dict.fromkeys(["d_model", "num_heads", "d_kv"], 2**24), ["num_heads", 2**24]),
        (LLAMA | dict.fromkeys(["hidden_size", "num_attention_heads", "head_dim"], 2**24), ["attention_heads", 2**24]),
        (GPT2 | {"n_embd": 2**24, "n_head": 1, "n_layer": 4096}, ["parameters", 2**42, "model's config"]),
    ],
    ids=["gpt2", "t5", "llama", "bert2bert", "vocabulary", "t5-heads", "llama-heads", "parameters"],
)
def test_model_sizes(tmp_path, architecture, mentions):
    assert_refused(mentions, "plan", "--config", config_of(tmp_path, architecture))


MIXTURE = {"data.train": {"path": "rows.jsonl", "weight": 1}}
TEXT_SCORES = {"data.eval": "rows.jsonl", "eval.metrics": "bleu"}


@pytest.mark.parametrize(
    ("settings", "mentions"),
    [
        (MIXTURE | {"train.batch_size": 10**9}, ["run.json", "train.batch_size", 2**24]),
        ({"data.train": None, "train.batch_size": 10**9}, ["train.batch_size", 2**24]),
        ({"data.train": None, "data.max_source_length": HUGE}, ["data.max_source_length", 2**25]),
        (MIXTURE | {"train.batch_size": 6 * 10**6, "train.micro_batch_size": HUGE}, ["micro_batch_size", 2**25]),
        (TEXT_SCORES | {"eval.num_beams": 1025}, ["run.json", "eval.num_beams", 1024]),
        (TEXT_SCORES | {"data.max_target_length": HUGE}, ["rows.jsonl:1", "eval.max_new_tokens", 2**25]),
        ({"model.lora": {"rank": HUGE}}, ["model.lora.rank", 2**42]),
        ({"train.seed": 2**62 + 1}, ["train.seed", f"at most {2**62}"]),
        ({"memory.budget": "8193TiB"}, ["memory.budget", "at most 8192TiB"]),
    ],
    ids=["mixture", "no-data", "no-data-length", "micro-batch", "beams", "new-tokens", "rank", "seed", "budget"],
)
def test_settings(tmp_path, settings, mentions):
    assert_refused(mentions, "plan", "--config", config_of(tmp_path, T5 | {"d_ff": 256}, settings))


def test_a_step_that_the_host_cannot_hold(tmp_path):
    settings = MIXTURE | {"train.batch_size": 10**6, "train.micro_batch_size": 1, "memory.host_budget": "100MiB"}
    assert_refused(["train.batch_size", "100.0 MiB"], "--config", config_of(tmp_path, GPT2, settings), expect=3)


def test_huge_values_that_mean_no_limit(tmp_path):
    def trained(name, settings):
        (tmp_path / name).mkdir()
        run = Run(tmp_path / name, {})
        capped("--config", config_of(tmp_path / name, T5, {"data.eval": "rows.jsonl"} | settings))
        return run

    keys = ["data.max_source_length", "data.max_target_length", "train.batch_size", "train.micro_batch_size"]
    keys += ["checkpoint.keep", "eval.patience", "eval.num_beams", "eval.max_new_tokens"]
    counts = ["data.max_rows", "data.max_eval_rows", "checkpoint.every_steps", "eval.every_steps"]
    others = {"eval.best_metric": "loss", "memory.recompute": {"segments": HUGE}, "checkpoint.every_minutes": 1e9}
    huge = trained("huge", dict.fromkeys(keys, HUGE) | dict.fromkeys(counts, 10**12) | others)
    assert_identical(huge, trained("plain", {}))


def test_a_micro_batch_of_millions_of_rows_is_left_to_the_plan(tmp_path):
    sizes = {"train.batch_size": 2**22, "train.micro_batch_size": 2**22, "memory.budget": "1GiB"}
    assert_refused(["memory.budget"], "plan", "--config", config_of(tmp_path, GPT2, MIXTURE | sizes), expect=3)


def test_a_micro_batch_is_never_more_than_its_batch(tmp_path):
    config = config_of(tmp_path, GPT2, MIXTURE)
    whole, huge = (
        json.loads(capped("plan", "--config", config, "--json", *setting(f"train.micro_batch_size={size}")).stdout)
        for size in (8, HUGE)
    )
    assert huge["device"] == whole["device"]


def test_init_takes_huge_values(tmp_path, models):
    rows = write_jsonl(tmp_path / "rows.jsonl", [{"source": "a", "target": "b"}] * 3)
    huge = setting(f"train.batch_size={HUGE}", f"data.max_source_length={HUGE}")
    capped("init", "--model", models["t5"], "--data", rows, *ON_CPU, *huge, cwd=tmp_path)
    assert f'"batch_size": {HUGE}' in (tmp_path / "run.json").read_text()


@pytest.mark.parametrize("command", [["generate", "--input", "-"], ["chat"]], ids=["generate", "chat"])
def test_new_tokens(models, command):
    arguments = [*command, *ON_CPU, "--model", models["t5"], "--max-new-tokens"]
    assert_refused(["--max-new-tokens", 2**25], *arguments, 2 * 10**9, input="a\n")
    assert_refused(["--num-beams", 2**25], *arguments, 10**5, "--num-beams", 1024, input="a\n")


def test_new_tokens_within_the_limit_are_left_to_the_plan(models):
    arguments = [
        "--model",
        models["t5"],
        "--max-new-tokens",
        2**24,
        "--batch-size",
        1000,
        *setting("memory.budget=1GiB"),
    ]
    assert_refused(["memory.budget"], "generate", "--input", "-", *ON_CPU, *arguments, input="a\n" * 1000, expect=3)


def test_positions_bound_new_tokens(models):
    arguments = ["--model", models["gpt2"], "--max-new-tokens", 2 * 10**9, "--input", "-"]
    (line,) = parse_jsonl(capped("generate", *ON_CPU, *arguments, input="a" * 205).stdout)
    assert 1 <= len(line["output_ids"]) <= GPT2["n_positions"] - 205


@pytest.mark.parametrize(
    ("source", "command", "limit"),
    [
        (["yes"], ["generate", "--input", "-"], 2**24),
        (["yes", ""], ["generate", "--input", "-", "--rows"], 2**24),
        (["cat", "/dev/zero"], ["generate", "--input", "-"], "512.0 MiB"),
        (["cat", "/dev/zero"], ["chat"], "64.0 MiB"),
    ],
    ids=["prompts", "blank-rows", "one-prompt", "one-message"],
)
def test_endless_input(models, source, command, limit):
    with subprocess.Popen(source, stdout=subprocess.PIPE) as pipe:
        assert_refused([limit], *command, *ON_CPU, "--model", models["gpt2"], stdin=pipe.stdout)


def test_a_config_may_be_a_pipe_that_ends(tmp_path):
    assert_refused(["/dev/zero", "64.0 MiB"], "--config", "/dev/zero")
    text = config_of(tmp_path, GPT2).read_text()
    assert parse_jsonl(capped("preview", "--config", "/dev/stdin", "--json", input=text).stdout) == [ROW] * 3


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json"])
def test_a_huge_model_file(tmp_path, name):
    (save_tiny_tokenizer(tmp_path) / "config.json").write_text(json.dumps(GPT2))
    os.truncate(tmp_path / name, 2**29 + 1)
    assert_refused([name, "512.0 MiB"], "preview", *setting(f"model.from={tmp_path}", "data.train=rows.jsonl"))


def test_a_model_config_that_nests_without_end(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "gpt2", "x": ' + "[" * 10**6 + "]" * 10**6 + "}")
    assert_refused(["config.json", 128], "plan", *ON_CPU, *setting(f"model.from={tmp_path}"))
