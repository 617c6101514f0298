#include "models/family.h"

#include <array>
#include <string_view>

#include "base/text.h"
#include "models/size_limits.h"

namespace ckpt {
namespace {

using kernels::Activation;

template <typename Entry>
using Named = std::pair<std::string_view, Entry>;

constexpr auto kFamilies = std::to_array<Named<Model (*)(ModelRequest&)>>({
    {"t5", describe_t5},
    {"mt5", describe_t5},
    {"gpt2", describe_gpt2},
    {"llama", describe_llama},
    {"qwen2", describe_llama},
    {"qwen3", describe_llama},
    {"encoder-decoder", describe_bert2bert},
    {"bart", describe_bart},
    {"mbart", describe_bart},
    {"marian", describe_bart},
    {"m2m_100", describe_bart},
});

constexpr auto kActivations = std::to_array<Named<Activation>>({
    {"relu", Activation::kRelu},
    {"gelu", Activation::kGelu},
    {"gelu_new", Activation::kGeluTanh},
    {"gelu_fast", Activation::kGeluTanh},
    {"gelu_pytorch_tanh", Activation::kGeluTanh},
    {"silu", Activation::kSilu},
    {"swish", Activation::kSilu},
});

template <typename Entry, size_t kCount>
Entry look_up(const std::array<Named<Entry>, kCount>& table, const std::string& name, const ModelConfig& config,
              const char* key) {
  std::string known;
  for (const auto& [candidate, entry] : table) {
    if (candidate == name) return entry;
    known += concat(known.empty() ? "" : ", ", candidate);
  }
  config.refuse(key, concat("that is not supported; use a model with one of: ", known));
}

}  // namespace

int64_t ModelRequest::settle_vocab_size(ModelConfig& in, int64_t fallback) const {
  in.set_number("vocab_size", std::max(in.size("vocab_size", fallback), tokenizer_size));
  return in.size("vocab_size", fallback);  // Added tokens count towards the limit.
}

bool ModelRequest::settle_tied_head(const std::vector<std::string>& embedding_names, bool fallback) {
  bool tied = config.flag("tie_word_embeddings", fallback);
  if (tied && files != nullptr && files->find(kHeadName) != nullptr) {
    for (const std::string& name : embedding_names) {
      if (files->find(name) != nullptr) tied = tied && files->equal(name, kHeadName);
    }
  }
  config.set_flag("tie_word_embeddings", tied);
  return tied;
}

Activation named_activation(const std::string& name, const ModelConfig& config, const char* key) {
  return look_up(kActivations, name, config, key);
}

Model describe_model(ModelRequest& request) {
  if (request.config.text("model_type", "") == "bert") {
    request.config.refuse("model_type",
                          "a BERT alone writes no text; name it in model.encoder_from and model.decoder_from");
  }
  Model model = look_up(kFamilies, request.config.text("model_type", ""), request.config, "model_type")(request);
  require_parameter_count(model);
  model.config_json = request.config.to_json();
  return model;
}

}  // namespace ckpt
