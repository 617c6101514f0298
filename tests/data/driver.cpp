// Encodes rows for the Python tests, many in one process. Standard input is {"tokenizer", "cases"}, and each case is
// {"data", "row"}: a config's data section, and one row. Standard output has for each case {"input_ids", "labels",
// "remarks", "template", "stop_id"}, or {"error"}. A case {"data", "reads_preferences": true} reads the files of
// data.train instead, and gives {"warnings", "rows"}, where a row is {"chosen", "rejected"}, each with ids and labels.

#include <iostream>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json_file.h"
#include "config/load.h"
#include "data/readers/json_value.h"
#include "data/rows/row_encoder.h"
#include "data/rows/row_parser.h"
#include "hub/model_folder.h"

namespace ckpt {
namespace {

Json json_of(const Example& example) {
  return {{"input_ids", std::vector(example.input_ids.begin(), example.input_ids.end())},
          {"labels", std::vector(example.labels.begin(), example.labels.end())}};
}

Json read_preferences(DataSettings settings, const ModelInputs& model, const Tokenizer& tokenizer) {
  settings.reads_preferences = true;
  const Dataset dataset = Dataset::load(Split::kTrain, settings, model, &tokenizer, /*sample_rows=*/INT64_MAX);
  Json rows = Json::array();
  for (int64_t row = 0; row < dataset.size(); ++row) {
    rows.push_back({{"chosen", json_of(dataset[row])}, {"rejected", json_of(dataset.rejected(row))}});
  }
  return {{"warnings", dataset.warnings()}, {"rows", rows}};
}

Json encode(const Json& given, const Tokenizer& tokenizer) try {
  const Json config{{"model", {{"from", "any"}}}, {"data", given["data"]}};
  const DataSettings settings = parse_settings(config.dump(), "the case", {}).data;
  const ModelInputs model{.vocab_size = tokenizer.size(), .position_limit = std::nullopt};
  if (given.value("reads_preferences", false)) return read_preferences(settings, model, tokenizer);
  data::ParsedRow parsed =
      data::RowParser(settings, model, &tokenizer).parse(data::parse_json(given["row"].dump(), ""));
  const data::EncodedRow row =
      data::RowEncoder(settings, model, &tokenizer).encode(parsed.rows.at(0), parsed.remarks).at(0);
  Json remarks = Json::array();
  for (const data::Remark& remark : parsed.remarks) remarks.push_back(remark.what + "; " + remark.remedy);
  return {{"input_ids", row.input_ids},
          {"labels", row.labels},
          {"remarks", remarks},
          {"template", data::chat_templates(settings.chat_format, tokenizer).chat_template},
          {"stop_id", data::make_chat_writer(settings, tokenizer)->stop_id().value_or(-1)}};
} catch (const InputError& error) {
  return {{"error", error.what()}};
}

}  // namespace
}  // namespace ckpt

int main() {
  const auto request = ckpt::Json::parse(std::cin);
  const auto tokenizer = ckpt::Tokenizer::load(*ckpt::ModelFolder::open(request["tokenizer"], "main", "tokenizer"));
  ckpt::Json results = ckpt::Json::array();
  for (const ckpt::Json& given : request["cases"]) results.push_back(ckpt::encode(given, *tokenizer));
  std::cout << results;
}
