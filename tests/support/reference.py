"""What Transformers computes, in fp32 on the CPU with no dropout: the judge of every parity test."""

from collections.abc import Callable, Mapping
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoModelForSeq2SeqLM,
    PreTrainedConfig,
    PreTrainedModel,
)
from transformers.optimization import Adafactor, get_scheduler
from transformers.trainer_pt_utils import LabelSmoother

from support.runner import Row

IGNORED = -100
SAVED_BUFFERS = ("final_logits_bias", "layer_scalar")


def model_class(config: PreTrainedConfig) -> Any:
    if "text_config" in config.sub_configs:
        return AutoModelForImageTextToText
    return AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM


def load(source: str | Path) -> PreTrainedModel:
    config = AutoConfig.from_pretrained(source)
    # Transformers' default attention leaves out the soft cap, and lets UMT5's decoder see ahead.
    options = {"attn_implementation": "eager"} if config.model_type in ("gemma2", "t5gemma", "umt5") else {}
    model, report = model_class(config).from_pretrained(
        source, dtype=torch.float32, output_loading_info=True, **options
    )
    assert not report["missing_keys"]
    return model.eval()


def weights(model: PreTrainedModel) -> dict[str, torch.Tensor]:
    """A copy of every tensor that a saved model holds; tied ones come once."""
    tensors = dict(model.named_parameters())
    tensors |= {name: buffer for name, buffer in model.named_buffers() if name.endswith(SAVED_BUFFERS)}
    unsaved = model._keys_to_ignore_on_save or []
    return {name: tensor.detach().clone() for name, tensor in tensors.items() if name not in unsaved}


def has_long_rope(model: PreTrainedModel) -> bool:
    return (getattr(model.config, "rope_parameters", None) or {}).get("rope_type") == "longrope"


def label_count(model: PreTrainedModel, rows: list[Row]) -> int:
    first_scored = 0 if model.config.is_encoder_decoder else 1
    return sum(label != IGNORED for row in rows for label in row["labels"][first_scored:])


def batch_loss(model: PreTrainedModel, rows: list[Row], label_smoothing: float = 0) -> torch.Tensor:
    if len(rows) > 1 and has_long_rope(model):
        # Transformers would choose the frequencies by the batch's longest row.
        total = sum(batch_loss(model, [row], label_smoothing) * label_count(model, [row]) for row in rows)
        return total / label_count(model, rows)

    def padded(sequences: list[list[int]], padding: int) -> torch.Tensor:
        return pad_sequence([torch.tensor(sequence) for sequence in sequences], True, padding)

    labels = padded([row["labels"] for row in rows], IGNORED)
    output = model(
        input_ids=padded([row["input_ids"] for row in rows], 0),
        attention_mask=padded([[1] * len(row["input_ids"]) for row in rows], 0),
        labels=labels,
    )
    if label_smoothing:
        return LabelSmoother(label_smoothing)(output, labels, shift_labels=not model.config.is_encoder_decoder)
    return output.loss


@torch.no_grad()
def evaluate(model: PreTrainedModel, rows: list[Row]) -> Row:
    """The line that `ckpt-train eval` should print."""
    total = sum(batch_loss(model, [row]).item() * label_count(model, [row]) for row in rows)
    return {"eval_loss": total / label_count(model, rows), "eval_label_tokens": label_count(model, rows)}


def learning_rates(schedule: str, peak: float, warmup_steps: int, steps: int, **options: float) -> list[float]:
    """The rate that each step uses. `schedule` is Transformers' name for it."""
    optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], peak)
    scheduler = get_scheduler(schedule, optimizer, warmup_steps, steps, options)
    rates = []
    for _ in range(steps):
        rates.append(scheduler.get_last_lr()[0])
        optimizer.step()
        scheduler.step()
    return rates


def train(
    model: PreTrainedModel,
    rows: list[Row],
    settings: Mapping[str, Any],
    loss_of: Callable[[list[Row]], torch.Tensor] | None = None,
) -> list[Row]:
    """Trains `model` in place on rows in order, under ckpt-train's settings. Returns a line of figures a step.

    `loss_of` a batch takes the place of the cross-entropy.
    """
    for name, parameter in model.named_parameters():
        frozen = any(fnmatch(name, glob) for glob in ["*.eoi_embedding", *settings.get("model.freeze", [])])
        is_adapter = "lora_" in name or "trainable_tokens_delta" in name
        parameter.requires_grad_(not frozen and (is_adapter or "model.lora" not in settings))
    trained = {name: parameter for name, parameter in model.named_parameters() if parameter.requires_grad}
    # Biases, norms and position-bias tables do not decay.
    decaying = {name for name, parameter in trained.items() if parameter.dim() > 1 and "bias" not in name}
    groups = [
        {"params": [parameter], "weight_decay": settings["optimizer.weight_decay"] if name in decaying else 0}
        for name, parameter in trained.items()
    ]
    if settings.get("optimizer.name") == "adafactor":
        optimizer = Adafactor(groups, lr=0, relative_step=False, scale_parameter=False)
    else:
        optimizer = torch.optim.AdamW(
            groups, betas=settings.get("optimizer.betas", (0.9, 0.999)), eps=settings.get("optimizer.eps", 1e-8)
        )
    size = settings["train.batch_size"]
    batches = [rows[start : start + size] for start in range(0, len(rows), size)] * settings["train.epochs"]
    peak, warmup_steps = settings["optimizer.learning_rate"], settings["optimizer.warmup_steps"]

    lines = []
    for batch, rate in zip(batches, learning_rates("linear", peak, warmup_steps, len(batches)), strict=True):
        loss = loss_of(batch) if loss_of else batch_loss(model, batch, settings.get("train.label_smoothing", 0))
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(trained.values(), settings["optimizer.max_grad_norm"] or torch.inf)
        for group in optimizer.param_groups:
            group["lr"] = rate
        optimizer.step()
        optimizer.zero_grad()
        lines.append({"loss": loss.item(), "grad_norm": norm.item(), "label_tokens": label_count(model, batch)})
    return lines
