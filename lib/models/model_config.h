#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/json_file.h"

namespace ckpt {

/// A Hugging Face config.json. Getters check types and ranges, and their InputErrors name the file and the key. A
/// key that is missing or null gives the fallback.
class ModelConfig {
 public:
  ModelConfig(const std::string& json_text, const std::string& origin);
  ModelConfig(ModelConfig&&) noexcept;
  ModelConfig& operator=(ModelConfig&&) noexcept;
  ~ModelConfig();

  /// A positive integer.
  int64_t size(const char* key, int64_t fallback) const;
  /// The same, or 0.
  int64_t count(const char* key, int64_t fallback) const;
  int32_t token_id(const char* key, int32_t fallback, int64_t vocab_size) const;
  double number(const char* key, double fallback) const;
  double dropout_rate(const char* key, double fallback) const;
  bool flag(const char* key, bool fallback) const;
  std::string text(const char* key, const std::string& fallback) const;

  /// These are empty for a key that is missing or null.
  std::vector<double> positive_numbers(const char* key) const;
  std::vector<std::string> texts(const char* key) const;

  bool has(const char* key) const { return find(key) != nullptr; }

  /// For the few keys whose null turns something off that is on by default.
  bool is_null(const char* key) const;

  std::vector<std::string> keys() const;

  /// The object under that key, or an empty one.
  ModelConfig section(const char* key) const;

  void set_section(const char* key, const ModelConfig& section);
  void set_flag(const char* key, bool value);
  void set_text(const char* key, const std::string& value);
  void set_number(const char* key, int64_t value);

  /// Names the class that Transformers' pipelines should load it with.
  void set_class(const std::string& name);

  /// "`key` is VALUE, but " + `complaint`.
  [[noreturn]] void refuse(const char* key, const std::string& complaint) const;

  std::string to_json() const;

 private:
  ModelConfig(Json json, std::string origin);
  const Json* find(const char* key) const;
  int64_t whole_number(const char* key, int64_t fallback, int least) const;

  std::unique_ptr<Json> json_;
  std::string origin_;
};

}  // namespace ckpt
