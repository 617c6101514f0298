"""Two machines on one: network namespaces that are joined by a veth pair, and reach nothing else."""

import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

INTERFACE = "eth0"


class NoNamespaceError(RuntimeError):
    """This user may not make one."""


@dataclass(frozen=True)
class Host:
    address: str
    holder: int  # The process that keeps the namespace alive.

    def command(self, *words: object) -> list[str]:
        return ["nsenter", "--net", f"--target={self.holder}", *map(str, words)]

    def ip(self, arguments: str) -> None:
        subprocess.run(self.command("ip", *arguments.split()), check=True)

    def network_bytes(self) -> int:
        """Received and sent so far."""
        lines = Path(f"/proc/{self.holder}/net/dev").read_text().splitlines()
        (counters,) = (line.partition(":")[2].split() for line in lines if line.strip().startswith(f"{INTERFACE}:"))
        return int(counters[0]) + int(counters[8])


@contextmanager
def _host(address: str) -> Iterator[Host]:
    # The namespace has no name, and cat ends with its input, so nothing stays even if this process is killed.
    command = ["unshare", "--net", "sh", "-c", "echo made; exec cat"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, text=True, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT) as holder:
        assert holder.stdout is not None
        if (answer := holder.stdout.readline().strip()) != "made":
            raise NoNamespaceError(f"cannot make a network namespace: {answer}")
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
