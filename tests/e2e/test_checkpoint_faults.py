"""Damaged checkpoints, failed saves and pruning never cost a run its last good state."""

import os
import resource
import shutil
import signal

import pytest

from support.devices import CPU
from support.runner import Run, assert_identical, assert_same_bytes, ckpt_train, error_line
from support.tiny_models import tiny_run


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    run = tiny_run(tmp_path_factory.mktemp("uninterrupted"), "gpt2")
    run.train()
    return run


@pytest.fixture
def stopped(tmp_path):
    run = tiny_run(tmp_path, "gpt2", CPU, {"checkpoint.every_steps": 2})
    run.train("--stop-after", 4)
    assert run.checkpoint_steps() == [2, 4]
    return run


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) * 3 // 4] ^= 1
    path.write_bytes(content)


def truncate(path):
    os.truncate(path, path.stat().st_size // 2)


@pytest.mark.parametrize("damage", [flip_a_bit, truncate, os.remove])
@pytest.mark.parametrize("file", ["manifest.json", "*.safetensors"])
def test_a_damaged_newest_checkpoint_is_passed_over_loudly(stopped, uninterrupted, file, damage):
    damage(next(stopped.checkpoints()[-1].glob(file)))
    assert "step-000004" in stopped.train().stderr
    assert_identical(stopped, uninterrupted)


def test_a_damaged_checkpoint_that_is_named_is_an_error(tmp_path, stopped):
    newest = stopped.checkpoints()[-1]
    flip_a_bit(next(newest.glob("*.safetensors")))
    assert newest.name in error_line(ckpt_train("--resume", newest, expect=2))
    assert newest.name in error_line(ckpt_train("export", newest, "--to", tmp_path / "export", expect=2))
    assert not (tmp_path / "export").exists()


def test_a_run_never_starts_again_silently(stopped):
    for checkpoint in stopped.checkpoints():
        truncate(checkpoint / "manifest.json")
    before = stopped.files()
    assert "checkpoints" in error_line(stopped.train(expect=2))
    assert stopped.files() == before


def test_a_failed_write_ends_the_run_and_prunes_nothing(stopped, uninterrupted):
    def limit_file_size():
        # Room for the log but not for the weights. With the signal ignored, a write fails as on a full disk.
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    result = stopped.train("--set", "checkpoint.keep=1", expect=1, preexec_fn=limit_file_size)
    assert str(stopped.output / "checkpoints") in error_line(result)
    assert stopped.checkpoint_steps() == [2, 4]
    stopped.train()
    assert_identical(stopped, uninterrupted)


def test_pruning_goes_by_step_and_not_by_time(tmp_path):
    settings = {"train.steps": 11, "checkpoint.every_steps": 1, "checkpoint.keep": 3}
    run = tiny_run(tmp_path, "gpt2", CPU, settings)
    run.train("--stop-after", 10)
    for age, checkpoint in enumerate(run.checkpoints()):
        os.utime(checkpoint, (1e9 - age, 1e9 - age))
    run.train()
    assert run.checkpoint_steps() == [9, 10, 11]


def test_a_checkpoint_alone_is_enough_to_resume(tmp_path, stopped, uninterrupted):
    copy = shutil.copytree(stopped.checkpoints()[-1], tmp_path / "copy")
    shutil.rmtree(stopped.output)
    resumed = Run(tmp_path / "resumed", {})
    ckpt_train("--resume", copy, "--set", f"output_dir={resumed.output}")
    assert_same_bytes(resumed.weights(), uninterrupted.weights())
