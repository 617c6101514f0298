#include "tokenizer/sentencepiece_file.h"

#include <protozero/pbf_reader.hpp>
#include <stdexcept>

#include "tokenizer/unicode.h"

namespace ckpt::tokenizer {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;
using protozero::tag_and_type;

// Field numbers and enum values of SentencePiece's ModelProto.
constexpr uint32_t kModelPiece = tag_and_type(1, pbf_wire_type::length_delimited);
constexpr uint32_t kModelTrainerSpec = tag_and_type(2, pbf_wire_type::length_delimited);
constexpr uint32_t kModelNormalizerSpec = tag_and_type(3, pbf_wire_type::length_delimited);
constexpr uint32_t kPieceText = tag_and_type(1, pbf_wire_type::length_delimited);
constexpr uint32_t kPieceScore = tag_and_type(2, pbf_wire_type::fixed32);
constexpr uint32_t kPieceType = tag_and_type(3, pbf_wire_type::varint);
constexpr uint32_t kTrainerModelType = 3;
constexpr uint32_t kNormalizerCharMap = 2;
constexpr int32_t kControlPiece = 3;
constexpr int32_t kUserDefinedPiece = 4;

void read_piece(pbf_reader piece, SentencePieceFile& file) {
  std::string text;
  float score = 0;
  int32_t type = 0;
  while (piece.next()) {
    switch (piece.tag_and_type()) {
      case kPieceText:
        text = piece.get_string();
        break;
      case kPieceScore:
        score = piece.get_float();
        break;
      case kPieceType:
        type = piece.get_enum();
        break;
      default:
        piece.skip();
    }
  }
  if (!unicode::is_valid(text)) throw std::invalid_argument("one of its pieces is not UTF-8");
  if (type == kControlPiece || type == kUserDefinedPiece) {
    file.symbols.push_back({.content = text, .special = type == kControlPiece});
  }
  file.vocabulary.pieces.push_back(std::move(text));
  file.vocabulary.scores.push_back(score);
}

int32_t read_model_type(pbf_reader trainer, int32_t fallback) {
  return trainer.next(kTrainerModelType, pbf_wire_type::varint) ? trainer.get_enum() : fallback;
}

std::string read_char_map(pbf_reader normalizer) {
  return normalizer.next(kNormalizerCharMap, pbf_wire_type::length_delimited) ? normalizer.get_string() : "";
}

}  // namespace

SentencePieceFile parse_sentencepiece(const std::string& bytes, SentencePieceType expected) try {
  SentencePieceFile file;
  auto type = static_cast<int32_t>(SentencePieceType::kUnigram);
  for (pbf_reader model(bytes); model.next();) {
    switch (model.tag_and_type()) {
      case kModelPiece:
        read_piece(model.get_message(), file);
        break;
      case kModelTrainerSpec:
        type = read_model_type(model.get_message(), type);
        break;
      case kModelNormalizerSpec:
        file.vocabulary.char_map = read_char_map(model.get_message());
        break;
      default:
        model.skip();
    }
  }
  if (file.vocabulary.pieces.empty()) throw std::invalid_argument("it holds no SentencePiece model");
  if (type != static_cast<int32_t>(expected)) {
    throw std::invalid_argument(expected == SentencePieceType::kBpe ? "its SentencePiece model type is not BPE"
                                                                    : "its SentencePiece model type is not Unigram");
  }
  return file;
} catch (const protozero::exception&) {
  throw std::invalid_argument("it is not a whole SentencePiece model");
}

}  // namespace ckpt::tokenizer
