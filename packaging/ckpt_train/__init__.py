"""The wheel's two commands. Each replaces the Python process with a program that lies in this package.

The binary lies here, and not in PREFIX/bin, so that its path to torch is the same under every version of Python.
"""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

PROGRAMS = Path(__file__).parent / "bin"

# Where the libcurl of a wheel that was built on Debian or Ubuntu looks for certificates.
BUILT_IN_CERTIFICATES = Path("/etc/ssl/certs/ca-certificates.crt")


def become(program: str) -> NoReturn:
    # Python ignores these two, which a program that it starts would inherit.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    if not BUILT_IN_CERTIFICATES.exists():
        import certifi

        os.environ.setdefault("CURL_CA_BUNDLE", certifi.where())  # Of the variables that name some, the last read.
    os.execv(PROGRAMS / program, [str(PROGRAMS / program), *sys.argv[1:]])


def train() -> NoReturn:
    become("ckpt-train")


def sweep() -> NoReturn:
    become("ckpt-train-sweep")
