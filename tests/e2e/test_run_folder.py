"""What people and file systems do to a run's folder costs it no work, and never mixes two runs."""

import os
import shutil
import signal
import subprocess

import pytest

from support.devices import CPU
from support.runner import (
    HANG_SECONDS,
    assert_identical,
    broken_flock,
    ending_of,
    error_line,
    slow_disk,
    wait_until,
    warnings_of,
)
from support.tiny_models import tiny_run

ENDLESS = {"train.steps": 100_000}


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    run = tiny_run(tmp_path_factory.mktemp("undisturbed"), "gpt2")
    run.train()
    return run


def save_as_an_editor_does(path):
    shutil.copy(path, path.with_name("edited")).replace(path)


def rotate(path):
    path.rename(path.with_name("metrics.1"))
    path.touch()


@pytest.mark.parametrize("mishap", [os.remove, save_as_an_editor_does, rotate])
def test_a_log_that_is_removed_or_replaced_loses_no_line(tmp_path, mishap):
    run = tiny_run(tmp_path, "gpt2", CPU, ENDLESS)
    with run.under_way(3, stderr=subprocess.PIPE) as trainer:
        trainer.send_signal(signal.SIGSTOP)
        mishap(run.output / "metrics.jsonl")
        trainer.send_signal(signal.SIGCONT)
        trainer.terminate()
        result = ending_of(trainer)
    assert result.returncode == 75
    (saved,) = run.checkpoint_steps()
    assert [line["step"] for line in run.steps()] == list(range(1, saved + 1))
    (warning,) = warnings_of(result)
    assert "metrics.jsonl" in warning


def test_logs_that_cannot_be_written_block_no_save(tmp_path):
    settings = {"data.eval": tmp_path / "train.jsonl", "eval.metrics": ["rouge"], "eval.max_new_tokens": 1}
    run = tiny_run(tmp_path, "t5", CPU, ENDLESS | settings)
    run.output.mkdir()
    (run.output / "predictions").touch()
    with run.under_way(4, stderr=subprocess.PIPE) as trainer:
        trainer.send_signal(signal.SIGSTOP)
        shutil.rmtree(run.output / "tensorboard")
        (run.output / "metrics.jsonl").unlink()
        (run.output / "metrics.jsonl").mkdir()
        trainer.send_signal(signal.SIGCONT)
        trainer.terminate()
        result = ending_of(trainer)
    assert result.returncode == 75
    assert len(run.checkpoints()) == 1
    assert any((run.output / "tensorboard").iterdir())
    assert all(any(name in line for line in warnings_of(result)) for name in ("predictions", "metrics.jsonl"))


@pytest.mark.parametrize(("ranks", "flock"), [(1, None), (2, None), (1, "fail"), (1, "noop")])
def test_a_run_that_has_lost_its_folder_writes_nothing_there(tmp_path, undisturbed, ranks, flock):
    environment = broken_flock(flock) if flock else os.environ
    old = tiny_run(tmp_path, "gpt2", CPU, ENDLESS | {"train.seed": 7})
    with old.under_way(2, "--nproc", ranks, env=environment, stderr=subprocess.PIPE, start_new_session=True) as trainer:
        os.killpg(trainer.pid, signal.SIGSTOP)
        if not flock:
            shutil.rmtree(old.output)
        new = tiny_run(tmp_path, "gpt2")
        assert len(warnings_of(new.train(env=environment))) == (flock == "fail")
        before = new.files()
        os.killpg(trainer.pid, signal.SIGCONT)
        result = ending_of(trainer)
    assert result.returncode == 1
    assert "taken over by another run" in error_line(result)
    # With no lock, the old run may have been stopped between its check and a line of its logs.
    assert new.files().keys() == before.keys()
    assert_identical(new, undisturbed)


def test_a_save_under_way_is_not_committed_to_another_run(tmp_path):
    run = tiny_run(tmp_path, "gpt2")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with run.under_way(0, "--stop-after", 2, env=slow_disk("shard-00000.safetensors", 0), **pipes) as trainer:
        assert trainer.stdout.readline() == "slowed\n"
        (run.output / ".lock").write_text("another run's name\n")
        result = ending_of(trainer)
    assert "taken over by another run" in error_line(result)
    assert list((run.output / "checkpoints").iterdir()) == []


@pytest.mark.parametrize("folder_exists", [False, True])
def test_a_slow_starter_leaves_the_folder_to_a_run_that_has_saved_meanwhile(tmp_path, folder_exists):
    run = tiny_run(tmp_path, "gpt2")
    if folder_exists:
        run.output.mkdir()
    held = slow_disk(".incomplete/tokens", 0) | {"CKPT_TOKEN_CACHE": str(tmp_path / "tokens")}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with run.under_way(0, "--set", "train.seed=7", env=held, **pipes) as slow:
        assert slow.stdout.readline() == "slowed\n"
        run.train("--stop-after", 2, env=broken_flock("noop"))
        before = run.files()
        assert "another run has saved in" in error_line(ending_of(slow))
    assert run.files() == before


def test_a_lock_file_that_is_removed_comes_back(tmp_path):
    run = tiny_run(tmp_path, "gpt2", CPU, ENDLESS)
    lock = run.output / ".lock"
    with run.under_way(2) as trainer:
        lock.unlink()
        wait_until(lambda: (lock.exists() and lock.stat().st_size) or trainer.poll() is not None)
        assert "another run is using" in error_line(run.train(expect=2))
        trainer.terminate()
        assert trainer.wait(HANG_SECONDS) == 75


def test_leftovers_go_before_the_disk_is_measured(tmp_path, undisturbed):
    run = tiny_run(tmp_path, "gpt2")
    run.train("--stop-after", 2)
    leftovers = [run.output / name for name in ("checkpoints/.step-000005.tmp", ".model.tmp", ".model.old")]
    for leftover in leftovers:
        leftover.mkdir()
        (leftover / "part").write_bytes(bytes(2_000_000))
    disk = slow_disk("none", 0) | {"DISK_FOLDER": str(run.output)}
    assert "free some space" in error_line(run.train(env=disk | {"DISK_BYTES": "200000"}, expect=1))
    for leftover in leftovers:
        leftover.mkdir()
        (leftover / "part").write_bytes(bytes(2_000_000))
    assert warnings_of(run.train(env=disk | {"DISK_BYTES": "2000000"})) == []
    assert_identical(run, undisturbed)


def test_a_place_that_no_save_could_use_is_refused_before_step_1(tmp_path):
    run = tiny_run(tmp_path, "gpt2")
    run.output.mkdir()
    (run.output / "checkpoints").symlink_to(tmp_path / "unmounted")
    assert "no checkpoint could be saved" in error_line(run.train(expect=2))
    assert run.steps() == []
