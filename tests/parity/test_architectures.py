"""The shipped architectures plan at their full size, and shrunk they are the models that Transformers builds."""

import json

import pytest
from transformers import AutoConfig

from support import reference
from support.devices import CPU
from support.llama_descendants import IMAGE_TOWER, VOCABULARY
from support.runner import REPOSITORY, Run, ckpt_train, error_line, setting, write_jsonl
from support.tiny_models import LORA, TINY_MODELS, TinyModel, tiny_run

FOLDER = REPOSITORY / "configs/architectures"
LINES = [
    *("llama-3.1-8b", "qwen3-8b", "mistral-7b-v0.3", "phi-4", "gemma-3-1b", "gemma-4-e2b", "gemma-4-31b", "qwen3.5-9b"),
    *("t5gemma-b-b", "t5gemma-2-270m", "bart-large", "nllb-200-600m", "byt5-small", "umt5-small"),
]
SMALLER = {
    **dict.fromkeys(["vocab_size", "vocab_size_per_layer_input"], VOCABULARY),
    **dict.fromkeys(["intermediate_size", "d_ff", "encoder_ffn_dim", "decoder_ffn_dim"], 19),
    **dict.fromkeys(["head_dim", "d_kv", "linear_key_head_dim", "linear_value_head_dim"], 8),
    "global_head_dim": 16,
    "hidden_size_per_layer_input": 3,
    "sliding_window": 5,
}


def shrunk(config):
    """Only sizes change. The layers, their pattern, the heads and every switch stay."""
    smaller = dict(config)
    for key, value in config.items():
        if key in ("encoder", "decoder", "text_config"):
            smaller[key] = shrunk(value)
        elif key in ("hidden_size", "d_model"):
            smaller[key] = 4 * config.get("num_attention_heads", 8)
        elif key in SMALLER and value:
            smaller[key] = SMALLER[key]
        elif key.endswith("_token_id") and isinstance(value, int):
            smaller[key] = value % VOCABULARY
    if "text_config" in config:
        smaller |= {"vision_config": IMAGE_TOWER, "mm_tokens_per_image": 4}
    return smaller


def assert_evaluates_like_transformers(folder, architecture):
    """The config is read as it is written, and not as Transformers would save it."""
    tiny = TinyModel(
        architecture, separate_head="d_kv" in architecture and not architecture.get("tie_word_embeddings", True)
    )
    tiny.build().save_pretrained(folder / "base")
    (folder / "base/config.json").write_text(json.dumps(architecture))
    rows = tiny.rows(3)
    run = Run(folder, {"model.from": folder / "base", "data.eval": write_jsonl(folder / "rows.jsonl", rows)})
    model = reference.load(folder / "base")
    if architecture["model_type"] == "umt5":
        # Transformers 5 overrules this key while loading, and would then scale the output.
        model.config.tie_word_embeddings = architecture["tie_word_embeddings"]
    expected = reference.evaluate(model, rows)
    assert run.evaluate(*setting("train.device=cpu", "train.threads=1")) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("name", LINES)
def test_shrunk(tmp_path, name):
    assert_evaluates_like_transformers(tmp_path, shrunk(json.loads((FOLDER / f"{name}.json").read_text())))


@pytest.mark.parametrize("name", ["gemma-4-e2b", "qwen3.5-9b", "t5gemma-2-270m"])
def test_planned_activations_are_linear_in_length(tmp_path, name):
    def planned(length):
        keys = ["max_source_length", "max_target_length"] if name.startswith("t5") else ["max_length"]
        settings = {"model.architecture": FOLDER / f"{name}.json", "train.batch_size": 1, "memory.recompute": "block"}
        settings |= {"model.lora": {}, "memory.offload": "none", "memory.budget": "1000GiB"}
        plan = Run(tmp_path, settings | {f"data.{key}": length for key in keys}).plan("--gpus", 1)["device"]
        return plan["total"] - plan["weights"]

    assert planned(32768) <= 4 * planned(8192)


def test_a_published_umt5_names_no_type_and_does_not_scale_its_output(tmp_path):
    rows = TINY_MODELS["umt5"].rows(3)
    run = tiny_run(tmp_path, "umt5", CPU, {"data.eval": write_jsonl(tmp_path / "eval.jsonl", rows)})
    file = tmp_path / "base/config.json"
    config = json.loads(file.read_text()) | {"tie_word_embeddings": False}
    del config["model_type"]
    file.write_text(json.dumps(config))
    run.train()
    assert_the_card_loads_the_trained_model(run, rows)
    assert reference.load(run.model).config.tie_word_embeddings, "Transformers no longer overrules the file"
    assert reference.evaluate(reference.load(run.model), rows)["eval_loss"] != pytest.approx(
        run.evaluations()[-1]["eval_loss"], rel=1e-2
    )


def assert_the_card_loads_the_trained_model(run, rows):
    code = (run.model / "README.md").read_text().split("```python")[1].split("```")[0]
    names = {}
    exec(code.replace('path = "."', f"path = {str(run.model)!r}"), names)
    loss = reference.evaluate(names["model"].eval(), rows)["eval_loss"]
    assert run.evaluations()[-1]["eval_loss"] == pytest.approx(loss, rel=1e-5)


@pytest.mark.parametrize(("model", "settings"), [("qwen3.5", LORA), ("mistral3", {}), ("gemma2", LORA)], ids=str)
def test_the_card_names_the_class_and_the_attention_that_it_takes(tmp_path, model, settings):
    rows = TINY_MODELS[model].rows(3)
    run = tiny_run(tmp_path, model, CPU, settings | {"data.eval": write_jsonl(tmp_path / "eval.jsonl", rows)})
    run.train()
    assert_the_card_loads_the_trained_model(run, rows)


@pytest.mark.parametrize("model", ["qwen3.5", "phi3"])
def test_a_row_does_not_depend_on_those_packed_beside_it(tmp_path, model):
    rows = write_jsonl(tmp_path / "eval.jsonl", TINY_MODELS[model].rows(9))
    run = tiny_run(tmp_path, model, CPU, {"data.eval": rows, "train.batch_size": 9})
    alone, packed = (run.evaluate(*setting(f"train.micro_batch_size={size}")) for size in (1, 9))
    assert packed == pytest.approx(alone, rel=1e-6)


def refused_plan(folder, architecture):
    return ckpt_train("plan", "--config", Run(folder, {"model.architecture": architecture}).config, expect=2)


@pytest.mark.parametrize("model_type", ["mixtral", "qwen3_5_moe", "gpt_oss", "llama4", "switch_transformers"])
def test_a_mixture_of_experts_is_refused_by_name(tmp_path, model_type):
    architecture = json.loads(AutoConfig.for_model(model_type).to_json_string())
    message = error_line(refused_plan(tmp_path, architecture))
    assert f'"{model_type}", but a mixture of experts is not supported' in message


@pytest.mark.parametrize(
    ("model", "changes", "complaint"),
    [
        ("gemma4-head512", {"enable_moe_block": True}, "mixture of experts"),
        ("gemma4-head512", {"num_kv_shared_layers": 4}, "needs an earlier one"),
        ("gemma4-head512", {"per_layer_config": {"2": {"intermediate_size": 5}}}, "only heads may differ"),
        ("gemma4-head512", {"per_layer_config": {"": {}}}, "numbers of layers"),
        ("gemma3-text", {"is_causal": False}, "writes no text"),
        ("phi3", {"layer_types": ["full_attention"] * 3}, "every layer of this family"),
        ("mistral3", {"quantization_config": {"quant_method": "fp8"}}, "copy in bf16"),
        ("gemma3-text", {"attn_logit_softcapping": 50}, "would not apply it"),
        ("gemma3-text", {"use_bidirectional_attention": True}, "writes no text"),
        ("gemma3-text", {"rope_parameters": {"rope_theta": 5}}, "belongs under full_attention"),
        ("gemma2", {"layer_types": ["full_attention"]}, "each of the 3 layers"),
        ("qwen3.5-text", {"layer_types": ["sliding_attention"] * 3}, "full_attention or linear_attention"),
        ("phi3", {"head_dim": 16}, "must have 6 numbers"),
        ("mistral", {"rope_parameters": {"partial_rotary_factor": 0.5}}, "turns whole heads"),
    ],
)
def test_what_would_change_the_model_is_never_ignored(tmp_path, model, changes, complaint):
    assert complaint in error_line(refused_plan(tmp_path, TINY_MODELS[model].architecture | changes))
