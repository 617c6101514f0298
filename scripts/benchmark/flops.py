"""The multiply-adds of one row's forward pass, by `model_type`. Attention counts only the keys that it sees."""

from typing import Any


def t5_multiply_adds(config: dict[str, Any], source: int, target: int) -> int:
    width, inner = config["d_model"], config["num_heads"] * config["d_kv"]
    projection = width * inner
    feed_forward = width * config["d_ff"] * (3 if config["feed_forward_proj"].startswith("gated") else 2)
    encoder_layer = source * (4 * projection + feed_forward) + 2 * inner * source * source
    cross_attention = 2 * projection * (source + target) + 2 * inner * source * target
    decoder_layer = target * (4 * projection + feed_forward) + inner * target * target + cross_attention
    head = target * width * config["vocab_size"]
    return int(config["num_layers"] * encoder_layer + config["num_decoder_layers"] * decoder_layer + head)


def gpt2_multiply_adds(config: dict[str, Any], length: int, _labels: int) -> int:
    width = config["n_embd"]
    layer = length * 12 * width * width + width * length * length
    return int(config["n_layer"] * layer + length * width * config["vocab_size"])


def inner_width(config: dict[str, Any], heads_key: str = "num_attention_heads") -> int:
    return int(config[heads_key] * config.get("head_dim", config["hidden_size"] // config["num_attention_heads"]))


def attention(config: dict[str, Any], length: int, pairs: float) -> float:
    """Its four projections, and its two products for so many pairs of a query and a key."""
    projections = 2 * (inner_width(config) + inner_width(config, "num_key_value_heads"))
    return float(length * config["hidden_size"] * projections + 2 * inner_width(config) * pairs)


def causal_pairs(length: int, window: int | None = None) -> float:
    return (length**2 - (max(0, length - window) if window else 0) ** 2) / 2


def feed_forwards(config: dict[str, Any], length: int) -> int:
    return int(config["num_hidden_layers"] * length * 3 * config["hidden_size"] * config["intermediate_size"])


def llama_multiply_adds(config: dict[str, Any], length: int, _labels: int) -> int:
    mixers = config["num_hidden_layers"] * attention(config, length, causal_pairs(length))
    return int(mixers + feed_forwards(config, length) + length * config["hidden_size"] * config["vocab_size"])


def lora_multiply_adds(config: dict[str, Any], length: int, rank: int) -> int:
    """Of a Llama's forward and backward passes together. A frozen matrix gets no gradient, nor does the embedding."""
    width, layers = config["hidden_size"], config["num_hidden_layers"]
    queries, keys = inner_width(config), inner_width(config, "num_key_value_heads")
    scores = layers * 2 * queries * causal_pairs(length)
    adapters = layers * length * rank * (7 * width + 2 * queries + 2 * keys + 3 * config["intermediate_size"])
    first_inputs = length * width * (queries + 2 * keys + 3 * rank)
    return int(2 * llama_multiply_adds(config, length, 0) + scores + 3 * adapters - first_inputs)


def gemma3_multiply_adds(config: dict[str, Any], length: int, labels: int) -> int:
    """Five layers in six have a window."""
    sliding = config["num_hidden_layers"] - config["num_hidden_layers"] // 6
    hidden_pairs = causal_pairs(length) - causal_pairs(length, config["sliding_window"])
    return int(llama_multiply_adds(config, length, labels) - sliding * 2 * inner_width(config) * hidden_pairs)


def qwen3_5_multiply_adds(config: dict[str, Any], length: int, labels: int) -> int:
    """Three layers in four have a Gated DeltaNet, which counts as its recurrence: three passes over its state."""
    heads, key_size = config["linear_num_value_heads"], config["linear_key_head_dim"]
    values = heads * config["linear_value_head_dim"]
    projections = 2 * config["linear_num_key_heads"] * key_size + 3 * values + 2 * heads
    delta_net = length * (config["hidden_size"] * projections + 3 * values * key_size)
    full = config["num_hidden_layers"] // 4
    gates = full * length * config["hidden_size"] * inner_width(config)
    swapped = (config["num_hidden_layers"] - full) * (delta_net - attention(config, length, causal_pairs(length)))
    return int(llama_multiply_adds(config, length, labels) + gates + swapped)


def t5gemma_multiply_adds(config: dict[str, Any], source: int, target: int) -> int:
    """For rows within the windows."""
    encoder, decoder = config["encoder"], config["decoder"] | {"vocab_size": config["vocab_size"]}
    encoding = encoder["num_hidden_layers"] * attention(encoder, source, source**2) + feed_forwards(encoder, source)
    cross_attention = 2 * inner_width(decoder) * target * (decoder["hidden_size"] + source)
    cross_attention += 2 * inner_width(decoder, "num_key_value_heads") * source * encoder["hidden_size"]
    return int(encoding + decoder["num_hidden_layers"] * cross_attention + llama_multiply_adds(decoder, target, 0))


MULTIPLY_ADDS = {
    "t5": t5_multiply_adds,
    "gpt2": gpt2_multiply_adds,
    "llama": llama_multiply_adds,
    "gemma3_text": gemma3_multiply_adds,
    "qwen3_5_text": qwen3_5_multiply_adds,
    "t5gemma": t5gemma_multiply_adds,
}
