"""Ranks on several machines meet again after each restart, and name those that never come."""

import os
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import psutil
import pytest
from torch.distributed import TCPStore

from benchmark.namespaces import INTERFACE
from support.devices import CPU
from support.network import two_hosts
from support.runner import (
    BINARY,
    HANG_SECONDS,
    assert_identical,
    error_line,
    machines,
    slow_disk,
    wait_until,
    warnings_of,
)
from support.tiny_models import tiny_run

# Far above the deadlines that the tests set, and below the five minutes after which LibTorch gives up by itself.
MEETING_HANG_SECONDS = 120


def starts_file(run, host):
    """Has a line for each worker that the host's agent starts, with the restart count that it is given."""
    return run.config.with_name(f"starts-{host.address}")


@contextmanager
def torchrun_agent(run, host, first):
    options = {
        "--nnodes": 2,
        "--nproc-per-node": 1,
        "--max-restarts": 2,
        "--rdzv-backend": "c10d",
        "--rdzv-endpoint": f"{first.address}:29400",
        # Both hosts have one name, which stands for loopback, so torchrun can work out neither of these.
        "--rdzv-conf": f"is_host={host == first}",
        "--local-addr": host.address,
        "--log-dir": run.config.parent / "torchrun",
    }
    torchrun = [sys.executable, "-m", "torch.distributed.run", *(f"{name}={value}" for name, value in options.items())]
    note_start = ["sh", "-c", 'echo "$TORCHELASTIC_RESTART_COUNT" >>"$0"; exec "$@"', starts_file(run, host)]
    command = host.command(*torchrun, "--no-python", *note_start, BINARY, "--config", run.config)
    with psutil.Popen(command, env=os.environ | {"GLOO_SOCKET_IFNAME": INTERFACE}) as agent:
        try:
            yield agent
        finally:
            if agent.poll() is None:
                # Workers have sessions of their own, and would outlive the agent.
                agent.suspend()
                for process in [*agent.children(), agent]:
                    process.kill()


def test_a_job_survives_a_killed_worker_on_either_machine(tmp_path):
    settings = {"train.steps": 200, "checkpoint.every_steps": 4}
    run, whole = (tiny_run(tmp_path / name, "t5", CPU, settings) for name in ("killed", "whole"))
    with two_hosts() as hosts, ExitStack() as stack:
        agents = [stack.enter_context(torchrun_agent(run, host, hosts[0])) for host in hosts]

        def await_step(step):
            wait_until(lambda: len(run.steps()) >= step or any(agent.poll() is not None for agent in agents))
            assert [agent.poll() for agent in agents] == [None, None]

        for agent in agents:
            await_step(len(run.steps()) + 10)
            (worker,) = agent.children()
            worker.kill()
        assert [agent.wait(HANG_SECONDS) for agent in agents] == [0, 0]
    # An agent counts only its own workers' failures. Though the counts then differ, each kill costs just one restart.
    restart_counts = [starts_file(run, host).read_text().split() for host in hosts]
    assert [len(counts) for counts in restart_counts] == [3, 3], restart_counts
    whole.train()
    assert_identical(run, whole)


def test_a_save_that_torchrun_would_not_wait_for_is_warned_of(tmp_path):
    run = tiny_run(tmp_path, "t5")
    worker = machines(1)[0] | {"TORCHELASTIC_RUN_ID": "job"}
    assert warnings_of(run.train("--stop-after", 1, env=os.environ | worker)) == []
    (warning,) = warnings_of(run.train("--stop-after", 2, env=slow_disk("shard-00000.safetensors", 30) | worker))
    assert "torchrun kills its workers 30s after a signal" in warning


@contextmanager
def store_of_a_launcher():
    """Serves the store as a torchrun agent does, and gives the variables that tell a rank so."""
    listener = socket.create_server(("127.0.0.1", 0))
    address = listener.getsockname()
    store = TCPStore(*address, is_master=True, wait_for_workers=False, master_listen_fd=listener.detach())
    yield {"MASTER_PORT": str(store.port), "TORCHELASTIC_USE_AGENT_STORE": "True", "TORCHELASTIC_RESTART_COUNT": "0"}


@pytest.mark.parametrize(
    ("server", "size", "present", "deadline", "named"),
    [
        pytest.param("rank 0", 3, [0], 1, "ranks 1, 2 have", id="rank 0 alone"),
        pytest.param("rank 0", 2, [1], 1, "rank 0 has", id="no rank 0 and so no store"),
        pytest.param("launcher", 2, [1], 1, "rank 0 has", id="a store but no rank 0"),
        pytest.param("launcher", 3, [0, 2], 10, "rank 1 has", id="one of three is missing"),
    ],
)
def test_a_rank_that_never_arrives_is_named(tmp_path, server, size, present, deadline, named):
    run = tiny_run(tmp_path, "t5", CPU, {"train.stall_seconds": deadline})
    places = machines(size)
    with ExitStack() as stack:
        store = stack.enter_context(store_of_a_launcher()) if server == "launcher" else {}
        ranks = [
            stack.enter_context(run.under_way(0, env=os.environ | places[rank] | store, stderr=subprocess.PIPE))
            for rank in present
        ]
        logs = [rank.communicate(timeout=MEETING_HANG_SECONDS)[1] for rank in ranks]
    assert [rank.returncode for rank in ranks] == [1] * len(present), logs
    message = error_line(subprocess.CompletedProcess([], 1, "", logs[0]))
    assert f"{named} not arrived within train.stall_seconds ({deadline})" in message
    assert not run.output.exists()
