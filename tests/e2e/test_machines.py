"""Gradients are summed between machines to the same bits, with traffic that does not grow with their ranks."""

import pytest

from benchmark import network
from support import runner
from support.devices import CPU, CUDA, CUDA_BF16
from support.network import two_hosts
from support.runner import REPOSITORY, Run, assert_identical, ckpt_train, emulated, error_line, machines, setting
from support.tiny_models import LORA, tiny_run

# An epoch has a step of nine micro-batches and one of two. So there are full rounds and later ones, rounds that end
# within a machine, and rounds in which whole machines stand by.
SETTINGS = {"train.steps": 3, "train.batch_size": 9, "train.micro_batch_size": 1, "train.check_kernels": False}
SCATTERED = setting("memory.offload=all", "memory.keep_gathered=false")
ON_ANY_GPU = [pytest.mark.gpu, pytest.mark.emulated]


@pytest.mark.parametrize(("model", "settings"), [("t5", {}), ("qwen3", LORA)], ids=["full", "lora"])
def test_any_layout_of_machines(tmp_path, model, settings):
    alone, spread = (tiny_run(tmp_path / name, model, CPU, SETTINGS | settings) for name in ("alone", "spread"))
    alone.train()
    spread.train_at(machines(3, 2), "--stop-after", 2)
    spread.train_at(machines(2, 3), *SCATTERED)
    assert_identical(spread, alone)


@pytest.mark.parametrize(
    ("device", "model", "ranks_of_each", "schedule"),
    [
        pytest.param(CUDA, "gpt2", 2, "early", marks=ON_ANY_GPU),
        pytest.param(CUDA_BF16, "gpt2-head64", 4, "late", marks=ON_ANY_GPU),
    ],
)
def test_machines_of_gpus(tmp_path, device, model, ranks_of_each, schedule):
    settings = SETTINGS | {"train.steps": 2, "memory.budget": "1GiB"}
    alone, spread = (tiny_run(tmp_path / name, model, device, settings) for name in ("alone", "spread"))
    alone.train(env=emulated("86"))
    spread.train_at(machines(2, ranks_of_each), *SCATTERED, env=emulated("86", schedule))
    assert_identical(spread, alone)


def test_gradient_bytes_do_not_grow_with_the_ranks_of_a_machine():
    """An all-to-all would send as many copies of the gradient as a machine has ranks."""
    with two_hosts() as hosts:
        assert network.gradient_copies(hosts, 4, runner.BINARY) == pytest.approx(2, rel=0.03)


def test_the_plan_knows_a_network(tmp_path):
    architecture = REPOSITORY / "configs/architectures/t5-3b.json"
    run = Run(tmp_path, {"model.architecture": architecture, "train.micro_batch_size": 16, "memory.budget": "76GiB"})

    def plan(rounds, *layout):
        policy = setting(f"train.batch_size={rounds * 64 * 16}", "memory.keep_gathered=true", "memory.recompute=none")
        return run.plan("--gpus", 64, "--card", "H100", *layout, *policy)

    by_eights, together = plan(1), plan(1, "--machines", 1)
    assert together["network_bytes"] == 0
    assert by_eights["estimated_step_seconds"] > together["estimated_step_seconds"]
    # In an all-to-all, each of a machine's eight ranks would get seven eighths of the gradient from other machines.
    all_to_all = 7 * together["device"]["weights"]
    assert 0.3 * all_to_all < plan(2)["network_bytes"] - by_eights["network_bytes"] < all_to_all / 3
    refused = ckpt_train("plan", "--config", run.config, "--gpus", 64, "--machines", 5, expect=2)
    assert "64 GPUs do not divide evenly among 5 machines" in error_line(refused)
