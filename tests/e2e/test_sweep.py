"""scripts/sweep, with the binary and with a stand-in that records how it was called."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest

from support.runner import BINARY, HANG_SECONDS, REPOSITORY, Run, assert_identical, error_line, warnings_of
from support.tiny_models import tiny_run

SWEEP = REPOSITORY / "scripts/sweep"
ON_CPU = os.environ | {"CKPT_TRAIN": str(BINARY), "CUDA_VISIBLE_DEVICES": ""}

# Holds its GPU until TOGETHER runs have started, and fails if another run holds it.
STAND_IN = f"""#!{sys.executable} -S
import json, os, pathlib, sys, time
if sys.argv[1] in ("doctor", "report"):
    sys.exit()
settings = dict(word.removeprefix("--set=").split("=", 1) for word in sys.argv[3:])
folder, gpu = pathlib.Path(settings.pop("output_dir")), os.environ.get("CUDA_VISIBLE_DEVICES", "")
os.mkdir("holding" + gpu)
(folder / "call.json").write_text(json.dumps([gpu, settings]))
while len(list(folder.parent.glob("*/call.json"))) < int(os.environ.get("TOGETHER", 1)):
    time.sleep(0.01)
os.rmdir("holding" + gpu)
"""


def sweep(*args, expect=0, env=ON_CPU, **options):
    result = subprocess.run([SWEEP, *args], capture_output=True, text=True, timeout=HANG_SECONDS, env=env, **options)
    assert result.returncode == expect, result.stderr
    return result


def run_at(tmp_path, folder):
    run = Run(tmp_path / "unused", {})
    run.output, run.model = folder, folder / "model"
    return run


def write_program(path, text):
    path.write_text(text)
    path.chmod(0o755)


@pytest.fixture
def stand_in(tmp_path):
    """The environment of a sweep over `base.json` on a machine with three GPUs, of which one is busy."""
    write_program(tmp_path / "stand-in", STAND_IN)
    write_program(tmp_path / "nvidia-smi", "#!/bin/sh\nprintf 'GPU-a, 4\\nGPU-b, 30000\\nGPU-c, 0\\n'\n")
    (tmp_path / "base.json").write_text("{}")
    inherited = {name: value for name, value in os.environ.items() if name != "CUDA_VISIBLE_DEVICES"}
    return inherited | {"CKPT_TRAIN": "./stand-in", "PATH": f"{tmp_path}:{os.environ['PATH']}"}


def calls(tmp_path):
    return [json.loads(file.read_text()) for file in (tmp_path / "runs/base-sweep").glob("*/call.json")]


def interrupt_sweep(arguments, run, send, **options):
    """Sweeps until that run is past its first checkpoint, calls `send` with the script's id, and awaits its exit."""
    deadline = time.monotonic() + HANG_SECONDS
    with subprocess.Popen([SWEEP, *arguments], env=ON_CPU, start_new_session=True, **options) as script:
        try:
            while len(run.steps()) < 12:
                assert script.poll() is None, "the sweep ended by itself"
                assert time.monotonic() < deadline, "the sweep hangs"
                time.sleep(0.002)
            send(script.pid)
            return script.wait(HANG_SECONDS)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(script.pid, signal.SIGKILL)


def test_a_sweep_killed_half_way_gives_the_same_results(tmp_path):
    base = tiny_run(tmp_path, "gpt2", settings={"train.steps": 40, "checkpoint.every_steps": 10})
    grid = [base.config, "optimizer.learning_rate=1e-3,3e-3", "train.seed=1,2"]
    names = [f"optimizer.learning_rate={rate},train.seed={seed}" for rate in ("1e-3", "3e-3") for seed in (1, 2)]
    alone, killed = ([run_at(tmp_path, tmp_path / parent / name) for name in names] for parent in ("alone", "killed"))
    sweep(*grid, f"output_dir={tmp_path}/alone")

    arguments = [*grid, f"output_dir={tmp_path}/killed"]
    assert interrupt_sweep(arguments, killed[0], lambda pid: os.kill(pid, signal.SIGTERM)) == 75
    assert interrupt_sweep(arguments, killed[2], lambda pid: os.killpg(pid, signal.SIGKILL)) == -signal.SIGKILL
    assert not killed[3].model.exists()
    first_metrics = (killed[0].output / "metrics.jsonl").read_bytes()

    report = sweep(*arguments).stdout
    assert [row.split()[0] for row in report.splitlines() if " finished " in row] == names
    assert (killed[0].output / "metrics.jsonl").read_bytes() == first_metrics
    for run, reference in zip(killed, alone, strict=True):
        assert_identical(run, reference)
    assert len({run.steps()[-1]["loss"] for run in alone}) == 4


def test_runs_save_when_the_terminal_or_the_log_goes(tmp_path):
    base = tiny_run(tmp_path, "gpt2", settings={"train.steps": 100_000})

    def stop(sent, to_group):
        run = run_at(tmp_path, tmp_path / sent.name / "train.seed=1")
        reader, writer = os.pipe()
        os.close(reader)  # As when Ctrl-C has ended `tee`, but from the first line on.
        arguments = [base.config, "train.seed=1,2", f"output_dir={run.output.parent}"]
        send = os.killpg if to_group else os.kill
        assert interrupt_sweep(arguments, run, lambda pid: send(pid, sent), stdout=writer, stderr=writer) == 75
        os.close(writer)
        assert run.checkpoint_steps() == [len(run.steps())]

    stop(signal.SIGINT, to_group=True)
    stop(signal.SIGHUP, to_group=False)


def test_one_failure_does_not_stop_the_rest(tmp_path):
    base = tiny_run(tmp_path, "gpt2", settings={"train.steps": 2})
    arguments = [base.config, "data.train=late.jsonl,train.jsonl", "data.source_prefix=007"]
    report = sweep(*arguments, cwd=tmp_path, expect=1).stdout
    _, failed, finished = report.split("\n\n")[0].splitlines()
    assert " failed " in failed
    assert " finished " in finished
    error = report.partition(f"error of {failed.split()[0]}:")[2].split("\n\n")[0]
    assert "late.jsonl" in error.replace("\n    ", "")

    (tmp_path / "late.jsonl").write_bytes((tmp_path / "train.jsonl").read_bytes())
    assert sweep(*arguments, cwd=tmp_path).stdout.count(" finished ") == 2
    for config in (tmp_path / "runs/run-sweep").glob("*/config.json"):
        assert json.loads(config.read_text())["data"]["source_prefix"] == "007"


def test_values_stay_text(tmp_path, stand_in):
    plain = ["007", "7", "", "a b ", "../up", "$(touch made)", "*", "-n", "é\n", "a/b", "a%2Fb", "x=y]", "it's \"so"]
    long = ["x" * 300 + "1", "x" * 300 + "2"]
    lists = ['["a,b", "c]\\",d"]', '[{"path": "a", "weight": 2}, "b"]', "[]"]
    escaped = {r"a\,b": "a,b", r"\[CLS": "[CLS", "c\\\\": "c\\", r"d\n": r"d\n"}
    listing = ",".join(plain + long + lists + list(escaped))
    sweep("base.json", f"data.source_prefix={listing}", cwd=tmp_path, env=stand_in)
    given = [settings["data.source_prefix"] for _, settings in calls(tmp_path)]
    assert sorted(given) == sorted(plain + long + lists + list(escaped.values()))
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(("visible", "used"), [(None, {"GPU-a", "GPU-c"}), ("4,1,2", {"1", "2", "4"}), ("", {""})])
def test_one_run_a_free_gpu(tmp_path, stand_in, visible, used):
    env = stand_in | {"TOGETHER": str(len(used))} | ({} if visible is None else {"CUDA_VISIBLE_DEVICES": visible})
    sweep("base.json", "train.seed=1,2,3", "train.steps=5,6", cwd=tmp_path, env=env)
    assert {gpu for gpu, _ in calls(tmp_path)} == used
    assert sorted(s["train.seed"] + s["train.steps"] for _, s in calls(tmp_path)) == [
        "15",
        "16",
        "25",
        "26",
        "35",
        "36",
    ]


@pytest.fixture
def big_host(tmp_path, stand_in):
    """The same machine with 64 cores, or with what a control group leaves of them."""
    write_program(tmp_path / "nproc", "#!/bin/sh\necho 64\n")
    sweep("base.json", "train.seed=1,2", "output_dir=halves", cwd=tmp_path, env=stand_in)
    _, settings = json.loads((tmp_path / "halves/train.seed=1/call.json").read_text())
    return stand_in, settings["train.threads"]


def given_to_runs(tmp_path, key):
    return {settings["train.seed"]: settings.get(key) for _, settings in calls(tmp_path)}


def test_runs_share_the_host(tmp_path, big_host):
    env, half_the_cores = big_host
    assert 1 <= int(half_the_cores) <= 32
    sweep("base.json", "train.seed=1,2,3,4", cwd=tmp_path, env=env | {"CUDA_VISIBLE_DEVICES": "0,1,2,3"})
    assert set(given_to_runs(tmp_path, "train.threads").values()) == {str(max(1, int(half_the_cores) // 2))}
    (budget,) = set(given_to_runs(tmp_path, "memory.host_budget").values())
    assert 4 * (int(budget.removesuffix("MiB")) + 512) * 2**20 <= os.sysconf("SC_PHYS_PAGES") * os.sysconf(
        "SC_PAGESIZE"
    )
    assert set(given_to_runs(tmp_path, "memory.budget").values()) == {None}


@pytest.mark.parametrize(
    ("config", "grid", "added"),
    [
        ('{"train": {"threads": 3}, "memory": {"host_budget":\n"2GiB"}}', [], set()),
        ("{}", ["train.threads=3", "memory.host_budget=2GiB"], set()),
        ('{"train": {"threads": "auto"}, "output_dir": "a//b", "memory": {"host_budget": "2GiB"}}', [], {"threads"}),
        ('{/* "threads": 3 */\n// "host_budget": "2GiB"\n}', [], {"threads", "host_budget"}),
        ('{"train": {"device": "cpu", "threads": 1}}', [], {"budget", "host_budget"}),
    ],
)
def test_shares_leave_given_keys_alone(tmp_path, stand_in, config, grid, added):
    (tmp_path / "base.json").write_text(config)
    sweep("base.json", "train.seed=1,2", *grid, cwd=tmp_path, env=stand_in)
    (_, settings), _ = calls(tmp_path)
    assignments = {f"{key}={value}" for key, value in settings.items() if key != "train.seed"}
    assert assignments >= set(grid)
    assert {each.split("=")[0].split(".")[1] for each in assignments - set(grid)} == added


def test_a_resumed_sweep_keeps_its_threads(tmp_path, big_host):
    env, half_the_cores = big_host
    sweep("base.json", "train.seed=1", cwd=tmp_path, env=env)
    (tmp_path / "runs/base-sweep/train.seed=1/checkpoints/step-000001").mkdir(parents=True)
    sweep("base.json", "train.seed=1,2", cwd=tmp_path, env=env | {"CUDA_VISIBLE_DEVICES": "0,1,2,3"})
    assert given_to_runs(tmp_path, "train.threads") == {"1": None, "2": half_the_cores}

    (tmp_path / "runs/base-sweep/.sweep-threads").unlink()  # As in a sweep that began with all the cores for each run.
    sweep("base.json", "train.seed=1,2,3", cwd=tmp_path, env=env)
    assert given_to_runs(tmp_path, "train.threads") == {"1": None, "2": None, "3": None}


def test_a_file_system_without_locks(tmp_path, stand_in):
    write_program(tmp_path / "flock", "#!/bin/sh\necho 'flock: 9: Function not implemented' >&2\nexit 65\n")
    (warning,) = warnings_of(sweep("base.json", "train.seed=1,2", cwd=tmp_path, env=stand_in))
    assert "has no locks" in warning
    assert len(calls(tmp_path)) == 2

    locked = ["bash", "-c", 'source "$0"; with_lock build touch built', REPOSITORY / "scripts/setup.sh"]
    (warning,) = warnings_of(
        subprocess.run(locked, cwd=tmp_path, env=stand_in, capture_output=True, text=True, check=True)
    )
    assert "has no locks" in warning
    assert (tmp_path / "built").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.json", "train.seed=1"], "is not a config file"),
        (["base.json"], "nothing to vary"),
        (["base.json", "train.seed"], "write KEY=VALUE,VALUE"),
        (["base.json", "train.seed=1,1"], 'the value "1" twice'),
        (["base.json", "train.seed=1", "train.seed=2"], "given twice"),
        (["base.json", 'model.freeze=["a","b"'], "never closed"),
    ],
)
def test_bad_arguments_start_nothing(tmp_path, stand_in, arguments, message):
    assert message in error_line(sweep(*arguments, cwd=tmp_path, env=stand_in, expect=2))
    assert not (tmp_path / "runs").exists()


def test_a_gpu_that_cannot_be_used_is_warned_of(tmp_path, stand_in):
    write_program(tmp_path / "nvidia-smi", "#!/bin/sh\nexit 1\n")
    old_driver = stand_in | {"CKPT_TRAIN": str(BINARY), "LD_LIBRARY_PATH": str(BINARY.with_name("fake_driver"))}
    run = tiny_run(tmp_path, "t5", settings={"train.device": "auto", "train.steps": 3})
    result = sweep(run.config, "train.seed=1", cwd=tmp_path, env=old_driver)
    assert "warning: no usable GPU" in result.stderr
    assert "warning: using the CPU although" in (tmp_path / "runs/run-sweep/train.seed=1/log.txt").read_text()
