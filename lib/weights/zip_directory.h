#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/durable_file.h"

namespace ckpt {

inline constexpr std::string_view kZipStart = "PK\3\4";

/// Where the members of a zip file lie. `torch.save` stores them uncompressed, so that tensors can be read in place;
/// zip libraries do not tell where that is. Every fault is a strict_json::Malformed.
class ZipDirectory {
 public:
  struct Extent {
    int64_t offset = 0;
    int64_t bytes = 0;
  };

  /// `file` must outlive this object.
  explicit ZipDirectory(const InputFile& file);

  /// Names leave out the one folder that holds all members.
  bool contains(const std::string& name) const { return members_.contains(name); }
  Extent locate(const std::string& name) const;

 private:
  struct Member {
    uint64_t header_offset = 0;
    uint64_t bytes = 0;
    bool compressed = false;
  };

  const InputFile& file_;
  std::map<std::string, Member> members_;
};

}  // namespace ckpt
