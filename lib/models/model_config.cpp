#include "models/model_config.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/limits.h"

namespace ckpt {

ModelConfig::ModelConfig(const std::string& json_text, const std::string& origin)
    : ModelConfig(parse_json(json_text, origin), origin) {}

ModelConfig::ModelConfig(Json json, std::string origin)
    : json_(std::make_unique<Json>(std::move(json))), origin_(std::move(origin)) {
  if (!json_->is_object()) throw InputError(origin_, " is not a JSON object; give a Hugging Face model config");
}

ModelConfig::ModelConfig(ModelConfig&&) noexcept = default;
ModelConfig& ModelConfig::operator=(ModelConfig&&) noexcept = default;
ModelConfig::~ModelConfig() = default;

const Json* ModelConfig::find(const char* key) const {
  const auto found = json_->find(key);
  return found == json_->end() || found->is_null() ? nullptr : &*found;
}

int64_t ModelConfig::whole_number(const char* key, int64_t fallback, int least) const {
  const Json* value = find(key);
  if (value == nullptr) return fallback;
  if (!value->is_number_integer() || *value < least || *value > limits::kLargestDimension) {
    refuse(key, concat("it must be a whole number from ", least, " to ", limits::kLargestDimension));
  }
  return *value;
}

int64_t ModelConfig::size(const char* key, int64_t fallback) const {
  return whole_number(key, fallback, 1);
}

int64_t ModelConfig::count(const char* key, int64_t fallback) const {
  return whole_number(key, fallback, 0);
}

int32_t ModelConfig::token_id(const char* key, int32_t fallback, int64_t vocab_size) const {
  const Json* value = find(key);
  if (value == nullptr || *value == -1) return fallback;  // Some published configs write -1 for none.
  if (!value->is_number_integer() || *value < 0 || *value >= vocab_size) {
    refuse(key, concat("it must be a token id from 0 to ", vocab_size - 1));
  }
  return *value;
}

double ModelConfig::number(const char* key, double fallback) const {
  const Json* value = find(key);
  if (value == nullptr) return fallback;
  if (!value->is_number() || *value < 0) refuse(key, "it must be a number, 0 or more");
  return *value;
}

double ModelConfig::dropout_rate(const char* key, double fallback) const {
  const double rate = number(key, fallback);
  if (rate >= 1) refuse(key, "it must be below 1");
  return rate;
}

bool ModelConfig::flag(const char* key, bool fallback) const {
  const Json* value = find(key);
  if (value == nullptr) return fallback;
  if (!value->is_boolean()) refuse(key, "it must be true or false");
  return *value;
}

std::string ModelConfig::text(const char* key, const std::string& fallback) const {
  const Json* value = find(key);
  if (value == nullptr) return fallback;
  if (!value->is_string()) refuse(key, "it must be a string");
  return *value;
}

std::vector<double> ModelConfig::positive_numbers(const char* key) const {
  const Json* list = find(key);
  if (list == nullptr) return {};
  const auto is_positive = [](const Json& each) { return each.is_number() && each > 0; };
  if (!list->is_array() || !std::all_of(list->begin(), list->end(), is_positive)) {
    refuse(key, "it must be a list of numbers above 0");
  }
  return *list;
}

std::vector<std::string> ModelConfig::texts(const char* key) const {
  const Json* list = find(key);
  if (list == nullptr) return {};
  if (!list->is_array() || !std::all_of(list->begin(), list->end(), std::mem_fn(&Json::is_string))) {
    refuse(key, "it must be a list of strings");
  }
  return *list;
}

bool ModelConfig::is_null(const char* key) const {
  return json_->contains(key) && !has(key);
}

std::vector<std::string> ModelConfig::keys() const {
  std::vector<std::string> all;
  for (const auto& [key, value] : json_->items()) all.push_back(key);
  return all;
}

ModelConfig ModelConfig::section(const char* key) const {
  const Json* value = find(key);
  return {value != nullptr ? *value : Json::object(), concat(origin_, ", in ", key)};
}

void ModelConfig::set_section(const char* key, const ModelConfig& section) {
  (*json_)[key] = *section.json_;
}

void ModelConfig::set_flag(const char* key, bool value) {
  (*json_)[key] = value;
}

void ModelConfig::set_text(const char* key, const std::string& value) {
  (*json_)[key] = value;
}

void ModelConfig::set_number(const char* key, int64_t value) {
  (*json_)[key] = value;
}

void ModelConfig::set_class(const std::string& name) {
  (*json_)["architectures"] = Json::array({name});
}

void ModelConfig::refuse(const char* key, const std::string& complaint) const {
  const Json* value = find(key);
  throw InputError(origin_, ": ", key, " is ", value != nullptr ? value->dump() : "not set", ", but ", complaint);
}

std::string ModelConfig::to_json() const {
  return json_->dump(2);
}

}  // namespace ckpt
