#pragma once

#include "engine/executor.h"
#include "engine/parameter_store.h"

namespace ckpt::testing {

// Heads of 64, so that a GPU takes the fused kernels.
inline constexpr const char* kTinyT5 = R"({"model_type": "t5", "vocab_size": 53, "d_model": 24, "d_kv": 64,
    "num_heads": 2, "d_ff": 40, "num_layers": 2, "num_decoder_layers": 3, "dropout_rate": 0.3})";
inline constexpr const char* kTinyGpt2 =
    R"({"model_type": "gpt2", "vocab_size": 53, "n_embd": 64, "n_head": 1, "n_layer": 3, "n_positions": 16})";

inline constexpr const char* kTinyQwen3 =
    R"({"model_type": "qwen3", "vocab_size": 53, "hidden_size": 24, "head_dim": 64,
    "num_attention_heads": 4, "num_key_value_heads": 2, "intermediate_size": 40, "num_hidden_layers": 3})";

inline constexpr const char* kTinyQwen35 = R"({"model_type": "qwen3_5_text", "vocab_size": 53, "hidden_size": 24,
    "head_dim": 64, "num_attention_heads": 2, "num_key_value_heads": 1, "intermediate_size": 40, "num_hidden_layers": 4,
    "linear_num_key_heads": 1, "linear_num_value_heads": 2, "linear_key_head_dim": 8, "linear_value_head_dim": 8})";
inline constexpr const char* kTinyGemma4 = R"({"model_type": "gemma4_text", "vocab_size": 53, "hidden_size": 24,
    "head_dim": 32, "num_attention_heads": 2, "num_key_value_heads": 1, "intermediate_size": 40, "num_hidden_layers": 2,
    "sliding_window": 3, "vocab_size_per_layer_input": 53, "hidden_size_per_layer_input": 8})";

/// A random model that trains on fixed rows, three micro-batches a step.
class TinyRun {
 public:
  TinyRun(const char* architecture, c10::Device device, at::ScalarType type, const Policy& policy,
          const std::vector<std::string>& frozen, int64_t tile_tokens = 0);

  /// Returns the gradient norm, on the device.
  at::Tensor step(int64_t number);

  const Model& model() const { return model_; }
  const ParameterStore& store() const { return store_; }

 private:
  Model model_;
  int wave_rounds_;
  Activity activity_;
  Collectives alone_;
  ParameterStore store_;
  ActivationOffload offload_;
  Executor executor_;
};

}  // namespace ckpt::testing
