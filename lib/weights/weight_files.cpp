#include "weights/weight_files.h"

#include <algorithm>

#include "base/durable_file.h"
#include "base/error.h"
#include "weights/float_codec.h"

namespace ckpt {
namespace {

/// Few enough to stay in the processor's cache between being read and being widened or compared.
constexpr int64_t kBufferElements = int64_t{1} << 16;

[[noreturn]] void refuse_missing_weights(const ModelFolder& folder) {
  if (folder.has("pytorch_model.bin") || folder.has("pytorch_model.bin.index.json")) {
    throw InputError(folder.name(),
                     " has its weights only as pytorch_model.bin, and ckpt-train reads safetensors; load it with "
                     "Transformers' from_pretrained, write it and its tokenizer to a folder with save_pretrained, "
                     "and set model.from to that folder");
  }
  throw InputError(folder.name(), " has neither ", kSingleWeightsFile, " nor ", kWeightsIndexFile,
                   "; set model.from to a model with weights, or use model.architecture for random ones");
}

}  // namespace

WeightFiles::WeightFiles(const ModelFolder& folder) : model_name_(folder.name()) {
  if (const auto file = folder.find(kSingleWeightsFile)) {
    for (const auto& [name, entry] : read_header(*file)) locations_.emplace(name, Location{*file, entry});
  } else if (const auto index = folder.find(kWeightsIndexFile)) {
    add_shards(folder, *index);
  } else {
    refuse_missing_weights(folder);
  }
  for (const auto& [name, location] : locations_) tensors_.push_back(location.entry.spec);
}

void WeightFiles::add_shards(const ModelFolder& folder, const std::filesystem::path& index) {
  std::map<std::string, std::vector<std::string>> names_by_shard;
  for (const auto& [name, shard] : read_index(index)) names_by_shard[shard].push_back(name);
  for (const auto& [shard, names] : names_by_shard) {
    const auto file = folder.find(shard);
    if (!file) throw InputError(index, " lists ", shard, ", which is missing; download or copy the model again");
    const Header header = read_header(*file);
    for (const std::string& name : names) {
      if (!header.contains(name)) {
        throw InputError(*file, " lacks the tensor ", name, ", which ", kWeightsIndexFile,
                         " places there; download or copy the model again");
      }
      locations_.emplace(name, Location{*file, header.at(name)});
    }
  }
}

const std::vector<TensorSpec>& WeightFiles::tensors() const {
  return tensors_;
}

const TensorSpec* WeightFiles::find(const std::string& name) const {
  const auto found = locations_.find(name);
  return found == locations_.end() ? nullptr : &found->second.entry.spec;
}

const WeightFiles::Location& WeightFiles::locate(const std::string& name) const {
  const auto found = locations_.find(name);
  if (found == locations_.end()) {
    throw InputError(model_name_, " has no tensor ", name, "; check that its weights and config.json belong together");
  }
  return found->second;
}

void WeightFiles::read(const std::string& name, int64_t first, std::span<float> out) const {
  const auto& [path, entry] = locate(name);
  const std::optional<StoredType> type = stored_type(entry.dtype);
  if (!type) {
    throw InputError("tensor ", name, " in ", path, " is stored as ", entry.dtype,
                     "; use a copy of the model in fp32, bf16 or fp16");
  }
  entry.spec.check_range(first, std::ssize(out));

  const InputFile file(path);
  const int64_t width = bytes_per_element(*type);
  const int64_t start = entry.file_offset + (first * width);
  if (type == StoredType::kFp32) {
    file.read(start, std::as_writable_bytes(out));
    return;
  }
  std::vector<std::byte> buffer;
  for (int64_t done = 0; done < std::ssize(out); done += kBufferElements) {
    const int64_t count = std::min(kBufferElements, std::ssize(out) - done);
    buffer.resize(count * width);
    file.read(start + (done * width), buffer);
    decode_floats(buffer, *type, out.subspan(done, count));
  }
}

bool WeightFiles::equal(const std::string& first_name, const std::string& second_name) const {
  const TensorSpec& spec = locate(first_name).entry.spec;
  if (spec.shape != locate(second_name).entry.spec.shape) return false;
  std::vector<float> ours;
  std::vector<float> theirs;
  for (int64_t first = 0; first < spec.elements(); first += kBufferElements) {
    ours.resize(std::min(kBufferElements, spec.elements() - first));
    theirs.resize(ours.size());
    read(first_name, first, ours);
    read(second_name, first, theirs);
    if (ours != theirs) return false;
  }
  return true;
}

}  // namespace ckpt
