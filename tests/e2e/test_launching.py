"""Jobs start under any launcher, and end cleanly whatever befalls a rank."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from support.devices import CPU, CUDA_BF16
from support.runner import (
    BINARY,
    HANG_SECONDS,
    LOOPBACK,
    assert_identical,
    ckpt_train,
    ending_of,
    error_line,
    free_port,
    gpu_count,
    machines,
    setting,
    slow_disk,
    wait_until,
)
from support.tiny_models import tiny_run

ENDLESS = {"train.steps": 100_000, "checkpoint.every_steps": 2}


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    run = tiny_run(tmp_path_factory.mktemp("alone"), "t5")
    run.train()
    return run


def torchrun(run, *options):
    command = [sys.executable, "-m", "torch.distributed.run", *map(str, options), "--no-python", BINARY]
    subprocess.run([*command, "--config", run.config], check=True, timeout=HANG_SECONDS, env=os.environ | LOOPBACK)


@pytest.mark.parametrize(("machines", "ranks_each"), [(1, 3), (2, 1)])
def test_torchrun(tmp_path, alone, machines, ranks_each):
    run = tiny_run(tmp_path, "t5")
    job = [
        "--nnodes",
        machines,
        "--nproc-per-node",
        ranks_each,
        "--master-addr",
        "127.0.0.1",
        "--master-port",
        free_port(),
    ]
    with ThreadPoolExecutor(machines) as pool:
        list(pool.map(lambda machine: torchrun(run, *job, "--node-rank", machine), range(machines)))
    assert_identical(run, alone)


def test_srun_variables(tmp_path, alone):
    run = tiny_run(tmp_path, "t5")
    job = {"SLURM_STEP_NUM_TASKS": "2", "SLURM_STEP_TASKS_PER_NODE": "2", "MASTER_PORT": str(free_port())}
    with ThreadPoolExecutor(2) as pool:
        places = [os.environ | job | {"SLURM_PROCID": rank, "SLURM_LOCALID": rank} for rank in "01"]
        leader, other = pool.map(lambda place: run.train(env=place), places)
    assert "2 ranks" in leader.stderr
    assert other.stderr == ""
    assert_identical(run, alone)


def test_a_pod_for_each_machine_starts_its_own_ranks(tmp_path, alone):
    run = tiny_run(tmp_path, "t5")
    pods = [
        os.environ | {name: value for name, value in place.items() if name != "LOCAL_RANK"} for place in machines(2)
    ]
    with ThreadPoolExecutor(2) as pool:
        leader, _ = pool.map(lambda pod: run.train("--nproc", 2, env=pod), pods)
    assert "4 ranks" in leader.stderr
    assert_identical(run, alone)


def test_more_ranks_than_memory_can_start(tmp_path):
    if psutil.virtual_memory().total >= 32 << 30:
        pytest.skip("this machine may have room for the most ranks that --nproc takes")
    assert "lower --nproc" in error_line(tiny_run(tmp_path, "t5").train("--nproc", 1024, expect=3))


def ranks_of(supervisor):
    return sorted(psutil.Process(supervisor.pid).children(), key=lambda process: process.pid)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def assert_resumes_exactly(run, folder):
    last = len(run.steps()) + 2
    whole = tiny_run(folder, "t5", CPU, ENDLESS | {"checkpoint.every_steps": None})
    whole.train("--stop-after", last)
    run.train("--nproc", 3, "--stop-after", last)
    assert_identical(run, whole)


@pytest.mark.parametrize(
    ("sent", "victim", "cause"),
    [
        (signal.SIGKILL, 1, "rank 1 was ended by SIGKILL"),
        (signal.SIGSTOP, 0, "train.stall_seconds"),
        (signal.SIGSTOP, 2, "train.stall_seconds"),
    ],
)
def test_a_dead_or_frozen_rank_ends_the_job(tmp_path, sent, victim, cause):
    run = tiny_run(tmp_path / "run", "t5", CPU, ENDLESS | {"train.stall_seconds": 600 if sent == signal.SIGKILL else 5})
    with run.under_way(5, "--nproc", 3, stderr=subprocess.PIPE) as supervisor:
        ranks = ranks_of(supervisor)
        ranks[victim].send_signal(sent)
        result = ending_of(supervisor)
    assert result.returncode == 1
    message = error_line(result)
    assert cause in message
    assert f"rank {victim} " in message or "holds the store" in message
    assert all(map(is_gone, ranks))
    assert_resumes_exactly(run, tmp_path / "whole")


def test_a_rank_that_lives_but_is_stuck_is_named(tmp_path):
    settings = {"data.eval": tmp_path / "train.jsonl", "eval.metrics": ["rouge"], "eval.max_new_tokens": 2}
    run = tiny_run(tmp_path, "t5", CPU, settings | {"train.stall_seconds": 5})
    # The leader stages its predictions there, and opening a pipe that nobody reads waits for ever.
    (run.output / "predictions").mkdir(parents=True)
    os.mkfifo(run.output / "predictions/.step-000003.jsonl.tmp")
    assert "the others wait for rank 0" in error_line(run.train("--nproc", 2, expect=1))


def test_a_config_from_a_pipe_sets_the_stall_time_too(tmp_path):
    run = tiny_run(tmp_path, "t5", CPU, ENDLESS | {"train.stall_seconds": 5})
    first, second = (os.environ | place for place in machines(2))
    with ThreadPoolExecutor() as pool, run.under_way(0, env=second) as frozen:
        piped = pool.submit(ckpt_train, "--config", "/dev/stdin", input=run.config.read_text(), env=first, expect=1)
        wait_until(lambda: run.steps() or piped.done())
        frozen.send_signal(signal.SIGSTOP)
        assert "train.stall_seconds (5)" in error_line(piped.result())


def test_a_slow_save_is_no_stall(tmp_path, alone):
    run = tiny_run(tmp_path, "t5", CPU, {"train.stall_seconds": 4, "checkpoint.every_steps": 4})
    result = run.train("--nproc", 2, env=slow_disk("step-000004.tmp/shard-00001.safetensors", 8))
    assert "slowed" in result.stdout
    assert_identical(run, alone)


def test_no_rank_outlives_its_supervisor(tmp_path):
    run = tiny_run(tmp_path, "t5", CPU, ENDLESS)
    with run.under_way(2, "--nproc", 2) as supervisor:
        ranks = ranks_of(supervisor)
        listening = [link.laddr.ip for rank in ranks for link in rank.net_connections() if link.status == "LISTEN"]
        supervisor.kill()
        wait_until(lambda: all(map(is_gone, ranks)))
    assert set(listening) == {"127.0.0.1"}


@pytest.mark.parametrize(
    ("sent", "receiver"), [(signal.SIGUSR1, "rank"), (signal.SIGTERM, "supervisor"), (signal.SIGINT, "group")]
)
def test_a_signal_to_anyone_saves_once_and_stops_all(tmp_path, sent, receiver):
    run = tiny_run(tmp_path / "run", "t5", CPU, ENDLESS | {"checkpoint.every_steps": None})
    with run.under_way(2, "--nproc", 2, start_new_session=True) as supervisor:
        os.kill(
            {"rank": ranks_of(supervisor)[1].pid, "supervisor": supervisor.pid, "group": -supervisor.pid}[receiver],
            sent,
        )
        assert supervisor.wait(HANG_SECONDS) == 75
    assert run.checkpoint_steps() == [len(run.steps())]
    assert_resumes_exactly(run, tmp_path / "whole")


def test_an_error_that_all_ranks_meet_is_shown_once(tmp_path):
    run = tiny_run(tmp_path, "t5")
    message = error_line(run.train("--nproc", 3, *setting("data.train=absent.jsonl"), expect=2))
    assert "absent.jsonl" in message
    assert "rank " in message
    assert not run.output.exists()


def test_with_no_supervisor_one_rank_that_fails_to_start_ends_the_other(tmp_path):
    run = tiny_run(tmp_path, "t5")
    first, second = (os.environ | place for place in machines(2))
    with ThreadPoolExecutor() as pool:
        healthy = pool.submit(run.train, env=first, expect=2)
        assert "rank 1: " in error_line(run.train(*setting("data.train=absent.jsonl"), env=second, expect=2))
        assert "error:" not in healthy.result().stderr


def test_with_no_supervisor_a_rank_killed_during_a_save_ends_the_other(tmp_path):
    run = tiny_run(
        tmp_path, "t5", CPU, {"train.steps": 100_000, "checkpoint.every_steps": 300, "train.stall_seconds": 1e6}
    )
    first, second = (slow_disk("shard-00001.safetensors", HANG_SECONDS) | place for place in machines(2))
    with ThreadPoolExecutor() as pool, run.under_way(0, env=second, stdout=subprocess.PIPE) as victim:
        survivor = pool.submit(run.train, env=first, expect=1)
        assert victim.stdout.readline() == "slowed\n"
        victim.kill()
        assert "lost contact" in error_line(survivor.result())
    assert run.checkpoints() == []


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_second_sigint_stops_at_once(tmp_path, ranks):
    run = tiny_run(tmp_path, "t5", CPU, {"train.steps": 100_000})
    with run.under_way(
        2, "--nproc", ranks, env=slow_disk("/metrics.jsonl", HANG_SECONDS), stdout=subprocess.PIPE
    ) as trainer:
        trainer.send_signal(signal.SIGINT)
        assert trainer.stdout.readline() == "slowed\n"
        trainer.send_signal(signal.SIGINT)
        assert trainer.wait(HANG_SECONDS) == -signal.SIGINT
    assert run.checkpoints() == []


def test_ranks_agree_on_saves_by_the_clock(tmp_path, alone):
    run = tiny_run(tmp_path, "t5", CPU, {"checkpoint.every_minutes": 1e-9, "checkpoint.keep": 9})
    run.train("--nproc", 2)
    assert run.checkpoint_steps() == list(range(1, 10))
    assert_identical(run, alone)


def test_damage_that_one_rank_meets_sends_all_back(tmp_path, alone):
    run = tiny_run(tmp_path, "t5", CPU, {"checkpoint.every_steps": 2})
    run.train("--nproc", 2, "--stop-after", 4)
    shard = run.checkpoints()[-1] / "shard-00001.safetensors"
    shard.write_bytes(shard.read_bytes()[:-4] + b"\xff" * 4)
    assert "falling back to step 2" in run.train("--nproc", 2).stderr
    assert_identical(run, alone)


def test_idle_ranks_are_pointed_out(tmp_path):
    run = tiny_run(tmp_path, "t5", CPU, {"train.micro_batch_size": None})
    run.train("--stop-after", 1)
    assert "--allow-change train.micro_batch_size" in run.train("--nproc", 2, "--stop-after", 2).stderr
    assert "micro-batches of 2" in run.train("--nproc", 2, "--allow-change", "train.micro_batch_size").stderr


@pytest.mark.gpu
@pytest.mark.emulated
def test_more_ranks_than_gpus(tmp_path):
    run = tiny_run(tmp_path, "t5", CUDA_BF16)
    assert "more ranks than GPUs" in error_line(run.train("--nproc", gpu_count() + 1, expect=2))
