"""A run that is stopped in any way, and resumed in a new process, is the run that was never stopped."""

import json
import shutil
import signal

import pytest

from support.devices import CPU, CPU_BF16, CUDA, CUDA_BF16, cases
from support.runner import (
    REPOSITORY,
    Run,
    assert_identical,
    assert_same_bytes,
    ckpt_train,
    error_line,
    setting,
    write_jsonl,
)
from support.tiny_models import FUSED_MODELS, TINY_MODELS, tiny_run

# Too many to finish, so that a signal always finds the run under way.
ENDLESS = {"train.steps": 100_000}


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    run = tiny_run(tmp_path_factory.mktemp("uninterrupted"), "t5")
    run.train()
    return run


@pytest.fixture
def stopped(tmp_path):
    run = tiny_run(tmp_path, "t5")
    run.train("--stop-after", 4)
    return run


def assert_stops_change_nothing(folder, model, device, settings, stops):
    whole, parted = (tiny_run(folder / name, model, device, settings) for name in ("whole", "parted"))
    whole.train()
    for step in stops:
        parted.train("--stop-after", step)
        assert len(parted.steps()) == parted.checkpoint_steps()[-1] == step
        assert not parted.model.exists()
    parted.train()
    assert_identical(parted, whole)
    fresh_peak, resumed_peak = (max(line["peak_device_bytes"] for line in run.steps()) for run in (whole, parted))
    assert resumed_peak <= 1.01 * fresh_peak


@pytest.mark.parametrize("model", ["t5", "gpt2"])
def test_a_stop_at_every_step(tmp_path, model):
    assert_stops_change_nothing(tmp_path, model, CPU, {}, stops=range(1, 9))


@pytest.mark.parametrize(
    ("device", "model"), cases([CPU_BF16], "flan") + cases([CUDA], "t5", "gpt2") + cases([CUDA_BF16], *FUSED_MODELS)
)
def test_stops_inside_warm_up_and_at_the_end_of_an_epoch(tmp_path, device, model):
    assert_stops_change_nothing(tmp_path, model, device, {}, stops=[1, 6])


@pytest.mark.parametrize(("device", "model"), cases([CPU], "t5") + cases([CUDA_BF16], "gpt2"))
def test_frozen_embeddings_and_no_dropout(tmp_path, device, model):
    settings = {"model.dropout": 0, "model.freeze": TINY_MODELS[model].embeddings}
    assert_stops_change_nothing(tmp_path, model, device, settings, stops=[4])


def test_frozen_random_weights_are_made_again(tmp_path):
    tiny = TINY_MODELS["gpt2"]
    settings = {"model.from": None, "model.architecture": tiny.architecture, "model.freeze": tiny.embeddings}
    assert_stops_change_nothing(tmp_path, "gpt2", CPU, settings, stops=[4])


def assert_goes_on_as_if_never_stopped(run, folder):
    last = len(run.steps()) + 2
    whole = tiny_run(folder, "t5", CPU, ENDLESS)
    for each in (run, whole):
        each.train("--stop-after", last)
    assert_identical(run, whole)


def test_sigterm_saves_and_asks_to_be_run_again(tmp_path):
    run = tiny_run(tmp_path / "signalled", "t5", CPU, ENDLESS)
    assert run.interrupt(3, signal.SIGTERM) == 75
    assert run.checkpoint_steps() == [len(run.steps())]
    assert_goes_on_as_if_never_stopped(run, tmp_path / "whole")


@pytest.mark.parametrize("every_steps", [1, 5, None], ids=["while-saving", "between-saves", "before-any-save"])
def test_sigkill(tmp_path, every_steps):
    run = tiny_run(tmp_path / "killed", "t5", CPU, ENDLESS | {"checkpoint.every_steps": every_steps})
    for further in (7, 4):
        assert run.interrupt(len(run.steps()) + further, signal.SIGKILL) == -signal.SIGKILL
    assert_goes_on_as_if_never_stopped(run, tmp_path / "whole")


def test_saving_evaluating_and_recomputing_may_change(tmp_path, stopped, uninterrupted):
    eval_rows = write_jsonl(tmp_path / "eval.jsonl", TINY_MODELS["t5"].rows(3, seed=1))
    changes = ["checkpoint.every_steps=2", f"data.eval={eval_rows}", "eval.every_steps=1", "memory.recompute=block"]
    stopped.train(*(word for change in changes for word in ("--set", change)))
    assert stopped.checkpoint_steps() == [8, 9]
    assert [line["step"] for line in stopped.evaluations()][-5:] == [5, 6, 7, 8, 9]
    assert_identical(stopped, uninterrupted)


def test_each_evaluation_is_logged_once(tmp_path):
    run = tiny_run(tmp_path, "t5", CPU, {"data.eval": tmp_path / "train.jsonl"})
    run.train("--stop-after", 3)
    run.train()
    assert [line["step"] for line in run.evaluations()] == [0, 3, 6, 9]


def test_a_moved_run_resumes_with_no_config(tmp_path, stopped, uninterrupted):
    moved = Run(tmp_path / "elsewhere", {})
    shutil.move(stopped.output, moved.output)
    ckpt_train("--resume", moved.output)
    assert_identical(moved, uninterrupted)
    assert not stopped.output.exists()


def test_a_run_that_format_version_1_stopped_goes_on(tmp_path):
    """Two ranks wrote it, and later-steps.json is how that build went on. Neither may ever be made anew."""
    fixture = REPOSITORY / "tests/checkpoint/fixtures/version-1-run"
    run = Run(tmp_path, {})
    shutil.copytree(fixture / "checkpoints", run.output / "checkpoints")
    ckpt_train("--resume", run.output, *setting(*(f"data.{key}={fixture}/rows.jsonl" for key in ("train", "eval"))))
    for line, expected in zip(run.steps(), json.loads((fixture / "later-steps.json").read_text()), strict=True):
        assert {key: line[key] for key in expected} == pytest.approx(expected, rel=1e-5)
    assert run.model.exists()


def test_the_resolved_config_resumes(stopped, uninterrupted):
    ckpt_train("--config", stopped.output / "config.json")
    assert_identical(stopped, uninterrupted)


def test_going_back_needs_a_new_output_dir(tmp_path, stopped):
    (earlier,) = stopped.checkpoints()
    stopped.train()
    assert "output_dir" in error_line(ckpt_train("--resume", earlier, expect=2))
    branch = Run(tmp_path / "branch", {})
    ckpt_train("--resume", earlier, "--set", f"output_dir={branch.output}")
    assert_same_bytes(branch.weights(), stopped.weights())


def test_a_finished_run_is_left_alone(uninterrupted):
    before = uninterrupted.files()
    uninterrupted.train()
    assert uninterrupted.files() == before


def assert_refused_until_allowed(run, key, *args):
    before = run.files()
    message = error_line(run.train(*args, expect=2))
    assert key in message
    assert "--allow-change" in message
    assert run.files() == before
    run.train(*args, "--allow-change", key)
    assert run.model.exists()


@pytest.mark.parametrize("change", ["optimizer.learning_rate=1e-4", "train.batch_size=6", "train.seed=1"])
def test_a_changed_setting_is_refused_by_name(stopped, change):
    assert_refused_until_allowed(stopped, change.partition("=")[0], "--set", change)


def test_a_changed_row_is_refused(stopped):
    rows = TINY_MODELS["t5"].rows(11)
    rows[7]["input_ids"].append(5)
    write_jsonl(stopped.settings["data.train"], rows)
    assert_refused_until_allowed(stopped, "data.train")


def test_changed_frozen_weights_are_refused(tmp_path):
    run = tiny_run(tmp_path, "t5", CPU, {"model.freeze": ["shared.weight"]})
    run.train("--stop-after", 4)
    base = TINY_MODELS["t5"].build()
    base.shared.weight.data[3, 3] += 1
    base.save_pretrained(run.settings["model.from"])
    assert "frozen" in error_line(run.train(expect=2))
