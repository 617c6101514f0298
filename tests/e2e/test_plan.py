"""The memory plan is what a run really takes, and a budget is kept."""

import json
import re

import pytest

from support import llama_descendants as kin
from support.devices import CPU, CPU_BF16, CUDA_BF16, device_settings
from support.runner import REPOSITORY, Run, assert_identical, ckpt_train, error_line, setting, warnings_of, write_jsonl
from support.tiny_models import BART, BERT, FLAN, GPT2, LLAMA, LORA, QWEN3, T5, bert2bert

WIDE_T5 = {"d_model": 128, "d_ff": 384, "num_heads": 2, "d_kv": 64, "num_layers": 5, "vocab_size": 1003}
WIDE_LLAMA = {"hidden_size": 192, "intermediate_size": 320, "head_dim": 64, "num_hidden_layers": 6, "vocab_size": 4001}
MODELS = {
    "t5": T5 | WIDE_T5,
    "flan": FLAN | WIDE_T5 | {"d_model": 256, "vocab_size": 9001},
    "gpt2": GPT2 | {"n_embd": 128, "n_head": 2, "n_layer": 8},
    "llama": LLAMA | WIDE_LLAMA,
    "qwen3": QWEN3 | WIDE_LLAMA,
    "bert2bert": bert2bert(BERT | {"hidden_size": 128, "num_attention_heads": 2, "intermediate_size": 256}),
    "bart": BART | {"d_model": 126, "encoder_ffn_dim": 384, "decoder_ffn_dim": 384},
    "umt5": FLAN | WIDE_T5 | {"model_type": "umt5"},
    "mistral": kin.MISTRAL | WIDE_LLAMA,
    "phi3": kin.PHI3 | {"intermediate_size": 1280, "vocab_size": 1001},
    "gemma3": kin.GEMMA3 | WIDE_LLAMA | {"layer_types": None, "max_position_embeddings": 640},
    "gemma4": kin.GEMMA4 | WIDE_LLAMA | {"vocab_size_per_layer_input": 4001, "hidden_size_per_layer_input": 16},
    "t5gemma": kin.T5GEMMA | dict.fromkeys(["encoder", "decoder"], kin.GEMMA2_STACK | {"intermediate_size": 640}),
    "t5gemma2": kin.t5gemma2(kin.GEMMA3_STACK | {"intermediate_size": 640, "head_dim": 64}),
    "qwen3.5": kin.QWEN3_5 | WIDE_LLAMA | {"layer_types": None, "linear_key_head_dim": 32, "linear_value_head_dim": 32},
}
ALLOWANCE = {"cpu": 256 * 2**10, "cuda": 192 * 2**20}


def sized_run(folder, model, device=CPU, settings=None, length=96):
    """Rows are equally long, so that the run meets the batch that was planned for."""
    folder.mkdir(parents=True, exist_ok=True)
    row = {"input_ids": [7] * length, "labels": [8] * length}
    defaults = {
        "model.architecture": MODELS[model],
        "data.train": write_jsonl(folder / "train.jsonl", [row] * 8),
        "data.max_source_length": 128,
        "train.steps": 2,
        "train.batch_size": 8,
        "train.micro_batch_size": 4,
    }
    return Run(folder, defaults | device_settings(device) | (settings or {}))


def case(device, model, ranks, recompute, offload="none", **others):
    settings = {"memory.recompute": recompute, "memory.offload": offload} | {
        key.replace("__", "."): value for key, value in others.items()
    }
    marks = [pytest.mark.gpu] if device == CUDA_BF16 else []
    return pytest.param(
        device, model, ranks, settings, marks=marks, id=f"{device}-{model}-{ranks}-{recompute}-{offload}"
    )


@pytest.mark.parametrize(
    ("device", "model", "ranks", "settings"),
    [
        case(CPU, "t5", 1, "none", train__micro_batch_size=8),
        case(CPU, "t5", 2, "selective", memory__keep_gathered=False),
        case(CPU, "flan", 3, "block", "optimizer", memory__keep_gathered=False),
        case(CPU_BF16, "flan", 1, "block", optimizer__state_precision="bf16"),
        case(CPU, "gpt2", 1, {"segments": 2}, "all"),
        case(CPU_BF16, "gpt2", 2, "none"),
        case(CPU, "llama", 4, "block", "all", memory__offload_activations=True),
        case(CPU, "t5", 2, "block", "disk", train__micro_batch_size=1),
        case(CPU_BF16, "qwen3", 1, "none", "disk", train__micro_batch_size=8, optimizer__name="adafactor"),
        case(CPU, "llama", 1, "block", memory__offload_activations=True),
        case(CPU, "gpt2", 2, "block", model__lora={}, model__quantize="nf4", memory__keep_gathered=False),
        case(CUDA_BF16, "llama", 1, "block", "disk", model__lora={}, model__quantize="nf4"),
        case(CPU, "llama", 1, "selective", model__lora=LORA["model.lora"]),
        case(CPU, "qwen3", 2, "none", "optimizer"),
        case(CPU, "bert2bert", 1, "block"),
        case(CPU, "bert2bert", 2, "none", model__lora=LORA["model.lora"], memory__keep_gathered=False),
        case(CPU, "flan", 3, "block", "all", optimizer__name="adafactor", train__micro_batch_size=1),
        case(CPU, "bart", 1, "selective"),
        case(CPU_BF16, "llama", 1, "selective", train__precision="fp8"),
        case(CUDA_BF16, "qwen3", 1, "none", train__precision="fp8"),
        case(CPU, "umt5", 1, {"segments": 2}),
        case(CPU, "mistral", 1, "block"),
        case(CPU, "phi3", 1, "none"),
        case(CPU, "gemma3", 1, "selective"),
        case(CPU, "gemma4", 2, "block", "all"),
        case(CPU, "t5gemma", 1, "block", model__lora=LORA["model.lora"]),
        case(CPU, "t5gemma2", 1, "selective"),
        case(CPU, "qwen3.5", 1, "block", train__micro_batch_size=8),
        case(CUDA_BF16, "qwen3.5", 1, "selective"),
        case(CUDA_BF16, "t5", 1, "block", optimizer__name="adafactor"),
        case(CUDA_BF16, "flan", 1, "selective", "all"),
        case(CUDA_BF16, "qwen3", 1, "none"),
    ],
)
def test_the_plan_is_just_above_the_measured_peak(tmp_path, device, model, ranks, settings):
    run = sized_run(tmp_path, model, device, settings)
    planned = run.plan("--nproc", ranks)["device"]["total"]
    run.train_on(ranks)
    assert run.peak_bytes() <= planned <= 1.05 * run.peak_bytes() + ALLOWANCE[run.settings["train.device"]]


def test_the_plan_covers_rows_of_several_tiles_of_attention(tmp_path):
    run = sized_run(tmp_path, "gemma3", CPU, {"train.batch_size": 1, "train.micro_batch_size": 1}, length=600)
    planned = run.plan()["device"]["total"]
    run.train()
    assert run.peak_bytes() <= planned <= 1.05 * run.peak_bytes() + ALLOWANCE["cpu"]


@pytest.mark.parametrize(("device", "model"), [(CPU, "llama"), (CPU_BF16, "llama"), (CPU, "qwen3.5"), (CPU, "phi3")])
def test_the_plan_covers_generation(tmp_path, device, model):
    rows = [{"input_ids": [7] * 18, "labels": [-100] * 17 + [8]}] * 4
    evaluation = {
        "data.eval": write_jsonl(tmp_path / "eval.jsonl", rows),
        "eval.metrics": ["bleu"],
        "eval.num_beams": 3,
    }
    run = sized_run(
        tmp_path, model, device, evaluation | {"eval.max_new_tokens": 90, "memory.keep_gathered": False}, length=4
    )
    planned = run.plan("--nproc", 2)["device"]["total"]
    run.train_on(2)
    assert run.peak_bytes() <= planned <= 1.05 * run.peak_bytes() + ALLOWANCE["cpu"]


def test_state_falls_with_the_number_of_ranks(tmp_path):
    width, layers = 128, 24
    architecture = GPT2 | {"n_embd": width, "n_head": 2, "n_layer": layers}
    settings = {
        "model.architecture": architecture,
        "memory.keep_gathered": False,
        "memory.recompute": "block",
        "train.micro_batch_size": 1,
    }
    block, tied = 16 * 12 * width**2, 16 * (128 + 256) * width
    peaks = {}
    for ranks in (1, 2, 4):
        run = sized_run(tmp_path / str(ranks), "gpt2", CPU, settings, length=2)
        run.train_on(ranks)
        peaks[ranks] = run.peak_bytes()
        assert peaks[ranks] <= 1.1 * layers * block / ranks + 2 * block + tied
    assert peaks[1] > layers * block


def test_a_tighter_budget_buys_just_enough_recomputation(tmp_path):
    free = sized_run(tmp_path / "free", "gpt2")
    roomy = free.plan()
    assert roomy["recompute"] == "none"
    assert roomy["without_gradients"]["total"] < roomy["device"]["total"] / 3
    free.train()
    by_block = next(other for other in roomy["alternatives"] if other["recompute"] == "block")
    budget = (roomy["device"]["total"] + by_block["device"]["total"]) // 2

    tight = sized_run(tmp_path / "tight", "gpt2", CPU, {"memory.budget": f"{budget}B"})
    plan = tight.plan()
    assert plan["kept_blocks"] > 0 or plan["recompute"] == "selective"
    assert roomy["nominal_step_seconds"] < plan["nominal_step_seconds"] < by_block["nominal_step_seconds"]
    assert "kept activations" in tight.train().stderr
    assert tight.peak_bytes() <= budget
    assert_identical(tight, free)


def test_what_cannot_fit_names_the_smallest_budget_and_resumes_under_it(tmp_path):
    run = sized_run(tmp_path, "t5", CPU, {"train.micro_batch_size": None, "memory.budget": "1MiB"})
    smallest = int(re.search(r"memory.budget=(\d+)KiB", error_line(run.train(expect=3)))[1])
    assert not run.output.exists()
    run.train(*setting(f"memory.budget={smallest - 1}KiB"), expect=3)
    run.train(*setting(f"memory.budget={smallest}KiB"), "--stop-after", 1)
    run.train(*setting(f"memory.budget={smallest}KiB"))
    fresh, resumed = run.steps()
    assert resumed["peak_device_bytes"] <= fresh["peak_device_bytes"] <= smallest * 2**10


@pytest.mark.parametrize("ranks", [1, 4])
def test_a_resume_takes_no_more_than_the_fresh_run(tmp_path, ranks):
    wide = GPT2 | {"n_embd": 512, "n_head": 2, "n_layer": 8}
    run = sized_run(tmp_path, "gpt2", CPU, {"model.architecture": wide, "memory.keep_gathered": False}, length=4)
    run.train_on(ranks, "--stop-after", 1)
    run.train_on(ranks)
    fresh, resumed = run.steps()
    assert resumed["peak_device_bytes"] <= fresh["peak_device_bytes"]
    assert resumed["peak_host_bytes"] <= 1.01 * fresh["peak_host_bytes"]


def test_a_gpu_is_planned_for_with_none_at_hand():
    def plan(config, gpus, *changes):
        arguments = ["--config", REPOSITORY / "configs" / config, "--gpus", gpus, "--json"]
        return json.loads(
            ckpt_train("plan", *arguments, *setting("data.train=null", "data.eval=null", *changes)).stdout
        )

    def offline(name):
        return f"model.architecture={REPOSITORY}/configs/architectures/{name}.json"

    two_cards = plan("vicuna-13b.json", 2, offline("vicuna-13b"), "memory.budget=22GiB")
    assert (two_cards["offload"], two_cards["keep_gathered"]) == ("none", False)
    assert 13e9 < two_cards["device"]["weights"] < two_cards["device"]["total"] <= 22 * 2**30

    small_card = plan("t5-3b.json", 1, offline("t5-3b"), "memory.budget=8GiB", "memory.host_budget=64GiB")
    assert small_card["offload"] == "all"
    assert small_card["host"]["total"] > 14 * 2.8e9
    assert small_card["checkpoint_bytes"] == pytest.approx(12 * 2.85e9, rel=0.01)


LORA_ON_ONE_ROW = ["model.lora={}", "memory.host_budget=256GiB"]


@pytest.mark.parametrize(
    ("gibibytes", "tokens", "changes", "expected"),
    [
        (22, 200_000, LORA_ON_ONE_ROW, {"offload_activations": True}),
        (76, 750_000, LORA_ON_ONE_ROW, {"offload_activations": True}),
        (8, 2048, [*LORA_ON_ONE_ROW, "model.quantize=nf4", "memory.offload=none"], {"offload_activations": False}),
        (22, 2048, ["memory.host_budget=24GiB"], {"offload": "disk"}),
    ],
    ids=["long", "longer", "nf4", "disk"],
)
def test_what_the_manual_plans_for_llama_8b(gibibytes, tokens, changes, expected):
    architecture = json.loads((REPOSITORY / "configs/architectures/llama-3.1-8b.json").read_text())
    model = f"model.architecture={json.dumps(architecture | {'max_position_embeddings': 2**20})}"
    sizes = [f"memory.budget={gibibytes}GiB", f"data.max_length={tokens}", "train.batch_size=1"]
    plan = json.loads(ckpt_train("plan", "--gpus", 1, "--json", *setting(model, *sizes, *changes)).stdout)
    assert plan["fits"]
    assert {key: plan[key] for key in expected} == expected


def test_a_plan_without_data_says_when_the_positions_cut_its_rows(tmp_path):
    run = sized_run(tmp_path, "gpt2", CPU, {"data.train": None, "data.max_length": 10_000})
    (warning,) = warnings_of(ckpt_train("plan", "--config", run.config))
    assert f"the model has {GPT2['n_positions']} positions" in warning


def test_gathered_weights_are_exchanged_once_a_step(tmp_path):
    run = sized_run(tmp_path, "gpt2", CPU, {"train.micro_batch_size": 1, "memory.keep_gathered": True})
    plan = run.plan("--nproc", 2)
    # Half the weights once, and half the gradients in each of four rounds.
    assert plan["exchanged_bytes"] == pytest.approx(plan["device"]["weights"] / 2 * 5, rel=0.01)


@pytest.mark.parametrize("device", [CPU, pytest.param(CUDA_BF16, marks=pytest.mark.gpu)])
def test_check(tmp_path, device):
    run = sized_run(tmp_path, "t5", device)
    result = json.loads(ckpt_train("check", "--config", run.config, "--json").stdout)
    assert (result["loss_difference"], result["gradient_difference"]) == (0, 0)
    kept, recomputed, forward_only = (
        result[name] for name in ("no recomputation", "with recomputation", "no gradients")
    )
    assert kept["peak"] > recomputed["peak"] > forward_only["peak"]
    assert kept["held"]["forward 6"] > kept["held"]["forward 3"]
    assert all(trial["peak"] <= trial["planned"] for trial in (kept, recomputed, forward_only))
    assert "backward 3" in ckpt_train("check", "--config", run.config).stdout
    assert not run.output.exists()
