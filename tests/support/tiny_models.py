"""Tiny models that Transformers makes and saves, rows for them, and runs that train them. None needs the network."""

import copy
import random
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, PreTrainedModel

from support import llama_descendants as kin
from support.devices import CPU, device_settings
from support.llama_descendants import LLAMA, VOCABULARY
from support.reference import IGNORED, SAVED_BUFFERS, model_class
from support.runner import Row, Run, write_jsonl

# No two sizes are equal and few are even, so that a mixed-up or rounded dimension shows.
T5 = {
    "model_type": "t5",
    "vocab_size": VOCABULARY,
    "d_model": 23,
    "d_ff": 37,
    "num_heads": 3,
    "d_kv": 7,
    "num_layers": 3,
    "num_decoder_layers": 2,
    "relative_attention_num_buckets": 8,
    "relative_attention_max_distance": 13,
    "decoder_start_token_id": 0,
}
FLAN = T5 | {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
GPT2 = {
    "model_type": "gpt2",
    "vocab_size": VOCABULARY,
    "n_embd": 21,
    "n_head": 3,
    "n_layer": 3,
    "n_positions": 211,
    "bos_token_id": 1,
    "eos_token_id": 1,
    # The default suits wide models, and would leave this one's attention uniform.
    "initializer_range": 0.1,
}
LLAMA3_ROPE = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
YARN_ROPE = {"rope_type": "yarn", "factor": 4.0}
QWEN3 = LLAMA | {"model_type": "qwen3", "tie_word_embeddings": True}
BERT = {
    "model_type": "bert",
    "vocab_size": VOCABULARY,
    "hidden_size": 21,
    "intermediate_size": 37,
    "num_attention_heads": 3,
    "num_hidden_layers": 2,
    "max_position_embeddings": 211,
    "initializer_range": 0.2,
}
BART = {
    "model_type": "bart",
    "vocab_size": VOCABULARY,
    "d_model": 21,
    "encoder_ffn_dim": 37,
    "decoder_ffn_dim": 31,
    "encoder_attention_heads": 3,
    "decoder_attention_heads": 7,
    "encoder_layers": 2,
    "decoder_layers": 3,
    "max_position_embeddings": 211,
    "init_std": 0.15,
    "attention_dropout": 0.1,
    "activation_dropout": 0.1,
}
MARIAN_IDS = {"pad_token_id": VOCABULARY - 1, "decoder_start_token_id": VOCABULARY - 1}
NO_LAYER_DROP = {"encoder_layerdrop": 0.0, "decoder_layerdrop": 0.0}
WIDE_BART = {"d_model": 64, "encoder_attention_heads": 1, "decoder_attention_heads": 1, "init_std": 0.08}


def scaled(rope: dict[str, Any]) -> dict[str, Any]:
    return {"rope_parameters": rope | {"rope_theta": 500.0, "original_max_position_embeddings": 53}}


def bert2bert(side: dict[str, Any]) -> dict[str, Any]:
    decoder = side | {"is_decoder": True, "add_cross_attention": True, "num_hidden_layers": 3}
    ids = {"decoder_start_token_id": 2, "eos_token_id": 3, "pad_token_id": 0}
    return {"model_type": "encoder-decoder", "encoder": side, "decoder": decoder, **ids}


# With the narrow one's deviation, its layers would make all tokens alike, and leave attention no gradient to compare.
WIDE_BERT = {"hidden_size": 64, "num_attention_heads": 1, "initializer_range": 0.08}
WIDE_T5 = {"d_model": 40, "d_ff": 56, "relative_attention_num_buckets": 32, "relative_attention_max_distance": 128}


@dataclass(frozen=True)
class TinyModel:
    architecture: dict[str, Any]
    separate_head: bool = False
    longest_row: int = 29

    @property
    def has_encoder(self) -> bool:
        return any(key in self.architecture for key in ("d_model", "encoder"))

    @property
    def embeddings(self) -> list[str]:
        kind = self.architecture["model_type"]
        if kind == "marian":
            return ["model.shared.weight"]  # Its positions are sinusoids, not tensors that train.
        others = ["shared.weight"] if kind.endswith("t5") else ["*embed*"]
        return ["transformer.wte.weight", "transformer.wpe.*"] if kind == "gpt2" else others

    def build(self) -> PreTrainedModel:
        torch.manual_seed(0)
        config = AutoConfig.for_model(**copy.deepcopy(self.architecture))
        model = model_class(config).from_config(config)
        with torch.no_grad():
            # Norms start at one and biases at zero, where leaving them out would go unnoticed.
            for vector in (parameter for parameter in model.parameters() if parameter.dim() == 1):
                vector += 0.1 * torch.randn_like(vector)
            for name, tensor in model.state_dict().items():
                if name.endswith(SAVED_BUFFERS):
                    tensor += 0.1 * torch.randn_like(tensor)
                if name.endswith("q_norm.weight") and config.model_type.startswith("gemma4"):
                    tensor *= len(tensor) ** -0.5  # Gemma 4 leaves the scaling of scores to this gain.
                if name.endswith("A_log"):
                    # From heads that remember a whole row to heads that forget within a few tokens.
                    tensor.copy_(torch.linspace(-6, 1, len(tensor)))
        if self.separate_head:
            # Transformers ties every new T5, whatever its config says, but keeps a head that a file stores apart.
            model.lm_head.weight = torch.nn.Parameter(0.3 * torch.randn_like(model.lm_head.weight))
        return model

    def rows(self, count: int, seed: int = 0) -> list[Row]:
        """Ragged rows, from the longest to the shortest that can be, with some labels ignored."""
        draw = random.Random(seed)

        def ids(length: int) -> list[int]:
            return draw.choices(range(VOCABULARY), k=length)

        shortest = 1 if self.has_encoder else 2
        lengths = [self.longest_row, shortest] + [draw.randint(2, self.longest_row) for _ in range(count)]
        rows = []
        for index, length in enumerate(lengths[:count]):
            inputs = ids(length)
            labels = ids(length if index < 2 else draw.randint(1, self.longest_row)) if self.has_encoder else inputs
            masked = [IGNORED if draw.random() < 0.2 else label for label in labels[:-1]]
            if self.architecture["model_type"] == "encoder-decoder":
                # Transformers hides a pad from this decoder, and an ignored label becomes one. Real rows have neither.
                masked = [label or 1 for label in labels[:-1]]
            if self.architecture["model_type"] in ("mbart", "m2m_100"):
                # These take a pad within a row for its end, or give it no position. Real rows have none.
                inputs, labels = ([2 if each == 1 else each for each in side] for side in (inputs, labels))
                masked = labels[:-1]
            rows.append({"input_ids": inputs, "labels": masked + labels[-1:]})
        return rows


TINY_MODELS = {
    "t5": TinyModel(T5),
    "flan": TinyModel(FLAN, separate_head=True),
    # What Transformers makes of Flan's config by itself: a tied head, and yet no scaling of the output.
    "flan-tied": TinyModel(FLAN),
    "mt5": TinyModel(FLAN | {"model_type": "mt5"}, separate_head=True),
    "gpt2": TinyModel(GPT2),
    "llama": TinyModel(LLAMA | {"pad_token_id": 5, "attention_bias": True, "mlp_bias": True}),
    "llama3": TinyModel(LLAMA | scaled(LLAMA3_ROPE) | {"tie_word_embeddings": True}),
    "qwen2": TinyModel(LLAMA | scaled(YARN_ROPE) | {"model_type": "qwen2"}),
    "qwen3": TinyModel(QWEN3 | {"rope_parameters": {"rope_type": "linear", "factor": 2.0, "rope_theta": 900.0}}),
    "bert2bert": TinyModel(bert2bert(BERT)),
    "bart": TinyModel(BART),
    "mbart": TinyModel(BART | {"model_type": "mbart", "scale_embedding": True, "decoder_start_token_id": 2}),
    "marian": TinyModel(
        BART | MARIAN_IDS | {"model_type": "marian", "scale_embedding": True, "activation_function": "swish"}
    ),
    "m2m100": TinyModel(BART | NO_LAYER_DROP | {"model_type": "m2m_100"}),
    "umt5": TinyModel(FLAN | {"model_type": "umt5"}, separate_head=True),
    "qwen2-window": TinyModel(
        LLAMA | {"model_type": "qwen2", "use_sliding_window": True, "sliding_window": 5, "max_window_layers": 1}
    ),
    "mistral": TinyModel(kin.MISTRAL),
    "ministral": TinyModel(kin.MISTRAL | {"model_type": "ministral", "layer_types": [kin.FULL, *[kin.SLIDING] * 2]}),
    "mistral3": TinyModel(kin.multimodal("mistral3", kin.MINISTRAL3, kin.IMAGE_TOWER, tie_word_embeddings=False)),
    "phi3": TinyModel(kin.PHI3),
    "gemma2": TinyModel(kin.GEMMA2),
    "gemma3-text": TinyModel(kin.GEMMA3),
    "gemma3": TinyModel(kin.multimodal("gemma3", kin.GEMMA3, kin.IMAGE_TOWER, mm_tokens_per_image=4)),
    "gemma4": TinyModel(kin.multimodal("gemma4", kin.GEMMA4, kin.TOWER | {"position_embedding_size": 4})),
    "gemma4-unified": TinyModel(kin.multimodal("gemma4_unified", kin.LARGE_GEMMA4, None)),
    "t5gemma": TinyModel(kin.T5GEMMA),
    "t5gemma2": TinyModel(kin.t5gemma2(kin.GEMMA3_STACK)),
    # Its rows span three chunks of the delta rule.
    "qwen3.5": TinyModel(kin.multimodal("qwen3_5", kin.QWEN3_5, kin.QWEN_TOWER), longest_row=150),
    "qwen3.5-text": TinyModel(kin.QWEN3_5 | {"tie_word_embeddings": True}),
    # These head sizes take the fused GPU kernels, and the rows span more than one of their tiles.
    "flan-head64": TinyModel(FLAN | WIDE_T5 | {"d_kv": 64}, separate_head=True, longest_row=203),
    "t5-head128": TinyModel(T5 | WIDE_T5 | {"d_kv": 128}, longest_row=203),
    "gpt2-head64": TinyModel(GPT2 | {"n_embd": 128, "n_head": 2, "n_layer": 2}, longest_row=203),
    "qwen3-head64": TinyModel(QWEN3 | {"head_dim": 64, "intermediate_size": 56}, longest_row=203),
    "bert2bert-head64": TinyModel(bert2bert(BERT | WIDE_BERT), longest_row=203),
    "marian-head64": TinyModel(
        BART | MARIAN_IDS | WIDE_BART | {"model_type": "marian", "scale_embedding": True}, longest_row=203
    ),
    "t5gemma2-head256": TinyModel(kin.t5gemma2(kin.FUSED_GEMMA3), longest_row=139),
    "gemma4-head512": TinyModel(kin.FUSED_GEMMA4, longest_row=139),
    "qwen3.5-head192": TinyModel(kin.FUSED_QWEN3_5, longest_row=139),
}
FAMILIES = [
    *("t5", "gpt2", "bert2bert", "qwen3", "bart", "umt5", "mistral", "phi3"),
    *("gemma3", "gemma4", "t5gemma", "t5gemma2", "qwen3.5"),
]
LORA = {"model.lora": {"rank": 3, "alpha": 5, "dropout": 0.2}}
FUSED_MODELS = [name for name in TINY_MODELS if "-head" in name]


def tiny_run(folder: Path, model: str, device: str = CPU, settings: Mapping[str, Any] | None = None) -> Run:
    """Three epochs of three steps, the last short, with dropout and accumulation, unless `settings` say otherwise."""
    tiny = TINY_MODELS[model]
    tiny.build().save_pretrained(folder / "base")
    defaults = {
        "model.from": folder / "base",
        "data.train": write_jsonl(folder / "train.jsonl", tiny.rows(11)),
        "data.max_target_length" if tiny.has_encoder else "data.max_length": tiny.longest_row,
        "data.max_source_length": tiny.longest_row if tiny.has_encoder else None,
        "train.epochs": 3,
        "train.batch_size": 4,
        "train.micro_batch_size": 2,
        "optimizer.learning_rate": 3e-3,
        "optimizer.warmup_steps": 2,
        "optimizer.weight_decay": 0.1,
    }
    if settings and "train.steps" in settings:
        del defaults["train.epochs"]
    return Run(folder, {**defaults, **device_settings(device), **(settings or {})})
