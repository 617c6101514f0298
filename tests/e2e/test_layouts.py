"""Where and how a run is laid out changes no bit: not ranks, offload or recomputation, nor a change of them midway."""

import pytest

from support.devices import CPU, CPU_BF16, CUDA_BF16, cases
from support.runner import assert_identical, setting, slow_disk
from support.tiny_models import FAMILIES, FUSED_MODELS, LORA, tiny_run

# Five micro-batches, which no count of ranks divides. The epoch's last step has one, and leaves ranks idle.
SETTINGS = {"train.steps": 5, "train.batch_size": 10, "optimizer.max_grad_norm": 0.05}
SCATTERED = setting("memory.keep_gathered=false")
ALL_OFFLOADED = setting("memory.offload=all", "memory.offload_activations=true")


@pytest.mark.parametrize(
    ("device", "model"), cases([CPU], "t5", "gpt2") + cases([CUDA_BF16], "t5-head128", "gpt2-head64")
)
def test_any_number_of_ranks(tmp_path, device, model):
    def trained(ranks):
        run = tiny_run(tmp_path / str(ranks), model, device, SETTINGS | {"data.eval": tmp_path / "1/train.jsonl"})
        run.train_on(ranks, *SCATTERED * (ranks != 2))
        return run

    alone = trained(1)
    assert min(line["grad_norm"] for line in alone.steps()) > SETTINGS["optimizer.max_grad_norm"], "clipping is idle"
    for ranks in (2, 3, 4) if device == CPU else (2, 3):
        shared = trained(ranks)
        assert_identical(shared, alone)
        assert shared.evaluations() == alone.evaluations()
        assert len(list(shared.checkpoints()[-1].glob("*.safetensors"))) > 1


def assert_changing_layout_changes_nothing(folder, model, device, settings):
    plain, changing = (tiny_run(folder / name, model, device, SETTINGS | settings) for name in ("plain", "changing"))
    plain.train(*setting("memory.recompute=none", "memory.offload=none"))
    changing.train_on(3, "--stop-after", 2, *ALL_OFFLOADED, *setting('memory.recompute={"segments": 1}'))
    changing.train_on(1, "--stop-after", 3, *setting("memory.offload=disk", "memory.recompute=selective"))
    changing.train_on(2, *SCATTERED, *setting("memory.offload=optimizer", "memory.recompute=block"))
    assert_identical(changing, plain)
    return plain


@pytest.mark.parametrize(("device", "model"), cases([CPU], *FAMILIES) + cases([CUDA_BF16], *FUSED_MODELS[::3]))
def test_every_family(tmp_path, device, model):
    assert_changing_layout_changes_nothing(tmp_path, model, device, {})


@pytest.mark.parametrize(("device", "model"), cases([CPU], *FAMILIES) + cases([CUDA_BF16], "qwen3-head64"))
def test_every_family_with_lora(tmp_path, device, model):
    run = assert_changing_layout_changes_nothing(tmp_path, model, device, LORA)
    state = run.saved_state()
    assert all(".lora_" in name for name in state)
    # B starts at zero, and so do the moments of A.
    assert all(tensor.any() for tensor in state.values())


@pytest.mark.parametrize(("device", "model"), cases([CPU], "gpt2", "gemma4") + cases([CUDA_BF16], "qwen3-head64"))
def test_nf4(tmp_path, device, model):
    assert_changing_layout_changes_nothing(tmp_path, model, device, LORA | {"model.quantize": "nf4"})


@pytest.mark.parametrize(("device", "model"), cases([CPU_BF16], "flan") + cases([CUDA_BF16], "flan-head64"))
def test_bf16_moments_and_a_step_of_one_micro_batch(tmp_path, device, model):
    settings = {"optimizer.state_precision": "bf16", "train.micro_batch_size": 10}
    state = assert_changing_layout_changes_nothing(tmp_path, model, device, settings).saved_state()
    assert {(name.split("/")[0], tensor.element_size()) for name, tensor in state.items()} == {
        ("weights", 4),
        ("first_moment", 2),
        ("second_moment", 2),
    }


@pytest.mark.parametrize(
    ("device", "model", "settings"),
    [
        (CPU, "t5", {}),
        (CPU, "qwen3", LORA),
        (CPU_BF16, "gpt2", {"train.micro_batch_size": 10}),
        pytest.param(CUDA_BF16, "flan-head64", {}, marks=pytest.mark.gpu),
    ],
    ids=["full", "lora", "bf16-gradients", "gpu"],
)
def test_adafactor(tmp_path, device, model, settings):
    settings = settings | {"optimizer.name": "adafactor", "checkpoint.every_steps": 1}
    state = assert_changing_layout_changes_nothing(tmp_path, model, device, settings).saved_state()
    assert {name.split("/")[0] for name in state} == {"weights", "row_moment", "column_moment"}


@pytest.mark.parametrize(("device", "model"), cases([CPU], "t5") + cases([CUDA_BF16], "t5-head128", "gpt2-head64"))
def test_every_offload_with_saves_in_the_background(tmp_path, device, model):
    stopped = tiny_run(tmp_path / "stopped", model, device, SETTINGS)
    stopped.train("--stop-after", 2)
    for offload in ("none", "optimizer", "all", "disk"):
        # With no room for a snapshot, the save streams from the live state.
        for host_budget in ("auto", "1B") if offload == "none" else ("auto",):
            settings = {"memory.offload": offload, "memory.host_budget": host_budget, "checkpoint.every_steps": 2}
            run = tiny_run(tmp_path / offload / host_budget, model, device, SETTINGS | settings)
            # The writer is held up before it reads any state, while training would gladly go on.
            run.train("--stop-after", 3, env=slow_disk("/metrics.jsonl", 1))
            shard = "checkpoints/step-000002/shard-00000.safetensors"
            assert (run.output / shard).read_bytes() == (stopped.output / shard).read_bytes()
