#include "config/load.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/limits.h"
#include "config/base_copy.h"
#include "config/foreign_names.h"
#include "config/keys.h"
#include "config/spelling.h"
#include "config/value_types.h"

namespace ckpt {
namespace {

namespace fs = std::filesystem;

using config::Key;
using config::keys;
using config::Place;

constexpr const char* kSetFlag = "--set";

using KeyPair = std::array<std::string_view, 2>;

/// At most one key of each pair has a value.
constexpr auto kExclusivePairs = std::to_array<KeyPair>({
    {"model.from", "model.architecture"},
    {"model.from", "model.encoder_from"},
    {"model.from", "model.decoder_from"},
    {"model.architecture", "model.encoder_from"},
    {"model.architecture", "model.decoder_from"},
    {"data.eval", "data.eval_fraction"},
    {"train.steps", "train.epochs"},
    {"optimizer.warmup_steps", "optimizer.warmup_ratio"},
});

/// If the first key of a pair has a value, so has the second.
constexpr auto kDependentPairs = std::to_array<KeyPair>({
    {"model.encoder_from", "model.decoder_from"},
    {"model.decoder_from", "model.encoder_from"},
    {"eval.patience", "eval.best_metric"},
});

/// Values wait here until all overrides are in, so that --set can replace one that would be refused.
struct Given {
  Json value;
  Place place;
};
using GivenValues = std::map<std::string_view, Given>;

bool is_section(const std::string& name) {
  return std::ranges::any_of(keys(), [&](const Key& key) { return key.name.starts_with(name + '.'); });
}

bool is_key(const std::string& name) {
  return std::ranges::count(keys(), name, &Key::name) > 0;
}

std::string remedy_for_unknown(const std::string& name, std::span<const std::string_view> known) {
  if (const config::ForeignNames* foreign = config::find_foreign_name(name)) {
    if (foreign->key.empty()) return concat("remove it: ", foreign->note);
    return concat("use ", foreign->key, foreign->note.empty() ? "" : concat(" (", foreign->note, ')'));
  }
  if (const auto nearest = config::nearest_name(name, known))
    return concat("remove it, or did you mean ", *nearest, '?');
  return "remove it, or look for the right one with `ckpt-train keys`";
}

/// `may_be_section`: whether a section could stand where `name` does.
const Key& find_key(const std::string& name, const std::string& origin, bool may_be_section = false) {
  std::vector<std::string_view> known;
  for (const Key& key : keys()) {
    if (key.name == name) return key;
    if (is_section(name) && key.name.starts_with(name + '.')) {
      throw InputError(origin, ": ", name, " is a section; name one of its keys, such as ", key.name);
    }
    known.push_back(key.name);
    if (may_be_section) known.push_back(key.name.substr(0, key.name.find('.')));
  }
  throw InputError(origin, ": unknown key ", config::shown_name(name), "; ", remedy_for_unknown(name, known));
}

void require_no_dot(const std::string& member, const std::string& origin) {
  if (member.find('.') == std::string::npos) return;
  throw InputError(origin, ": ", config::shown_name(member),
                   R"( has a dot; a file puts keys inside their section, as in {"train": {"steps": 10}})");
}

/// Takes a key's value, or all that a section holds.
void add_value(const Json& value, const Place& place, GivenValues& given) {
  const bool section = is_section(place.key);
  if (!section || is_key(place.key)) {
    const bool at_top = place.key.find('.') == std::string::npos;
    given[find_key(place.key, place.origin, /*may_be_section=*/at_top).name] = {value, place};
  } else if (!value.is_object()) {
    config::refuse(value, place, "an object that holds the section's keys");
  }
  if (!section || !value.is_object()) return;
  for (const auto& member : value.items()) {
    const std::string name = place.key + '.' + member.key();
    require_no_dot(member.key(), place.origin);
    add_value(member.value(), {place.origin, name, place.folder}, given);
  }
}

GivenValues collect(const Json& document, const std::string& origin, const std::filesystem::path& folder) {
  if (!document.is_object()) {
    throw InputError(origin, R"(: a config is one JSON object; write it as {"model": {...}, "data": {...}})");
  }
  GivenValues given;
  for (const auto& [name, value] : document.items()) {
    if (name == "$schema") continue;  // For editors.
    require_no_dot(name, origin);
    add_value(value, {origin, name, folder}, given);
  }
  return given;
}

void apply_override(const std::string& assignment, GivenValues& given) {
  const size_t equals = assignment.find('=');
  if (equals == std::string::npos) {
    throw InputError("--set ", assignment, " has no value; write KEY=VALUE, as in --set train.steps=10");
  }
  const Place place{kSetFlag, assignment.substr(0, equals), std::filesystem::current_path()};
  const Key& key = find_key(place.key, place.origin);
  const Json value = key.parse_argument(assignment.substr(equals + 1), place);
  for (const auto& [first, second] : kExclusivePairs) {
    if (!value.is_null() && (key.name == first || key.name == second)) given.erase(key.name == first ? second : first);
  }
  std::erase_if(given, [&](const auto& entry) { return entry.first.starts_with(place.key + '.'); });
  add_value(value, place, given);
}

/// Paths and arguments are bytes, but a run records its settings as JSON.
void require_recordable(const Json& value, const Place& place) {
  try {
    std::ignore = value.dump();
  } catch (const Json::type_error&) {
    config::refuse(value, place, "text or a full path that is UTF-8");
  }
}

void check_mixture(const Settings& settings, const GivenValues& given) {
  if (!mixture_weights(settings.data.eval).empty()) {
    throw InputError(given.at("data.eval").place.origin,
                     ": data.eval has weights, but an evaluation reads every row once; remove them");
  }
  const std::vector<SourceWeight> weights = mixture_weights(settings.data.train);
  if (weights.empty()) return;
  const std::string& origin = given.at("data.train").place.origin;
  if (!settings.train.steps) {
    throw InputError(origin, ": data.train has weights, and a mixture has no epochs; set train.steps");
  }
  // Other batches end with the data, so there a huge size just means all of it.
  if (settings.train.batch_size > limits::kMostBatchRows) {
    const Given& size = given.at("train.batch_size");
    config::refuse(size.value, size.place, concat("at most ", limits::kMostBatchRows, " for a mixture"));
  }
  // The sum of the weights is straight between the ends of ramps.
  std::vector<int64_t> corners{0};
  for (const SourceWeight& weight : weights) corners.push_back(weight.ramp_steps);
  for (const int64_t steps : corners) {
    if (std::ranges::all_of(weights, [&](const SourceWeight& weight) { return weight.after(steps) == 0; })) {
      throw InputError(origin, ": every weight in data.train is 0 at step ", steps + 1, "; keep one above 0");
    }
  }
}

void check_combinations(const Settings& settings, const GivenValues& given, const std::string& origin) {
  const auto has_value = [&](std::string_view name) { return given.contains(name) && !given.at(name).value.empty(); };
  // A config that a run wrote has an empty list for a data.eval that was left out.
  const auto is_set = [&](std::string_view name) {
    return given.contains(name) && !given.at(name).value.is_null() && given.at(name).value != Json::array();
  };
  for (const auto& [first, second] : kExclusivePairs) {
    if (is_set(first) && is_set(second)) {
      throw InputError(origin, ": ", first, " and ", second, " are both set; keep one");
    }
  }
  for (const auto& [first, second] : kDependentPairs) {
    if (has_value(first) && !has_value(second)) {
      throw InputError(given.at(first).place.origin, ": ", first, " needs ", second, "; set both or neither");
    }
  }
  if (settings.eval.best_metric && !settings.data.has_eval_rows()) {
    throw InputError(given.at("eval.best_metric").place.origin,
                     ": eval.best_metric needs data.eval or data.eval_fraction; set one of them too");
  }
  if (settings.eval.generates_text() && settings.eval.num_beams > limits::kMostBeams) {
    const Given& beams = given.at("eval.num_beams");
    config::refuse(beams.value, beams.place, concat("at most ", limits::kMostBeams));
  }
  if (settings.model.from.empty() && settings.model.architecture.empty() && settings.model.encoder_from.empty()) {
    throw InputError(origin, ": no model is named; ",
                     origin == kSetFlag ? "add --set model.from=HUB_ID_OR_FOLDER, or name a file with --config"
                                        : "set model.from to a Hub id or folder, or set model.architecture");
  }
  const OptimizerSettings& optimizer = settings.optimizer;
  if (optimizer.min_learning_rate > optimizer.learning_rate) {
    throw InputError(given.at("optimizer.min_learning_rate").place.origin, ": optimizer.min_learning_rate (",
                     optimizer.min_learning_rate, ") is above optimizer.learning_rate (", optimizer.learning_rate,
                     "); lower it");
  }
}

/// A config that a run wrote names every field, so only a name other than the default counts as set.
void check_row_templates(const DataSettings& data, const std::string& origin) {
  const DataSettings defaults;
  if (!data.source_template.empty() && data.source_field != defaults.source_field) {
    throw InputError(origin, ": data.source_template and data.source_field are both set; keep one");
  }
  if (!data.target_template.empty() && data.target_field != defaults.target_field) {
    throw InputError(origin, ": data.target_template and data.target_field are both set; keep one");
  }
}

/// InputError for any of those keys that is not at its default, since `choice` would ignore it. A config that a run
/// wrote names every key.
void refuse_unused_keys(std::initializer_list<std::string_view> names, const char* choice, const Settings& settings,
                        const GivenValues& given) {
  for (const Key& key : keys()) {
    if (std::ranges::count(names, key.name) == 0 || key.write(settings) == key.write({})) continue;
    throw InputError(given.at(key.name).place.origin, ": ", key.name, " has no meaning with ", choice,
                     "; remove it, or set it to its default of ", key.write({}).dump());
  }
}

void check_optimizer(const Settings& settings, const GivenValues& given) {
  if (settings.optimizer.name != OptimizerName::kAdafactor) return;
  refuse_unused_keys({"optimizer.betas", "optimizer.eps", "optimizer.state_precision"}, R"(optimizer.name "adafactor")",
                     settings, given);
}

/// Dropout would make a model differ from its reference by chance, so DPO goes without unless it is asked for.
void settle_objective(Settings& settings, const GivenValues& given) {
  if (settings.train.objective != ObjectiveName::kDpo) {
    refuse_unused_keys({"train.dpo_beta"}, R"(train.objective "sft")", settings, given);
    return;
  }
  refuse_unused_keys({"train.label_smoothing"}, R"(train.objective "dpo")", settings, given);
  if (settings.train.precision == Precision::kFp8) {
    throw InputError(given.at("train.precision").place.origin,
                     R"(: train.precision "fp8" does not go with train.objective "dpo", since its rounding would show )"
                     R"(as a difference from the reference; use "bf16")");
  }
  settings.data.reads_preferences = true;
  if (!settings.model.dropout) settings.model.dropout = 0;
}

bool is_path(const Json& source) {
  return source.is_string() && source.get_ref<const std::string&>().starts_with('/');
}

/// A run with its own copy of the weights that it started from does not need the folder that they came from.
void excuse_missing_base(GivenValues& given) {
  const auto is_text = [&](std::string_view name) { return given.contains(name) && given.at(name).value.is_string(); };
  if (!is_text("model.from") || !is_text("output_dir")) return;
  Given& from = given.at("model.from");
  const fs::path run = config::Path::read(given.at("output_dir").value, given.at("output_dir").place);
  const std::optional<fs::path> copy = start_copy_in(run);
  if (!copy || from.place.folder.empty()) return;
  const fs::path folder = config::Path::read(from.value, from.place);
  if (std::error_code ignored; fs::exists(folder, ignored) || !is_copy_of(*copy, folder)) return;
  from.value = folder;
  from.place.folder.clear();  // As in a recorded config, the location is taken as it stands.
}

Settings read_settings(const std::string& text, const std::string& origin, const std::filesystem::path& folder,
                       const std::vector<std::string>& overrides) {
  GivenValues given = collect(config::parse_strictly(text, origin), origin, folder);
  for (const std::string& assignment : overrides) apply_override(assignment, given);
  excuse_missing_base(given);
  Settings settings;
  for (const Key& key : keys()) {
    const auto found = given.find(key.name);
    if (found == given.end()) continue;
    key.read(found->second.value, found->second.place, settings);
    require_recordable(key.write(settings), found->second.place);
  }
  check_combinations(settings, given, origin);
  check_row_templates(settings.data, origin);
  check_mixture(settings, given);
  check_optimizer(settings, given);
  settle_objective(settings, given);
  return settings;
}

}  // namespace

Settings load_settings(const std::filesystem::path& file, const std::vector<std::string>& overrides) {
  if (file.empty()) return read_settings("{}", kSetFlag, {}, overrides);
  return read_settings(read_text_file(file), file, config_folder(file), overrides);
}

Settings load_unwritten_settings(const std::string& text, const std::filesystem::path& file) {
  return read_settings(text, file, config_folder(file), {});
}

std::filesystem::path config_folder(const std::filesystem::path& file) {
  // Links are resolved so that ".." in the file means what it means to the system.
  return fs::weakly_canonical(fs::absolute(file).parent_path());
}

Settings parse_settings(const std::string& json_text, const std::string& origin,
                        const std::vector<std::string>& overrides) {
  return read_settings(json_text, origin, {}, overrides);
}

std::string settings_to_json(const Settings& settings) {
  Json document = Json::object();
  for (const Key& key : keys()) {
    const Json::json_pointer pointer = config::pointer_to(key.name);
    const Json::json_pointer section = pointer.parent_pointer();
    const bool section_is_off = document.contains(section) && document.at(section).is_null();
    if (!section_is_off) document[pointer] = key.write(settings);
  }
  return document.dump(2) + '\n';
}

std::vector<SettingChange> result_changing_differences(const Settings& before, const Settings& after) {
  const bool picks_best = before.eval.best_metric || after.eval.best_metric;
  std::vector<SettingChange> changes;
  for (const Key& key : keys()) {
    if (key.effect == config::Effect::kNone) continue;
    if (key.effect == config::Effect::kChangesResultWithBestMetric && !picks_best) continue;
    if (key.effect == config::Effect::kWeightsChangeResult &&
        mixture_weights(before.data.train) == mixture_weights(after.data.train)) {
      continue;
    }
    const Json old_value = key.write(before);
    const Json new_value = key.write(after);
    if (key.effect == config::Effect::kChangesResultUnlessPath && (is_path(old_value) || is_path(new_value))) {
      continue;
    }
    // Unlike ==, diff does not mind the order of an object's members.
    if (!Json::diff(old_value, new_value).empty()) {
      changes.push_back({std::string(key.name), old_value.dump(), new_value.dump()});
    }
  }
  return changes;
}

void require_known_key(const std::string& key, const std::string& origin) {
  find_key(key, origin);
}

}  // namespace ckpt
