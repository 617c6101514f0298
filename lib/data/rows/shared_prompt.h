#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "data/chat/conversation.h"

/// Finds the implicit prompt of a preference whose answers are whole texts or whole conversations, by TRL's rule: it is
/// what both start with, and each keeps at least its last character or turn as an answer.
namespace ckpt::data {

/// In bytes of whole UTF-8 characters. A space before the first difference is left to the answers.
size_t shared_prompt_bytes(std::string_view chosen, std::string_view rejected);

size_t shared_prompt_turns(std::span<const Turn> chosen, std::span<const Turn> rejected);

/// Whether a template is given the same for each of the turns in `start` as for the one at its place in `turns`.
bool starts_with_turns(std::span<const Turn> turns, std::span<const Turn> start);

}  // namespace ckpt::data
