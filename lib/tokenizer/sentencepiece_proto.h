#pragma once

#include <sentencepiece_processor.h>

#include <protozero/pbf_writer.hpp>
#include <stdexcept>

#include "base/text.h"
#include "tokenizer/sentencepiece_file.h"
#include "tokenizer/unicode.h"

/// SentencePiece's ModelProto, for which the library installs no header, and how the library is handed one.
namespace ckpt::tokenizer::proto {

// Field numbers, by message.
inline constexpr uint32_t kModelPiece = 1, kModelTrainerSpec = 2, kModelNormalizerSpec = 3;
inline constexpr uint32_t kPieceText = 1, kPieceScore = 2, kPieceType = 3;
inline constexpr uint32_t kTrainerModelType = 3, kTrainerByteFallback = 35;
inline constexpr uint32_t kNormalizerCharMap = 2, kNormalizerAddDummyPrefix = 3, kNormalizerRemoveExtraSpaces = 4,
                          kNormalizerEscapeSpaces = 5;

// Types of piece.
inline constexpr int32_t kNormal = 1, kUnknown = 2, kUserDefined = 4, kByte = 6;

inline void add_piece(protozero::pbf_writer& model, const std::string& text, float score, int32_t type) {
  protozero::pbf_writer piece(model, kModelPiece);
  piece.add_string(kPieceText, text);
  piece.add_float(kPieceScore, score);
  piece.add_enum(kPieceType, type);
}

inline void add_trainer_spec(protozero::pbf_writer& model, SentencePieceType type, bool byte_fallback) {
  protozero::pbf_writer trainer(model, kModelTrainerSpec);
  trainer.add_enum(kTrainerModelType, static_cast<int32_t>(type));
  trainer.add_bool(kTrainerByteFallback, byte_fallback);
}

/// A piece that the library can hold, and that equals no real piece and occurs in no text, since it is not UTF-8.
inline std::string placeholder_piece(size_t id) {
  return concat('\xFF', id);
}

/// Throws std::invalid_argument with the library's reason if it refuses the model.
inline void load(sentencepiece::SentencePieceProcessor& processor, const std::string& model) {
  std::string reason;
  try {
    const auto status = processor.LoadFromSerializedProto(model);
    if (status.ok()) return;
    reason = status.message();
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception&) {  // The library's trie throws, with a message about its own source code.
    reason = "its pieces cannot be indexed, as happens if one has a zero byte";
  }
  throw std::invalid_argument(concat("SentencePiece finds it damaged (", unicode::replace_invalid(reason), ')'));
}

}  // namespace ckpt::tokenizer::proto
