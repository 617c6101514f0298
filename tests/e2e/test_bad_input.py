"""Bad input gives exit 2 and one message that names the place and the remedy, before anything is written."""

import json
import os

import pytest
import torch
from safetensors.torch import load_file, save_file

from support.devices import CPU
from support.runner import ckpt_train, error_line
from support.tiny_models import VOCABULARY, tiny_run

GOOD_LINE = '{"input_ids": [2, 3], "labels": [4, 5]}'
WEIGHT = "decoder.block.1.layer.1.EncDecAttention.v.weight"


@pytest.fixture
def run(tmp_path):
    return tiny_run(tmp_path, "t5")


def assert_refused(run, mentions, *args, **options):
    result = run.train(*args, expect=2, **options)
    message = error_line(result)
    for mention in mentions:
        assert mention in message
    assert result.stdout == ""
    assert not run.output.exists()


@pytest.mark.parametrize(
    ("settings", "mentions"),
    [
        ({"optimizer.learning_rat": 1e-3}, ["run.json", "optimizer.learning_rat", "optimizer.learning_rate"]),
        ({"train.batch_size": "four"}, ["run.json", "train.batch_size", "four"]),
        ({"train.batch_size": 0}, ["train.batch_size", "1"]),
        ({"train.precision": "fp16"}, ["train.precision", "fp16", "bf16"]),
        ({"memory.recompute": "all"}, ["memory.recompute", "selective"]),
        ({"data.train": "absent.jsonl"}, ["data.train", "absent.jsonl"]),
        ({"data.eval": "absent.jsonl"}, ["data.eval", "absent.jsonl"]),
        ({"model.from": "./absent"}, ["model.from", "absent"]),
        ({"model.freeze": ["encodr.*"]}, ["model.freeze", "encodr.*"]),
        ({"model.freeze": ["*"]}, ["model.freeze"]),
        ({"output_dir": None}, ["output_dir"]),
    ],
    ids=str,
)
def test_setting(tmp_path, settings, mentions):
    assert_refused(tiny_run(tmp_path, "t5", CPU, settings), mentions)


@pytest.mark.parametrize(
    ("args", "mentions"),
    [
        (["--set", "train.epoch=1"], ["--set", "train.epochs"]),
        (["--set", "train.seed=x"], ["--set", "train.seed"]),
        (["--allow-change", "train.sed"], ["train.seed"]),
        (["--stop-after", "soon"], ["--stop-after"]),
        (["--resume", "absent"], ["absent"]),
        (["--fast"], ["--fast"]),
    ],
    ids=str,
)
def test_argument(run, args, mentions):
    assert_refused(run, mentions, *args)


def test_missing_config(tmp_path):
    assert "absent.json" in error_line(ckpt_train("--config", tmp_path / "absent.json", expect=2))


def test_broken_config(run):
    run.config.write_text('{\n  "train": {"steps": 1,}\n}')
    assert_refused(run, ["run.json", "line 2"])


def test_cuda_with_no_gpu(run):
    assert_refused(run, ["train.device"], "--set", "train.device=cuda", env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})


@pytest.mark.parametrize(
    ("line", "mentions"),
    [
        ('{"input_ids": [2, 3', ["JSON"]),
        (f'{{"input_ids": [2, {VOCABULARY}], "labels": [4]}}', [str(VOCABULARY), "vocabulary"]),
        ('{"input_ids": [2], "labels": [-1]}', ["-1", "-100"]),
        ('{"input_ids": [2]}', ["labels"]),
        ('{"source": "a", "target": "b"}', ["model.tokenizer"]),
    ],
    ids=["broken", "id-too-large", "negative-label", "no-labels", "no-tokenizer"],
)
def test_last_line_of_the_data(run, line, mentions):
    run.settings["data.train"].write_text(f"{GOOD_LINE}\n" * 40 + line)
    assert_refused(run, ["train.jsonl:41", *mentions])


@pytest.mark.parametrize("content", ["", '{"input_ids": [2], "labels": [-100]}\n'], ids=["empty", "all-ignored"])
def test_nothing_to_learn(run, content):
    run.settings["data.train"].write_text(content)
    assert_refused(run, ["data.train", "train.jsonl"])


def test_rows_longer_than_the_position_table(tmp_path):
    assert_refused(tiny_run(tmp_path, "gpt2", CPU, {"data.max_length": 500}), ["data.max_length", "211"])


@pytest.mark.parametrize(
    ("name", "tensor"),
    [(WEIGHT, None), (WEIGHT, torch.zeros(23, 21)), ("decoder.adapter.weight", torch.zeros(3))],
    ids=["missing", "transposed", "unexpected"],
)
def test_tensor(run, name, tensor):
    path = run.settings["model.from"] / "model.safetensors"
    edited = load_file(path) | {name: tensor}
    save_file({key: value for key, value in edited.items() if value is not None}, path)
    assert_refused(run, [name])


@pytest.mark.parametrize("name", ["config.json", "model.safetensors"])
@pytest.mark.parametrize("damage", [os.remove, lambda path: os.truncate(path, 300)], ids=["missing", "cut-short"])
def test_model_file(run, name, damage):
    damage(run.settings["model.from"] / name)
    assert_refused(run, [name])


@pytest.mark.parametrize(
    ("change", "mentions"),
    [
        ({"model_type": "mamba"}, ["mamba", "t5", "gpt2"]),
        ({"feed_forward_proj": "gated-mish", "dense_act_fn": "mish"}, ["mish"]),
        ({"d_model": "wide"}, ["d_model"]),
    ],
    ids=str,
)
def test_model_config(run, change, mentions):
    path = run.settings["model.from"] / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    assert_refused(run, mentions)
