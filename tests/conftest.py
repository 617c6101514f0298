"""Shared set-up for the suites that run the binary."""

import os
from collections.abc import Iterator

import pytest
import torch

pytest.register_assert_rewrite("support")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--chaos-rounds", type=int, default=1, help="how many runs the chaos test disturbs")
    parser.addoption("--chaos-seed", type=int, default=12, help="the seed of its first run; the others count up")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "chaos_seed" in metafunc.fixturenames:
        first = metafunc.config.getoption("chaos_seed")
        metafunc.parametrize("chaos_seed", range(first, first + metafunc.config.getoption("chaos_rounds")))


def pytest_configure() -> None:
    # Test processes run side by side, and the tiny references gain nothing from threads.
    torch.set_num_threads(1)
    # For the same reason a run's idle threads must sleep: spinning, two runs on two cores take ten times as long.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")


@pytest.fixture(scope="session", autouse=True)
def scratch_token_cache(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CKPT_TOKEN_CACHE", str(tmp_path_factory.mktemp("token-cache")))
        yield


def pytest_runtest_setup(item: pytest.Item) -> None:
    # Counting devices makes no CUDA context, which would cost every test process seconds and memory.
    if item.get_closest_marker("gpu") and torch.cuda.device_count() == 0:
        pytest.skip("no GPU")
