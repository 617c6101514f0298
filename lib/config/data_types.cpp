#include "config/data_types.h"

#include "base/error.h"
#include "base/limits.h"
#include "config/spelling.h"

namespace ckpt::config {
namespace {

/// In the order of the enumerators.
constexpr std::array kChatStyleNames{"auto", "model", "chatml", "llama3", "vicuna"};

const Number kWeight(Number::Range::kNonNegative);
const Integer kRampSteps(1, limits::kMostCounted);

/// A path, or a data set's address on the Hub, which is kept as it is.
struct Location {
  static std::filesystem::path read(const Json& value, const Place& place) {
    if (value.is_string() && value.get<std::string>().starts_with("hf://")) return value.get<std::string>();
    return Path::read(value, place);
  }
};

Place member_place(const Place& place, const std::string& member) {
  return {place.origin, place.key + '.' + member, place.folder};
}

template <typename Type>
auto read_member(const Type& type, const Json& object, const std::string& member, const Place& place) {
  return type.read(object.at(member), member_place(place, member));
}

/// Checks that an object has the members that `object_schema` requires, and no others.
void check_members(const Json& value, const Json& schema, const Place& place) {
  std::vector<std::string_view> known;
  for (const auto& member : schema["properties"].items()) known.emplace_back(member.key());
  if (!value.is_object()) refuse(value, place, concat("an object with members from ", Json(known)));
  for (const auto& member : value.items()) {
    if (schema["properties"].contains(member.key())) continue;
    const std::optional<std::string_view> nearest = nearest_name(member.key(), known);
    throw InputError(place.origin, ": ", place.key, " has the unknown member ", shown_name(member.key()),
                     "; remove it, or ",
                     nearest ? concat("did you mean ", *nearest, '?') : concat("use one of ", Json(known)));
  }
  for (const Json& name : schema["required"]) {
    if (!value.contains(name)) throw InputError(place.origin, ": ", place.key, " has no ", name, "; add it");
  }
}

Json weighted_source_schema() {
  return object_schema({{"path", Path::schema()},
                        {"weight", kWeight.schema()},
                        {"final_weight", kWeight.schema()},
                        {"ramp_steps", kRampSteps.schema()}},
                       {"path"});
}

Json turn_schema() {
  return object_schema({{"before", Text::schema()}, {"after", Text::schema()}}, {"before", "after"});
}

Json turns_schema() {
  return object_schema({{"system", turn_schema()}, {"user", turn_schema()}, {"assistant", turn_schema()}},
                       {"user", "assistant"});
}

TurnText read_turn(const Json& turns, const std::string& role, const Place& turns_place) {
  const Place place = member_place(turns_place, role);
  check_members(turns[role], turn_schema(), place);
  return {read_member(Text(), turns[role], "before", place), read_member(Text(), turns[role], "after", place)};
}

Json write_turn(const TurnText& turn) {
  return {{"before", turn.before}, {"after", turn.after}};
}

}  // namespace

Json Source::schema() {
  return any_of({Path::schema(), weighted_source_schema()});
}

DataSource Source::read(const Json& value, const Place& place) {
  if (!value.is_object()) return {Location::read(value, place)};
  check_members(value, weighted_source_schema(), place);
  DataSource source{read_member(Location(), value, "path", place)};
  if (value.size() == 1) return source;
  if (value.contains("final_weight") != value.contains("ramp_steps")) {
    refuse(value, place, "final_weight and ramp_steps together, or neither");
  }
  SourceWeight& weight = source.weight.emplace();
  if (value.contains("weight")) weight.initial = weight.final = read_member(kWeight, value, "weight", place);
  if (value.contains("ramp_steps")) {
    weight.final = read_member(kWeight, value, "final_weight", place);
    weight.ramp_steps = read_member(kRampSteps, value, "ramp_steps", place);
  }
  return source;
}

Json Source::write(const DataSource& source) {
  if (!source.weight) return source.path;
  Json value{{"path", source.path}, {"weight", source.weight->initial}};
  if (source.weight->ramp_steps > 0) {
    value["final_weight"] = source.weight->final;
    value["ramp_steps"] = source.weight->ramp_steps;
  }
  return value;
}

Json ChatFormatChoice::schema() {
  return any_of({{{"enum", kChatStyleNames}}, {{"type", "string"}, {"pattern", R"(\.jinja$)"}}, turns_schema()});
}

Json ChatFormatChoice::parse_argument(const std::string& text, const Place& place) {
  return InlineOrFile::parse_argument(text, place);
}

ChatFormat ChatFormatChoice::read(const Json& value, const Place& place) {
  for (size_t index = 0; index < kChatStyleNames.size(); ++index) {
    if (value == kChatStyleNames[index]) return {static_cast<ChatStyle>(index)};
  }
  if (value.is_string() && value.get<std::string>().ends_with(".jinja")) {
    return {.style = ChatStyle::kFile, .file = Path::read(value, place)};
  }
  if (!value.is_object()) refuse(value, place, describe());
  check_members(value, turns_schema(), place);
  return {ChatStyle::kCustom,
          value.contains("system") ? std::optional(read_turn(value, "system", place)) : std::nullopt,
          read_turn(value, "user", place), read_turn(value, "assistant", place)};
}

Json ChatFormatChoice::write(const ChatFormat& format) {
  if (format.style == ChatStyle::kFile) return format.file;
  if (format.style != ChatStyle::kCustom) return kChatStyleNames.at(static_cast<size_t>(format.style));
  Json turns;
  if (format.system) turns["system"] = write_turn(*format.system);
  turns["user"] = write_turn(format.user);
  turns["assistant"] = write_turn(format.assistant);
  return turns;
}

Json TemplateVariables::parse_argument(const std::string& text, const Place& place) {
  return InlineOrFile::parse_argument(text, place);
}

std::string TemplateVariables::read(const Json& value, const Place& place) {
  if (!value.is_object()) refuse(value, place, R"(an object such as {"enable_thinking": false})");
  for (const char* reserved : {"messages", "add_generation_prompt"}) {
    if (value.contains(reserved)) refuse(value, place, concat("an object without \"", reserved, '"'));
  }
  return value.dump();
}

}  // namespace ckpt::config
