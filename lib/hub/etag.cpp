#include "hub/etag.h"

#include <openssl/evp.h>

#include <algorithm>
#include <iomanip>
#include <memory>
#include <vector>

#include "base/durable_file.h"
#include "base/error.h"

namespace ckpt::hub {
namespace {

constexpr size_t kSha1Digits = 40;
constexpr size_t kSha256Digits = 64;
constexpr int64_t kPieceBytes = 1 << 20;

void check(bool succeeded) {
  if (!succeeded)
    throw RunError("OpenSSL cannot hash a download; check that its configuration allows SHA-1 and SHA-256");
}

/// The hash of `prefix` followed by the file, in lower-case digits.
std::string digest(const EVP_MD* algorithm, std::string_view prefix, const InputFile& file) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> state(EVP_MD_CTX_new(), &EVP_MD_CTX_free);
  check(state && EVP_DigestInit_ex(state.get(), algorithm, nullptr) == 1);
  check(EVP_DigestUpdate(state.get(), prefix.data(), prefix.size()) == 1);
  std::vector<std::byte> piece;
  for (int64_t offset = 0; offset < file.size(); offset += kPieceBytes) {
    piece.resize(std::min(kPieceBytes, file.size() - offset));
    file.read(offset, piece);
    check(EVP_DigestUpdate(state.get(), piece.data(), piece.size()) == 1);
  }
  std::vector<unsigned char> hash(EVP_MD_size(algorithm));
  check(EVP_DigestFinal_ex(state.get(), hash.data(), nullptr) == 1);
  std::string digits;
  for (const int byte : hash) digits += concat(std::hex, std::setfill('0'), std::setw(2), byte);
  return digits;
}

}  // namespace

bool is_hash(std::string_view etag) {
  return (etag.size() == kSha1Digits || etag.size() == kSha256Digits) &&
         etag.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool matches_etag(const std::filesystem::path& path, std::string_view etag) {
  if (!is_hash(etag)) return true;
  const InputFile file(path);
  if (etag.size() == kSha256Digits) return digest(EVP_sha256(), "", file) == etag;
  // A mirror's ETag may be the SHA-1 of the content alone, which looks the same as Git's.
  return digest(EVP_sha1(), concat("blob ", file.size(), '\0'), file) == etag || digest(EVP_sha1(), "", file) == etag;
}

}  // namespace ckpt::hub
