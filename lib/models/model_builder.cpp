#include "models/model_builder.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/replace.h"

namespace ckpt {

ParameterId ModelBuilder::parameter(const std::string& name, std::vector<int64_t> shape, Role role, Initial initial) {
  const std::vector<std::string> spellings = request_.spellings(name);
  std::vector<std::string> aliases = aliases_ ? aliases_(name) : std::vector<std::string>();
  aliases.insert(aliases.end(), spellings.begin() + 1, spellings.end());
  model_.parameters.push_back({{spellings.front(), std::move(shape)}, role, initial, aliases, model_.blocks.size()});
  if (spellings.front() != name) model_.parameters.back().name_in_transformers = name;
  return model_.parameters.size() - 1;
}

ParameterId ModelBuilder::buffer(const std::string& name, std::vector<int64_t> shape, Role role, Initial initial) {
  const ParameterId id = parameter(name, std::move(shape), role, initial);
  model_.parameters[id].inert = true;
  model_.parameters[id].stored = Stored::kAlwaysThoughInert;
  return id;
}

void ModelBuilder::tie(ParameterId id, const std::string& name) {
  std::ranges::copy(request_.spellings(name), std::back_inserter(model_.parameters[id].aliases));
}

ParameterId ModelBuilder::by_token(const std::string& name, std::vector<int64_t> shape, Role role, Initial initial) {
  const ParameterId id = parameter(name, std::move(shape), role, initial);
  if (request_.tokenizer_size > 0) model_.parameters[id].stored = Stored::kWithFewerRows;
  return id;
}

Embedding ModelBuilder::embedding(const std::string& module, int64_t vocab_size, int64_t width, Initial initial,
                                  PeftView view) {
  const ParameterId table = by_token(module + ".weight", {vocab_size, width}, Role::kTable, initial);
  std::vector<int32_t> ids = request_.trained_token_ids;
  if (ids.empty()) return {table};
  for (const int32_t id : view.more_ids) {
    if (std::ranges::count(ids, id) == 0) ids.push_back(id);
  }
  if (view.modules.empty()) view.modules = {module};
  const TensorSpec spec{TrainedTokens::tensor_name(view.modules.front()), {std::ssize(ids), width}};
  model_.parameters.push_back({spec, Role::kTable, {}, {}, model_.blocks.size(), Stored::kAsAdapter});
  const ParameterId rows = model_.parameters.size() - 1;
  model_.trained_tokens.push_back({std::move(view.modules), table, rows, ids});
  return {table, rows, ids};
}

Linear ModelBuilder::linear(const std::vector<Module>& modules, int64_t inputs, Form form, bool adaptable) {
  Linear linear;
  const bool transposed = form == Form::kBiasedTransposed;
  const bool quantizes = request_.quantizes && modules.front().quantizable;
  linear.transposed = transposed && !quantizes;
  for (const Module& module : modules) {
    const auto shape = transposed ? std::vector{inputs, module.outputs} : std::vector{module.outputs, inputs};
    linear.matrices.push_back(parameter(module.name + ".weight", shape, Role::kMatrix, {module.deviation}));
    if (quantizes) model_.parameters.back().quantized = transposed ? Quantized::kTransposed : Quantized::kAsStored;
    if (form != Form::kPlain)
      linear.biases.push_back(parameter(module.name + ".bias", {module.outputs}, Role::kVector, {}));
  }
  if (request_.lora == nullptr || !adaptable) return linear;

  // Adapters come after all the matrices, which so stay neighbours in their flat buffer.
  const LoraSettings& lora = *request_.lora;
  model_.adapter_scale = lora.alpha / static_cast<double>(lora.rank);
  int64_t first_column = 0;
  for (size_t index = 0; index < modules.size(); first_column += modules[index++].outputs) {
    const Module& module = modules[index];
    if (!is_target(module.name)) continue;
    const auto half = [&](const char* letter, std::vector<int64_t> shape, double deviation) {
      const std::string name = concat("base_model.model.", module.name, ".lora_", letter, ".weight");
      model_.parameters.push_back(
          {{name, std::move(shape)}, Role::kMatrix, {deviation}, {}, model_.blocks.size(), Stored::kAsAdapter});
      if (request_.is_within_multimodal()) {
        // An adapter that was trained on the text model alone has no word of the whole in its names.
        model_.parameters.back().aliases = {replace_all(name, request_.text_prefix, kPlainTextPrefix)};
      }
      return model_.parameters.size() - 1;
    };
    // The variance of PEFT's uniform start.
    const ParameterId down = half("A", {lora.rank, inputs}, 1 / std::sqrt(3 * inputs));
    const ParameterId up = half("B", {module.outputs, lora.rank}, 0);
    model_.adapters.push_back({module.name, linear.matrices[index], down, up, transposed});
    linear.adapters.push_back({down, up, first_column, model_.adapter_scale, lora.dropout});
  }
  return linear;
}

/// As in PEFT, a target names the last parts of a module's name.
bool ModelBuilder::is_target(const std::string& module) {
  projection_names_.insert(module.substr(module.rfind('.') + 1));
  bool matched = request_.lora->targets.empty();
  for (const std::string& target : request_.lora->targets) {
    if (module != target && !module.ends_with('.' + target)) continue;
    matched = true;
    matched_targets_.insert(target);
  }
  return matched;
}

Normalization ModelBuilder::rms_norm(const std::string& module, int64_t width, double epsilon, double gain) {
  return {parameter(module + ".weight", {width}, Role::kVector, {.mean = gain}), std::nullopt, epsilon};
}

Normalization ModelBuilder::offset_rms_norm(const std::string& module, int64_t width, double epsilon) {
  Normalization norm = rms_norm(module, width, epsilon, /*gain=*/0);
  norm.unit_offset = true;
  return norm;
}

Normalization ModelBuilder::layer_norm(const std::string& module, int64_t width, double epsilon) {
  Normalization norm = rms_norm(module, width, epsilon);
  norm.shift = parameter(module + ".bias", {width}, Role::kVector, {});
  return norm;
}

DecodingStateId ModelBuilder::decoding_state(DecodingState::Slots slots, int64_t width) {
  model_.decoding_states.push_back({slots, width, model_.blocks.size()});
  return model_.decoding_states.size() - 1;
}

void ModelBuilder::last_block(Block block, const Head& head) {
  std::ranges::copy(head.table.parameters(), std::back_inserter(block.borrowed));
  model_.blocks.push_back(std::move(block));
  model_.head = head;
}

BlockId ModelBuilder::block(Block block) {
  model_.blocks.push_back(std::move(block));
  return model_.blocks.size() - 1;
}

Model ModelBuilder::finish() {
  for (const std::string& target : request_.lora != nullptr ? request_.lora->targets : std::vector<std::string>()) {
    if (matched_targets_.contains(target)) continue;
    std::string known;
    for (const std::string& name : projection_names_) known += concat(known.empty() ? "" : ", ", name);
    throw InputError("model.lora.targets: \"", target,
                     "\" names no projection in the blocks, and embeddings and heads "
                     "take no adapter; choose from ",
                     known);
  }
  return std::move(model_);
}

}  // namespace ckpt
