"""Tiny configs of Llama and the families that come from it. Their windows are shorter than the tests' rows."""

from typing import Any

VOCABULARY = 101

LLAMA = {
    "model_type": "llama",
    "vocab_size": VOCABULARY,
    "hidden_size": 24,
    "intermediate_size": 37,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "head_dim": 10,
    "num_hidden_layers": 3,
    "max_position_embeddings": 211,
    "initializer_range": 0.2,
    "attention_dropout": 0.1,
}
MISTRAL = LLAMA | {"model_type": "mistral", "sliding_window": 7}
MINISTRAL3 = LLAMA | {
    "model_type": "ministral3",
    "max_position_embeddings": 844,
    "rope_parameters": {"rope_type": "yarn", "rope_theta": 500.0, "original_max_position_embeddings": 211}
    | {"factor": 4.0, "mscale": 2.0, "mscale_all_dim": 0.5, "llama_4_scaling_beta": 0.1},
}
# Rows lie on both sides of its original context, and generation crosses it.
PHI3 = {key: value for key, value in LLAMA.items() if key != "head_dim"} | {
    "model_type": "phi3",
    "hidden_size": 48,
    "pad_token_id": 5,
    "eos_token_id": 2,
    "sliding_window": 23,
    "resid_pdrop": 0.1,
    "initializer_range": 0.15,
    "original_max_position_embeddings": 19,
    "rope_parameters": {"rope_type": "longrope", "rope_theta": 500.0, "partial_rotary_factor": 0.75}
    | {"short_factor": [1.0, 1.1, 1.3], "long_factor": [1.5, 4.0, 9.0]},
}

SLIDING, FULL = "sliding_attention", "full_attention"
GEMMA = {key: value for key, value in LLAMA.items() if key != "model_type"} | {"sliding_window": 6}
# Caps this low bend most scores and logits.
CAPS = {"attn_logit_softcapping": 1.5, "final_logit_softcapping": 2.0}
GEMMA2_STACK = GEMMA | CAPS | {"query_pre_attn_scalar": 7}
GEMMA3_STACK = GEMMA | {
    "query_pre_attn_scalar": 7,
    "layer_types": [SLIDING, FULL, SLIDING],
    "rope_parameters": {
        SLIDING: {"rope_type": "default", "rope_theta": 50.0},
        FULL: {"rope_type": "linear", "rope_theta": 900.0, "factor": 2.0},
    },
}
GEMMA2 = GEMMA2_STACK | {"model_type": "gemma2"}
GEMMA3 = GEMMA3_STACK | {"model_type": "gemma3_text"}
# As the small published models: embeddings for each layer, and last layers that reuse keys and values.
GEMMA4 = GEMMA | {
    "model_type": "gemma4_text",
    "num_hidden_layers": 6,
    "layer_types": [SLIDING, SLIDING, FULL, SLIDING, SLIDING, FULL],
    "head_dim": 6,
    "global_head_dim": 16,
    "num_kv_shared_layers": 3,
    "use_double_wide_mlp": True,
    "vocab_size_per_layer_input": VOCABULARY,
    "hidden_size_per_layer_input": 5,
    "rms_norm_eps": 1e-3,  # With the usual one, its norms of narrow branches would magnify rounding a thousand times.
    "final_logit_softcapping": 2.0,
}
# As the large ones: full attention has fewer key heads, and makes its values from its keys.
LARGE_GEMMA4 = GEMMA | {
    "model_type": "gemma4_unified_text",
    "layer_types": [FULL, SLIDING, FULL],
    "global_head_dim": 16,
    "attention_k_eq_v": True,
    "num_global_key_value_heads": 1,
}

TOWER = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
IMAGE_TOWER = TOWER | {"image_size": 8, "patch_size": 4}
QWEN_TOWER = {"depth": 1, "hidden_size": 8, "intermediate_size": 8, "num_heads": 2, "num_position_embeddings": 4}

SEQ2SEQ = {"vocab_size": VOCABULARY, "dropout_rate": 0.1, "attention_dropout": 0.1, "initializer_range": 0.2}
T5GEMMA = SEQ2SEQ | {
    "model_type": "t5gemma",
    "encoder": GEMMA2_STACK | {"hidden_size": 18, "num_hidden_layers": 2, "sliding_window": 3},
    "decoder": GEMMA2_STACK,
}


def t5gemma2(stack: dict[str, Any]) -> dict[str, Any]:
    encoder = {"text_config": stack, "vision_config": IMAGE_TOWER, "mm_tokens_per_image": 4, "eoi_token_index": 9}
    return SEQ2SEQ | {"model_type": "t5gemma2", "encoder": encoder, "decoder": stack | {"final_logit_softcapping": 2.0}}


QWEN3_5 = LLAMA | {
    "model_type": "qwen3_5_text",
    "head_dim": 16,
    "layer_types": ["linear_attention", FULL, "linear_attention"],
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 6,
    "linear_key_head_dim": 7,
    "linear_value_head_dim": 5,
}


def multimodal(model_type: str, text: dict[str, Any], tower: dict[str, Any] | None, **others: Any) -> dict[str, Any]:
    return {"model_type": model_type, "text_config": text, "vision_config": tower, **others}


# These sizes take the fused GPU kernels.
FUSED = {"num_attention_heads": 2, "num_key_value_heads": 1, "intermediate_size": 56, "sliding_window": 70}
FUSED_GEMMA3 = GEMMA3_STACK | FUSED | {"head_dim": 256, "query_pre_attn_scalar": 256}
FUSED_GEMMA4 = GEMMA4 | FUSED | {"head_dim": 32, "global_head_dim": 512, "hidden_size_per_layer_input": 8}
FUSED_GEMMA4 |= {"initializer_range": 0.1, "rms_norm_eps": 1e-2}  # Or bf16 moves Transformers' own gradients by 4%.
# An untrained head can give next to nothing. With the usual epsilon its norm would turn bf16's rounding into gradient.
FUSED_QWEN3_5 = (
    QWEN3_5 | FUSED | {"head_dim": 192, "linear_value_head_dim": 8, "linear_key_head_dim": 8, "rms_norm_eps": 1e-3}
)
