"""A run's resident memory follows its plan, and "auto" plans within what the process may take."""

import random
import re
import resource
import subprocess
from pathlib import Path

import pytest

from support.devices import CPU, device_settings
from support.runner import BINARY, HANG_SECONDS, Run, error_line, warnings_of, write_jsonl
from support.tiny_models import GPT2, T5, VOCABULARY, tiny_run

pytestmark = pytest.mark.with_cuda

MIB = 1 << 20
# What docs/memory.md says that the process takes besides 110% of its plan.
FIXED_BYTES = 640 * MIB

WIDE_T5 = T5 | {"d_model": 64, "d_ff": 256, "num_heads": 4, "d_kv": 16, "num_layers": 2}


def run_on_rows(folder, lengths, settings):
    """Each row has a source of that length, and a target of a quarter."""
    draw = random.Random(0)
    rows = [
        {
            "input_ids": draw.choices(range(VOCABULARY), k=length),
            "labels": draw.choices(range(VOCABULARY), k=length // 4),
        }
        for length in lengths
    ]
    folder.mkdir(exist_ok=True)
    defaults = {
        "model.architecture": WIDE_T5,
        "data.train": write_jsonl(folder / "train.jsonl", rows),
        "data.max_source_length": max(lengths),
        "data.max_target_length": max(lengths),
    }
    return Run(folder, defaults | device_settings(CPU) | settings)


def resident_peaks(run):
    return [line["peak_host_bytes"] for line in run.steps()]


def assert_within_plan(run):
    assert resident_peaks(run)[-1] <= 1.1 * run.plan()["device"]["total"] + FIXED_BYTES


def test_ragged_steps_stay_within_the_plan_and_do_not_creep(tmp_path):
    lengths = random.Random(1).choices(range(4, 400), k=1000)
    run = run_on_rows(tmp_path, lengths, {"train.steps": 250, "train.batch_size": 4, "memory.recompute": "none"})
    run.train()
    assert_within_plan(run)
    peaks = resident_peaks(run)
    assert peaks[-1] - peaks[125] < 32 * MIB


def test_a_long_row_stays_within_the_plan(tmp_path):
    """The feed-forward parts are so wide that the plan outweighs the allowance beside it."""
    settings = {"train.steps": 2, "train.batch_size": 1, "memory.recompute": "none"}
    run = run_on_rows(tmp_path, [2048], settings | {"model.architecture": WIDE_T5 | {"d_ff": 24576}})
    run.train()
    assert run.peak_bytes() > FIXED_BYTES
    assert_within_plan(run)


def train_under(run, limit, size, *args):
    def set_limit():
        resource.setrlimit(limit, (size, size))

    command = [BINARY, "--config", run.config, *args]
    return subprocess.run(command, preexec_fn=set_limit, capture_output=True, text=True, timeout=HANG_SECONDS)


def size_of_an_idle_run(folder, label):
    with tiny_run(folder, "t5", CPU, {"train.steps": 100_000}).under_way(1) as trainer:
        return int(re.search(rf"{label}:\s*(\d+)", Path(f"/proc/{trainer.pid}/status").read_text())[1]) * 1024


@pytest.mark.parametrize(
    ("limit", "label", "room"),
    [(resource.RLIMIT_AS, "VmSize", 1900 * MIB), (resource.RLIMIT_DATA, "VmData", 1200 * MIB)],
)
def test_what_auto_accepts_under_ulimit_finishes(tmp_path, limit, label, room):
    idle = size_of_an_idle_run(tmp_path / "idle", label)
    deep = {
        "model.architecture": WIDE_T5 | {"num_layers": 12, "d_ff": 8192},
        "train.micro_batch_size": 1,
        "train.batch_size": 1,
    }
    run = run_on_rows(tmp_path / "run", [2048], deep | {"train.steps": 1, "checkpoint.every_steps": 1})

    refused = train_under(run, limit, idle + 300 * MIB)
    assert refused.returncode == 3
    assert "the smallest that would do" in error_line(refused)
    assert "`ulimit -v` or `ulimit -d` is set low" in error_line(refused)

    too_hopeful = train_under(run, limit, idle + 300 * MIB, "--set", "memory.budget=64GiB")
    assert too_hopeful.returncode == 3
    assert "lower the memory budgets" in warnings_of(too_hopeful)[0]

    result = train_under(run, limit, idle + room)
    assert (result.returncode, warnings_of(result)) == (0, []), result.stderr
    assert "recompute none" not in result.stderr
    assert run.model.exists()


def test_the_peak_is_the_runs_own_and_not_its_launchers(tmp_path):
    ballast = b"x" * (FIXED_BYTES + 128 * MIB)
    run = tiny_run(tmp_path, "t5")
    # A preexec_fn forces a real fork, whose child starts with this process's resident size.
    run.train(preexec_fn=lambda: None)
    assert 0 < resident_peaks(run)[-1] < len(ballast)


def test_the_snapshot_is_taken_only_for_a_periodic_save_that_is_to_come(tmp_path):
    settings = {
        "model.architecture": GPT2 | {"n_embd": 768, "n_layer": 2},
        "data.train": write_jsonl(tmp_path / "train.jsonl", [{"input_ids": [5, 6, 7]}]),
        "train.steps": 11,
        "checkpoint.every_steps": 6,
    }
    run = Run(tmp_path, settings | device_settings(CPU))
    run.train("--stop-after", 7)
    run.train()
    snapshot = run.plan()["host"]["total"]
    assert snapshot > 128 * MIB
    peaks = resident_peaks(run)
    assert peaks[6] - peaks[0] > snapshot / 2
    assert peaks[10] - peaks[7] < snapshot / 2
