#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>

#include "base/json_file.h"
#include "commands.h"
#include "train/model_source.h"

namespace ckpt {
namespace {

Json list_of(std::span<const int32_t> ids) {
  return std::vector(ids.begin(), ids.end());
}

/// The text is shown as a JSON string, so that spaces are visible and control characters do not reach the terminal.
void show(const char* title, std::span<const int32_t> ids, const Tokenizer* tokenizer) {
  std::cout << "  " << title << " (" << ids.size() << " tokens): ";
  const Json shown = tokenizer != nullptr ? Json(tokenizer->decode(ids)) : list_of(ids);
  std::cout << shown.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n';
}

}  // namespace

void preview_command(const Settings& settings, int64_t rows, bool as_json) {
  ModelSource source(settings);
  const ModelInputs model = source.describe_from_config().inputs;
  const Dataset data = Dataset::load(settings.data.train, "data.train", settings.data, model, source.tokenizer(), rows);
  for (int64_t row = 0; row < data.size(); ++row) {
    const Example example = data[row];
    if (as_json) {
      std::cout << Json{{"input_ids", list_of(example.input_ids)}, {"labels", list_of(example.labels)}} << '\n';
      continue;
    }
    std::vector<int32_t> scored;
    std::ranges::remove_copy(predicted_labels(example.labels, model), std::back_inserter(scored), kIgnoredLabel);
    std::cout << data.origin(row) << '\n';
    show("input", example.input_ids, source.tokenizer());
    show("loss on", scored, source.tokenizer());
  }
}

}  // namespace ckpt
