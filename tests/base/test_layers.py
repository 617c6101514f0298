"""The build's check that a folder includes only what it links."""

import subprocess
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "cmake/CheckLayers.cmake"


def test_only_an_include_from_a_higher_layer_fails_the_check(tmp_path):
    layers = tmp_path / "layers.cmake"
    layers.write_text("set(folders low high)\nset(allowed_low low)\nset(allowed_high high low)\n")
    command = ["cmake", f"-DLIB={tmp_path}", f"-DLAYERS={layers}", "-P", SCRIPT]
    for folder in ("low/inner", "high"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "part.h").write_text('#include <sys/mman.h>\n#include "low/base.h"\n')
    assert subprocess.run(command).returncode == 0

    (tmp_path / "low/inner/part.h").write_text('#include "high/part.h"\n')
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode != 0
    assert 'low/inner/part.h has #include "high/part.h", but low does not link high' in " ".join(result.stderr.split())
