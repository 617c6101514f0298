"""Runs clang-tidy on the sources that cover the given files, except those that have passed before as they are."""

import argparse
import functools
import hashlib
import json
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
QUOTED_INCLUDE = re.compile(r'^\s*#\s*include\s*"([^"]+)"', re.MULTILINE)

# Only what changes the meaning of the code is passed on. That leaves out GCC's precompiled header and every flag
# that only GCC or nvcc understands.
KEPT_FLAGS = ("-D", "-U", "-I", "-isystem", "-std=", "-fopenmp", "-march=", "-mavx", "-mfma", "-mf16c")
FEWEST_WORTH_A_HEADER = 4


@dataclass(frozen=True)
class Source:
    path: Path
    flags: list[str]
    files: set[Path]  # Itself and every project header that it reaches.
    has_torch_header: bool  # Whether the build gives it the precompiled ATen header.


@functools.cache
def compiler_headers(compiler: str) -> str:
    """The folder with the compiler's omp.h, since clang-tidy comes without one."""
    return subprocess.check_output([compiler, "-print-file-name=include"], text=True).strip()


def cuda_flags(nvcc: str) -> list[str]:
    toolkit = Path(nvcc).resolve().parents[1]
    # The device pass for the newest architecture sees the host code too, and what __CUDA_ARCH__ guards.
    return [
        "-xcuda",
        "--cuda-device-only",
        "--cuda-gpu-arch=sm_90a",
        f"--cuda-path={toolkit}",
        f"-isystem{toolkit}/include/cccl",
        "-Wno-unknown-cuda-version",
    ]


def clang_flags(command: str, source: Path) -> list[str]:
    words = shlex.split(re.sub(r" -isystem[ =]", " -isystem", command))
    flags = [word for word in words if word.startswith(KEPT_FLAGS)]
    if source.suffix == ".cu":
        return flags + cuda_flags(words[0])
    return [*flags, f"-idirafter{compiler_headers(words[0])}"] if "-fopenmp" in flags else flags


def reachable_files(source: Path, flags: list[str]) -> set[Path]:
    folders = [Path(flag.removeprefix("-I")) for flag in flags if flag.startswith("-I")]
    found, pending = {source}, [source]
    while pending:
        file = pending.pop()
        for name in QUOTED_INCLUDE.findall(file.read_text()):
            candidates = ((folder / name).resolve() for folder in [file.parent, *folders])
            header = next((path for path in candidates if path.is_file()), None)
            if header and header not in found:
                found.add(header)
                pending.append(header)
    return found


def read_sources(build: Path) -> list[Source]:
    sources = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        path = Path(entry["file"]).resolve()
        if path.suffix in (".cpp", ".cu") and path.is_file():
            flags = clang_flags(entry["command"], path)
            sources.append(Source(path, flags, reachable_files(path, flags), "cmake_pch" in entry["command"]))
    return sources


def covering(files: set[Path], sources: list[Source]) -> list[Source]:
    """The sources among `files`, and for each header that those do not reach, one source that does."""
    chosen = [source for source in sources if source.path in files]
    for file in sorted(files):
        if any(file in source.files for source in chosen):
            continue
        if includer := next((source for source in sources if file in source.files), None):
            chosen.append(includer)
        else:
            print(f"skipped {file.relative_to(ROOT)}: not part of this build", file=sys.stderr)
    return chosen


def fingerprint(source: Source, tool_version: str) -> str:
    """Covers all that decides the verdict, but not where the project lies, so that clones share their passes."""
    configs = [folder / ".clang-tidy" for folder in source.path.parents if folder.is_relative_to(ROOT)]
    files = [file for file in [*configs, *sorted(source.files)] if file.is_file()]
    inputs = [tool_version, str(source.path), source.flags, {str(file): file.read_text() for file in files}]
    return hashlib.sha256(json.dumps(inputs).replace(str(ROOT), "").encode()).hexdigest()


def precompile_torch_header(compiler: str, sources: list[Source], folder: Path) -> list[str]:
    """The flags that spare those sources the parsing of ATen, which is two thirds of their time."""
    users = [source for source in sources if source.has_torch_header]
    if not compiler or len(users) < FEWEST_WORTH_A_HEADER:
        return []
    header, compiled = folder / "aten.h", folder / "aten.pch"
    header.write_text("#include <ATen/ATen.h>\n")
    options = ["-xc++-header", "-fpch-instantiate-templates", *users[0].flags]
    subprocess.run([compiler, *options, str(header), "-o", str(compiled)], check=True)
    return ["-include-pch", str(compiled)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", required=True, help="the clang-tidy program")
    parser.add_argument("--compiler", default="", help="the clang++ of the same version, if there is one")
    parser.add_argument("--build", type=Path, required=True, help="the folder with compile_commands.json")
    parser.add_argument("--cache", type=Path, required=True, help="the folder that remembers passes")
    parser.add_argument("--jobs", type=int, required=True)
    parser.add_argument("files", type=Path, nargs="+")
    args = parser.parse_args()

    # Some builds also print the name of the CPU.
    version = subprocess.check_output([args.tool, "--version"], text=True).partition("Host CPU")[0]
    args.cache.mkdir(parents=True, exist_ok=True)

    def record_of(source: Source) -> Path:
        return Path(args.cache, fingerprint(source, version))

    def passes(source: Source, header_flags: list[str]) -> bool:
        record = record_of(source)
        command = [args.tool, "--quiet", source.path, "--", *source.flags]
        if source.has_torch_header:
            command += header_flags
        result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        if result.returncode != 0:
            print(result.stdout, end="", flush=True)
            return False
        print(f"passed {source.path.relative_to(ROOT)}", file=sys.stderr)
        record.touch()
        return True

    sources = covering({file.resolve() for file in args.files}, read_sources(args.build))
    # A file that several targets compile alike is checked once.
    unchecked = [
        source for record, source in {record_of(each): each for each in sources}.items() if not record.exists()
    ]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(args.jobs) as pool:
        header_flags = precompile_torch_header(args.compiler, unchecked, Path(folder))
        verdicts = list(pool.map(lambda source: passes(source, header_flags), unchecked))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
