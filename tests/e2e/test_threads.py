"""A rank computes on the cores that it is given, and shares them with other programs."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.devices import CPU
from support.runner import BINARY, ckpt_train, machines
from support.tiny_models import tiny_run


@pytest.mark.parametrize(
    ("given", "spins"), [({}, 300), ({"GOMP_SPINCOUNT": "5000"}, 5000), ({"OMP_WAIT_POLICY": "passive"}, 0)]
)
def test_waiting_threads_soon_sleep_unless_the_user_says_otherwise(monkeypatch, given, spins):
    for name in ("GOMP_SPINCOUNT", "OMP_WAIT_POLICY"):
        monkeypatch.delenv(name, raising=False)
    shown = ckpt_train("--version", env=os.environ | given | {"OMP_DISPLAY_ENV": "verbose"}).stderr
    assert f"GOMP_SPINCOUNT = '{spins}'" in shown


def threads_on_eight_cores(folder, bindings):
    """What "auto" gives to ranks of one machine that are bound so. To each, a shim makes its binding eight cores."""
    run = tiny_run(folder, "t5", CPU, {"train.threads": "auto", "train.steps": 1})
    count = len(bindings)
    shim = {"LD_PRELOAD": str(BINARY.with_name("libmany_cores.so"))}

    def start(rank, place):
        os.sched_setaffinity(0, bindings[rank])  # Of this thread alone, from which the rank inherits it.
        here = {"NCCL_HOSTID": "machine", "LOCAL_RANK": str(rank), "LOCAL_WORLD_SIZE": str(count)}
        run.train(env=os.environ | shim | place | here)

    with ThreadPoolExecutor(count) as pool:
        list(pool.map(start, range(count), machines(count)))
    return json.loads((run.output / "config.json").read_text())["train"]["threads"]


def test_only_cores_that_ranks_share_are_divided(tmp_path):
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        pytest.skip("there is one core")
    assert threads_on_eight_cores(tmp_path / "shared", [cores[:2], cores[:2]]) == 4
    assert threads_on_eight_cores(tmp_path / "bound", [cores[:1], cores[1:2]]) == 8
