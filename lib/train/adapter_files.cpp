#include "train/adapter_files.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/durable_file.h"
#include "base/error.h"
#include "checkpoint/model_export.h"
#include "models/model_config.h"
#include "weights/float_codec.h"
#include "weights/safetensors_format.h"

namespace ckpt {
namespace {

namespace fs = std::filesystem;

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

}  // namespace

std::string adapter_config(const Model& model, const ModelSettings& settings, const std::string& base_commit) {
  Json modules = Json::array();
  for (const Adapter& adapter : model.adapters) modules.push_back(adapter.module);
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  const LoraSettings& lora = settings.lora.value();
  return Json{{"peft_type", "LORA"},
              {"task_type", model.inputs.encoder_decoder ? "SEQ_2_SEQ_LM" : "CAUSAL_LM"},
              {"base_model_name_or_path", or_null(settings.from)},
              {"revision", or_null(base_commit)},
              {"r", lora.rank},
              {"lora_alpha", lora.alpha},
              {"lora_dropout", lora.dropout},
              {"target_modules", modules},
              {"fan_in_fan_out", model.adapters.front().transposed},
              {"bias", "none"},
              {"inference_mode", true}}
             .dump(2) +
         '\n';
}

void adopt_adapter_config(const fs::path& folder, ModelSettings& settings) {
  const ModelConfig config = ModelConfig::read(folder / kAdapterConfigFile);
  const Json keys = Json::parse(config.to_json());
  if (config.text("peft_type", "") != "LORA") config.refuse("peft_type", "only LORA is supported");
  for (const char* key : {"use_dora", "use_rslora", "rank_pattern", "alpha_pattern"}) {
    if (config.has(key) && keys[key] != false && !keys[key].empty())
      config.refuse(key, "that is not supported; merge it with PEFT");
  }
  LoraSettings lora;
  lora.rank = config.size("r", 8);
  lora.alpha = config.number("lora_alpha", 8);
  const Json modules = keys.value("target_modules", Json());
  if (!modules.is_array() || !std::all_of(modules.begin(), modules.end(), std::mem_fn(&Json::is_string))) {
    config.refuse("target_modules", "it must be a list of names");
  }
  lora.targets = modules.get<std::vector<std::string>>();
  settings.lora = lora;
  if (const std::string base = config.text("base_model_name_or_path", ""); !base.empty()) {
    settings.from = base;
    settings.revision = config.text("revision", "main");
    settings.architecture = settings.encoder_from = settings.decoder_from = "";
  }
}

FloatSource adapter_weights(const Model& model, const fs::path& folder, FloatSource others) {
  const fs::path path = folder / kAdapterWeightsFile;
  Header unclaimed = read_header(path);
  std::map<ParameterId, HeaderEntry> entries;
  for (ParameterId id = 0; id < model.parameters.size(); ++id) {
    const TensorSpec& spec = model.parameters[id].tensor;
    if (model.parameters[id].stored != Stored::kAsAdapter) continue;
    const auto entry = unclaimed.extract(spec.name);
    if (entry.empty() || entry.mapped().spec.shape != spec.shape || !stored_type(entry.mapped().dtype)) {
      throw InputError(path, " has no tensor ", spec.name,
                       " that fits the base model; use the adapter with its own base");
    }
    entries[id] = entry.mapped();
  }
  if (!unclaimed.empty()) {
    throw InputError(path, " holds ", unclaimed.begin()->first, ", which is no plain LoRA matrix; merge it with PEFT");
  }
  return [path, entries, others = std::move(others)](ParameterId id, int64_t first, std::span<float> out) {
    if (!entries.contains(id)) {
      others(id, first, out);
      return;
    }
    const StoredType type = stored_type(entries.at(id).dtype).value();
    std::vector<std::byte> bytes(out.size() * bytes_per_element(type));
    InputFile(path).read(entries.at(id).file_offset + first * bytes_per_element(type), bytes);
    decode_floats(bytes, type, out);
  };
}

FloatSource merged_weights(const Model& model, FloatSource source, StoredType type, MergeLoss& loss) {
  return [&model, source = std::move(source), type, &loss](ParameterId id, int64_t first, std::span<float> out) {
    source(id, first, out);
    const auto adapter = std::ranges::find(model.adapters, id, &Adapter::base);
    if (adapter == model.adapters.end()) return;
    const std::vector<float> update = Factors(model, *adapter, source).product(first, std::ssize(out));
    std::ranges::transform(out, update, out.begin(), std::plus());

    std::vector<std::byte> bytes(out.size() * bytes_per_element(type));
    std::vector<float> stored(out.size());
    encode_floats(out, type, bytes);
    decode_floats(bytes, type, stored);
    for (size_t index = 0; index < out.size(); ++index) {
      loss.update += update[index] * update[index];
      loss.rounding += (stored[index] - out[index]) * (stored[index] - out[index]);
    }
  };
}

}  // namespace ckpt
