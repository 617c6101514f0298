#pragma once

#include <openssl/evp.h>

#include <optional>
#include <string>
#include <string_view>

namespace ckpt::tokenizer {

inline std::string to_base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()), reinterpret_cast<const unsigned char*>(bytes.data()),
                  static_cast<int>(bytes.size()));
  return text;
}

/// Nothing if `text` is not Base64. Its padding may be missing.
inline std::optional<std::string> from_base64(std::string_view text) {
  std::string padded(text.substr(0, text.find('=')));
  const size_t size = padded.size() * 3 / 4;
  padded.resize((padded.size() + 3) / 4 * 4, 'A');
  std::string bytes(padded.size() / 4 * 3, '\0');
  if (EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                      reinterpret_cast<const unsigned char*>(padded.data()),
                      static_cast<int>(padded.size())) != std::ssize(bytes)) {
    return std::nullopt;
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace ckpt::tokenizer
