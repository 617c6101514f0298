#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "base/error.h"
#include "checkpoint/checkpoint.h"
#include "weights/tensor_spec.h"

/// manifest.json, as docs/checkpoints.md specifies it.
namespace ckpt {

inline constexpr const char* kManifestFile = "manifest.json";
inline constexpr int64_t kFormatVersion = 1;

/// A checksum covers this many elements in what this build writes; readers go by the manifest.
inline constexpr int64_t kChunkElements = int64_t{1} << 20;

/// Consecutive elements of a tensor that lie in one file.
struct Slice {
  std::string file;
  int64_t offset = 0;  ///< Of its first element in the whole tensor, row-major.
  int64_t elements = 0;
  std::string checksums;  ///< One hash after another, for each chunk from the slice's start.
};

struct ManifestTensor {
  TensorSpec spec;
  StoredType type = StoredType::kFp32;
  std::vector<Slice> slices;  ///< In a manifest that was read, they are in order and cover the tensor exactly once.

  /// The slice's name and shape in its safetensors file.
  TensorSpec stored_as(const Slice& slice) const;
};

struct ManifestFile {
  int64_t bytes = 0;
  int64_t header_bytes = 0;
  std::string header_checksum;
};

struct Manifest {
  RunRecord record;
  int64_t chunk_elements = kChunkElements;
  std::map<std::string, ManifestFile> files;
  std::map<std::string, ManifestTensor> tensors;
};

/// A checkpoint from a later build. It is not damaged, so it is never passed over or replaced.
class NewerFormatError : public InputError {
 public:
  using InputError::InputError;
};

/// The InputError for a checkpoint that is not as it was written.
[[noreturn]] void refuse_damaged(const std::filesystem::path& folder, const std::string& fault);

std::string encode_manifest(const Manifest& manifest);

/// One rank's files and slices, on their way to the rank that commits.
std::string encode_part(const Manifest& part);
void merge_part(const std::string& encoded, Manifest& whole);

/// Reads a checkpoint folder's manifest, and checks its checksum and that it agrees with itself.
Manifest read_manifest(const std::filesystem::path& folder);

/// Whether a manifest would say the same of both.
bool same_record(const RunRecord& first, const RunRecord& second);

}  // namespace ckpt
