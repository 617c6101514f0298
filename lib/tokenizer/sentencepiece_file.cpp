#include "tokenizer/sentencepiece_file.h"

#include <algorithm>
#include <protozero/pbf_reader.hpp>

#include "tokenizer/base64.h"
#include "tokenizer/char_map.h"
#include "tokenizer/sentencepiece_proto.h"

namespace ckpt::tokenizer {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;

/// The fields that Transformers goes by and that the library has no accessor for.
struct HiddenFields {
  int32_t model_type = static_cast<int32_t>(SentencePieceType::kUnigram);
  std::vector<int32_t> piece_types;  ///< By id.
  std::string char_map;
};

int32_t enum_or(pbf_reader message, uint32_t field, int32_t value) {
  while (message.next(field, pbf_wire_type::varint)) value = message.get_enum();
  return value;
}

/// Also copies the pieces to `for_library`. The rest is kept from the library, which would run a model's self-test
/// through its character map without checking the map's offsets, and log each failure.
HiddenFields read_hidden_fields(const std::string& bytes, protozero::pbf_writer& for_library) try {
  HiddenFields fields;
  for (pbf_reader model(bytes); model.next();) {
    if (model.wire_type() != pbf_wire_type::length_delimited) {
      model.skip();
      continue;
    }
    const uint32_t field = model.tag();
    const protozero::data_view content = model.get_view();
    pbf_reader message(content);
    if (field == proto::kModelPiece) {
      fields.piece_types.push_back(enum_or(message, proto::kPieceType, proto::kNormal));
      for_library.add_message(field, content);
    } else if (field == proto::kModelTrainerSpec) {
      fields.model_type = enum_or(message, proto::kTrainerModelType, fields.model_type);
    } else if (field == proto::kModelNormalizerSpec &&
               message.next(proto::kNormalizerCharMap, pbf_wire_type::length_delimited)) {
      fields.char_map = message.get_string();
    }
  }
  return fields;
} catch (const protozero::exception&) {
  throw std::invalid_argument("it is not a whole SentencePiece model");
}

}  // namespace

Vocabulary read_sentencepiece(const std::string& bytes, SentencePieceType expected) {
  std::string model;
  protozero::pbf_writer writer(model);
  const HiddenFields hidden = read_hidden_fields(bytes, writer);
  if (hidden.piece_types.empty()) throw std::invalid_argument("it holds no SentencePiece model");
  if (hidden.model_type != static_cast<int32_t>(expected)) {
    throw std::invalid_argument(expected == SentencePieceType::kBpe ? "its SentencePiece model type is not BPE"
                                                                    : "its SentencePiece model type is not Unigram");
  }
  // The library needs settings that agree with the pieces, and a piece marked as unknown. Transformers needs neither.
  proto::add_trainer_spec(writer, expected, /*byte_fallback=*/std::ranges::count(hidden.piece_types, proto::kByte) > 0);
  if (std::ranges::count(hidden.piece_types, proto::kUnknown) == 0) {
    proto::add_piece(writer, proto::placeholder_piece(hidden.piece_types.size()), 0, proto::kUnknown);
  }
  sentencepiece::SentencePieceProcessor processor;
  proto::load(processor, model);

  Vocabulary vocabulary{.char_map = to_base64(hidden.char_map), .is_sentencepiece = true};
  for (int id = 0; id < std::ssize(hidden.piece_types); ++id) {
    const std::string& piece = processor.IdToPiece(id);
    if (!unicode::is_valid(piece)) throw std::invalid_argument("one of its pieces is not UTF-8");
    vocabulary.pieces.push_back(piece);
    vocabulary.scores.push_back(processor.GetScore(id));
    if (processor.IsControl(id) || hidden.piece_types[id] == proto::kUserDefined) {
      vocabulary.symbols.push_back({.content = piece, .special = processor.IsControl(id)});
    }
  }
  return vocabulary;
}

std::string runnable_sentencepiece(const std::string& bytes) {
  std::string model;
  protozero::pbf_writer writer(model);
  const HiddenFields hidden = read_hidden_fields(bytes, writer);
  if (hidden.piece_types.empty()) throw std::invalid_argument("it holds no SentencePiece model");
  const CharMap checked(hidden.char_map);
  for (pbf_reader whole(bytes); whole.next();) {
    const uint32_t field = whole.tag();
    const bool is_spec = field == proto::kModelTrainerSpec || field == proto::kModelNormalizerSpec;
    if (is_spec && whole.wire_type() == pbf_wire_type::length_delimited) {
      writer.add_message(field, whole.get_view());
    } else {
      whole.skip();
    }
  }
  return model;
}

}  // namespace ckpt::tokenizer
