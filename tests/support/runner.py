"""Runs the ckpt-train binary as a user would, and reads what it leaves behind."""

import json
import os
import signal
import socket
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import torch
from safetensors.torch import load_file
from torch import Tensor

REPOSITORY = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("CKPT_TRAIN", REPOSITORY / "build/bin/ckpt-train")).resolve()
EMULATED_BINARY = BINARY.with_name("ckpt-train-emulated")
HANG_SECONDS = 900
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}

Row = dict[str, Any]


def ckpt_train(*args: object, expect: int = 0, **options: Any) -> subprocess.CompletedProcess[str]:
    """Runs the binary to its end and checks its exit code. `options` go to subprocess.run."""
    command = [BINARY, *map(str, args)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=HANG_SECONDS, **options)
    assert result.returncode == expect, f"{args} exited with {result.returncode}, not {expect}:\n{result.stderr}"
    return result


def ending_of(process: subprocess.Popen[str]) -> subprocess.CompletedProcess[str]:
    """Waits for a process whose standard error is a pipe."""
    output, log = process.communicate(timeout=HANG_SECONDS)
    return subprocess.CompletedProcess(process.args, process.returncode, output, log)


def error_line(result: subprocess.CompletedProcess[str]) -> str:
    """The one message of a failed command, which must come with no stack trace."""
    errors = [line for line in result.stderr.splitlines() if "error:" in line]
    assert len(errors) == 1, result.stderr
    assert not any(sign in result.stderr for sign in ("frame #", "terminate called", "Exception raised from"))
    return errors[0]


def warnings_of(result: subprocess.CompletedProcess[str]) -> list[str]:
    return [line for line in result.stderr.splitlines() if "warning:" in line]


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + HANG_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "it hangs"
        time.sleep(0.005)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def slow_disk(file: str, seconds: int) -> dict[str, str]:
    """An environment in which the binary prints "slowed" and waits before it syncs a file whose path ends so.

    With 0 seconds it waits until its standard input ends.
    """
    library = BINARY.with_name("libslow_disk.so")
    return os.environ | {"LD_PRELOAD": str(library), "SLOW_FILE": file, "SLOW_SECONDS": str(seconds)}


def broken_flock(mode: Literal["fail", "noop"]) -> dict[str, str]:
    """An environment in which every flock is refused as unsupported, or else granted to all who ask."""
    return os.environ | {"LD_PRELOAD": str(BINARY.with_name("libbroken_flock.so")), "BROKEN_FLOCK": mode}


def gpu_count() -> int:
    """The GPUs that the binary sees, unless a test emulates other cards."""
    return 1 if BINARY == EMULATED_BINARY else torch.cuda.device_count()


def emulated(cards: str = "90a", schedule: Literal["early", "late"] = "early", defect: str = "") -> dict[str, str]:
    """An environment for the emulated GPU, which tests/emulator/card.h explains."""
    chosen = {"CARDS": cards, "SCHEDULE": schedule, "DEFECT": defect}
    return os.environ | {f"CKPT_EMULATED_{name}": value for name, value in chosen.items()}


def machines(count: int, ranks_of_each: int = 1) -> list[dict[str, str]]:
    """The variables of each rank on that many pretended machines. NCCL takes each rank for a machine of its own, and
    so lets them share a GPU."""
    size = count * ranks_of_each
    shared = {"WORLD_SIZE": str(size), "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port()), **LOOPBACK}
    if ranks_of_each > 1:
        shared["LOCAL_WORLD_SIZE"] = str(ranks_of_each)
    return [
        shared | {"RANK": str(rank), "LOCAL_RANK": str(rank % ranks_of_each), "NCCL_HOSTID": f"machine{rank}"}
        for rank in range(size)
    ]


def setting(*assignments: str) -> list[str]:
    return [word for assignment in assignments for word in ("--set", assignment)]


def parse_jsonl(text: str) -> list[Row]:
    # Not splitlines(), which also breaks at the Unicode separators that JSON strings may hold.
    return [json.loads(line) for line in text.split("\n") if line]


def write_jsonl(path: Path, rows: Iterable[Row]) -> Path:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


class Run:
    """A folder that holds one config file and the output of training with it.

    Settings are given by dotted key: `Run(tmp_path, {"model.from": "gpt2", "data.train": path})`. A key whose
    value is None is left out.
    """

    def __init__(self, folder: Path, settings: Mapping[str, Any]) -> None:
        self.settings = settings
        self.config = folder / "run.json"
        self.output = folder / "output"
        self.model = self.output / "model"
        nested: dict[str, Any] = {}
        for key, value in {"output_dir": self.output, **settings}.items():
            section, _, name = key.rpartition(".")
            if value is not None:
                (nested.setdefault(section, {}) if section else nested)[name] = value
        folder.mkdir(parents=True, exist_ok=True)
        self.config.write_text(json.dumps(nested, indent=2, default=str))

    def train(self, *args: object, **options: Any) -> subprocess.CompletedProcess[str]:
        return ckpt_train("--config", self.config, *args, **options)

    @contextmanager
    def under_way(self, after_step: int, *args: object, **options: Any) -> Iterator[subprocess.Popen[str]]:
        """Trains until the log shows that step, and gives the live process. `options` go to Popen."""
        with subprocess.Popen([BINARY, "--config", self.config, *map(str, args)], text=True, **options) as trainer:
            try:
                wait_until(lambda: len(self.steps()) >= after_step or trainer.poll() is not None)
                assert trainer.poll() is None, f"training ended by itself, with {trainer.returncode}"
                yield trainer
            finally:
                trainer.kill()

    def interrupt(self, after_step: int, sent: signal.Signals) -> int:
        """Sends the signal once the log shows that step, and returns the exit code."""
        with self.under_way(after_step) as trainer:
            trainer.send_signal(sent)
            return trainer.wait(HANG_SECONDS)

    def train_on(self, ranks: int, *args: object) -> None:
        if ranks > 1 and self.settings["train.device"] == "cuda" and gpu_count() < ranks:
            self.train_at(machines(ranks), *args)
        else:
            self.train("--nproc", ranks, *args)

    def train_at(self, places: list[dict[str, str]], *args: object, env: Mapping[str, str] = os.environ) -> None:
        """With one rank for each of those sets of variables."""
        with ThreadPoolExecutor(len(places)) as pool:
            list(pool.map(lambda place: self.train(*args, env={**env, **place}), places))

    def plan(self, *args: object) -> Row:
        return json.loads(ckpt_train("plan", "--config", self.config, "--json", *args).stdout)

    def peak_bytes(self) -> int:
        return max(line["peak_device_bytes"] for line in self.steps())

    def preview(self, rows: int) -> list[Row]:
        """The first rows of data.train as {"input_ids", "labels"}."""
        return parse_jsonl(ckpt_train("preview", "--config", self.config, "--rows", rows, "--json").stdout)

    def evaluate(self, *args: object) -> Row:
        (result,) = parse_jsonl(ckpt_train("eval", "--config", self.config, *args).stdout)
        return result

    def steps(self) -> list[Row]:
        return [line for line in self._metrics() if "loss" in line]

    def evaluations(self) -> list[Row]:
        return [line for line in self._metrics() if "eval_loss" in line]

    def checkpoints(self) -> list[Path]:
        return sorted((self.output / "checkpoints").glob("step-" + "[0-9]" * 6))

    def checkpoint_steps(self) -> list[int]:
        return [int(folder.name.removeprefix("step-")) for folder in self.checkpoints()]

    def saved_state(self) -> dict[str, Tensor]:
        """The newest checkpoint's weights and optimizer moments, each flat and joined from its ranks' slices."""
        slices = defaultdict(dict)
        for file in self.checkpoints()[-1].glob("*.safetensors"):
            for stored_name, tensor in load_file(file).items():
                name, _, offset = stored_name.partition("@")
                slices[name][int(offset or 0)] = tensor.flatten()
        return {name: torch.cat([parts[offset] for offset in sorted(parts)]) for name, parts in slices.items()}

    def files(self) -> dict[Path, bytes]:
        return {path: path.read_bytes() for path in self.output.rglob("*") if path.is_file()}

    def weights(self) -> dict[str, Tensor]:
        return load_file(next(self.model.glob("*model.safetensors")))

    def _metrics(self) -> list[Row]:
        path = self.output / "metrics.jsonl"
        # A run that is under way, or was killed, may be part-way through a line.
        return parse_jsonl(path.read_text().rpartition("\n")[0]) if path.exists() else []


def assert_identical(run: Run, reference: Run) -> None:
    """Every logged figure that is not a cost, and every saved bit, is the same."""

    def figures(of: Run) -> list[Row]:
        keys = ("step", "epoch", "loss", "grad_norm", "learning_rate", "tokens", "label_tokens")
        return [{key: line[key] for key in keys} for line in of.steps()]

    assert reference.steps()
    assert figures(run) == figures(reference)
    assert_same_bytes(run.saved_state(), reference.saved_state())
    if reference.model.exists():
        assert_same_bytes(run.weights(), reference.weights())


def assert_same_bytes(tensors: Mapping[str, Tensor], expected: Mapping[str, Tensor]) -> None:
    def raw(tensor: Tensor) -> bytes:
        return tensor.flatten().view(torch.uint8).numpy().tobytes()

    assert expected
    assert tensors.keys() == expected.keys()
    differing = [name for name in expected if raw(tensors[name]) != raw(expected[name])]
    assert differing == []
