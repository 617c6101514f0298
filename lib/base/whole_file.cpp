#include "base/whole_file.h"

#include <array>
#include <cerrno>
#include <fstream>

#include "base/error.h"

namespace ckpt {

std::string read_whole_file(const std::filesystem::path& path, int64_t most_bytes) {
  if (std::filesystem::is_directory(path)) throw InputError(path, " is a folder; name a file");
  std::ifstream file(path, std::ios::binary);
  if (!file) throw InputError("cannot read ", path, ": ", std::generic_category().message(errno), "; check the path");
  const auto require_within_limit = [&](uintmax_t bytes) {
    if (bytes <= static_cast<uintmax_t>(most_bytes)) return;
    throw InputError(path, " is over the limit of ", format_bytes(most_bytes),
                     " for such a file; check that it is the right one");
  };
  if (std::filesystem::is_regular_file(path)) require_within_limit(std::filesystem::file_size(path));

  std::string text;
  for (std::array<char, size_t{1} << 16> piece{}; file.read(piece.data(), piece.size()).gcount() > 0;) {
    require_within_limit(text.size() + file.gcount());
    text.append(piece.data(), file.gcount());
  }
  if (file.bad()) throw InputError("cannot read ", path, " to its end; check the disk");
  return text;
}

}  // namespace ckpt
