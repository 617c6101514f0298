#include "models/family.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "base/text.h"
#include "models/multimodal.h"
#include "models/size_limits.h"

namespace ckpt {
namespace {

using kernels::Activation;
using Describe = Model (*)(ModelRequest&);

template <typename Entry>
using Named = std::pair<std::string_view, Entry>;

constexpr auto kFamilies = std::to_array<Named<Describe>>({
    {"t5", describe_t5},
    {"mt5", describe_t5},
    {"umt5", describe_t5},
    {"t5gemma", describe_t5gemma},
    {"t5gemma2", describe_t5gemma},
    {"gpt2", describe_gpt2},
    {"llama", describe_llama},
    {"qwen2", describe_llama},
    {"qwen3", describe_llama},
    {"mistral", describe_llama},
    {"ministral", describe_llama},
    {"ministral3", describe_llama},
    {"phi3", describe_llama},
    {"qwen3_5_text", describe_qwen3_5},
    {"gemma2", describe_gemma},
    {"gemma3_text", describe_gemma},
    {"gemma4_text", describe_gemma4},
    {"gemma4_unified_text", describe_gemma4},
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

void refuse_experts(const ModelConfig& config) {
  constexpr const char* kComplaint = "a mixture of experts is not supported; use a dense model";
  if (config.flag("enable_moe_block", false)) config.refuse("enable_moe_block", kComplaint);
  const std::string type = config.text("model_type", "");
  if (std::ranges::count(kFamilies, type, &Named<Describe>::first) > 0) return;
  const auto counts_experts = [](const std::string& key) { return key.ends_with("experts"); };
  const bool is_known_name = type.find("moe") != std::string::npos || type == "mixtral";
  if (is_known_name || std::ranges::any_of(config.keys(), counts_experts) ||
      std::ranges::any_of(config.section("text_config").keys(), counts_experts)) {
    config.refuse("model_type", kComplaint);
  }
}

Model describe_family(ModelRequest& request) {
  refuse_experts(request.config);
  if (!request.config.flag("is_causal", true)) {
    request.config.refuse("is_causal", "such a model is an encoder, and writes no text; use a causal one");
  }
  return look_up(kFamilies, request.config.text("model_type", ""), request.config, "model_type")(request);
}

}  // namespace

std::vector<std::string> ModelRequest::spellings(const std::string& name) const {
  for (const auto& [module_prefix, file_prefixes] : renamings) {
    if (!name.starts_with(module_prefix)) continue;
    std::vector<std::string> names = file_prefixes;
    for (std::string& each : names) each += name.substr(module_prefix.size());
    return names;
  }
  return {name};
}

int64_t ModelRequest::settle_vocab_size(ModelConfig& in, int64_t fallback) const {
  in.set_number("vocab_size", std::max(in.size("vocab_size", fallback), tokenizer_size));
  return in.size("vocab_size", fallback);  // Added tokens count towards the limit.
}

bool ModelRequest::settle_tied_head(const std::vector<std::string>& embedding_names, bool fallback,
                                    const std::string& head_name) {
  const auto in_files = [&](const std::string& name) {
    std::vector<std::string> found = spellings(name);
    std::erase_if(found, [&](const std::string& each) { return files == nullptr || files->find(each) == nullptr; });
    return found;
  };
  bool tied = config.flag("tie_word_embeddings", fallback);
  for (const std::string& head : in_files(head_name)) {
    for (const std::string& name : embedding_names) {
      for (const std::string& embedding : in_files(name)) tied = tied && files->equal(embedding, head);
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
  // Models that were merged from a bitsandbytes base often keep the section, though their weights are plain.
  if (const ModelConfig quantization = request.config.section("quantization_config");
      quantization.text("quant_method", "bitsandbytes") != "bitsandbytes") {
    quantization.refuse("quant_method", "quantised weights cannot be trained; use the model's copy in bf16");
  }
  // The published UMT5 configs name only their class.
  if (!request.config.has("model_type") &&
      std::ranges::count(request.config.texts("architectures"), "UMT5ForConditionalGeneration") > 0) {
    request.config.set_text("model_type", "umt5");
  }
  Model model =
      is_multimodal(request.config) ? describe_text_model(request, describe_family) : describe_family(request);
  require_parameter_count(model);
  model.config_json = request.config.to_json();
  return model;
}

}  // namespace ckpt
