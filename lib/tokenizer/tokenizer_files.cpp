#include "tokenizer/tokenizer_files.h"

#include <array>
#include <set>

#include "base/durable_file.h"

namespace ckpt::tokenizer {
namespace {

constexpr std::array kNamedTokenKeys{"bos_token", "eos_token", "unk_token", "sep_token",
                                     "pad_token", "cls_token", "mask_token"};
constexpr std::array kExtraTokenKeys{"extra_special_tokens", "additional_special_tokens"};

/// Files give a token as a string or as an object with its options.
AddedToken added_token(const SortedJson& token, bool special_by_default) {
  if (token.is_string()) return {.content = token.get<std::string>(), .special = special_by_default};
  const bool special = value_or(token, "special", special_by_default);
  return {.content = required<std::string>(token, "content"),
          .normalized = value_or(token, "normalized", !special),
          .single_word = value_or(token, "single_word", false),
          .strip_left = value_or(token, "lstrip", false),
          .strip_right = value_or(token, "rstrip", false),
          .special = special};
}

bool lists(const std::vector<AddedToken>& tokens, const std::string& content) {
  return std::ranges::find(tokens, content, &AddedToken::content) != tokens.end();
}

}  // namespace

std::string TokenizerFiles::open(const char* name) {
  current_ = name;
  if (!has(name)) throw std::invalid_argument("it is missing, and so is tokenizer.json");
  std::string content = folder_.read(name);
  hasher_.add(bytes_of(content));
  return content;
}

SortedJson TokenizerFiles::open_json_or(const char* name, SortedJson fallback) {
  if (!has(name)) return fallback;
  SortedJson content = SortedJson::parse(open(name));
  if (!content.is_object()) throw std::invalid_argument("it does not hold a JSON object");
  return content;
}

void TokenizerFiles::read_settings() {
  settings_ = open_json_or("tokenizer_config.json", SortedJson::object());
  refuse_options(settings_, {"split_special_tokens"});
  if (settings_.contains("additional_special_tokens")) {
    settings_.emplace("extra_special_tokens", SortedJson(settings_["additional_special_tokens"]));
    settings_.erase("additional_special_tokens");
  }
  for (const auto& [id, token] : field(settings_, "added_tokens_decoder").items()) {
    numbered_tokens_[SortedJson::parse(id).get<int64_t>()] = added_token(token, false);
  }
  if (!settings_.contains("added_tokens_decoder")) {
    settings_.update(open_json_or("special_tokens_map.json", SortedJson::object()));
    const std::vector<AddedToken> specials = special_tokens();
    const SortedJson ids = open_json_or("added_tokens.json", SortedJson::object());
    for (const auto& [content, id] : ids.items()) {
      const bool special = lists(specials, content);
      numbered_tokens_[value_at<int64_t>(id, "the id of \"", content, '"')] = {
          .content = content, .normalized = !special, .special = special};
    }
  }
  pipeline_ = open_json_or("tokenizer.json", nullptr);
}

TokenizerFiles::DeclaredKind TokenizerFiles::declared_kind() {
  current_ = "config.json";
  const SortedJson config = has("config.json") ? SortedJson::parse(folder_.read("config.json")) : SortedJson();
  auto model_type = value_or<std::string>(config, "model_type", "");
  // Two models that are joined use the tokenizer of the first. T5Gemma has an "encoder" too, but is one model.
  if ((model_type.empty() || model_type == "encoder-decoder") && config.contains("encoder")) {
    model_type = value_or<std::string>(config["encoder"], "model_type", "");
  }
  auto name = value_or<std::string>(config, "tokenizer_class", "");
  if (!field(settings_, "tokenizer_class").is_null()) {
    current_ = "tokenizer_config.json";
    name = settings_["tokenizer_class"].get<std::string>();
  }
  return {.class_name = name, .model_type = model_type};
}

SortedJson TokenizerFiles::flat_settings() const {
  SortedJson flat = settings_;
  for (const char* key : kNamedTokenKeys) {
    if (field(flat, key).is_object()) flat[key] = named_token(key);
  }
  for (const char* key : kExtraTokenKeys) {
    if (!flat.contains(key)) continue;
    for (SortedJson& token : flat[key]) token = added_token(token, true).content;
  }
  return flat;
}

std::string TokenizerFiles::named_token(const char* key) const {
  return field(settings_, key).is_null() ? "" : added_token(settings_[key], true).content;
}

ChatSettings TokenizerFiles::chat_settings() {
  current_ = "tokenizer_config.json";
  ChatSettings chat;
  for (const auto& [key, token] : settings_.items()) {
    const bool is_token = token.is_string() || token.contains("content");
    if (key.ends_with("_token") && is_token) chat.named_tokens[key] = named_token(key.c_str());
  }
  const SortedJson& listed = field(settings_, "chat_template");
  if (has("chat_template.jinja")) {
    chat.chat_template = open("chat_template.jinja");
    if (has(kToolUseTemplateFile)) chat.tool_use_template = open(kToolUseTemplateFile);
  } else if (listed.is_string()) {
    chat.chat_template = listed;
  } else if (listed.is_array()) {
    for (const SortedJson& named : listed) {
      if (field(named, "name") == "default") chat.chat_template = named.at("template");
      if (field(named, "name") == "tool_use") chat.tool_use_template = named.at("template");
    }
  }
  return chat;
}

std::vector<AddedToken> TokenizerFiles::named_tokens() const {
  std::vector<AddedToken> tokens;
  for (const char* key : kNamedTokenKeys) {
    if (!field(settings_, key).is_null()) tokens.push_back(added_token(settings_[key], true));
  }
  for (const auto& [key, token] : settings_.items()) {
    if (key.ends_with("_token") && token.is_string() && !lists(tokens, token))
      tokens.push_back(added_token(token, true));
  }
  return tokens;
}

std::vector<AddedToken> TokenizerFiles::special_tokens() const {
  std::vector<AddedToken> tokens = named_tokens();
  if (!settings_.contains("extra_special_tokens")) {
    tokens.insert(tokens.end(), default_extra_tokens_.begin(), default_extra_tokens_.end());
  }
  for (const char* key : kExtraTokenKeys) {
    for (const SortedJson& token : field(settings_, key)) tokens.push_back(added_token(token, true));
  }
  return tokens;
}

std::vector<AddedToken> TokenizerFiles::added_tokens(bool runs_pipeline) const {
  std::map<int64_t, AddedToken> numbered = numbered_tokens_;
  for (const SortedJson& token : field(pipeline_, "added_tokens")) {
    const auto id = required<int64_t>(token, "id");
    if (!settings_.contains("added_tokens_decoder")) {
      numbered[id] = added_token(token, false);
    } else if (runs_pipeline) {
      numbered.emplace(id, added_token(token, false));
    }
  }
  std::vector<AddedToken> tokens;
  std::set<std::string> has_number;
  for (const auto& [id, token] : numbered) {
    tokens.push_back(token);
    has_number.insert(token.content);
  }
  for (const AddedToken& token : special_tokens()) {
    if (!has_number.contains(token.content)) tokens.push_back(token);
  }
  const std::vector<AddedToken> named = named_tokens();
  for (AddedToken& token : tokens) token.special = token.special || lists(named, token.content);
  return tokens;
}

}  // namespace ckpt::tokenizer
