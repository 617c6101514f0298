#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "base/json_file.h"

namespace ckpt {

enum class WeightsKind : uint8_t { kFull, kAdapter, kMergedAdapter };

/// What the model learnt to continue: a source without chat markers, a conversation, or any text.
enum class PromptKind : uint8_t { kSource, kChat, kText };

struct ModelCardBase {
  std::string name;         ///< A Hub id or an absolute folder.
  std::string commit = {};  ///< Empty for a folder.
};

struct ModelCardFacts {
  std::vector<ModelCardBase> bases = {};  ///< None for random weights; two for an encoder's BERT and a decoder's.
  WeightsKind weights = WeightsKind::kFull;
  bool encoder_decoder = false;
  std::string class_name = {};  ///< This and the next two are those of TransformersLoading.
  bool needs_eager_attention = false;
  bool needs_untying = false;
  bool has_tokenizer = true;  ///< False if the export holds none, so that it takes token ids only.
  PromptKind prompt = PromptKind::kSource;

  /// As in a run's config.json. The source prefix, source template, system prompt and chat variables come from here.
  Json settings = Json::object();

  int64_t step = 0;  ///< Of the exported weights.
  std::optional<int64_t> training_rows = std::nullopt;
  Json evaluation = nullptr;  ///< The `eval_*` figures at that step, as `evaluation_at` gives them; null for none.
};

/// An export's README.md, with the Hub's metadata in front. It is meant to be published, so a local path shows as its
/// last component, and equal facts give equal bytes. Its example takes the length and the end tokens from the
/// generation_config.json beside it, which an adapter must have too.
std::string model_card(const ModelCardFacts& facts);

}  // namespace ckpt
