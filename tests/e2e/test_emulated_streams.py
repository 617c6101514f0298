"""The GPU's own path gives the same bytes however early or late its copies and exchanges run, and keeps the plan."""

import pytest

from support.devices import CUDA_BF16
from support.runner import assert_identical, emulated, setting, write_jsonl
from support.tiny_models import LORA, tiny_run

pytestmark = pytest.mark.emulated

SCHEDULES = ("early", "late")
RECOMPUTE = ["none", "selective", "block", '{"segments": 1}']
OFFLOAD = ["none", "optimizer", "all"]
MODELS = ["flan-head64", "gpt2-head64", "qwen3-head64", "bert2bert-head64", "gemma4-head512", "qwen3.5-head192"]

# What the plan adds for cuBLAS and the caching allocator, neither of which is emulated.
FIXED_MARGIN = 192 * 2**20


def short_run(folder, model, settings=None):
    """Two steps of four micro-batches. The rows are equally long, so that each batch is the one that was planned."""
    defaults = {"train.steps": 2, "train.batch_size": 4, "train.micro_batch_size": 1, "optimizer.warmup_steps": 0}
    run = tiny_run(folder, model, CUDA_BF16, defaults | (settings or {}))
    ids = [[(7 * row + 3 * column) % 97 + 4 for column in range(19)] for row in range(8)]
    write_jsonl(run.settings["data.train"], [{"input_ids": row, "labels": row} for row in ids])
    return run


@pytest.mark.parametrize("model", MODELS)
def test_every_recomputation_with_every_offload(tmp_path, model):
    """The twelve pairs of policies are dealt out among the families. A pair that comes up again runs one schedule."""
    place = MODELS.index(model)
    plain = short_run(tmp_path / "plain", model)
    plain.train(*setting("memory.recompute=none", "memory.offload=none"), env=emulated(schedule="late"))
    for turn, offload in enumerate(OFFLOAD):
        recompute = RECOMPUTE[(place + turn) % len(RECOMPUTE)]
        policy = setting(f"memory.recompute={recompute}", f"memory.offload={offload}", "memory.keep_gathered=false")
        policy += setting(f"memory.offload_activations={'true' if (place + turn) % 3 else 'false'}")
        for schedule in SCHEDULES if place < len(RECOMPUTE) else [SCHEDULES[(place + turn) % 2]]:
            run = short_run(tmp_path / offload / schedule, model)
            run.train(*policy, env=emulated(schedule=schedule))
            assert_identical(run, plain)
        planned = run.plan(*policy)["device"]["total"] - FIXED_MARGIN
        assert run.peak_bytes() <= planned <= 1.05 * run.peak_bytes()


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("flan-head64", {}),
        ("qwen3-head64", LORA),
        ("qwen3-head64", LORA | {"model.quantize": "nf4"}),
        ("gpt2-head64", {"optimizer.name": "adafactor"}),
    ],
    ids=["full", "lora", "nf4-lora", "adafactor"],
)
def test_ranks_saves_and_resumes(tmp_path, model, settings, schedule):
    settings = settings | {"train.steps": 4, "checkpoint.every_steps": 1, "train.check_kernels": False}
    plain, changing = (short_run(tmp_path / name, model, settings) for name in ("plain", "changing"))
    plain.train(env=emulated("86"))
    scattered = setting("memory.keep_gathered=false", "memory.recompute=block")
    changing.train("--stop-after", 2, *scattered, *setting("memory.offload=all"), env=emulated("86,86", schedule))
    changing.train("--stop-after", 3, *scattered, *setting("memory.offload=disk"), env=emulated("86,86", schedule))
    resumed = changing.train(*scattered, *setting("memory.offload=none"), env=emulated("86,86,86", schedule))
    assert_identical(changing, plain)
    assert "on 3 ranks" in resumed.stderr
