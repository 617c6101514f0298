"""Whatever becomes of the terminal and the log, a run keeps its work."""

import os
import signal
import subprocess

import pytest

from support.devices import CPU
from support.runner import BINARY, HANG_SECONDS, assert_identical, ckpt_train, error_line, wait_until
from support.tiny_models import tiny_run

ENDLESS = {"train.steps": 100_000}


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    run = tiny_run(tmp_path_factory.mktemp("undisturbed"), "gpt2")
    run.train()
    return run


@pytest.mark.parametrize("ranks", [1, 2])
def test_ctrl_c_on_a_pipeline_saves(tmp_path, ranks):
    run = tiny_run(tmp_path, "gpt2", CPU, ENDLESS)
    with subprocess.Popen(["tee", tmp_path / "log"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as tee:
        streams = {"stdout": tee.stdin, "stderr": tee.stdin}
        with run.under_way(2, "--nproc", ranks, start_new_session=True, **streams) as trainer:
            tee.terminate()
            tee.wait()
            os.killpg(trainer.pid, signal.SIGINT)
            assert trainer.wait(HANG_SECONDS) == 75
    assert run.checkpoint_steps() == [len(run.steps())]


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_log_that_nobody_reads_stops_nothing(tmp_path, undisturbed, ranks):
    run = tiny_run(tmp_path, "gpt2")
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as log:
        command = [BINARY, "--config", run.config, "--nproc", str(ranks)]
        subprocess.run(command, stdout=log, stderr=log, check=True, timeout=HANG_SECONDS)
    assert_identical(run, undisturbed)


@pytest.mark.parametrize("ranks", [1, 2])
def test_with_its_streams_closed_no_file_gets_the_log(tmp_path, undisturbed, ranks):
    run = tiny_run(tmp_path, "gpt2")
    run.train("--nproc", ranks, preexec_fn=lambda: os.closerange(0, 3))
    assert_identical(run, undisturbed)
    assert [path for path, content in run.files().items() if b" info: " in content] == []


def test_a_result_that_has_nowhere_to_go_is_an_error():
    assert "standard output" in error_line(ckpt_train("keys", expect=1, preexec_fn=lambda: os.close(1)))


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_terminal_that_hangs_up_saves(tmp_path, ranks):
    run = tiny_run(tmp_path, "gpt2", CPU, ENDLESS)
    ours, theirs = os.openpty()

    def take_terminal():
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        os.login_tty(theirs)

    with run.under_way(2, "--nproc", ranks, preexec_fn=take_terminal) as trainer:
        os.close(theirs)
        os.close(ours)
        assert trainer.wait(HANG_SECONDS) == 75
    assert run.checkpoint_steps() == [len(run.steps())]


@pytest.mark.parametrize("ranks", [1, 2])
def test_under_nohup_a_hang_up_is_ignored(tmp_path, ranks):
    run = tiny_run(tmp_path, "gpt2", CPU, ENDLESS)
    nohup = {"start_new_session": True, "preexec_fn": lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)}
    with run.under_way(2, "--nproc", ranks, **nohup) as trainer:
        os.killpg(trainer.pid, signal.SIGHUP)
        later = len(run.steps()) + 20
        wait_until(lambda: len(run.steps()) >= later or trainer.poll() is not None)
        assert trainer.poll() is None
    assert run.checkpoints() == []
