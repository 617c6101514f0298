#include "generate/generation_settings.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json_file.h"
#include "base/limits.h"
#include "base/log.h"

namespace ckpt {
namespace {

constexpr int64_t kLargestCount = std::numeric_limits<int32_t>::max();
constexpr const char* kModelConfigOrigin = "the model's config.json";

/// Keys that never change which tokens come out, or that the model sees to.
constexpr auto kIrrelevantKeys = std::to_array<std::string_view>(
    {"_commit_hash", "_from_model_config", "bos_token_id", "cache_implementation", "decoder_start_token_id",
     "output_attentions", "output_hidden_states", "output_logits", "output_scores", "pad_token_id",
     "return_dict_in_generate", "transformers_version", "use_cache"});

/// Settings that are not supported, each with the value that turns it off.
constexpr const char* kUnsupportedKeys = R"({
  "begin_suppress_tokens": [], "diversity_penalty": 0, "encoder_no_repeat_ngram_size": 0,
  "encoder_repetition_penalty": 1, "epsilon_cutoff": 0, "eta_cutoff": 0, "exponential_decay_length_penalty": null,
  "min_p": 0, "num_beam_groups": 1, "num_return_sequences": 1, "remove_invalid_values": false, "suppress_tokens": [],
  "typical_p": 1})";

bool is_integer_within(const Json& value, int64_t least, int64_t most) {
  if (!value.is_number()) return false;
  const auto number = value.get<double>();
  return number == std::floor(number) && number >= static_cast<double>(least) && number <= static_cast<double>(most);
}

/// Takes keys out of a JSON object, so that those nobody asked for remain. Null is the same as absent.
class KeyReader {
 public:
  KeyReader(Json keys, std::string origin) : keys_(std::move(keys)), origin_(std::move(origin)) {
    if (!keys_.is_object()) throw InputError(origin_, " holds no JSON object; correct it, or remove it");
  }

  template <typename Check>
  Json take(const char* key, const std::string& expected, const Check& is_valid) {
    Json value = keys_.value(key, Json());
    keys_.erase(key);
    if (value.is_null() || is_valid(value)) return value;
    throw InputError(origin_, ": ", key, " cannot be ", value.dump(), "; give ", expected);
  }

  std::optional<int64_t> integer(const char* key, int64_t least, int64_t most = kLargestCount) {
    const Json value = take(key, concat("an integer from ", least, " to ", most),
                            [&](const Json& given) { return is_integer_within(given, least, most); });
    return value.is_null() ? std::nullopt : std::optional(value.get<int64_t>());
  }

  double number(const char* key, double fallback, const char* expected, bool (*in_range)(double)) {
    const Json value =
        take(key, expected, [&](const Json& given) { return given.is_number() && in_range(given.get<double>()); });
    return value.is_null() ? fallback : value.get<double>();
  }

  const Json& remaining() const { return keys_; }

 private:
  Json keys_;
  std::string origin_;
};

/// A JSON scalar iterates as one item, and null as none.
bool holds_token_ids(const Json& given) {
  return !given.is_object() && std::all_of(given.begin(), given.end(),
                                           [](const Json& id) { return is_integer_within(id, 0, kLargestCount); });
}

std::vector<int32_t> read_token_ids(KeyReader& reader, const char* key) {
  std::vector<int32_t> result;
  for (const Json& id : reader.take(key, "a token id or a list of them", holds_token_ids)) {
    result.push_back(id.get<int32_t>());
  }
  return result;
}

/// As in Transformers, an end token cannot be banned in this way.
std::vector<std::vector<int32_t>> read_bad_words(KeyReader& reader, const std::vector<int32_t>& end_ids) {
  const auto is_word = [](const Json& word) { return word.is_array() && !word.empty() && holds_token_ids(word); };
  const Json given = reader.take("bad_words_ids", "a list of lists of token ids", [&](const Json& words) {
    return words.is_array() && std::all_of(words.begin(), words.end(), is_word);
  });
  std::vector<std::vector<int32_t>> words;
  for (const Json& word : given) {
    if (word.size() > 1 || std::ranges::count(end_ids, word[0].get<int32_t>()) == 0) words.push_back(word);
  }
  return words;
}

bool read_flag(KeyReader& reader, const char* key) {
  return reader.take(key, "true or false", [](const Json& given) { return given.is_boolean(); }) == Json(true);
}

EarlyStopping read_early_stopping(KeyReader& reader) {
  const Json value = reader.take("early_stopping", R"(true, false or "never")",
                                 [](const Json& given) { return given.is_boolean() || given == "never"; });
  if (value.is_string()) return EarlyStopping::kWhenGainIsImpossible;
  return value == Json(true) ? EarlyStopping::kAtOnce : EarlyStopping::kWhenGainIsUnlikely;
}

bool is_temperature(double value) {
  return value >= 0 && std::isfinite(value);
}

bool is_probability(double value) {
  return value >= 0 && value <= 1;
}

GenerationSettings read_keys(KeyReader& reader) {
  GenerationSettings settings;
  settings.eos_token_ids = read_token_ids(reader, "eos_token_id");
  settings.max_new_tokens = reader.integer("max_new_tokens", 1);
  settings.max_length = reader.integer("max_length", 1);
  settings.min_new_tokens = reader.integer("min_new_tokens", 0);
  settings.min_length = reader.integer("min_length", 0);
  settings.num_beams = reader.integer("num_beams", 1, limits::kMostBeams).value_or(settings.num_beams);
  settings.length_penalty =
      reader.number("length_penalty", settings.length_penalty, "a number", [](double) { return true; });
  settings.early_stopping = read_early_stopping(reader);
  settings.repetition_penalty = reader.number("repetition_penalty", settings.repetition_penalty, "a number above 0",
                                              [](double value) { return value > 0; });
  settings.no_repeat_ngram_size = reader.integer("no_repeat_ngram_size", 0).value_or(0);
  settings.bad_words_ids = read_bad_words(reader, settings.eos_token_ids);
  settings.forced_bos_token_id = reader.integer("forced_bos_token_id", 0);
  settings.forced_eos_token_ids = read_token_ids(reader, "forced_eos_token_id");
  settings.renormalize_logits = read_flag(reader, "renormalize_logits");
  settings.do_sample = read_flag(reader, "do_sample");
  settings.temperature = reader.number("temperature", settings.temperature, "a number of at least 0", is_temperature);
  settings.top_k = reader.integer("top_k", 0).value_or(settings.top_k);
  settings.top_p = reader.number("top_p", settings.top_p, "a number from 0 to 1", is_probability);
  return settings;
}

template <typename Value, typename Check>
void override_with(const std::optional<Value>& given, const char* option, const std::string& expected,
                   const Check& is_valid, auto& setting) {
  if (!given) return;
  const Value value = *given;
  if (!is_valid(value)) throw InputError(option, " cannot be ", value, "; give ", expected);
  setting = value;
}

void apply(const GenerationOverrides& overrides, GenerationSettings& settings) {
  const auto integer = [](const std::optional<int64_t>& given, const char* option, int64_t least, int64_t most,
                          auto& setting) {
    const auto is_within = [&](int64_t value) { return value >= least && value <= most; };
    override_with(given, option, concat("an integer from ", least, " to ", most), is_within, setting);
  };
  integer(overrides.max_new_tokens, "--max-new-tokens", 1, kLargestCount, settings.max_new_tokens);
  integer(overrides.num_beams, "--num-beams", 1, limits::kMostBeams, settings.num_beams);
  integer(overrides.top_k, "--top-k", 0, kLargestCount, settings.top_k);
  override_with(overrides.temperature, "--temperature", "a number of at least 0", is_temperature, settings.temperature);
  override_with(overrides.top_p, "--top-p", "a number from 0 to 1", is_probability, settings.top_p);
  if (overrides.temperature || overrides.top_k || overrides.top_p) settings.do_sample = true;
  if (settings.temperature == 0) settings.do_sample = false;
  settings.seed = overrides.seed;
}

/// A model's config has many keys that are not about generation, so there only known settings are listed.
std::string ignored_keys(const Json& unread, bool list_unknown) {
  const Json unsupported = Json::parse(kUnsupportedKeys);
  std::string list;
  for (const auto& [key, value] : unread.items()) {
    if (value.is_null() || std::ranges::count(kIrrelevantKeys, key) > 0) continue;
    if (unsupported.contains(key) ? value != unsupported[key] : list_unknown) list += (list.empty() ? "" : ", ") + key;
  }
  return list;
}

/// A composite model keeps some of its settings in the config of its decoder or its text model.
Json flattened_model_config(const std::string& json_text) {
  Json config = Json::parse(json_text);
  const Json decoder = config.value("decoder", config.value("text_config", Json()));
  if (!decoder.is_object()) return config;
  for (const auto& [key, value] : decoder.items()) {
    if (config[key].is_null()) config[key] = value;
  }
  return config;
}

/// Those of a model config's keys that belong in a generation_config.json.
Json generation_keys_of(const std::string& model_config_json) {
  constexpr auto kKeys = std::to_array<std::string_view>({"bad_words_ids",
                                                          "bos_token_id",
                                                          "decoder_start_token_id",
                                                          "do_sample",
                                                          "early_stopping",
                                                          "eos_token_id",
                                                          "forced_bos_token_id",
                                                          "forced_eos_token_id",
                                                          "length_penalty",
                                                          "max_length",
                                                          "max_new_tokens",
                                                          "min_length",
                                                          "min_new_tokens",
                                                          "no_repeat_ngram_size",
                                                          "num_beams",
                                                          "pad_token_id",
                                                          "renormalize_logits",
                                                          "repetition_penalty",
                                                          "temperature",
                                                          "top_k",
                                                          "top_p"});
  const Json config = flattened_model_config(model_config_json);
  const Json unsupported = Json::parse(kUnsupportedKeys);
  Json keys = Json::object();
  for (const auto& [key, value] : config.items()) {
    if (!value.is_null() && (unsupported.contains(key) || std::ranges::count(kKeys, key) > 0)) keys[key] = value;
  }
  return keys;
}

Json with_limits(Json keys, const std::string& origin, const TrainedLimits& trained) {
  KeyReader reader(keys, origin);
  std::vector<int32_t> end_ids = read_token_ids(reader, "eos_token_id");
  if (trained.end_id && end_ids != std::vector{*trained.end_id}) {
    std::erase(end_ids, *trained.end_id);
    end_ids.insert(end_ids.begin(), *trained.end_id);
    keys["eos_token_id"] = end_ids;
  }
  const int64_t allowed =
      reader.integer("max_new_tokens", 0).value_or(reader.integer("max_length", 0).value_or(0) - trained.prompt_tokens);
  if (allowed < trained.new_tokens) {
    keys.erase("max_length");
    keys["max_new_tokens"] = trained.new_tokens;
  }
  for (const char* key : {"min_length", "min_new_tokens"}) {
    if (trained.longest_answer > 0 && reader.integer(key, 0) > trained.longest_answer + trained.prompt_tokens)
      keys.erase(key);
  }
  if (trained.language_id)
    keys[trained.starts_with_language ? "decoder_start_token_id" : "forced_bos_token_id"] = *trained.language_id;
  keys.erase("_from_model_config");  // With it, Transformers would take the model config's values again.
  return keys;
}

}  // namespace

void allow_short_answers(int64_t longest_answer, GenerationSettings& settings) {
  for (std::optional<int64_t>* least : {&settings.min_length, &settings.min_new_tokens}) {
    if (*least > longest_answer + 1) least->reset();
  }
}

std::string trained_generation_config(const GenerationConfig& base, const std::string& model_config_json,
                                      const TrainedLimits& trained) {
  const bool has_file = !base.origin.empty();
  const std::string origin = has_file ? base.origin : kModelConfigOrigin;
  std::string text = has_file ? base.text : generation_keys_of(model_config_json).dump(2) + '\n';
  try {
    return with_limits(parse_json(text, origin), origin, trained).dump(2) + '\n';
  } catch (const InputError& error) {
    // Training does not need these settings, so they are no reason to lose a model.
    log::warning(error.what(), ". An export keeps these settings as they are");
    return text;
  }
}

GenerationSettings read_generation_settings(const GenerationConfig& file, const std::string& model_config_json,
                                            const GenerationOverrides& overrides) {
  const bool has_file = !file.origin.empty();
  const std::string origin = has_file ? file.origin : kModelConfigOrigin;
  KeyReader reader(has_file ? parse_json(file.text, origin) : flattened_model_config(model_config_json), origin);
  GenerationSettings settings = read_keys(reader);
  apply(overrides, settings);
  if (const std::string ignored = ignored_keys(reader.remaining(), has_file); !ignored.empty()) {
    log::warning(origin, ": generation ignores ", ignored, ", so its text may differ from Transformers'");
  }
  return settings;
}

}  // namespace ckpt
