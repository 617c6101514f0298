"""What a user is told of the cards: by `doctor`, before step 1, and when a GPU cannot be used."""

import json
import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.devices import CPU, CUDA_BF16
from support.runner import BINARY, assert_identical, ckpt_train, emulated, error_line, machines, setting, warnings_of
from support.tiny_models import tiny_run

AUTO = {"train.device": "auto", "train.precision": "auto", "train.steps": 3}
ONE_STEP = {"train.steps": 1, "train.batch_size": 1, "train.micro_batch_size": 1, "optimizer.warmup_steps": 0}


def doctor(*args, **options):
    return json.loads(ckpt_train("doctor", "--json", *args, **options).stdout)


@pytest.mark.gpu
def test_doctor_passes():
    found = doctor()
    assert found["passed"]
    assert found["ranks"][0]["kernels"]


@pytest.mark.emulated
def test_doctor_tries_each_card_and_the_exchanges():
    found = doctor(env=emulated("90a,75,86"))
    assert [card["usable"] for card in found["cards"]] == [True, False, True]
    assert [rank["card"] for rank in found["ranks"]] == ["Emulated sm_90", "Emulated sm_86"]
    assert all(rank["exchanges_passed"] for rank in found["ranks"])
    assert all(0 <= kernel["error"] < kernel["tolerance"] for rank in found["ranks"] for kernel in rank["kernels"])
    assert found["host"]["free_bytes"] > 0
    assert all(disk["free_bytes"] > 0 for disk in found["disks"])
    assert found["passed"]


@pytest.mark.emulated
def test_doctor_names_the_kernels_that_are_wrong():
    report = ckpt_train("doctor", env=emulated(defect="ex2"), expect=1).stdout
    assert re.findall(r"^(\S.*?)  .*WRONG$", report, re.MULTILINE) == [
        "attention (heads of 128)",
        "attention (heads of 64)",
        "cached attention",
        "cached attention (general)",
        "cross entropy",
        "cross entropy (soft cap)",
        "general attention (to 128)",
        "general attention (to 256)",
        "general attention (to 64)",
    ]


@pytest.mark.emulated
def test_doctor_names_the_machine_whose_gpu_is_unusable():
    places = [emulated(cards) | place for cards, place in zip(("90a", "75"), machines(2), strict=True)]
    with ThreadPoolExecutor(2) as pool:
        leader, _ = pool.map(lambda place: ckpt_train("doctor", env=place, expect=1), places)
    assert "on machine1: the Emulated sm_75 has compute capability 7.5" in leader.stdout


@pytest.mark.emulated
def test_a_kernel_that_cannot_be_launched_is_named():
    (rank,) = doctor(env=emulated("86", defect="shared memory"), expect=1)["ranks"]
    failures = {kernel["name"]: kernel["failure"] for kernel in rank["kernels"] if not kernel["passed"]}
    plain = [f"attention (heads of {size})" for size in (64, 128)]
    general = [f"general attention (to {size})" for size in (128, 256)]  # Heads to 64 fit in the 48 KiB.
    assert failures == dict.fromkeys(plain + general, "CUDA: invalid argument")
    assert rank["kernels"][-1]["passed"]


@pytest.mark.with_cuda
def test_doctor_without_a_gpu():
    found = doctor(env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    (obstacle,) = found["gpu_obstacles"]
    assert (obstacle["cause"], obstacle["remedy"]) == ("CUDA_VISIBLE_DEVICES hides every GPU", None)
    assert (found["ranks"], found["passed"]) == ([], True)


@pytest.mark.emulated
def test_a_wrong_kernel_stops_a_run_before_step_1(tmp_path):
    run = tiny_run(tmp_path, "gpt2-head64", CUDA_BF16, ONE_STEP)
    message = error_line(run.train(env=emulated("120", defect="ex2"), expect=1))
    assert "fail their check on the Emulated sm_120: attention (heads of 64), cross entropy." in message
    assert not run.output.exists()
    run.train(*setting("train.check_kernels=false"), env=emulated("120", defect="ex2"))
    assert len(run.steps()) == 1


@pytest.mark.emulated
def test_the_check_leaves_no_trace_and_spares_tried_code(tmp_path):
    def trained(name, cards, *args):
        run = tiny_run(tmp_path / name, "qwen3-head64", CUDA_BF16, ONE_STEP)
        result = run.train(*args, env=emulated(cards))
        assert warnings_of(result) == []
        return run, "kernels match their twins" in result.stderr

    unchecked, was_checked = trained("unchecked", "86", *setting("train.check_kernels=false"))
    assert not was_checked
    assert not trained("hopper", "90a")[1]
    # A Hopper card under a build without sm_90a takes the portable kernels, as the other card does.
    checked, was_checked = trained("checked", "90")
    assert was_checked
    assert_identical(checked, unchecked)
    assert checked.peak_bytes() == unchecked.peak_bytes()


@pytest.mark.emulated
def test_old_and_mixed_cards_are_named(tmp_path):
    run = tiny_run(tmp_path, "t5", CPU, AUTO | {"train.check_kernels": False})
    result = run.train(env=emulated("75,86,120"))
    old, mixed = warnings_of(result)
    assert "GPU 0, the Emulated sm_75, is too old" in old
    assert "rank 0 has the Emulated sm_86 and rank 1 the Emulated sm_120" in mixed
    assert "2 ranks of Emulated sm_86 in bf16" in result.stderr


@pytest.mark.emulated
def test_a_run_on_the_cpu_is_told_at_every_start_how_to_move(tmp_path):
    run = tiny_run(tmp_path, "t5", CPU, AUTO | {"train.steps": 5})
    for step in (1, 2):
        (warning,) = warnings_of(run.train("--stop-after", step, env=emulated("75")))
        assert "compute capability 7.5" in warning
        assert "use a newer card" in warning
    assert warnings_of(run.train("--stop-after", 3, *setting("train.device=cpu"), env=emulated())) == []
    result = run.train("--stop-after", 4, env=emulated())
    assert "on CPU in fp32" in result.stderr
    flags = re.search(r"add ((--allow-change \S+ ?)+);", warnings_of(result)[0])[1].split()
    refusal = error_line(run.train(*setting("train.device=cuda"), env=emulated(), expect=2))
    assert refusal.split()[-len(flags) :] == flags
    result = run.train(*flags, env=emulated())
    assert "on Emulated sm_90 in bf16" in result.stderr
    assert len(run.steps()) == 5


@pytest.mark.parametrize("program", ["ckpt-train", "ckpt-train-cpu"])
def test_a_driver_that_is_too_old_or_a_build_without_gpu_code(tmp_path, monkeypatch, program):
    monkeypatch.setattr("support.runner.BINARY", BINARY.with_name(program))
    old_driver = os.environ | {"LD_LIBRARY_PATH": str(BINARY.with_name("fake_driver"))}
    old_driver.pop("CUDA_VISIBLE_DEVICES", None)
    has_cuda = "without CUDA" not in ckpt_train("--version").stdout
    expected = "CUDA 12.4 and this build needs 13; install NVIDIA's driver 580" if has_cuda else "no GPU code; build"
    run = tiny_run(tmp_path, "t5", CPU, AUTO)
    assert expected in error_line(run.train(*setting("train.device=cuda"), env=old_driver, expect=2))
    (warning,) = warnings_of(run.train(env=old_driver))
    assert expected in warning
    assert expected in ckpt_train("doctor", env=old_driver, expect=1).stdout
