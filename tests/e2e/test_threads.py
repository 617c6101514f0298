"""A rank computes on the cores that it is given, and shares them with other programs."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from support.devices import CPU
from support.runner import BINARY, HANG_SECONDS, machines, wait_until
from support.tiny_models import tiny_run

CORES = sorted(os.sched_getaffinity(0))[:2]

pytestmark = pytest.mark.skipif(len(CORES) < 2, reason="there is one core")


def thread_names(process):
    names = []
    for name in Path(f"/proc/{process.pid}/task").glob("*/comm"):
        with suppress(OSError):  # The thread has just ended.
            names.append(name.read_text().strip())
    return names


@pytest.mark.skipif(not Path("/proc/self/schedstat").exists(), reason="the kernel counts no waits for a core")
def test_spinning_is_throttled_while_the_cores_are_contended(tmp_path):
    run = tiny_run(tmp_path, "t5", CPU, {"train.threads": 2, "train.steps": 100_000})
    bound = {"preexec_fn": lambda: os.sched_setaffinity(0, CORES)}
    with run.under_way(1, **bound) as trainer, ExitStack() as neighbours:
        for _ in CORES:
            busy = neighbours.enter_context(subprocess.Popen(["yes"], stdout=subprocess.DEVNULL, **bound))
            neighbours.callback(busy.kill)
        wait_until(lambda: "spin throttle" in thread_names(trainer))
        trainer.terminate()
        assert trainer.wait(HANG_SECONDS) == 75


def threads_on_eight_cores(folder, bindings):
    """What "auto" gives to ranks of one machine that are bound so. To each, a shim makes its binding eight cores."""
    run = tiny_run(folder, "t5", CPU, {"train.threads": "auto"})
    count = len(bindings)
    shim = {"LD_PRELOAD": str(BINARY.with_name("libmany_cores.so"))}

    def start(rank, place):
        os.sched_setaffinity(0, bindings[rank])  # Of this thread alone, from which the rank inherits it.
        here = {"NCCL_HOSTID": "machine", "LOCAL_RANK": str(rank), "LOCAL_WORLD_SIZE": str(count)}
        run.train("--stop-after", 1, env=os.environ | shim | place | here)

    with ThreadPoolExecutor(count) as pool:
        list(pool.map(start, range(count), machines(count)))
    return json.loads((run.output / "config.json").read_text())["train"]["threads"]


def test_only_cores_that_ranks_share_are_divided(tmp_path):
    quotas = [Path("/sys/fs/cgroup", name) for name in ("cpu.max", "cpu/cpu.cfs_quota_us")]
    if any(quota.exists() and quota.read_text()[0].isdigit() for quota in quotas):
        pytest.skip("a CPU quota decides the threads here")
    assert threads_on_eight_cores(tmp_path / "shared", [CORES, CORES]) == 4
    assert threads_on_eight_cores(tmp_path / "bound", [CORES[:1], CORES[1:]]) == 8
