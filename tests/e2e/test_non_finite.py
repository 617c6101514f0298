"""A step that is not finite changes nothing, costs no earlier step, and leaves a way past."""

import json
import math
import shlex

import pytest

from support.devices import CPU, CPU_BF16, CUDA_BF16, cases
from support.runner import (
    assert_identical,
    assert_same_bytes,
    ckpt_train,
    error_line,
    setting,
    warnings_of,
    write_jsonl,
)
from support.tiny_models import TINY_MODELS, tiny_run

SKIP = {"train.on_non_finite": "skip"}


def poisoned_run(folder, bad_lines, settings, rows=12, device=CPU, model="gpt2"):
    """Only the rows on `bad_lines` are long enough to reach a position whose frozen embedding is NaN."""
    lengths = [20 if line in bad_lines else 3 + line % 6 for line in range(1, rows + 1)]
    data = ({"input_ids": [(7 * line + at) % 101 for at in range(length)]} for line, length in enumerate(lengths))
    folder.mkdir(exist_ok=True)
    defaults = {
        "model.freeze": ["transformer.wpe.weight"],
        "data.train": write_jsonl(folder / "rows.jsonl", data),
        "data.shuffle": False,
        "train.epochs": 1,
    }
    run = tiny_run(folder, model, device, defaults | settings)
    poisoned = TINY_MODELS[model].build()
    poisoned.transformer.wpe.weight.data[10] = math.nan
    poisoned.save_pretrained(run.settings["model.from"])
    return run


def named_lines(message):
    return [int(word.rstrip(",;").rpartition(":")[2]) for word in message.split() if "rows.jsonl:" in word]


@pytest.mark.parametrize("ranks", [1, 2])
def test_the_steps_before_are_saved_and_the_rows_at_fault_are_named(tmp_path, ranks):
    run = poisoned_run(tmp_path / "run", {130, 171}, {"train.batch_size": 64, "train.micro_batch_size": 16}, rows=250)
    message = error_line(run.train("--nproc", ranks, expect=1))
    assert "step 3 is not finite" in message
    assert named_lines(message) == [130, 171]
    assert run.checkpoint_steps() == [2]
    assert all(tensor.isfinite().all() for tensor in run.saved_state().values())

    assert "--set train.on_non_finite=skip" in message
    run.train(*setting("train.on_non_finite=skip"))
    straight = poisoned_run(tmp_path / "straight", {130, 171}, SKIP | {"train.batch_size": 64}, rows=250)
    straight.train(*setting("train.micro_batch_size=16"))
    assert_identical(run, straight)


def test_a_skipped_step_is_as_if_its_rows_were_not_there(tmp_path):
    plain = {"optimizer.schedule": "constant", "optimizer.warmup_steps": 0, "model.dropout": 0}
    run = poisoned_run(tmp_path / "run", {6}, SKIP | plain)
    (warning,) = warnings_of(run.train())
    assert named_lines(warning) == [6]
    assert [line.get("skipped", False) for line in run.steps()] == [False, True, False]
    assert run.steps()[1]["rows"] == [f"{run.settings['data.train']}:6"]
    assert json.loads((run.output / "summary.json").read_text())["skipped_steps"] == 1

    without = poisoned_run(tmp_path / "without", {6}, plain)
    lines = without.settings["data.train"].read_text().splitlines(keepends=True)
    without.settings["data.train"].write_text("".join(lines[:4] + lines[8:]))
    without.train()
    assert_same_bytes(run.saved_state(), without.saved_state())


@pytest.mark.parametrize(("device", "model"), cases([CPU_BF16], "gpt2") + cases([CUDA_BF16], "gpt2-head64"))
def test_skipping_is_exact_across_resumes_ranks_and_layouts(tmp_path, device, model):
    settings = SKIP | {"train.epochs": 2, "optimizer.state_precision": "bf16"}
    whole, run = (poisoned_run(tmp_path / name, {2, 7}, settings, 12, device, model) for name in ("whole", "run"))
    whole.train()
    assert [line["step"] for line in whole.steps() if "skipped" in line] == [1, 2, 4, 5]
    run.train_on(3, "--stop-after", 2)
    run.train("--stop-after", 4, *setting("memory.offload=all", "memory.recompute=block"))
    run.train_on(2, *setting("memory.keep_gathered=false"))
    assert_identical(run, whole)


def test_five_in_a_row_stop_the_run_across_a_resume(tmp_path):
    one_row = {"train.batch_size": 1, "train.micro_batch_size": 1, "checkpoint.keep": 1, "checkpoint.every_steps": 2}
    run = poisoned_run(tmp_path, {3, 4, 5, 6, 7}, SKIP | one_row)
    run.train("--stop-after", 5)
    message = error_line(run.train(expect=1))
    assert "step 7 is not finite" in message
    assert "5 such steps in a row" in message
    assert run.checkpoint_steps() == [2, 4, 5, 6]


def test_weights_that_fail_every_row_are_blamed(tmp_path):
    run = poisoned_run(tmp_path, range(13), {})
    assert "check the model's weights" in error_line(run.train(expect=1))
    assert run.checkpoints() == []


@pytest.mark.parametrize("evaluates", [False, True])
def test_a_run_that_has_diverged_gives_the_command_that_goes_back(tmp_path, evaluates):
    folder = tmp_path / "it's $HOME"
    settings = {"train.steps": 30, "checkpoint.every_steps": 2, "checkpoint.keep": 3}
    if evaluates:
        settings |= {"data.eval": folder / "train.jsonl", "eval.every_steps": 1}
    run = tiny_run(folder, "gpt2", CPU, settings)
    run.train("--stop-after", 4)
    reckless = [*setting("optimizer.learning_rate=1e9"), "--allow-change", "optimizer.learning_rate"]
    message = error_line(run.train(*reckless, expect=1, cwd=tmp_path))
    assert "diverged" in message
    assert run.checkpoint_steps() == [2, 4, 6]
    arguments = shlex.split(message.partition(": ckpt-train ")[2])
    assert arguments[:2] == ["--resume", "it's $HOME/output/checkpoints/step-000004"]
    assert "optimizer.learning_rate=0.001" in arguments
    ckpt_train(*arguments, cwd=tmp_path)
    assert json.loads((folder / "output-2/summary.json").read_text())["step"] == 30

    again = ["--resume", run.checkpoints()[1], *setting(f"output_dir={tmp_path}/again", "checkpoint.every_steps=null")]
    message = error_line(ckpt_train(*again, *reckless, expect=1, cwd=tmp_path))
    assert shlex.split(message.partition(": ckpt-train ")[2])[:2] == arguments[:2]

    (run.checkpoints()[1] / "shard-00000.safetensors").unlink()
    assert "go back to step 2 " in error_line(run.train(*reckless, expect=1))


def test_each_way_back_has_a_lower_rate_than_the_last(tmp_path):
    settings = {"optimizer.learning_rate": 9e8, "checkpoint.every_steps": 1, "checkpoint.keep": 9}
    run = tiny_run(tmp_path, "gpt2", CPU, settings)
    arguments = ["--config", run.config]
    for expected in ("3e+08", "1e+08"):
        arguments = shlex.split(error_line(ckpt_train(*arguments, expect=1)).partition(": ckpt-train ")[2])
        assert f"optimizer.learning_rate={expected}" in arguments


def test_skipping_does_not_carry_a_diverged_run_to_its_export(tmp_path):
    settings = SKIP | {"train.steps": 3, "optimizer.learning_rate": 1e9, "optimizer.warmup_steps": 0}
    run = tiny_run(tmp_path, "gpt2", CPU, settings)
    assert "the run has diverged" in error_line(run.train(expect=1))
    assert not run.model.exists()


def test_adafactor_skips_a_step_and_keeps_its_moments(tmp_path):
    run = poisoned_run(tmp_path, {6}, SKIP | {"optimizer.name": "adafactor", "optimizer.warmup_steps": 0})
    run.train("--stop-after", 1)
    before = run.saved_state()
    run.train("--stop-after", 2)
    assert run.steps()[-1]["skipped"]
    assert_same_bytes(run.saved_state(), before)
    changed = setting("optimizer.name=adamw")
    assert "which a run cannot change" in error_line(run.train(*changed, "--allow-change", "optimizer.name", expect=2))
