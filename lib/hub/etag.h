#pragma once

#include <filesystem>
#include <string_view>

namespace ckpt::hub {

/// Whether the ETag has the form of a hash that `matches_etag` checks.
bool is_hash(std::string_view etag);

/// Whether the file's content has the hash in the ETag. The Hub gives the SHA-256 of a file in Git LFS, and Git's own
/// SHA-1 of any other. An ETag of another form says nothing of the content, and so matches.
bool matches_etag(const std::filesystem::path& path, std::string_view etag);

}  // namespace ckpt::hub
