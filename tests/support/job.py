"""Runs the binary as a shell runs a job, so that a test can signal its processes and take its log away."""

import os
import pty
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from support.runner import BINARY, wait_until


class Job:
    """A session of its own, whose standard output and error go to one pipe or to its terminal.

    `wrapper` is a command that replaces itself with the binary, such as nohup.
    """

    def __init__(
        self, arguments: Sequence[object], env: Mapping[str, str], wrapper: Sequence[str], on_terminal: bool
    ) -> None:
        self.log = ""
        self._reader, writer = pty.openpty() if on_terminal else os.pipe()
        os.set_blocking(self._reader, False)
        # Whatever started the tests may ignore some signals, and the binary would inherit that.
        session = ["setsid", *(["--ctty"] if on_terminal else []), "env", "--default-signal"]
        self._launcher = subprocess.Popen(
            [*session, *wrapper, BINARY, *map(str, arguments)],
            stdin=writer if on_terminal else subprocess.DEVNULL,
            stdout=writer,
            stderr=writer,
            env=env,
        )
        os.close(writer)
        self._process = psutil.Process(self._launcher.pid)

    def __enter__(self) -> "Job":
        return self

    def __exit__(self, *error: object) -> None:
        if self.processes():
            self.signal_group(signal.SIGKILL)
        self._launcher.wait()
        self.close_log()

    def has_started(self) -> bool:
        """Until then, a signal or a hang-up would meet the commands that come before the binary."""
        # Not psutil's exe(), which keeps its first answer.
        with suppress(FileNotFoundError):
            return Path(f"/proc/{self._launcher.pid}/exe").readlink() == BINARY
        return False

    def runs_until(self, condition: Callable[[], object]) -> bool:
        """Reads the log until the condition holds or the launcher ends. True if it still runs."""

        def is_over() -> object:
            has_ended = self._launcher.poll() is not None
            self._read_log()
            return has_ended or condition()

        wait_until(is_over)
        return self._launcher.returncode is None

    def exit_code(self) -> int:
        self.runs_until(lambda: False)
        return self._launcher.returncode

    def close_log(self) -> None:
        """The pipe's reader goes away, or the terminal hangs up."""
        if self._reader is not None:
            os.close(self._reader)
            self._reader = None

    def ranks(self) -> list[psutil.Process]:
        return sorted(self._process.children(), key=lambda process: process.pid)

    def processes(self) -> list[int]:
        """All that live in the session, also those whose parent is gone."""
        found = []
        for process in psutil.process_iter():
            with suppress(ProcessLookupError, psutil.NoSuchProcess):
                # A zombie whose other threads are still ending holds its files and locks.
                if os.getsid(process.pid) == self._launcher.pid and (
                    process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
                ):
                    found.append(process.pid)
        return found

    def signal_launcher(self, sent: signal.Signals) -> None:
        self._launcher.send_signal(sent)

    def signal_rank(self, rank: int, sent: signal.Signals) -> None:
        # It may have ended already.
        with suppress(IndexError, psutil.NoSuchProcess):
            self.ranks()[rank].send_signal(sent)

    def signal_group(self, sent: signal.Signals) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._launcher.pid, sent)

    def _read_log(self) -> None:
        # With nothing to read there is EAGAIN, or EIO from a terminal that has no writer left.
        with suppress(OSError):
            while self._reader is not None and (data := os.read(self._reader, 1 << 16)):
                self.log += data.decode(errors="replace")
