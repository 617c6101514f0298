"""Two machines on one: network namespaces that are joined by a veth pair, and reach nothing else."""

import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import pytest

INTERFACE = "eth0"


@dataclass(frozen=True)
class Host:
    address: str
    holder: int  # The process that keeps the namespace alive.

    def command(self, *words: object) -> list[str]:
        return ["nsenter", "--net", f"--target={self.holder}", *map(str, words)]

    def ip(self, arguments: str) -> None:
        subprocess.run(self.command("ip", *arguments.split()), check=True)


@contextmanager
def _host(address: str) -> Iterator[Host]:
    # The namespace has no name, and cat ends with its input, so nothing stays even if the tests are killed.
    command = ["unshare", "--net", "sh", "-c", "echo made; exec cat"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, text=True, **pipes) as holder:
        if (answer := holder.stdout.readline().strip()) != "made":
            pytest.skip(f"cannot make a network namespace: {answer}")
        yield Host(address, holder.pid)


@contextmanager
def two_hosts() -> Iterator[tuple[Host, Host]]:
    with ExitStack() as stack:
        first, second = (stack.enter_context(_host(address)) for address in ("192.0.2.1", "192.0.2.2"))
        first.ip(f"link add name {INTERFACE} type veth peer name {INTERFACE} netns {second.holder}")
        for host in (first, second):
            host.ip(f"address add {host.address}/24 dev {INTERFACE}")
            host.ip(f"link set dev {INTERFACE} up")
            host.ip("link set dev lo up")
        yield first, second
