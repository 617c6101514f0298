// Shows tests/parity all that a Tokenizer does, of which the commands of ckpt-train show only parts. Reads one JSON
// request from standard input and writes one JSON answer.
#include <sentencepiece_processor.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "base/durable_file.h"
#include "hub/model_folder.h"
#include "tokenizer/saved_files.h"

namespace {

using nlohmann::json;

json or_null(std::optional<int32_t> id) {
  return id ? json(*id) : json();
}

/// What the linked sentencepiece library makes of the texts and rows by itself, given a model's file as it stands.
json answer_of_library(const json& request) {
  sentencepiece::SentencePieceProcessor processor;
  processor.LoadOrDie(request.at("sentencepiece_file").get<std::string>());
  json answer;
  for (const json& text : request.at("texts")) answer["ids"].push_back(processor.EncodeAsIds(text.get<std::string>()));
  for (const json& row : request.at("rows"))
    answer["decoded"].push_back(processor.DecodeIds(row.get<std::vector<int>>()));
  return answer;
}

}  // namespace

int main() {
  std::ios::sync_with_stdio(false);
  const json request = json::parse(std::cin);
  const auto folder = ckpt::ModelFolder::open(request.at("model"), "main", "model.tokenizer");
  const ckpt::Languages languages{request.value("source_language", ""), request.value("target_language", "")};
  const auto tokenizer = ckpt::Tokenizer::load(*folder, request.at("added_tokens"), languages);
  if (!tokenizer) {
    std::cerr << folder->name() << " has no tokenizer files\n";
    return 1;
  }
  json answer{{"start_id", or_null(tokenizer->start_id())},
              {"end_id", or_null(tokenizer->end_id())},
              {"pad_id", or_null(tokenizer->pad_id())},
              {"size", tokenizer->size()}};
  if (request.contains("sentencepiece_file")) answer["library"] = answer_of_library(request);
  if (request.contains("save_to")) {
    for (const auto& [name, content] :
         ckpt::saved_tokenizer_files(*folder, request.at("added_tokens"), nullptr, languages)) {
      ckpt::write_file(std::filesystem::path(request["save_to"]) / name, content);
    }
  }
  for (const json& text : request.at("texts")) answer["ids"].push_back(tokenizer->encode(text.get<std::string>()));
  for (const json& row : request.at("rows")) {
    const auto ids = row.get<std::vector<int32_t>>();
    answer["decoded"].push_back(tokenizer->decode(ids));
    answer["decoded_without_special"].push_back(tokenizer->decode_without_special(ids));
  }
  std::cout << answer << '\n';
}
