#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace ckpt::hub {

/// The unfinished downloads that a repository's `blobs` held when this object was made. No two processes ever write
/// to one, whatever locks do.
///
///     ETAG.WRITER.incomplete    is being written, or its writer was killed
///     ETAG.stopped.incomplete   was given up after an error
///     ETAG.incomplete           is from an older release, or an older huggingface_hub
class PartialFiles {
 public:
  explicit PartialFiles(std::filesystem::path blobs);

  int64_t longest_bytes(const std::string& etag) const;

  /// Starts the new file `own` with the longest of them that is safe to go on from, if any. One whose writer is gone is
  /// renamed. Any other may have gaps and may still change, so it is copied, and only if a hash will check the result.
  void continue_in(const std::filesystem::path& own, const std::string& etag, bool has_hash) const;

  /// Leaves an unfinished file to whichever process comes next, on any machine.
  void hand_over(const std::filesystem::path& own, const std::string& etag) const;

  /// For a file that has arrived. Those of live writers stay.
  void remove(const std::string& etag) const;

  /// Removes those without a writer whose blob has arrived, or that nobody has continued for a week.
  void remove_leftovers() const;

 private:
  /// The longest first.
  std::vector<std::filesystem::path> files_of(const std::string& etag) const;

  std::filesystem::path blobs_;
  std::multimap<std::string, std::filesystem::path> by_etag_;
};

}  // namespace ckpt::hub
