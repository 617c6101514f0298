#include "export/adapter_weights.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "weights/float_codec.h"

namespace ckpt {
namespace {

/// An adapter's product as left [rows, rank] times right [rank, columns], in its matrix's orientation.
class Factors {
 public:
  Factors(const Model& model, const Adapter& adapter, const FloatSource& source)
      : rank_(model.parameters[adapter.down].tensor.shape[0]),
        columns_(model.parameters[adapter.base].tensor.shape[1]) {
    const auto read = [&](ParameterId id) {
      const TensorSpec& spec = model.parameters[id].tensor;
      std::vector<float> values(spec.elements());
      source(id, 0, values);
      if (!adapter.transposed) return values;
      std::vector<float> transposed(values.size());
      for (int64_t index = 0; index < spec.elements(); ++index) {
        transposed[index % spec.shape[1] * spec.shape[0] + index / spec.shape[1]] = values[index];
      }
      return transposed;
    };
    left_ = read(adapter.transposed ? adapter.down : adapter.up);
    right_ = read(adapter.transposed ? adapter.up : adapter.down);
    for (float& value : left_) value *= static_cast<float>(model.adapter_scale);
  }

  /// Its elements from `first` on.
  std::vector<float> product(int64_t first, int64_t count) const {
    std::vector<float> out(count);
#pragma omp parallel for
    for (int64_t row = first / columns_; row <= (first + count - 1) / columns_; ++row) {
      const int64_t start = row * columns_ - first;
      const int64_t end = std::min(count - start, columns_);
      for (int64_t depth = 0; depth < rank_; ++depth) {
        const float factor = left_[row * rank_ + depth];
#pragma omp simd
        for (int64_t column = std::max<int64_t>(-start, 0); column < end; ++column) {
          out[start + column] += factor * right_[depth * columns_ + column];
        }
      }
    }
    return out;
  }

 private:
  int64_t rank_, columns_;
  std::vector<float> left_, right_;
};

/// Overwrites what `out`, a table's elements from `first` on, has of the trained rows.
void put_trained_rows(const TrainedTokens& tokens, int64_t width, const FloatSource& source, int64_t first,
                      std::span<float> out) {
  for (int64_t row = 0; row < std::ssize(tokens.ids); ++row) {
    const int64_t start = tokens.ids[row] * width;
    const int64_t begin = std::max(first, start);
    const int64_t end = std::min(first + std::ssize(out), start + width);
    if (begin < end) source(tokens.rows, row * width + begin - start, out.subspan(begin - first, end - begin));
  }
}

void add_loss(std::span<const float> merged, std::span<const float> update, StoredType type, MergeLoss& loss) {
  std::vector<std::byte> bytes(merged.size() * bytes_per_element(type));
  std::vector<float> stored(merged.size());
  encode_floats(merged, type, bytes);
  decode_floats(bytes, type, stored);
  double updated = 0;
  double rounded = 0;
  for (size_t index = 0; index < merged.size(); ++index) {
    updated += update[index] * update[index];
    rounded += (stored[index] - merged[index]) * (stored[index] - merged[index]);
  }
  loss.update += updated;
  loss.rounding += rounded;
}

}  // namespace

FloatSource adapter_weights(const Model& model, std::shared_ptr<const WeightFiles> file, const std::string& origin,
                            FloatSource others) {
  std::vector<std::string> names(model.parameters.size());  // Empty for those of the base.
  for (ParameterId id = 0; id < names.size(); ++id) {
    const TensorSpec& spec = model.parameters[id].tensor;
    if (model.parameters[id].stored != Stored::kAsAdapter) continue;
    names[id] = spec.name;
    for (const std::string& alias : model.parameters[id].aliases) {
      if (file->find(alias) != nullptr) names[id] = alias;
    }
    const TensorSpec* stored = file->find(names[id]);
    if (stored == nullptr || stored->shape != spec.shape) {
      throw InputError(origin, " has no tensor ", spec.name,
                       " that fits the base model; use the adapter with its own base, or merge it with PEFT");
    }
  }
  std::set<std::string> known(names.begin(), names.end());
  for (const TrainedTokens& tokens : model.trained_tokens) {
    for (const std::string& module : tokens.modules) {
      const std::string name = TrainedTokens::tensor_name(module);
      if (file->find(name) != nullptr && file->equal(name, names[tokens.rows])) known.insert(name);
    }
  }
  for (const TensorSpec& spec : file->tensors()) {
    if (known.contains(spec.name)) continue;
    throw InputError(origin, " holds ", spec.name,
                     ", which is no plain LoRA matrix of the text model; merge it with PEFT");
  }
  return
      [file = std::move(file), names, others = std::move(others)](ParameterId id, int64_t first, std::span<float> out) {
        if (names[id].empty()) {
          others(id, first, out);
        } else {
          file->read(names[id], first, out);
        }
      };
}

FloatSource merged_weights(const Model& model, FloatSource source, StoredType type, MergeLoss* loss) {
  return [model, source = std::move(source), type, loss](ParameterId id, int64_t first, std::span<float> out) {
    source(id, first, out);
    const auto tokens = std::ranges::find(model.trained_tokens, id, &TrainedTokens::table);
    if (tokens != model.trained_tokens.end()) {
      put_trained_rows(*tokens, model.parameters[id].tensor.shape[1], source, first, out);
    }
    const auto adapter = std::ranges::find(model.adapters, id, &Adapter::base);
    if (adapter == model.adapters.end()) return;
    const std::vector<float> update = Factors(model, *adapter, source).product(first, std::ssize(out));
    std::ranges::transform(out, update, out.begin(), std::plus());
    if (loss != nullptr) add_loss(out, update, type, *loss);
  };
}

}  // namespace ckpt
