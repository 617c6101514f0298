#include "config/value_types.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <set>

#include "base/error.h"
#include "config/json_error.h"

namespace ckpt::config {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxDepth = 64;
constexpr size_t kMaxShownCharacters = 60;

template <typename... Parts>
[[noreturn]] void fail(const Place& place, const Parts&... parts) {
  throw InputError(place.origin, ": ", place.key, ' ', parts...);
}

std::string shown(const Json& value) {
  const std::string text = value.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
  return text.size() > kMaxShownCharacters ? text.substr(0, kMaxShownCharacters) + "..." : text;
}

bool excludes_zero(Number::Range range) {
  return range == Number::Range::kPositive || range == Number::Range::kBetweenZeroAndOne;
}

bool excludes_one(Number::Range range) {
  return range == Number::Range::kBelowOne || range == Number::Range::kBetweenZeroAndOne;
}

std::string read_name(const Json& value, const Place& place, const std::string& expected) {
  if (!value.is_string() || value.get_ref<const std::string&>().empty()) refuse(value, place, expected);
  return value.get<std::string>();
}

fs::path resolve(const std::string& text, const Place& place) {
  // Neither a file nor the shell, after "a.b=", expands the tilde.
  const char* home = std::getenv("HOME");
  const bool from_home = text.starts_with("~/") && home != nullptr;
  const fs::path path = (from_home ? fs::path(home + text.substr(1)) : place.folder / text).lexically_normal();
  return path.has_filename() ? path : path.parent_path();
}

/// NAME or OWNER/NAME, in the characters that the Hub allows.
bool has_hub_id_form(const std::string& text) {
  const auto allowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.' || letter == '/';
  };
  return std::ranges::all_of(text, allowed) && std::ranges::count(text, '/') <= 1 && !text.starts_with('.') &&
         !text.starts_with('/') && !text.ends_with('/');
}

}  // namespace

Json parse_strictly(const std::string& text, const std::string& origin) {
  struct OpenObject {
    std::set<std::string> keys;
    std::string current_key;
  };
  std::vector<OpenObject> open;
  const auto check = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth > kMaxDepth) throw InputError(origin, " nests over ", kMaxDepth, " levels deep; check its brackets");
    if (event == Json::parse_event_t::object_start) open.emplace_back();
    if (event == Json::parse_event_t::object_end) open.pop_back();
    if (event != Json::parse_event_t::key) return true;
    open.back().current_key = parsed.get<std::string>();
    if (open.back().keys.insert(open.back().current_key).second) return true;
    std::string path;
    for (const OpenObject& object : open) path += (path.empty() ? "" : ".") + object.current_key;
    throw InputError(origin, ": ", path, " is given twice; keep one");
  };
  try {
    return Json::parse(text, check, true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    throw InputError(origin, " is not valid JSON: ", json_error_cause(error.what()),
                     "; write UTF-8, with double quotes around strings and no comma before a closing bracket");
  }
}

Json::json_pointer pointer_to(std::string_view key) {
  std::string path = concat('/', key);
  std::ranges::replace(path, '.', '/');
  return Json::json_pointer(path);
}

void refuse(const Json& value, const Place& place, const std::string& expected) {
  fail(place, "cannot be ", shown(value), "; give ", expected);
}

Json object_schema(Json properties, const std::vector<std::string>& required) {
  Json schema{{"type", "object"}, {"additionalProperties", false}, {"properties", std::move(properties)}};
  if (!required.empty()) schema["required"] = required;
  return schema;
}

Json any_of(const std::vector<Json>& schemas) {
  return {{"anyOf", schemas}};
}

Json Literal::parse_argument(const std::string& text, const Place& /*place*/) {
  Json value = Json::parse(text, [](int depth, auto, const auto&) { return depth < kMaxDepth; }, false);
  if (!value.is_discarded()) return value;
  double number = 0;  // People also type numbers that JSON forbids, such as ".5".
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), number);
  const bool is_number = status == std::errc() && end == text.data() + text.size() && std::isfinite(number);
  return is_number ? Json(number) : Json(text);
}

bool Flag::read(const Json& value, const Place& place) {
  if (!value.is_boolean()) refuse(value, place, describe());
  return value.get<bool>();
}

std::string Integer::describe() const {
  return concat("an integer of at least ", least);
}

int64_t Integer::read(const Json& value, const Place& place) const {
  if (!value.is_number()) refuse(value, place, describe());
  const auto number = value.get<double>();
  if (number != std::floor(number) || number < static_cast<double>(least)) refuse(value, place, describe());
  // A double cannot tell neighbouring integers apart above 2^53.
  if (number > static_cast<double>(most) || value.get<int64_t>() > most) refuse(value, place, concat("at most ", most));
  return value.get<int64_t>();
}

std::string Number::describe() const {
  constexpr std::array kWords{"above 0", "of at least 0", "from 0 to below 1", "from 0 to 1", "between 0 and 1"};
  return concat("a number ", kWords.at(static_cast<size_t>(range)));
}

Json Number::schema() const {
  const bool is_share = excludes_one(range) || range == Range::kUpToOne;
  return {{"type", "number"},
          {excludes_zero(range) ? "exclusiveMinimum" : "minimum", 0},
          {excludes_one(range) ? "exclusiveMaximum" : "maximum", is_share ? 1 : static_cast<int64_t>(kLargest)}};
}

double Number::read(const Json& value, const Place& place) const {
  if (!value.is_number()) refuse(value, place, describe());
  const auto number = value.get<double>();
  if (number < 0 || (excludes_zero(range) && number == 0) || (excludes_one(range) && number >= 1) ||
      (range == Range::kUpToOne && number > 1)) {
    refuse(value, place, describe());
  }
  if (number > kLargest) refuse(value, place, concat("at most ", kLargest));
  return number;
}

Json Betas::schema() {
  return {{"type", "array"}, {"items", Number(Number::Range::kBelowOne).schema()}, {"minItems", 2}, {"maxItems", 2}};
}

std::array<double, 2> Betas::read(const Json& value, const Place& place) {
  if (!value.is_array() || value.size() != 2) refuse(value, place, describe());
  const Number beta(Number::Range::kBelowOne);
  return {beta.read(value[0], place), beta.read(value[1], place)};
}

std::string Text::read(const Json& value, const Place& place) {
  if (!value.is_string()) refuse(value, place, describe());
  return value.get<std::string>();
}

std::string Name::read(const Json& value, const Place& place) {
  return read_name(value, place, describe());
}

std::string Token::read(const Json& value, const Place& place) {
  return read_name(value, place, describe());
}

fs::path Path::read(const Json& value, const Place& place) {
  return resolve(read_name(value, place, describe()), place);
}

std::string FolderOrHubId::read(const Json& value, const Place& place) {
  std::string text = read_name(value, place, describe());
  if (place.folder.empty()) return text;
  const fs::path path = resolve(text, place);
  std::error_code cause;
  const fs::file_status status = fs::status(path, cause);
  if (fs::is_directory(status)) return path;
  if (fs::exists(status)) fail(place, "names the file ", path, "; name the folder that holds the model's files");
  if (!has_hub_id_form(text)) {
    fail(place, "names the folder ", path, ": ", cause.message(),
         "; correct the path, or give a Hub id such as google-t5/t5-small");
  }
  return text;
}

Json InlineOrFile::parse_argument(const std::string& text, const Place& place) {
  return text.starts_with('{') ? parse_strictly(text, place.origin + ' ' + place.key) : Json(text);
}

std::string InlineOrFile::read(const Json& value, const Place& place) {
  if (value.is_object()) return value.dump();
  const fs::path file = resolve(read_name(value, place, describe()), place);
  std::error_code ignored;
  if (!fs::is_regular_file(file, ignored)) fail(place, "names ", file, ", which is not a file; correct the path");
  const Json content = parse_strictly(read_text_file(file), file);
  if (!content.is_object()) fail(place, "names ", file, ", which holds no JSON object; name a model's config.json");
  return content.dump();
}

std::string ChoiceNames::describe() const {
  std::string text;
  for (const std::string& name : names) {
    if (!text.empty()) text += &name == &names.back() ? " or " : ", ";
    text += concat('"', name, '"');
  }
  return text;
}

size_t ChoiceNames::index_of(const Json& value, const Place& place) const {
  const std::string name = read_name(value, place, describe());
  if (name == refusal.name) fail(place, "cannot be ", shown(value), ": ", refusal.reason);
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) refuse(value, place, describe());
  return static_cast<size_t>(found - names.begin());
}

}  // namespace ckpt::config
