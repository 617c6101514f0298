#include "models/initial_weights.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <set>

#include "base/arithmetic.h"
#include "base/durable_file.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/random.h"

namespace ckpt {
namespace {

/// Two standard normal numbers from two random words, by Box and Muller's transform.
std::array<float, 2> normal_pair(uint32_t first, uint32_t second) {
  constexpr float kUnit = 0x1p-24F;
  const float radius = std::sqrt(-2 * std::log(static_cast<float>((first >> 8) + 1) * kUnit));
  const float angle = 2 * std::numbers::pi_v<float> * static_cast<float>(second >> 8) * kUnit;
  return {radius * std::cos(angle), radius * std::sin(angle)};
}

void draw(RandomKey key, Initial initial, int64_t first, std::span<float> out) {
  const int64_t end = first + std::ssize(out);
  for (int64_t group = first / 4; group < (end + 3) / 4; ++group) {
    const RandomWords words = key.bits(group);
    const std::array pairs{normal_pair(words.x, words.y), normal_pair(words.z, words.w)};
    for (int64_t element = std::max(first, group * 4); element < std::min(end, group * 4 + 4); ++element) {
      out[element - first] = static_cast<float>(initial.mean + initial.deviation * pairs[element % 4 / 2][element % 2]);
    }
  }
}

bool matches(const std::string& glob, const std::string& name) {
  return fnmatch(glob.c_str(), name.c_str(), 0) == 0;
}

std::string format_shape(const std::vector<int64_t>& shape) {
  std::string text;
  for (const int64_t size : shape) text += concat(text.empty() ? "" : ", ", size);
  return concat('[', text, ']');
}

/// Null for a parameter that the files need not hold and do not.
const TensorSpec* find_stored(const Parameter& parameter, const WeightFiles& files, const std::string& origin) {
  const TensorSpec* stored = files.find(parameter.tensor.name);
  for (const std::string& alias : parameter.aliases) stored = stored != nullptr ? stored : files.find(alias);
  if (stored == nullptr) {
    const bool is_dispensable = parameter.inert && parameter.stored != Stored::kAlwaysThoughInert;
    if (parameter.stored == Stored::kMaybe || is_dispensable) return nullptr;
    throw InputError(origin, " lacks the tensor ", parameter.tensor.name,
                     "; save or download the whole model again, with the config.json that belongs to it");
  }
  std::vector<int64_t> shape = stored->shape;
  if (parameter.stored == Stored::kWithFewerRows && stored->elements() > 0 && !shape.empty()) {
    const size_t of_tokens =
        parameter.role == Role::kVector && shape.size() == parameter.tensor.shape.size() ? shape.size() - 1 : 0;
    shape[of_tokens] = std::max(shape[of_tokens], parameter.tensor.shape[of_tokens]);
  }
  if (shape != parameter.tensor.shape) {
    throw InputError(origin, ": tensor ", stored->name, " has shape ", format_shape(stored->shape),
                     ", but config.json implies ", format_shape(parameter.tensor.shape),
                     "; use the config.json that belongs to these weights");
  }
  return stored;
}

std::vector<float> mean_row(const WeightFiles& files, const TensorSpec& stored) {
  const int64_t width = stored.elements() / stored.shape[0];
  std::vector<double> sums(width);
  std::vector<float> piece;
  for (int64_t first = 0; first < stored.elements(); first += kPieceElements) {
    piece.resize(std::min(kPieceElements, stored.elements() - first));
    files.read(stored.name, first, piece);
    for (int64_t index = 0; index < std::ssize(piece); ++index) {
      sums[(first + index) % width] += piece[index] / static_cast<double>(stored.shape[0]);
    }
  }
  return {sums.begin(), sums.end()};
}

struct StoredTensor {
  const TensorSpec* spec = nullptr;  ///< Lives as long as its WeightFiles.
  std::vector<float> added_row;
};

}  // namespace

FloatSource random_weights(const Model& model, int64_t seed) {
  const RandomKey root = RandomKey::root(seed, RandomPurpose::kInitialWeights);
  return [root, parameters = model.parameters](ParameterId id, int64_t first, std::span<float> out) {
    // By name, so that adding adapters does not change the model under them.
    const uint64_t name = std::stoull(hash_hex(bytes_of(parameters[id].tensor.name)), nullptr, 16);
    draw(root.child(name), parameters[id].initial, first, out);
  };
}

FloatSource pretrained_weights(const Model& model, std::shared_ptr<const WeightFiles> files, const std::string& origin,
                               const std::string& prefix, FloatSource others) {
  std::vector<StoredTensor> stored(model.parameters.size());
  std::set<std::string> known;
  for (ParameterId id = 0; id < stored.size(); ++id) {
    const Parameter& parameter = model.parameters[id];
    if (parameter.stored == Stored::kAsAdapter || !parameter.tensor.name.starts_with(prefix)) continue;
    const TensorSpec* spec = stored[id].spec = find_stored(parameter, *files, origin);
    if (spec != nullptr && spec->shape != parameter.tensor.shape) {
      // An adapter does not hold a head's bias, so that must grow as it does in Transformers.
      const bool is_frozen_bias = parameter.role == Role::kVector && (parameter.inert || !model.adapters.empty());
      stored[id].added_row = is_frozen_bias ? std::vector{0.0F} : mean_row(*files, *spec);
    }
    known.insert(parameter.tensor.name);
    known.insert(parameter.aliases.begin(), parameter.aliases.end());
  }
  for (const TensorSpec& spec : files->tensors()) {
    if (known.contains(spec.name) || (model.carries && model.carries(spec.name))) continue;
    if (std::ranges::any_of(model.leftovers, [&](const std::string& glob) { return matches(glob, spec.name); }))
      continue;
    throw InputError(origin, " holds the tensor ", spec.name,
                     ", which its config.json has no place for; use a language model's weights with their own config");
  }
  return [files = std::move(files), others = std::move(others), stored](ParameterId id, int64_t first,
                                                                        std::span<float> out) {
    const auto& [spec, added_row] = stored[id];
    if (spec == nullptr) {
      others(id, first, out);
      return;
    }
    const int64_t in_file = std::clamp<int64_t>(spec->elements() - first, 0, std::ssize(out));
    if (in_file > 0) files->read(spec->name, first, out.first(in_file));
    for (int64_t index = in_file; index < std::ssize(out); ++index)
      out[index] = added_row[(first + index) % added_row.size()];
  };
}

FloatSource with_initial_token_rows(const Model& model, FloatSource weights) {
  return [all = model.trained_tokens, parameters = model.parameters, weights = std::move(weights)](
             ParameterId id, int64_t first, std::span<float> out) {
    const auto tokens = std::ranges::find(all, id, &TrainedTokens::rows);
    if (tokens == all.end()) {
      weights(id, first, out);
      return;
    }
    const int64_t width = parameters[id].tensor.shape[1];
    while (!out.empty()) {
      const int64_t count = std::min(width - first % width, std::ssize(out));
      weights(tokens->table, tokens->ids[first / width] * width + first % width, out.first(count));
      first += count;
      out = out.subspan(count);
    }
  };
}

FloatSource in_held_order(const Model& model, FloatSource weights) {
  return [&model, weights = std::move(weights)](ParameterId id, int64_t first, std::span<float> out) {
    const Parameter& parameter = model.parameters[id];
    if (parameter.quantized != Quantized::kTransposed) {
      weights(id, first, out);
      return;
    }
    // Element (input, output) of the file goes to place output * inputs + input.
    const int64_t inputs = parameter.tensor.shape[0];
    const int64_t outputs = parameter.tensor.shape[1];
    const int64_t first_output = first / inputs;
    std::vector<float> row(ceil_div(first + std::ssize(out), inputs) - first_output);
    for (int64_t input = 0; input < inputs; ++input) {
      weights(id, input * outputs + first_output, row);
      for (int64_t index = 0; index < std::ssize(row); ++index) {
        const int64_t place = (first_output + index) * inputs + input - first;
        if (place >= 0 && place < std::ssize(out)) out[place] = row[index];
      }
    }
  };
}

std::vector<bool> trainable_parameters(const Model& model, const std::vector<std::string>& frozen_globs) {
  std::vector<bool> trainable;
  trainable.reserve(model.parameters.size());
  for (const Parameter& parameter : model.parameters) {
    trainable.push_back(model.adapters.empty() ? !parameter.inert : parameter.stored == Stored::kAsAdapter);
  }
  for (const std::string& glob : frozen_globs) {
    bool matched = false;
    for (ParameterId id = 0; id < trainable.size(); ++id) {
      const std::string& other_name = model.parameters[id].name_in_transformers;
      if (!matches(glob, model.parameters[id].tensor.name) && (other_name.empty() || !matches(glob, other_name)))
        continue;
      matched = true;
      trainable[id] = false;
    }
    if (!matched) {
      throw InputError("model.freeze: \"", glob, "\" matches no tensor; names look like ",
                       model.parameters.front().tensor.name, " and ",
                       model.parameters[trainable.size() / 2].tensor.name, ", and * stands for any text",
                       model.carries ? ". A vision or audio tower is never trained" : "");
    }
  }
  if (std::ranges::count(trainable, true) == 0) throw InputError("model.freeze leaves nothing to train; freeze less");
  return trainable;
}

}  // namespace ckpt
