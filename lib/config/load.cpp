#include "config/load.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "config/keys.h"
#include "config/spelling.h"
#include "config/value_types.h"

namespace ckpt {
namespace {

using config::Key;
using config::keys;
using config::Place;

/// At most one key of each pair has a value.
constexpr std::array<std::array<std::string_view, 2>, 3> kExclusivePairs{{
    {"model.from", "model.architecture"},
    {"train.steps", "train.epochs"},
    {"optimizer.warmup_steps", "optimizer.warmup_ratio"},
}};

/// Values wait here until all overrides are in, so that --set can replace one that would be refused.
struct Given {
  Json value;
  Place place;
};
using GivenValues = std::map<std::string_view, Given>;

bool is_section(const std::string& name) {
  return std::ranges::any_of(keys(), [&](const Key& key) { return key.name.starts_with(name + '.'); });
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
  throw InputError(origin, ": unknown key \"", name, "\"; remove it, or did you mean ",
                   config::nearest_name(name, known), '?');
}

GivenValues collect(const Json& document, const std::string& origin, const std::filesystem::path& folder) {
  if (!document.is_object()) {
    throw InputError(origin, R"(: a config is one JSON object; write it as {"model": {...}, "data": {...}})");
  }
  GivenValues given;
  const auto add = [&](const std::string& name, const Json& value, bool may_be_section) {
    given[find_key(name, origin, may_be_section).name] = {value, {origin, name, folder}};
  };
  for (const auto& [name, value] : document.items()) {
    if (name.find('.') != std::string::npos) {
      throw InputError(origin, ": \"", name,
                       R"(" has a dot; a file puts keys inside their section, as in {"train": {"steps": 10}})");
    }
    if (!is_section(name)) {
      add(name, value, /*may_be_section=*/true);
      continue;
    }
    if (!value.is_object()) config::refuse(value, {origin, name, folder}, "an object that holds the section's keys");
    for (const auto& member : value.items()) add(name + '.' + member.key(), member.value(), /*may_be_section=*/false);
  }
  return given;
}

void apply_override(const std::string& assignment, GivenValues& given) {
  const size_t equals = assignment.find('=');
  if (equals == std::string::npos) {
    throw InputError("--set ", assignment, " has no value; write KEY=VALUE, as in --set train.steps=10");
  }
  const Place place{"--set", assignment.substr(0, equals), std::filesystem::current_path()};
  const Key& key = find_key(place.key, place.origin);
  const Json value = key.parse_argument(assignment.substr(equals + 1), place);
  for (const auto& [first, second] : kExclusivePairs) {
    if (!value.is_null() && (key.name == first || key.name == second)) given.erase(key.name == first ? second : first);
  }
  given[key.name] = {value, place};
}

/// Paths and arguments are bytes, but a run records its settings as JSON.
void require_recordable(const Json& value, const Place& place) {
  try {
    std::ignore = value.dump();
  } catch (const Json::type_error&) {
    config::refuse(value, place, "text or a full path that is UTF-8");
  }
}

void check_combinations(const Settings& settings, const GivenValues& given, const std::string& origin) {
  const auto has_value = [&](std::string_view name) { return given.contains(name) && !given.at(name).value.is_null(); };
  for (const auto& [first, second] : kExclusivePairs) {
    if (has_value(first) && has_value(second)) {
      throw InputError(origin, ": ", first, " and ", second, " are both set; keep one");
    }
  }
  if (settings.model.from.empty() && settings.model.architecture.empty()) {
    throw InputError(origin, ": no model is named; set model.from to a Hub id or folder, or set model.architecture");
  }
  const OptimizerSettings& optimizer = settings.optimizer;
  if (optimizer.min_learning_rate > optimizer.learning_rate) {
    throw InputError(given.at("optimizer.min_learning_rate").place.origin, ": optimizer.min_learning_rate (",
                     optimizer.min_learning_rate, ") is above optimizer.learning_rate (", optimizer.learning_rate,
                     "); lower it");
  }
}

Settings read_settings(const std::string& text, const std::string& origin, const std::filesystem::path& folder,
                       const std::vector<std::string>& overrides) {
  GivenValues given = collect(config::parse_strictly(text, origin), origin, folder);
  for (const std::string& assignment : overrides) apply_override(assignment, given);
  Settings settings;
  for (const Key& key : keys()) {
    const auto found = given.find(key.name);
    if (found == given.end()) continue;
    key.read(found->second.value, found->second.place, settings);
    require_recordable(key.write(settings), found->second.place);
  }
  check_combinations(settings, given, origin);
  return settings;
}

bool is_folder(const Json& source) {
  return source.is_string() && source.get_ref<const std::string&>().starts_with('/');
}

}  // namespace

Settings load_settings(const std::filesystem::path& file, const std::vector<std::string>& overrides) {
  const std::string text = read_text_file(file);
  // Links are resolved so that ".." in the file means what it means to the system.
  return read_settings(text, file, std::filesystem::canonical(std::filesystem::absolute(file).parent_path()),
                       overrides);
}

Settings parse_settings(const std::string& json_text, const std::string& origin,
                        const std::vector<std::string>& overrides) {
  return read_settings(json_text, origin, {}, overrides);
}

std::string settings_to_json(const Settings& settings) {
  Json document;
  for (const Key& key : keys()) {
    const size_t dot = key.name.find('.');
    Json& section = dot == std::string_view::npos ? document : document[std::string(key.name.substr(0, dot))];
    section[std::string(key.name.substr(dot + 1))] = key.write(settings);
  }
  return document.dump(2) + '\n';
}

std::vector<SettingChange> result_changing_differences(const Settings& before, const Settings& after) {
  std::vector<SettingChange> changes;
  for (const Key& key : keys()) {
    if (key.effect == config::Effect::kNone) continue;
    const Json old_value = key.write(before);
    const Json new_value = key.write(after);
    if (key.effect == config::Effect::kChangesResultUnlessFolder && (is_folder(old_value) || is_folder(new_value))) {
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
