#pragma once

#include "tokenizer/classes.h"
#include "tokenizer/definition.h"

namespace ckpt::tokenizer {

/// The languages that are `wanted`, or else those of the `settings`. Empty for a class with no language codes.
/// InputError if one is wanted that is not among the `tokens`.
std::optional<LanguageMarks> settle_languages(const TokenizerClass& tokenizer_class, const SortedJson& settings,
                                              const std::vector<AddedToken>& tokens, const Languages& wanted);

}  // namespace ckpt::tokenizer
