#pragma once

#include <string>
#include <vector>

#include "base/durable_file.h"
#include "base/hash.h"
#include "base/json_file.h"
#include "checkpoint/checkpoint_folder.h"
#include "checkpoint/manifest.h"
#include "support/scratch_folder.h"
#include "weights/fixtures.h"

namespace ckpt::testing {

using Names = std::vector<std::string>;

inline constexpr const char* kShard = "shard-00000.safetensors";

inline std::vector<TensorSpec> small_tensors() {
  return {{"weights/w", {3, 5}}, {"first_moment/w", {3, 5}}};
}

inline RunRecord record_at(int64_t step) {
  return {step, {2, 17}, "{\"train\": {\"seed\": 3}}\n", R"({"model_type": "t5"})", "commit", "frozen", "data"};
}

/// As a rank that is alone.
inline std::filesystem::path save_whole(const ScratchFolder& run, const RunRecord& record,
                                        const std::vector<TensorSpec>& tensors, const FloatSource& source,
                                        int64_t keep) {
  SaveRequest request{record, tensors, {}, {}, source, keep};
  for (size_t index = 0; index < tensors.size(); ++index)
    request.fp32_ranges.push_back({index, 0, tensors[index].elements()});
  Channel alone;
  return CheckpointFolder(run.path()).save(request, alone);
}

inline std::filesystem::path save_step(const ScratchFolder& run, int64_t step, int64_t keep = 2) {
  return save_whole(run, record_at(step), small_tensors(), pattern, keep);
}

inline Names names_in(const std::filesystem::path& folder) {
  Names names;
  for (const std::filesystem::path& path : list_folder(folder)) names.push_back(path.filename());
  return names;
}

/// Writes a new file where one was, which is quicker than emptying it on most file systems.
inline void rewrite(const ScratchFolder& scratch, const std::filesystem::path& file, std::string_view content) {
  std::filesystem::remove(file);
  scratch.write(file, content);
}

inline void flip_last_bit(const ScratchFolder& scratch, const std::filesystem::path& file) {
  std::string content = read_text_file(file);
  content.back() ^= 1;
  rewrite(scratch, file, content);
}

/// Edits a manifest and gives it a correct checksum, as a faulty or later writer would.
inline void edit_manifest(const ScratchFolder& scratch, const std::filesystem::path& checkpoint, std::string_view from,
                          std::string_view to) {
  std::string rest = read_text_file(checkpoint / kManifestFile);
  rest.erase(0, rest.find('\n') + 1);
  rest.replace(rest.find(from), from.size(), to);
  rewrite(scratch, checkpoint / kManifestFile, concat(R"({"checksum": ")", hash_hex(bytes_of(rest)), "\",\n", rest));
}

}  // namespace ckpt::testing
