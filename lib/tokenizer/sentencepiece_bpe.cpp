#include "tokenizer/sentencepiece_bpe.h"

#include <mutex>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "tokenizer/alphabets.h"
#include "tokenizer/sentencepiece_proto.h"

namespace ckpt::tokenizer {
namespace {

constexpr size_t kCacheEntries = 1U << 16U;
constexpr size_t kLongestCachedPart = 64;  ///< In bytes.

/// Calls `visit(pair, second)` for every two neighbouring characters, with both codes in one number and the second's
/// offset.
template <typename Visit>
void for_each_pair(std::string_view text, const Visit& visit) {
  uint64_t pair = 0;
  unicode::for_each_character(text, [&](int32_t code, std::string_view bytes) {
    pair = pair << 32U | static_cast<uint32_t>(code);
    if (bytes.data() != text.data()) visit(pair, static_cast<size_t>(bytes.data() - text.data()));
  });
}

/// A model with which the library gives Transformers' ids. It differs from the file's in three ways:
/// - Pieces are scored by id, since Transformers ignores the file's scores.
/// - A piece is out of reach if one of its characters is no piece, since Transformers turns that into bytes first.
/// - It has no normalisation and no user-defined symbols, since other steps have dealt with those.
std::string model_for_library(const std::vector<std::string>& pieces) {
  std::unordered_map<std::string_view, size_t> id_of_piece(pieces.size());
  for (size_t id = 0; id < pieces.size(); ++id) id_of_piece[pieces[id]] = id;
  std::vector<bool> is_byte(pieces.size());
  for (size_t byte = 0; byte < 256; ++byte) {
    const auto found = id_of_piece.find(byte_piece(byte));
    if (found == id_of_piece.end()) throw missing_byte_piece(byte);
    is_byte[found->second] = true;
  }

  std::string bytes;
  protozero::pbf_writer model(bytes);
  for (size_t id = 0; id < pieces.size(); ++id) {
    bool is_reachable = id_of_piece[pieces[id]] == id;  // Of equal pieces, the last counts.
    unicode::for_each_character(pieces[id], [&](int32_t /*code*/, std::string_view character) {
      is_reachable = is_reachable && id_of_piece.contains(character);
    });
    proto::add_piece(model, is_byte[id] || is_reachable ? pieces[id] : proto::placeholder_piece(id),
                     -static_cast<float>(id), is_byte[id] ? proto::kByte : proto::kNormal);
  }
  proto::add_piece(model, proto::placeholder_piece(pieces.size()), 0, proto::kUnknown);
  proto::add_trainer_spec(model, SentencePieceType::kBpe, /*byte_fallback=*/true);
  {
    protozero::pbf_writer normalizer(model, proto::kModelNormalizerSpec);
    normalizer.add_bool(proto::kNormalizerAddDummyPrefix, false);
    normalizer.add_bool(proto::kNormalizerRemoveExtraSpaces, false);
    normalizer.add_bool(proto::kNormalizerEscapeSpaces, false);
  }
  return bytes;
}

/// On whole texts the library is slower than the `tokenizers` package. So a text is cut wherever no piece could span
/// the cut, which changes no id, and the library's answers for the parts are cached.
class SentencePieceBpe final : public SubwordModel {
 public:
  explicit SentencePieceBpe(std::vector<std::string> pieces) : pieces_(std::move(pieces)), cache_(kCacheEntries) {
    proto::load(processor_, model_for_library(pieces_));
    for (const std::string& piece : pieces_) {
      for_each_pair(piece, [&](uint64_t pair, size_t /*second*/) { pairs_in_pieces_.insert(pair); });
    }
  }

  const std::vector<std::string>& pieces() const override { return pieces_; }

  void encode(std::string_view word, std::vector<int32_t>& ids) const override {
    size_t start = 0;
    for_each_pair(word, [&](uint64_t pair, size_t second) {
      if (pairs_in_pieces_.contains(pair)) return;
      encode_part(word.substr(start, second - start), ids);
      start = second;
    });
    encode_part(word.substr(start), ids);
  }

 private:
  /// Holds the latest of the parts whose hash leads to it.
  struct CacheEntry {
    std::mutex mutex;
    std::string part;
    std::vector<int32_t> ids;
  };

  std::vector<int32_t> library_ids(std::string_view part) const {
    std::vector<int32_t> ids;
    const auto status = processor_.Encode(part, &ids);
    if (!status.ok()) throw RunError("SentencePiece could not encode a text: ", status.message());
    return ids;
  }

  void encode_part(std::string_view part, std::vector<int32_t>& ids) const {
    const auto append = [&](const std::vector<int32_t>& more) { ids.insert(ids.end(), more.begin(), more.end()); };
    if (part.size() > kLongestCachedPart) return append(library_ids(part));
    CacheEntry& entry = cache_[std::hash<std::string_view>{}(part) % kCacheEntries];
    const std::scoped_lock lock(entry.mutex);
    if (entry.part != part) {
      std::string key(part);
      entry.ids = library_ids(part);
      entry.part = std::move(key);
    }
    append(entry.ids);
  }

  std::vector<std::string> pieces_;
  sentencepiece::SentencePieceProcessor processor_;
  std::unordered_set<uint64_t> pairs_in_pieces_;
  mutable std::vector<CacheEntry> cache_;
};

}  // namespace

std::unique_ptr<SubwordModel> make_sentencepiece_bpe(std::vector<std::string> pieces) {
  return std::make_unique<SentencePieceBpe>(std::move(pieces));
}

Merges implied_merges(const std::vector<std::string>& pieces) {
  const std::unordered_set<std::string_view> known(pieces.begin(), pieces.end());
  Merges merges;
  for (const std::string_view piece : pieces) {
    for (size_t cut = 1; cut < piece.size(); ++cut) {
      if (known.contains(piece.substr(0, cut)) && known.contains(piece.substr(cut))) {
        merges.emplace_back(piece.substr(0, cut), piece.substr(cut));
      }
    }
  }
  return merges;
}

}  // namespace ckpt::tokenizer
