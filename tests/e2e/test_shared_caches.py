"""Processes share the token cache and the Hub cache without working locks, and a damaged entry changes no run."""

import json
import os
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from support.devices import CPU
from support.mock_hub import MockHub
from support.runner import (
    BINARY,
    HANG_SECONDS,
    assert_identical,
    broken_flock,
    ckpt_train,
    ending_of,
    error_line,
    machines,
    slow_disk,
    warnings_of,
    write_jsonl,
)
from support.tiny_models import TINY_MODELS, tiny_run

MODEL = "owner/model"
ROWS = "owner/rows"
DAY_SECONDS = 24 * 3600
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    run = tiny_run(tmp_path_factory.mktemp("reference"), "gpt2", CPU)
    run.train()
    return run


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CKPT_TOKEN_CACHE", str(tmp_path / "tokens"))
    return tmp_path / "tokens"


def slow_to_stage(mode):
    """An environment without working locks, in which a process waits before it adds its tokens to the cache."""
    broken, slow = broken_flock(mode), slow_disk(".incomplete/tokens", 2)
    return broken | slow | {"LD_PRELOAD": f"{broken['LD_PRELOAD']}:{slow['LD_PRELOAD']}"}


@contextmanager
def held_while_staging(mode, *args):
    """A process that is stopped with its tokens written, just before it would add them to the cache."""
    with subprocess.Popen([BINARY, *args], env=slow_to_stage(mode), text=True, **PIPES) as process:
        try:
            assert process.stdout.readline() == "slowed\n"
            process.send_signal(signal.SIGSTOP)
            yield process
        finally:
            process.kill()


def let_finish(process):
    process.send_signal(signal.SIGCONT)
    result = ending_of(process)
    assert result.returncode == 0, result.stderr
    return result


def entry_files(cache):
    """Each file's inode, time and content, which stay the same unless it is replaced or written to."""
    (summary,) = cache.glob("*/summary")
    files = summary.parent.iterdir()
    return {file.name: (file.stat().st_ino, file.stat().st_mtime_ns, file.read_bytes()) for file in files}


def staged(cache):
    return sorted((cache / "staging").iterdir())


@pytest.mark.parametrize("mode", ["fail", "noop"])
def test_the_first_entry_to_be_written_stays(reference, cache, mode):
    plan = ["plan", "--config", reference.config, "--json"]
    with held_while_staging(mode, *plan) as slower:
        (its_staging,) = staged(cache)
        quicker = ckpt_train(*plan, env=broken_flock(mode))
        assert staged(cache) == [its_staging]
        first = entry_files(cache)
        results = [quicker, let_finish(slower)]
    assert entry_files(cache) == first
    assert staged(cache) == []
    for result in results:
        assert json.loads(result.stdout)
        assert ["cannot lock files in" in line for line in warnings_of(result)] == [True] * (mode == "fail")


@pytest.mark.parametrize("mode", ["fail", "noop"])
def test_two_runs_share_both_caches(tmp_path, reference, cache, monkeypatch, mode):
    sources = {"model.from": MODEL, "data.train": f"hf://datasets/{ROWS}/train.jsonl"}
    runs = [tiny_run(tmp_path / name, "gpt2", CPU, sources) for name in "ab"]
    base = reference.settings["model.from"]
    together = threading.Barrier(len(runs), timeout=HANG_SECONDS)

    def download_together(request):
        if request.method == "GET" and (request.to_storage or request.target.endswith("train.jsonl")):
            together.wait()

    with MockHub() as hub, ThreadPoolExecutor(len(runs)) as pool:
        hub.commit(MODEL, {file.name: file.read_bytes() for file in base.iterdir()}, model=True)
        hub.commit(ROWS, {"train.jsonl": reference.settings["data.train"].read_bytes()})
        hub.intercept = download_together
        for name, value in hub.environment(tmp_path).items():
            monkeypatch.setenv(name, value)
        results = list(pool.map(lambda run: run.train(env=slow_to_stage(mode)), runs))

    for run, result in zip(runs, results, strict=True):
        assert_identical(run, reference)
        assert sum("cannot lock files in" in line for line in warnings_of(result)) == (mode == "fail")
    assert len(list(cache.glob("*/summary"))) == 1
    assert list(tmp_path.rglob("*.incomplete")) == []


def test_what_killed_processes_were_writing_goes_in_time(reference, cache):
    with held_while_staging("noop", "plan", "--config", reference.config):
        assert len(staged(cache)) == 1
    # From other machines. Only the files in a folder show that its writer lives.
    live, dead = (cache / "staging" / f"key.{machine}-1-0.incomplete" for machine in ("live", "dead"))
    for folder in (live, dead):
        folder.mkdir()
        (folder / "tokens").write_bytes(b"some")
    for path in (live, dead, dead / "tokens"):
        os.utime(path, (time.time() - 2 * DAY_SECONDS,) * 2)
    reference.plan()
    assert staged(cache) == [live]


def test_zeroed_tokens_are_repaired_with_one_warning(tmp_path, reference, cache):
    run = tiny_run(tmp_path / "run", "gpt2", CPU)
    assert warnings_of(run.train("--stop-after", 2)) == []
    (tokens,) = cache.glob("*/tokens")
    whole = tokens.read_bytes()
    tokens.write_bytes(whole[:40] + bytes(40) + whole[80:])
    (warning,) = warnings_of(run.train())
    assert "is damaged; tokenising data.train again" in warning
    assert tokens.read_bytes() == whole
    assert_identical(run, reference)


def test_tokens_that_are_zeroed_under_one_rank_never_reach_it(tmp_path, reference, cache):
    run = tiny_run(tmp_path / "run", "gpt2", CPU)
    first, second = machines(2)
    # The leader has a cache of its own, and pauses when both ranks have loaded their rows.
    pausing = slow_disk("output/.config.json.tmp", 2) | first | {"CKPT_TOKEN_CACHE": str(tmp_path / "other")}
    with run.under_way(0, env=pausing, **PIPES) as leader, run.under_way(0, env=os.environ | second, **PIPES) as other:
        assert leader.stdout.readline() == "slowed\n"
        leader.send_signal(signal.SIGSTOP)
        (tokens,) = cache.glob("*/tokens")
        with tokens.open("r+b") as file:
            file.write(bytes(tokens.stat().st_size))
        assert warnings_of(let_finish(leader)) == []
        (warning,) = warnings_of(let_finish(other))
    assert "is damaged; tokenising data.train again" in warning
    assert_identical(run, reference)


@pytest.mark.parametrize(("split", "ranks"), [("train", 2), ("eval", 1)])
def test_a_repair_that_fails_costs_no_step(tmp_path, cache, split, ranks):
    held_out = write_jsonl(tmp_path / "eval.jsonl", TINY_MODELS["gpt2"].rows(2, seed=1))
    settings = {"train.steps": 100_000, "data.eval": held_out, "eval.every_steps": 3}
    run, whole = (tiny_run(tmp_path / name, "gpt2", CPU, settings) for name in ("run", "whole"))
    source = run.settings[f"data.{split}"]
    rows = source.read_text()
    with run.under_way(2, "--nproc", ranks, **PIPES) as trainer:
        source.write_text(rows + rows)
        smaller, larger = sorted(cache.glob("*/tokens"), key=lambda tokens: tokens.stat().st_size)
        with (smaller if split == "eval" else larger).open("r+b") as file:
            file.write(bytes(40))
        result = ending_of(trainer)
    assert f"cannot tokenise data.{split} again" in error_line(result)
    (saved,) = run.checkpoint_steps()
    assert (trainer.returncode, saved) == (1, len(run.steps()))

    source.write_text(rows)
    for each in (run, whole):
        each.train("--stop-after", saved + 1)
    assert_identical(run, whole)
    assert run.evaluations() == whole.evaluations()
