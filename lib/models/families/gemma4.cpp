// Gemma 4's dense text models. Layers with full attention have wider heads, the last layers may reuse the keys and
// values of earlier ones, and in the small models each layer also reads an embedding of its own.

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/text.h"
#include "models/attention_layers.h"
#include "models/attention_settings.h"
#include "models/causal_lm.h"
#include "models/size_limits.h"
#include "ops/columns.h"
#include "ops/dropout.h"
#include "ops/rotary.h"

namespace ckpt {
namespace {

/// What the layers with a window have in common, or those with full attention.
struct LayerKind {
  Heads heads{};
  ops::Window window;
  bool has_value_matrix = true;  ///< Without one, a value is its key before the norm and RoPE.
  RotaryFrequencies frequencies;
  BlockId rope = 0;
  int64_t last_with_own_keys = -1;
  bool lends_keys = false;  ///< From that layer to all later ones of this kind.
  BlockId lent_keys = 0;
};

/// From a layer's normalised input to [tokens, keys and values side by side].
struct KeysAndValues {
  Linear projection;
  Normalization key_norm;
  Heads heads;
  BlockId rope;

  ops::Value operator()(const BlockCall& call, const ops::Value& input) const {
    std::vector<ops::Value> parts{projection(call, input)};
    if (projection.matrices.size() == 2)
      parts = ops::split_columns(call.tape, parts[0], std::vector(2, heads.key_width()));
    const ops::Norm value_norm = ops::norm_without_gain(input.data, heads.size, key_norm.epsilon);
    const ops::Value normed = ops::join_columns(
        call.tape, {key_norm.of_heads(call, parts.front()), ops::norm_heads(call.tape, parts.back(), value_norm)});
    return ops::rotate(call.tape, normed, call.output_of(rope).data, heads.key_width(), heads.size);
  }
};

class Gemma4Builder {
 public:
  explicit Gemma4Builder(ModelRequest& request)
      : request_(request),
        config_(request.config),
        is_unified_(config_.text("model_type", "") == "gemma4_unified_text"),
        lm_(request, {262144, 2304, is_unified_ ? 262144 : 131072, /*tied=*/true, /*padding_id=*/0}),
        layers_(layer_count(config_, "num_hidden_layers", 30)),
        own_key_layers_(layers_ - config_.count("num_kv_shared_layers", 0)),
        hidden_(config_.size("intermediate_size", 9216)),
        layer_input_width_(is_unified_ ? 0 : config_.count("hidden_size_per_layer_input", 256)),
        epsilon_(config_.number("rms_norm_eps", 1e-6)),
        attention_dropout_(request.dropout_rate(config_, "attention_dropout", 0)),
        attention_bias_(config_.flag("attention_bias", false)),
        doubles_mlp_(config_.flag("use_double_wide_mlp", false)),
        activation_(
            named_activation(config_.text("hidden_activation", "gelu_pytorch_tanh"), config_, "hidden_activation")),
        is_full_(full_attention_layers(config_, layers_, "sliding_attention",
                                       [](int64_t layer) { return (layer + 1) % 6 == 0; })) {}

  Model build() {
    if (config_.text("use_bidirectional_attention", "") == "all") {
      config_.refuse("use_bidirectional_attention", "such a model is an encoder, and writes no text; use a causal one");
    }
    is_full_.back() = true;  // As Transformers forces it to be.
    for (const bool is_full : {false, true}) read_kind(is_full);
    const double logit_cap = soft_cap(config_, "final_logit_softcapping", 0);

    BlockId stream = lm_.embed(std::sqrt(lm_.width));
    if (layer_input_width_ > 0) layer_inputs_ = add_layer_inputs(stream);
    for (LayerKind& kind : kinds_) {
      if (kind.last_with_own_keys >= 0) kind.rope = rope_block(lm_.builder, kind.frequencies);
    }
    for (int64_t layer = 0; layer < layers_; ++layer) stream = add_layer(stream, layer);
    carry_unused_key_weights();
    return lm_.finish(stream, norm(lm_.prefix + "norm", lm_.width),
                      is_unified_ ? "Gemma4UnifiedForCausalLM" : "Gemma4ForCausalLM", logit_cap);
  }

 private:
  void read_kind(bool is_full) {
    LayerKind& kind = kinds_.at(is_full ? 1 : 0);
    kind.has_value_matrix = !is_full || !config_.flag("attention_k_eq_v", false);
    if (!is_full) kind.window = causal_window(window_size(config_, is_unified_ ? 1024 : 512), lm_.position_limit);
    for (int64_t layer = 0; layer < layers_; ++layer) {
      if (is_full_[layer] != is_full) continue;
      const Heads heads = heads_of(layer, kind.has_value_matrix);
      if (kind.last_with_own_keys >= 0 && (heads.size != kind.heads.size || heads.key_count != kind.heads.key_count)) {
        config_.refuse("per_layer_config", "all layers of one type must have the same heads");
      }
      kind.heads = heads;
      kind.lends_keys = layer >= own_key_layers_;
      if (!kind.lends_keys) kind.last_with_own_keys = layer;
      if (kind.last_with_own_keys < 0) {
        config_.refuse("num_kv_shared_layers", "each type of layer needs an earlier one with keys of its own");
      }
    }
    if (kind.last_with_own_keys < 0) return;
    const ModelConfig proportional(R"({"rope_parameters": {"full_attention":
        {"rope_type": "proportional", "partial_rotary_factor": 0.25}}})",
                                   "Gemma 4's defaults");
    kind.frequencies = rotary_frequencies_by_layer_type(config_.has("rope_parameters") ? config_ : proportional,
                                                        is_full, kind.heads.size, lm_.position_limit);
  }

  /// Published configs give the heads of full attention in keys of their own, and Transformers saves them by layer.
  Heads heads_of(int64_t layer, bool has_value_matrix) const {
    Heads heads = read_heads(config_, {8, 4, 256}, lm_.width);
    if (!config_.has("per_layer_config")) {
      if (is_full_[layer]) heads.size = config_.size("global_head_dim", 512);
      if (!has_value_matrix) heads.key_count = config_.size("num_global_key_value_heads", heads.key_count);
      return read_heads(config_.section("per_layer_config"), heads, lm_.width);  // It is empty, so this only checks.
    }
    const ModelConfig by_layer = config_.section("per_layer_config");
    for (const std::string& number : by_layer.keys()) {
      int64_t named = -1;  // A key is a layer's number, perhaps with zeros in front.
      const auto parsed = std::from_chars(number.data(), number.data() + number.size(), named);
      if (parsed.ptr != number.data() + number.size() || named < 0 || named >= layers_) {
        config_.refuse("per_layer_config", concat("its keys must be the numbers of layers, from 0 to ", layers_ - 1));
      }
      if (named != layer) continue;
      const ModelConfig own = by_layer.section(number.c_str());
      for (const std::string& key : own.keys()) {
        if (key != "head_dim" && key != "num_key_value_heads")
          own.refuse(key.c_str(), "only heads may differ by layer");
      }
      heads = read_heads(own, heads, lm_.width);
    }
    return heads;
  }

  /// Gives [tokens, layers * layer_input_width_]: a second table's rows, mixed with a projection of the first's.
  BlockId add_layer_inputs(BlockId embedded) {
    constexpr const char* kKey = "vocab_size_per_layer_input";
    if (std::max(config_.size(kKey, 262144), request_.tokenizer_size) != lm_.vocab_size) {
      config_.refuse(kKey, concat("it must be the vocab_size, ", lm_.vocab_size));
    }
    config_.set_number(kKey, lm_.vocab_size);
    require_attention_width(config_, "hidden_size_per_layer_input", layers_, layer_input_width_);
    const int64_t width = layers_ * layer_input_width_;
    const Embedding table =
        lm_.builder.embedding(lm_.prefix + "embed_tokens_per_layer", lm_.vocab_size, width, {lm_.deviation});
    const Linear projection = lm_.linear({lm_.matrix(lm_.prefix + "per_layer_model_projection", width)}, lm_.width);
    const Normalization each_layer = norm(lm_.prefix + "per_layer_projection_norm", layer_input_width_);
    const auto forward = [=, padding = lm_.padding_id, table_scale = std::sqrt(layer_input_width_),
                          projection_scale = 1 / std::sqrt(lm_.width)](const BlockCall& call) {
      const ops::Value rows = ops::scaled(call.tape, table(call, call.batch.decoder.ids, padding), table_scale);
      const ops::Value projected = ops::scaled(call.tape, projection(call, call.stream()), projection_scale);
      return ops::scaled(call.tape, ops::dropout_add(call.tape, each_layer.of_heads(call, projected), rows, 0),
                         std::sqrt(0.5));
    };
    return lm_.builder.block({{embedded}, forward, table.parameters(), width});
  }

  BlockId add_layer(BlockId stream, int64_t layer) {
    const std::string prefix = lm_.layer_prefix(layer);
    std::vector sublayers{attention(prefix, stream, layer), mlp(prefix, layer)};
    if (layer_input_width_ > 0) sublayers.push_back(layer_input(prefix, layer));
    const ParameterId scalar = lm_.builder.buffer(prefix + "layer_scalar", {1}, Role::kVector, {.mean = 1});
    Block block = pre_norm_layer(stream, sublayers, 0);
    block.forward = [unscaled = std::move(block.forward), scalar](const BlockCall& call) {
      return ops::scaled(call.tape, unscaled(call), call.weight(scalar));
    };
    return lm_.builder.block(std::move(block));
  }

  /// A block has one output. So where later layers reuse the keys and values, the normalised input and they are blocks
  /// of their own, which this adds.
  Sublayer attention(const std::string& prefix, BlockId stream, int64_t layer) {
    LayerKind& kind = kinds_.at(is_full_[layer] ? 1 : 0);
    const Heads& heads = kind.heads;
    const std::string module = prefix + "self_attn.";
    Sublayer sublayer{norm(prefix + "input_layernorm", lm_.width), {}, {}, {kind.rope}};
    std::optional<BlockId> normed;
    std::function<ops::Value(const BlockCall&, const ops::Value&)> keys;
    if (layer < kind.last_with_own_keys || !kind.lends_keys) {
      keys = keys_and_values(module, kind);
    } else {
      if (layer == kind.last_with_own_keys) {
        normed = lm_.builder.block(final_norm(stream, std::exchange(sublayer.norm, std::nullopt).value(), 0));
        const auto lent = [own = keys_and_values(module, kind)](const BlockCall& call) {
          return own(call, call.stream());
        };
        kind.lent_keys = lm_.builder.block({{*normed, kind.rope}, lent, {}, 2 * heads.key_width()});
        sublayer.reads.push_back(*normed);
      }
      keys = [lent = kind.lent_keys](const BlockCall& call, const ops::Value& /*input*/) {
        return call.output_of(lent);
      };
      sublayer.reads.push_back(kind.lent_keys);
    }

    const Linear query = lm_.linear({lm_.matrix(module + "q_proj", heads.width())}, lm_.width, attention_bias_);
    const Normalization query_norm = norm(module + "q_norm", heads.size);
    const ops::AttentionSpec spec{.heads = heads.count,
                                  .key_heads = heads.key_count,
                                  .causal = true,
                                  .scale = 1,
                                  .dropout_rate = attention_dropout_,
                                  .window = kind.window};
    sublayer.body = [=, attend = AttendWithin(lm_.builder, spec, heads.size), rope = kind.rope](
                        const BlockCall& call, const ops::Value& given) {
      const ops::Value& input = normed ? call.output_of(*normed) : given;
      const ops::Value queries = ops::rotate(call.tape, query_norm.of_heads(call, query(call, input)),
                                             call.output_of(rope).data, heads.width(), heads.size);
      return attend(call, queries, keys(call, input));
    };
    sublayer.out = lm_.linear({lm_.matrix(module + "o_proj", lm_.width)}, heads.width(), attention_bias_);
    sublayer.branch_norm = norm(prefix + "post_attention_layernorm", lm_.width);
    return sublayer;
  }

  KeysAndValues keys_and_values(const std::string& module, const LayerKind& kind) {
    std::vector modules{lm_.matrix(module + "k_proj", kind.heads.key_width())};
    if (kind.has_value_matrix) modules.push_back(lm_.matrix(module + "v_proj", kind.heads.key_width()));
    return {lm_.linear(modules, lm_.width, attention_bias_), norm(module + "k_norm", kind.heads.size), kind.heads,
            kind.rope};
  }

  Sublayer mlp(const std::string& prefix, int64_t layer) {
    const int64_t hidden = doubles_mlp_ && layer >= own_key_layers_ ? 2 * hidden_ : hidden_;
    Sublayer sublayer =
        lm_.gated_mlp(prefix, norm(prefix + "pre_feedforward_layernorm", lm_.width), hidden, activation_);
    sublayer.branch_norm = norm(prefix + "post_feedforward_layernorm", lm_.width);
    return sublayer;
  }

  /// The stream gates this layer's part of the layer inputs.
  Sublayer layer_input(const std::string& prefix, int64_t layer) {
    const Linear gate = lm_.linear({lm_.matrix(prefix + "per_layer_input_gate", layer_input_width_)}, lm_.width);
    const auto body = [gate, layer, width = layer_input_width_, all = layer_inputs_, kind = activation_](
                          const BlockCall& call, const ops::Value& stream) {
      const ops::Value own = ops::take_columns(call.tape, call.output_of(all), layer * width, width);
      return ops::activation(call.tape, ops::join_columns(call.tape, {gate(call, stream), own}), kind, /*gated=*/true,
                             0);
    };
    return {std::nullopt,
            body,
            lm_.linear({lm_.matrix(prefix + "per_layer_projection", lm_.width)}, layer_input_width_),
            {layer_inputs_},
            norm(prefix + "post_per_layer_input_norm", lm_.width)};
  }

  /// Published files have them for the layers that reuse keys and values too, and older readers expect them.
  void carry_unused_key_weights() {
    std::vector<std::string> prefixes;
    for (int64_t layer = own_key_layers_; layer < layers_; ++layer) {
      for (const char* module : {"k_proj.", "v_proj.", "k_norm."}) {
        prefixes.push_back(concat(lm_.layer_prefix(layer), "self_attn.", module));
      }
    }
    lm_.builder.model().carries = [prefixes](const std::string& name) {
      return std::ranges::any_of(prefixes, [&](const std::string& prefix) { return name.starts_with(prefix); });
    };
  }

  Normalization norm(const std::string& module, int64_t width) { return lm_.builder.rms_norm(module, width, epsilon_); }

  ModelRequest& request_;
  ModelConfig& config_;
  bool is_unified_;
  CausalLm lm_;
  int64_t layers_, own_key_layers_, hidden_, layer_input_width_;
  double epsilon_, attention_dropout_;
  bool attention_bias_, doubles_mlp_;
  ops::Activation activation_;
  std::vector<bool> is_full_;
  std::array<LayerKind, 2> kinds_;  ///< With a window, and with full attention.
  BlockId layer_inputs_ = 0;
};

}  // namespace

Model describe_gemma4(ModelRequest& request) {
  return Gemma4Builder(request).build();
}

}  // namespace ckpt
