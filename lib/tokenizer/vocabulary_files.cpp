#include "tokenizer/vocabulary_files.h"

#include <sstream>

#include "tokenizer/unicode.h"

namespace ckpt::tokenizer {
namespace {

constexpr size_t kMostPieces = 1U << 24U;

std::vector<std::string> lines_of(const std::string& text) {
  if (!unicode::is_valid(text)) throw std::invalid_argument("it is not UTF-8");
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) {
    if (line.ends_with('\r')) line.pop_back();
    lines.push_back(line);
  }
  return lines;
}

std::vector<std::string> pieces_by_id(const SortedJson& ids) {
  std::vector<std::string> pieces;
  for (const auto& [piece, number] : ids.get_ref<const SortedJson::object_t&>()) {
    const auto id = value_at<size_t>(number, "the id of \"", piece, '"');
    if (id >= kMostPieces) throw std::invalid_argument(concat("the id of \"", piece, "\" is out of range"));
    pieces.resize(std::max(pieces.size(), id + 1));
    pieces[id] = piece;
  }
  return pieces;
}

std::pair<std::string, std::string> split_merge(const std::string& merge) {
  const size_t space = merge.find(' ');
  if (space == std::string::npos) throw std::invalid_argument(concat("the merge \"", merge, "\" is not two pieces"));
  return {merge.substr(0, space), merge.substr(space + 1)};
}

}  // namespace

std::string model_type_of(const SortedJson& file) {
  const SortedJson& model = file.at("model");
  if (field(model, "type").is_null()) {
    return model.contains("merges") ? "BPE" : model.at("vocab").is_array() ? "Unigram" : "WordPiece";
  }
  std::string type = type_of(model);
  if (type != "BPE" && type != "Unigram" && type != "WordPiece") refuse("model", type);
  return type;
}

Vocabulary read_tokenizer_json(const SortedJson& file) {
  const std::string type = model_type_of(file);
  const SortedJson& model = file["model"];
  Vocabulary vocabulary;
  if (type == "Unigram") {
    for (const SortedJson& entry : model.at("vocab")) {
      vocabulary.pieces.push_back(entry.at(0).get<std::string>());
      vocabulary.scores.push_back(value_at<double>(entry.at(1), "the score of \"", vocabulary.pieces.back(), '"'));
    }
  } else {
    vocabulary.pieces = pieces_by_id(model.at("vocab"));
  }
  if (type == "BPE") {
    refuse_options(model, {"dropout", "continuing_subword_prefix", "end_of_word_suffix"});
    for (const SortedJson& merge : model.at("merges")) {
      vocabulary.merges.push_back(merge.is_string() ? split_merge(merge.get<std::string>())
                                                    : merge.get<std::pair<std::string, std::string>>());
    }
  }
  for (const SortedJson* normalizer : steps_of(file, "normalizer")) {
    if (vocabulary.char_map.empty()) {
      vocabulary.char_map = value_or<std::string>(*normalizer, "precompiled_charsmap", "");
    }
  }
  return vocabulary;
}

std::vector<std::string> read_vocab_json(TokenizerFiles& files) {
  return pieces_by_id(SortedJson::parse(files.open("vocab.json")));
}

Vocabulary read_vocab_json_and_merges(TokenizerFiles& files) {
  Vocabulary vocabulary{.pieces = read_vocab_json(files)};
  for (const std::string& line : lines_of(files.open("merges.txt"))) {
    if (!line.starts_with("#version")) vocabulary.merges.push_back(split_merge(line));
  }
  return vocabulary;
}

Vocabulary read_vocab_txt(TokenizerFiles& files) {
  Vocabulary vocabulary;
  for (const std::string& line : lines_of(files.open("vocab.txt"))) {
    vocabulary.pieces.emplace_back(unicode::without_trailing_space(line));
  }
  return vocabulary;
}

}  // namespace ckpt::tokenizer
