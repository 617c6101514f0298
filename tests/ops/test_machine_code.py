"""Every kernel in the binary has machine code for every architecture, within that architecture's limits."""

import re
import subprocess
import sysconfig
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.runner import BINARY, ckpt_train

pytestmark = pytest.mark.with_cuda

ARCHITECTURES = ["sm_80", "sm_86", "sm_90a", "sm_100", "sm_120"]
TOOLS = Path(sysconfig.get_path("purelib")) / "nvidia/cu13/bin"

# These are the same on all five. Dynamic shared memory is known only at a launch, where the emulated GPU checks it.
REGISTERS_OF_THREAD, REGISTERS_OF_BLOCK, REGISTER_STEP = 255, 64 * 1024, 8
STATIC_SHARED_BYTES = 48 * 1024
MOST_THREADS = 1024

# The stack bytes of a thread, by part of the mangled name. No other kernel may spill at all.
KNOWN_SPILLS = {
    "norm_backwardILb1ELi1024E": 80,  # Layer norm on rows wider than 2,048.
    "norm_backwardILb0ELi1024E": 8,
    "attention_key_gradientINS0_4PlanINS0_13PortableCoresELi128E": 16,
    "general_forwardINS0_4PlanINS0_13PortableCoresELi256E": 8,
    "general_query_gradientINS0_4PlanINS0_13PortableCoresELi128E": 80,
    "general_query_gradientINS0_4PlanINS0_13PortableCoresELi256E": 272,
    "general_key_gradientINS0_4PlanINS0_13PortableCoresELi128E": 16,
    "general_key_gradientINS0_4PlanINS0_13PortableCoresELi256E": 272,
    "general_value_gradientINS0_4PlanINS0_13PortableCoresELi256E": 16,
}


@dataclass
class Kernel:
    registers: int
    stack_bytes: int
    shared_bytes: int
    threads: int


def cuobjdump(*args):
    command = [TOOLS / "cuobjdump", *args, BINARY]
    return subprocess.run(command, capture_output=True, text=True, check=True, env={"PATH": str(TOOLS)}).stdout


def by_architecture(listing):
    """cuobjdump prints a part for each source file and architecture."""
    parts = defaultdict(str)
    for part in listing.split("Fatbin ")[1:]:
        if part.startswith("elf"):
            parts[re.search(r"arch = (\w+)", part)[1]] += part
    return parts


@pytest.fixture(scope="module")
def kernels():
    if "without CUDA" in ckpt_train("--version").stdout:
        pytest.skip("this build has no GPU code")
    usage, attributes = by_architecture(cuobjdump("-res-usage")), by_architecture(cuobjdump("-elf"))
    found = {}
    for architecture in ARCHITECTURES:
        bounds = {}
        for section in attributes[architecture].split("\n.nv.info.")[1:]:
            if bound := re.search(r"EIATTR_MAX_THREADS\s+Format:\s+\w+\s+Value:\s+(\w+)", section):
                bounds[section.partition("\n")[0]] = int(bound[1], 16)
        lines = re.findall(r"Function (\S+):\s+REG:(\d+) STACK:(\d+) SHARED:(\d+)", usage[architecture])
        found[architecture] = {
            name: Kernel(*map(int, figures), bounds.get(name, MOST_THREADS)) for name, *figures in lines
        }
    return found


def test_every_kernel_fits_every_architecture(kernels):
    assert any("adamw_update" in name for name in kernels["sm_80"])
    for architecture, of_architecture in kernels.items():
        assert of_architecture.keys() == kernels["sm_80"].keys(), architecture
        for name, kernel in of_architecture.items():
            place = f"{name} on {architecture}"
            allocated = -(-kernel.registers // REGISTER_STEP) * REGISTER_STEP
            assert kernel.registers <= REGISTERS_OF_THREAD, place
            assert allocated * kernel.threads <= REGISTERS_OF_BLOCK, place
            assert kernel.shared_bytes <= STATIC_SHARED_BYTES, place
            assert kernel.stack_bytes <= sum(most for part, most in KNOWN_SPILLS.items() if part in name), place


def test_hopper_kernels_trap_in_other_code(kernels):
    names = [name for name in kernels["sm_80"] if "HopperCores" in name]
    for architecture, instruction in (("sm_90a", "HGMMA"), ("sm_120", "BPT.TRAP")):
        bodies = cuobjdump("-sass", "-arch", architecture, "-fun", ",".join(names)).split("Function : ")[1:]
        assert len(bodies) == len(names) > 0
        assert all(instruction in body for body in bodies)


def test_every_card_with_fp8_rounds_to_it_in_hardware(kernels):
    names = [name for name in kernels["sm_80"] if "round_to_fp8" in name]
    for architecture in ("sm_89", "sm_90a", "sm_100", "sm_120"):
        assert "F2FP.SATFINITE.E4M3" in cuobjdump("-sass", "-arch", architecture, "-fun", ",".join(names)), architecture
