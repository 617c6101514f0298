"""Shared set-up for the suites that run the binary."""

import pytest
import torch

pytest.register_assert_rewrite("support")


def pytest_configure() -> None:
    # Test processes run side by side, and the tiny references gain nothing from threads.
    torch.set_num_threads(1)


def pytest_runtest_setup(item: pytest.Item) -> None:
    # Counting devices makes no CUDA context, which would cost every test process seconds and memory.
    if item.get_closest_marker("gpu") and torch.cuda.device_count() == 0:
        pytest.skip("no GPU")
