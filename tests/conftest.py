"""Shared set-up for the suites that run the binary."""

import os
import signal
from collections.abc import Iterator

import pytest
import torch

pytest.register_assert_rewrite("support")

from support import runner  # noqa: E402  (its asserts are rewritten only if it is imported after that call)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--chaos-rounds", type=int, default=1, help="how many runs the chaos test disturbs")
    parser.addoption("--chaos-seed", type=int, default=12, help="the seed of its first run; the others count up")
    parser.addoption("--emulate-gpu", action="store_true", help="run the tests that need a GPU on the emulated one")
    parser.addoption(
        "--quick-start",
        action="store_true",
        help="with no GPU, let most tests run ckpt-train-cpu, which loads no CUDA and starts in half the time",
    )


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "chaos_seed" in metafunc.fixturenames:
        first = metafunc.config.getoption("chaos_seed")
        metafunc.parametrize("chaos_seed", range(first, first + metafunc.config.getoption("chaos_rounds")))


def pytest_configure(config: pytest.Config) -> None:
    # A shell starts a background job with SIGINT ignored, and a script that inherits that can never trap it.
    if not hasattr(config, "workerinput"):
        signal.signal(signal.SIGINT, signal.default_int_handler)
    # Test processes run side by side, and the tiny references gain nothing from threads.
    torch.set_num_threads(1)
    # For the same reason a run's idle threads must sleep: spinning, two runs on two cores take ten times as long.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")


@pytest.fixture(scope="session", autouse=True)
def scratch_token_cache(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CKPT_TOKEN_CACHE", str(tmp_path_factory.mktemp("token-cache")))
        yield


def is_emulated(item: pytest.Item) -> bool:
    """With both markers, a test takes the real GPU if there is one."""
    needs_gpu = item.get_closest_marker("gpu") is not None
    if needs_gpu and item.config.getoption("emulate_gpu"):
        return True
    # Counting devices makes no CUDA context, which would cost every test process seconds and memory.
    return item.get_closest_marker("emulated") is not None and not (needs_gpu and torch.cuda.device_count() > 0)


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("gpu") and not is_emulated(item) and torch.cuda.device_count() == 0:
        pytest.skip("no GPU; --emulate-gpu runs it on the emulated one")


@pytest.fixture(autouse=True)
def choose_binary(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> None:
    """For the functions of support.runner. A test that imports BINARY itself always gets the shipped one."""
    may_start_quickly = request.config.getoption("quick_start") and not request.node.get_closest_marker("with_cuda")
    if is_emulated(request.node):
        monkeypatch.setattr(runner, "BINARY", runner.EMULATED_BINARY)
    elif may_start_quickly and torch.cuda.device_count() == 0:
        monkeypatch.setattr(runner, "BINARY", runner.BINARY.with_name("ckpt-train-cpu"))
