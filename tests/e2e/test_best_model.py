"""The best evaluation picks the final model and can end a run, whatever stops come between."""

import json
import shutil
import signal

import pytest

from support.devices import CPU
from support.runner import HANG_SECONDS, Run, assert_identical, assert_same_bytes, ckpt_train, error_line, write_jsonl
from support.tiny_models import TINY_MODELS, tiny_run


def overfitting_run(folder):
    """Half its evaluation rows are training rows, so the loss falls at first and then rises."""
    folder.mkdir(exist_ok=True)
    tiny = TINY_MODELS["gpt2"]
    settings = {
        "data.eval": write_jsonl(folder / "eval.jsonl", tiny.rows(11) + tiny.rows(9, seed=1)),
        "train.steps": 200,
        "optimizer.learning_rate": 0.02,
        "eval.every_steps": 2,
        "eval.best_metric": "loss",
        "eval.patience": 3,
        "checkpoint.keep": 1,
    }
    return tiny_run(folder, "gpt2", CPU, settings)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    run = overfitting_run(tmp_path_factory.mktemp("whole"))
    run.train()
    return run


def best_step(run):
    return min(run.evaluations()[1:], key=lambda line: line["eval_loss"])["step"]


def test_patience_ends_the_run_and_the_best_is_the_model(tmp_path, whole):
    best = best_step(whole)
    assert best > 2
    assert whole.checkpoint_steps() == [best, best + 6] == [best, len(whole.steps())]
    assert json.loads((whole.output / "summary.json").read_text())["best"]["step"] == best
    assert json.loads(ckpt_train("inspect", whole.output, "--verify").stdout)["best"]["step"] == best
    exported = Run(tmp_path, {})
    ckpt_train("export", whole.checkpoints()[0], "--to", exported.model)
    assert_same_bytes(whole.weights(), exported.weights())
    assert "finished" in whole.train().stderr


def test_the_best_and_patience_survive_a_stop_and_a_move(tmp_path, whole):
    run = overfitting_run(tmp_path / "first")
    run.train("--stop-after", best_step(whole) + 3)
    moved = Run(tmp_path / "moved", {})
    shutil.move(run.output, moved.output)
    ckpt_train("--resume", moved.output, "--nproc", 2)
    assert_identical(moved, whole)
    assert moved.evaluations() == whole.evaluations()


def test_other_evaluation_rows_are_refused_until_allowed_and_start_the_search_again(tmp_path, whole):
    run = overfitting_run(tmp_path)
    stop = best_step(whole) + 2
    run.train("--stop-after", stop)
    write_jsonl(run.settings["data.eval"], TINY_MODELS["gpt2"].rows(4, seed=7))
    assert "--allow-change data.eval" in error_line(run.train(expect=2))
    run.train("--allow-change", "data.eval")
    assert json.loads(ckpt_train("inspect", run.output).stdout)["best"]["step"] >= stop


def test_an_evaluation_that_a_signal_cuts_short_is_made_up(tmp_path):
    rows = write_jsonl(tmp_path / "eval.jsonl", TINY_MODELS["gpt2"].rows(5) * 600)
    settings = {"data.eval": rows, "train.steps": 2, "eval.every_steps": 1, "eval.best_metric": "loss"}
    run, whole = (tiny_run(tmp_path / name, "gpt2", CPU, settings) for name in ("cut", "whole"))
    with run.under_way(1) as trainer:
        trainer.send_signal(signal.SIGTERM)
        assert trainer.wait(HANG_SECONDS) == 75
    assert len(run.evaluations()) == len(run.steps()) == run.checkpoint_steps()[-1]
    for each in (run, whole):
        each.train()
    assert run.evaluations() == whole.evaluations()
    assert_identical(run, whole)
