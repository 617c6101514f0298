"""Where, and in what precision, a test trains."""

from collections.abc import Iterable
from typing import Any

import pytest

CPU, CPU_BF16, CUDA, CUDA_BF16 = "cpu-fp32", "cpu-bf16", "cuda-fp32", "cuda-bf16"


def device_settings(device: str) -> dict[str, Any]:
    kind, precision = device.split("-")
    return {"train.device": kind, "train.precision": precision, "train.threads": 1}


def cases(devices: Iterable[str], *models: str, emulated: bool = False) -> list[Any]:
    """Parameters "device, model" for every pair. Those on CUDA need a GPU, or with `emulated` at least that one."""
    marks = [pytest.mark.gpu, pytest.mark.emulated] if emulated else [pytest.mark.gpu]
    return [
        pytest.param(device, model, marks=marks if device.startswith("cuda") else [])
        for device in devices
        for model in models
    ]
