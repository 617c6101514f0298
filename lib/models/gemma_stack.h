#pragma once

#include "models/attention_layers.h"
#include "models/attention_settings.h"

namespace ckpt {

/// The layers of Gemma 2 and 3, which are also those of the encoders and decoders of T5Gemma and T5Gemma 2. Each branch
/// has a norm before it and one after, and layers with a sliding window take turns with layers of full attention.
class GemmaStack {
 public:
  struct Options {
    bool is_gemma3;  ///< It has norms on queries and keys, and a RoPE for each kind of layer.
    Side side;
    double dropout_rate, attention_dropout_rate;
  };

  /// Reads the whole config, and declares nothing yet. The builder must outlive it.
  GemmaStack(ModelBuilder& builder, const ModelConfig& config, const Options& options);

  /// Call once, before the first layer.
  void add_rope_blocks();

  int64_t layers() const { return std::ssize(is_full_); }

  /// `norm_name` is that of the norm before it.
  SelfAttention attention(const std::string& prefix, const std::string& norm_name, int64_t layer);

  /// `encoder` gives rows of `encoder_width`.
  Sublayer attention_to_encoder(const std::string& prefix, BlockId encoder, int64_t encoder_width);

  Sublayer mlp(const std::string& prefix);

  Sublayer with_branch_norm(Sublayer sublayer, const std::string& module);

  Normalization norm(const std::string& module) { return builder_.offset_rms_norm(module, width, epsilon_); }

  int64_t width, position_limit;
  double deviation, logit_cap;

 private:
  ModelBuilder::Module matrix(const std::string& name, int64_t outputs) const { return {name, outputs, deviation}; }
  ops::Window sliding_window(int64_t size) const;

  ModelBuilder& builder_;
  Options options_;
  Heads heads_;
  int64_t hidden_;
  double epsilon_;
  ModelBuilder::Form attention_form_;
  ops::Activation activation_;
  ops::AttentionSpec spec_;  ///< Of a layer with a window.
  std::vector<bool> is_full_;
  std::vector<RotaryFrequencies> frequencies_;  ///< The first for layers with a window, and the last for the others.
  std::vector<BlockId> ropes_;                  ///< The same.
};

}  // namespace ckpt
