#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "base/durable_file.h"
#include "weights/tensor_spec.h"

/// The parts of the safetensors format that are not tensor data: a file's header and a sharded model's index.
namespace ckpt {

inline constexpr const char* kSingleWeightsFile = "model.safetensors";
inline constexpr const char* kWeightsIndexFile = "model.safetensors.index.json";

/// Room for about 100,000 tensors in one file.
inline constexpr int64_t kMaxHeaderBytes = int64_t{16} << 20;

/// One tensor in a file.
struct HeaderEntry {
  TensorSpec spec;
  std::string dtype;
  int64_t file_offset = 0;         ///< Of its first byte, from the start of the file.
  std::vector<int64_t> strides{};  ///< In elements; empty if they lie in row-major order.
};

using Header = std::map<std::string, HeaderEntry>;

/// The size of one element. Throws strict_json::Malformed for an unknown dtype.
int64_t dtype_bytes(const std::string& dtype);

/// Enough of a weight file to tell its format. InputError if it is a Git LFS pointer.
std::string read_file_start(const InputFile& file, const std::filesystem::path& path);

/// InputError unless the tensors fill the rest of the file exactly, with no gap or overlap.
Header read_header(const std::filesystem::path& path);

/// All that comes before the data of these tensors, if they are stored in this order.
std::string encode_header(const std::vector<TensorSpec>& tensors, StoredType type);

/// From a tensor's name to the name of its file.
using WeightMap = std::map<std::string, std::string>;

/// InputError if the index is malformed or names a file outside its own folder.
WeightMap read_index(const std::filesystem::path& path);

std::string encode_index(const WeightMap& weight_map, int64_t total_bytes);

/// Whether a path, taken relative to a folder, names something in that folder.
bool stays_in_folder(const std::string& path);

}  // namespace ckpt
