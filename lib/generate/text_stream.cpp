#include "generate/text_stream.h"

#include <algorithm>
#include "base/utf8.h"

namespace ckpt {
namespace {

constexpr std::string_view kReplacementCharacter = "\uFFFD";

/// A terminal would obey control characters, so all but line breaks and tabs are replaced.
std::string printable(std::string_view text) {
  std::string shown;
  for (size_t index = 0; index < text.size(); ++index) {
    const auto byte = static_cast<unsigned char>(text[index]);
    const bool is_c1 = byte == 0xC2 && index + 1 < text.size() && static_cast<unsigned char>(text[index + 1]) < 0xA0;
    if (is_c1) ++index;
    if (byte == '\r') continue;
    const bool is_control = is_c1 || byte == 0x7F || (byte < 0x20 && byte != '\n' && byte != '\t');
    shown += is_control ? kReplacementCharacter : text.substr(index, 1);
  }
  return shown;
}

}  // namespace

std::string TextStream::advance(std::string_view text) {
  while (text.ends_with(' ') || text.ends_with(kReplacementCharacter)) {
    text.remove_suffix(text.ends_with(' ') ? 1 : kReplacementCharacter.size());
  }
  return printed_.starts_with(text) ? "" : finish(text);
}

std::string TextStream::finish(std::string_view text) {
  // What is printed cannot be taken back, so a text that has changed goes on from where the two part.
  auto common = static_cast<size_t>(std::ranges::mismatch(text, printed_).in1 - text.begin());
  while (common > 0 && common < text.size() && continues_character(text[common])) --common;
  printed_ = text;
  return printable(text.substr(common));
}

}  // namespace ckpt
