"""DPO keeps its reference with the run, gives the same bytes on any layout, and stays within its plan."""

import json
import math
import re
import shutil
import signal
import subprocess

import pytest
import torch
from safetensors.torch import load_file, save_file

from support.devices import CPU, CPU_BF16, CUDA_BF16
from support.preferences import DPO_METRICS, dpo_run, preference_rows
from support.runner import (
    HANG_SECONDS,
    assert_identical,
    ckpt_train,
    emulated,
    error_line,
    parse_jsonl,
    setting,
    slow_disk,
    warnings_of,
    write_jsonl,
)
from support.tiny_models import LORA, TINY_MODELS

COMPUTING = "computing the reference log-probabilities"
EMULATED = [pytest.mark.gpu, pytest.mark.emulated]


def metrics_of(run):
    return [[line[key] for key in DPO_METRICS] for line in run.steps()]


@pytest.mark.parametrize(
    ("device", "model", "settings"),
    [
        (CPU, "t5", {"model.dropout": 0.1}),
        (CPU_BF16, "qwen3", LORA),
        pytest.param(CUDA_BF16, "qwen3-head64", {}, marks=EMULATED),
    ],
    ids=["dropout", "lora", "gpu"],
)
def test_a_change_of_layout_changes_nothing(tmp_path, device, model, settings):
    # Five micro-batches, which no count of ranks divides. The epoch's last step has one, and leaves ranks idle.
    settings = settings | {"train.steps": 4, "train.batch_size": 10, "checkpoint.every_steps": 1}
    plain, changing = (dpo_run(tmp_path / name, model, device, settings) for name in ("plain", "changing"))
    plain.train(*setting("memory.recompute=none", "memory.offload=none"), env=emulated(schedule="late"))
    changing.train_on(3, "--stop-after", 1, *setting("memory.offload=all", 'memory.recompute={"segments": 1}'))
    changing.train_on(1, "--stop-after", 3, *setting("memory.offload=optimizer", "memory.recompute=selective"))
    changing.train_on(2, *setting("memory.keep_gathered=false", "memory.recompute=block"))
    assert_identical(changing, plain)
    assert metrics_of(changing) == metrics_of(plain)
    assert changing.evaluations() == plain.evaluations()


def test_a_resume_needs_no_reference_model(tmp_path):
    straight, stopped = (dpo_run(tmp_path / name, "gpt2") for name in ("straight", "stopped"))
    assert COMPUTING in straight.train().stderr
    stopped.train("--stop-after", 1)
    (stopped.settings["model.from"] / "model.safetensors").unlink()
    assert COMPUTING not in stopped.train().stderr
    assert_identical(stopped, straight)


def test_a_short_run_computes_only_its_own_rows_and_a_longer_one_the_rest(tmp_path):
    settings = {"optimizer.schedule": "constant", "optimizer.warmup_steps": 0}
    straight = dpo_run(tmp_path / "straight", "gpt2", CPU, settings | {"train.steps": 4})
    short = dpo_run(tmp_path / "short", "gpt2", CPU, settings | {"train.steps": 1})
    straight.train()
    short.train()
    (known,) = (tensor for name, tensor in short.saved_state().items() if name.startswith("reference_log_probs/train"))
    assert known.isfinite().sum() == 2 * short.settings["train.batch_size"]

    longer = [*setting("train.steps=4"), "--allow-change", "train.steps"]
    weights = short.settings["model.from"] / "model.safetensors"
    shutil.copy(short.model / "model.safetensors", weights)
    assert "need the weights that it began with" in error_line(short.train(*longer, expect=2))
    weights.unlink()
    assert "need the weights that it began with" in error_line(short.train(*longer, expect=2))
    TINY_MODELS["gpt2"].build().save_pretrained(weights.parent)
    short.train_on(2, *longer, *setting("memory.offload=all"))
    assert_identical(short, straight)


def test_new_evaluation_rows_are_judged_against_the_starting_weights(tmp_path):
    run = dpo_run(tmp_path, "qwen3", CPU, LORA)
    run.train("--stop-after", 4)
    write_jsonl(run.settings["data.eval"], preference_rows(3, seed=2))
    run.train()
    last = run.evaluations()[-1]
    assert last["eval_rewards/chosen"] != 0
    assert run.evaluate("--model", run.output) == {key: value for key, value in last.items() if key != "step"}
    assert run.evaluate()["eval_loss"] == pytest.approx(math.log(2))


def test_eval_judges_a_run_against_the_weights_that_it_began_with(tmp_path):
    run = dpo_run(tmp_path, "gpt2")
    run.train()
    logged = {key: value for key, value in run.evaluations()[-1].items() if key != "step"}
    fewer = write_jsonl(tmp_path / "fewer.jsonl", preference_rows(5, seed=1)[:2])
    start, copy = run.settings["model.from"], shutil.copytree(run.settings["model.from"], tmp_path / "copy")

    def alone(model, rows, *more, **options):
        keys = setting("train.objective=dpo", f"data.eval={rows}", "train.device=cpu", *more)
        return ckpt_train("eval", "--model", model, *keys, **options)

    def figures(*args):
        return pytest.approx(json.loads(alone(*args).stdout), rel=1e-4, abs=1e-5)

    of_fewer = run.evaluate("--model", run.output, *setting(f"data.eval={fewer}"))
    assert of_fewer["eval_rewards/margins"] != 0
    assert figures(f"{run.output}/", fewer) == of_fewer
    assert "--set model.from=" in error_line(alone(f"{copy}/", fewer, expect=2))

    shutil.copy(run.model / "model.safetensors", start)
    assert run.evaluate("--model", run.output) == logged
    assert figures(run.model, run.settings["data.eval"]) == logged
    assert "the weights that the run began with" in error_line(alone(run.output, fewer, expect=2))
    assert figures(run.output, fewer, f"model.from={copy}", "train.dpo_beta=0.3") == of_fewer


def test_eval_takes_no_quantisation_error_for_a_reward(tmp_path):
    run = dpo_run(tmp_path, "qwen3", CPU, LORA | {"model.quantize": "nf4", "optimizer.learning_rate": 0})
    run.train()
    for quantize in ("nf4", "null"):
        keys = setting("train.objective=dpo", f"data.eval={run.settings['data.eval']}", f"model.quantize={quantize}")
        figures = json.loads(ckpt_train("eval", "--model", run.output, *keys, *setting("train.device=cpu")).stdout)
        assert figures["eval_rewards/chosen"] == pytest.approx(0, abs=1e-5)


def test_eval_refuses_a_reference_with_other_tokens(tmp_path):
    run = dpo_run(tmp_path, "gpt2", CPU, {"model.add_tokens": ["Yab"]})
    run.train()
    copy = shutil.copytree(run.settings["model.from"], tmp_path / "copy")
    judged = ["eval", "--config", run.config, "--model", run.output, *setting(f"model.from={copy}")]
    assert json.loads(ckpt_train(*judged).stdout)["eval_loss"] == run.evaluations()[-1]["eval_loss"]
    assert "model.add_tokens" in error_line(ckpt_train(*judged, *setting("model.add_tokens=[]"), expect=2))


def test_losses_under_two_betas_are_not_compared(tmp_path):
    run = dpo_run(tmp_path, "gpt2", CPU, {"eval.best_metric": "loss", "eval.every_steps": 1})
    run.train("--stop-after", 2)
    resumed = run.train(*setting("train.dpo_beta=0.01"), "--allow-change", "train.dpo_beta")
    assert any("search for the best evaluation starts again" in line for line in warnings_of(resumed))


def stop_after_one_batch_of_the_reference(run):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with run.under_way(0, env=slow_disk(".reference.partial.tmp", 0), **pipes) as trainer:
        assert any("slowed" in line for line in trainer.stdout)
        trainer.send_signal(signal.SIGUSR1)
        trainer.communicate(timeout=HANG_SECONDS)
    assert trainer.returncode == 75
    assert run.steps() == []


def test_a_stop_during_the_reference_pass_loses_nothing(tmp_path):
    settings = {"checkpoint.every_minutes": 1e-9, "train.steps": 2}
    straight, stopped = (dpo_run(tmp_path / name, "gpt2", CPU, settings) for name in ("straight", "stopped"))
    batches = int(re.search(rf"{COMPUTING} of (\d+) micro", straight.train().stderr)[1])
    stop_after_one_batch_of_the_reference(stopped)
    assert f"of {batches - 1} more of {batches} micro" in stopped.train("--nproc", 2).stderr
    assert_identical(stopped, straight)
    assert not (stopped.output / "reference.partial").exists()


def test_a_stopped_reference_pass_is_of_no_use_to_other_weights(tmp_path):
    run = dpo_run(tmp_path, "gpt2", CPU, {"checkpoint.every_minutes": 1e-9, "train.steps": 2})
    stop_after_one_batch_of_the_reference(run)
    weights = run.settings["model.from"] / "model.safetensors"
    save_file({name: 2 * tensor for name, tensor in load_file(weights).items()}, weights)
    run.train()
    assert run.steps()[0]["rewards/chosen"] == 0


def test_another_seed_keeps_the_random_weights_of_the_reference(tmp_path):
    def reference_of(name, *changes):
        run = dpo_run(tmp_path / name, "gpt2", CPU, {"train.steps": 2, "train.batch_size": 2, "data.eval": None})
        folder = run.settings["model.from"]
        random = setting("model.from=null", f"model.architecture={(folder / 'config.json').read_text()}")
        random += setting(f"model.tokenizer={folder}")
        run.train(*random, "--stop-after", 1)
        allowed = [word for change in changes for word in ("--allow-change", change.split("=")[0])]
        run.train(*random, *setting(*changes), *allowed)
        (known,) = (tensor for name, tensor in run.saved_state().items() if name.startswith("reference_log_probs/"))
        return known

    expected = reference_of("same", "train.steps=12")
    assert expected.isfinite().all()
    torch.testing.assert_close(reference_of("other", "train.steps=12", "train.seed=99"), expected)


@pytest.mark.parametrize(("model", "settings"), [("t5", {}), ("qwen3", LORA)], ids=["full", "lora"])
def test_the_plan_is_just_above_the_measured_peak(tmp_path, model, settings):
    """The rows are equally long, so that the run meets the batch that was planned for."""
    run = dpo_run(tmp_path, model, CPU, settings | {"train.steps": 2, "train.batch_size": 64, "data.eval": None})
    write_jsonl(run.settings["data.train"], [{"prompt": "Q" * 14, "chosen": "Y" * 13, "rejected": "N" * 13}] * 64)
    whole = setting("train.micro_batch_size=64")
    planned = run.plan(*whole)["device"]["total"]
    run.train(*whole)
    assert run.peak_bytes() <= planned <= 1.05 * run.peak_bytes() + 256 * 2**10
    assert json.loads(ckpt_train("check", "--config", run.config, "--json").stdout)["rows"] == 2


def test_preview_shows_the_prompt_and_both_answers(tmp_path):
    run = dpo_run(tmp_path, "gpt2")
    write_jsonl(run.settings["data.train"], [{"prompt": "Snow:", "chosen": "white", "rejected": "red"}])
    shown = ckpt_train("preview", "--config", run.config).stdout.splitlines()[1:]
    assert shown == [
        '  prompt (5 tokens): "Snow:"',
        '  chosen (6 tokens): "white<end>"',
        '  rejected (4 tokens): "red<end>"',
    ]


@pytest.mark.parametrize("has_turns", [False, True])
def test_generate_finds_the_prompt_that_both_answers_start_with(tmp_path, has_turns):
    def whole(answer):
        turns = [{"role": "user", "content": "Snow:"}, {"role": "assistant", "content": answer}]
        return turns if has_turns else f"Snow:{answer}"

    explicit = {"messages": whole("white")} if has_turns else {"prompt": "Snow:"}
    rows = write_jsonl(tmp_path / "rows.jsonl", [{"chosen": whole("white"), "rejected": whole("red")}, explicit])
    model = dpo_run(tmp_path, "gpt2").settings["model.from"]
    options = ["--input", rows, "--max-new-tokens", 5, *setting("data.chat_format=vicuna")]
    first, second = parse_jsonl(ckpt_train("generate", "--model", model, *options).stdout)
    assert first == second
    assert first["prompt"] == "Snow:"
