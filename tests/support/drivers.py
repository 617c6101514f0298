"""Runs the small programs, built beside the binary, that put one library within a Python test's reach."""

import json
import subprocess

from support.runner import BINARY, HANG_SECONDS


def drive(library: str, request: object, expect: int = 0) -> subprocess.CompletedProcess[str]:
    program = BINARY.with_name(f"{library}_driver")
    result = subprocess.run([program], input=json.dumps(request), capture_output=True, text=True, timeout=HANG_SECONDS)
    assert result.returncode == expect, result.stderr
    return result
