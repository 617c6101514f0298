"""State on disk is scratch: it is chosen last, leaves nothing behind, and its failures lose nothing that was saved."""

import errno
import os
import re
import resource
import signal
import subprocess

import pytest

from support.devices import CPU, CUDA_BF16, cases
from support.runner import BINARY, assert_identical, ckpt_train, ending_of, error_line, setting, warnings_of
from support.tiny_models import GPT2, LORA, tiny_run
from support.tiny_tokenizer import save_tiny_tokenizer

ON_DISK = setting("memory.offload=disk")


def deep_run(folder, settings=None):
    """Its state is many times what the buffers for a few blocks take."""
    deep = {"model.from": None, "model.architecture": GPT2 | {"n_embd": 128, "n_head": 2, "n_layer": 12}}
    return tiny_run(folder, "gpt2", CPU, deep | {"train.steps": 3} | (settings or {}))


def test_auto_goes_to_disk_only_when_nothing_else_fits(tmp_path):
    plain, tight = deep_run(tmp_path / "plain"), deep_run(tmp_path / "tight")
    assert "on disk" not in plain.train().stderr
    refusal = error_line(tight.train(*setting("memory.budget=1MiB"), expect=3))
    with_disk, without = (int(size) for size in re.findall(r"memory.budget=(\d+)KiB", refusal))
    assert "on disk" in refusal
    assert "model.quantize=nf4" in refusal
    assert with_disk < without / 2
    assert tight.plan(*setting(f"memory.budget={without}KiB"))["offload"] == "none"

    budget = setting(f"memory.budget={without - 1}KiB")
    assert "memory.disk_budget=" in error_line(tight.train(*budget, *setting("memory.disk_budget=1MiB"), expect=3))
    not_a_folder = setting(f"memory.offload_dir={tight.config}")
    assert "name another in memory.offload_dir" in error_line(tight.train(*budget, *not_a_folder, expect=1))
    result = tight.train(*budget)
    assert re.search(r"state on disk, and in a step reads [\d.]+ MiB and writes [\d.]+ MiB", result.stderr)
    assert warnings_of(result) == []
    assert tight.peak_bytes() < without * 2**10
    assert_identical(tight, plain)
    assert {path.relative_to(tight.output) for path in tight.files() if "tfevents" not in path.name} == {
        path.relative_to(plain.output) for path in plain.files() if "tfevents" not in path.name
    }


def test_a_killed_run_leaves_nothing_and_a_leftover_goes_at_the_next_start(tmp_path):
    scratch = tmp_path / "scratch"
    run = deep_run(tmp_path, {"train.steps": 10_000, "memory.offload": "disk", "memory.offload_dir": scratch})
    assert run.interrupt(1, signal.SIGKILL) == -signal.SIGKILL
    assert list(scratch.iterdir()) == []
    (scratch / ".ckpt-train-scratch-0123").touch()
    (scratch / "notes.txt").touch()
    run.train("--stop-after", 1)
    assert [path.name for path in scratch.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize(
    ("call", "cause", "remedy"), [("pwrite", errno.ENOSPC, "free some space"), ("pread", errno.EIO, "check the disk")]
)
def test_a_failing_disk_loses_nothing_that_was_saved(tmp_path, call, cause, remedy):
    plain, run = (deep_run(tmp_path / name, {"checkpoint.every_steps": 1}) for name in ("plain", "run"))
    plain.train()
    failing = os.environ | {
        "LD_PRELOAD": str(BINARY.with_name("libfailing_disk.so")),
        "FAIL_CALL": call,
        "FAIL_ERRNO": str(cause),
        "FAIL_AFTER": str(run.output / "checkpoints/step-000001"),
    }
    message = error_line(run.train(*ON_DISK, env=failing, expect=1))
    assert all(words in message for words in (str(run.output), os.strerror(cause), remedy))
    # The resume meets the failure while it loads a checkpoint, which is not to blame.
    resumed = run.train(*ON_DISK, env=failing, expect=1)
    assert (error_line(resumed).partition("error:")[2], warnings_of(resumed)) == (message.partition("error:")[2], [])
    assert run.checkpoint_steps() == [1]
    run.train(*ON_DISK)
    assert_identical(run, plain)


def test_the_space_is_claimed_before_the_first_step(tmp_path):
    run = deep_run(tmp_path)
    process = subprocess.Popen(
        [BINARY, "--config", run.config, *ON_DISK],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20)),
        stderr=subprocess.PIPE,
        text=True,
    )
    assert "cannot make room for the offloaded state" in error_line(ending_of(process))
    assert run.steps() == []


@pytest.mark.parametrize(("device", "model"), cases([CPU], "t5", "qwen3") + cases([CUDA_BF16], "qwen3-head64"))
def test_evaluation_and_generation_from_disk(tmp_path, device, model):
    settings = {"train.steps": 2, "eval.metrics": ["loss", "exact_match"], "eval.max_new_tokens": 3}
    settings |= LORA | {"model.quantize": "nf4"} if model != "t5" else {}

    def evaluated(name, ranks, *changes):
        run = tiny_run(tmp_path / name, model, device, settings | {"data.eval": tmp_path / "plain/train.jsonl"})
        run.train_on(ranks, *setting(*changes))
        return run, (run.evaluations(), [path.read_text() for path in (run.output / "predictions").iterdir()])

    plain, expected = evaluated("plain", 1)
    assert expected[1]
    assert evaluated("disk", 2, "memory.offload=disk")[1] == expected
    assert evaluated("copied", 2, "memory.keep_gathered=false")[1] == expected
    assert plain.evaluate("--model", plain.model, *ON_DISK) == plain.evaluate("--model", plain.model)


def test_generate_streams_a_model_that_does_not_fit(tmp_path):
    run = deep_run(tmp_path)
    run.train()
    prompts = tmp_path / "prompts.txt"
    prompts.write_text("one two\nthree\n")
    save_tiny_tokenizer(run.model)
    command = ["generate", "--model", run.model, "--input", prompts, "--max-new-tokens", 4]
    whole = ckpt_train(*command)
    tight = [*command, *setting("memory.budget=4MiB", "train.device=cpu")]
    assert "memory.offload_dir" in error_line(ckpt_train(*tight, expect=3))
    nowhere = [*command, *ON_DISK, *setting("memory.disk_budget=1GiB")]
    assert "it needs a memory.offload_dir" in error_line(ckpt_train(*nowhere, expect=3))
    streamed = ckpt_train(*tight, *setting(f"memory.offload_dir={tmp_path}/scratch"))
    assert "fetched for every token" in streamed.stderr
    assert streamed.stdout == whole.stdout
    from_host = ckpt_train(*command, *setting("memory.offload=all"))
    assert "fetched for every token" in from_host.stderr
    assert from_host.stdout == whole.stdout
