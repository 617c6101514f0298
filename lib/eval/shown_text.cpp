#include "eval/shown_text.h"

#include "data/chat/conversation.h"

namespace ckpt {

std::string shown_text(const Tokenizer& tokenizer, std::span<const int32_t> ids) {
  std::string text;
  size_t done = 0;
  for (size_t index = 0; index < ids.size(); ++index) {
    if (!tokenizer.is_added_token(ids[index])) continue;
    const std::string token = tokenizer.decode(ids.subspan(index, 1));
    if (token != data::kChannelStart && token != data::kChannelEnd) continue;
    text += tokenizer.decode_without_special(ids.subspan(done, index - done)) + token;
    done = index + 1;
  }
  return text + tokenizer.decode_without_special(ids.subspan(done));
}

}  // namespace ckpt
