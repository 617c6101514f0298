"""Counts the gradient bytes that cross between two machines, which are network namespaces, beside FSDP2 on Gloo.

Both sides keep their weights gathered through a step. So what a further round of micro-batches adds is its gradients.
"""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmark.namespaces import INTERFACE, Host, two_hosts
from benchmark.table import markdown

LAYERS, WIDTH, HIDDEN, VOCABULARY = 4, 256, 1024, 1024
ARCHITECTURE = {
    "model_type": "llama",
    "vocab_size": VOCABULARY,
    "num_hidden_layers": LAYERS,
    "hidden_size": WIDTH,
    "intermediate_size": HIDDEN,
    "num_attention_heads": 4,
    "num_key_value_heads": 4,
    "tie_word_embeddings": False,
}
GRADIENT_BYTES = 4 * WIDTH * (LAYERS * (4 * WIDTH + 3 * HIDDEN + 2) + 2 * VOCABULARY + 1)
ROW = list(range(5, 21))


def our_command(binary: Path, folder: Path, micro_batches: int) -> list[str]:
    """One step."""
    data, config = folder / "rows.jsonl", folder / "run.json"
    data.write_text((json.dumps({"input_ids": ROW, "labels": ROW}) + "\n") * micro_batches)
    settings = {
        "model": {"architecture": ARCHITECTURE},
        "data": {"train": str(data)},
        "train": {"steps": 1, "batch_size": micro_batches, "micro_batch_size": 1, "device": "cpu", "threads": 1},
        "memory": {"keep_gathered": True},
        "output_dir": str(folder / "output"),
    }
    config.write_text(json.dumps(settings))
    return [str(binary), "--config", str(config)]


def bytes_between(hosts: tuple[Host, Host], ranks_of_machine: int, command: list[str], folder: Path) -> int:
    """Runs the command on every rank."""
    shared = {
        "WORLD_SIZE": 2 * ranks_of_machine,
        "LOCAL_WORLD_SIZE": ranks_of_machine,
        "MASTER_ADDR": hosts[0].address,
        "MASTER_PORT": 29500,
        "GLOO_SOCKET_IFNAME": INTERFACE,
        "CKPT_TOKEN_CACHE": folder / "tokens",
    }
    before = hosts[0].network_bytes()
    with ExitStack() as stack:
        log = stack.enter_context((folder / "log.txt").open("w"))
        ranks = []
        for rank in range(2 * ranks_of_machine):
            machine, place = divmod(rank, ranks_of_machine)
            variables = {name: str(value) for name, value in (shared | {"RANK": rank, "LOCAL_RANK": place}).items()}
            process = subprocess.Popen(
                hosts[machine].command(*command), env=os.environ | variables, stdout=log, stderr=log
            )
            ranks.append(stack.enter_context(process))
            stack.callback(process.kill)
        if any(rank.wait() != 0 for rank in ranks):
            sys.exit((folder / "log.txt").read_text(errors="replace"))
    return hosts[0].network_bytes() - before


def gradient_copies(hosts: tuple[Host, Host], ranks_of_machine: int, binary: Path | None) -> float:
    """The bytes of one round, both ways together, in units of the model's gradient. With no `binary`, the peer's."""

    def bytes_with(rounds: int) -> int:
        with tempfile.TemporaryDirectory(prefix="ckpt-bench-") as name:
            command = (
                our_command(binary, Path(name), 2 * ranks_of_machine * rounds)
                if binary
                else [sys.executable, "-m", "benchmark.peer_network", str(rounds)]
            )
            return bytes_between(hosts, ranks_of_machine, command, Path(name))

    return (bytes_with(3) - bytes_with(1)) / 2 / GRADIENT_BYTES


def run(binary: Path) -> str:
    with two_hosts() as hosts:
        rows = [
            [str(ranks), *(f"{gradient_copies(hosts, ranks, side):.2f}" for side in (binary, None))]
            for ranks in (1, 2, 4)
        ]
    return markdown(["Ranks of each machine", "ckpt-train", "FSDP2"], rows)
