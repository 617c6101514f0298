#pragma once

#include <filesystem>
#include <utility>
#include <vector>

#include "base/error.h"
#include "hub/model_folder.h"
#include "weights/tensor_spec.h"

namespace ckpt::testing {

class PlainFolder : public ModelFolder {
 public:
  explicit PlainFolder(std::filesystem::path path) : path_(std::move(path)) {}

  std::optional<std::filesystem::path> find(const std::string& file) const override {
    return has(file) ? std::optional(path_ / file) : std::nullopt;
  }
  bool has(const std::string& file) const override { return std::filesystem::exists(path_ / file); }
  std::string commit() const override { return ""; }
  std::string name() const override { return path_; }

 private:
  std::filesystem::path path_;
};

/// A FloatSource of whole numbers that every stored type holds exactly. Its period is prime, so that an element
/// taken from a wrong chunk or piece differs.
inline void pattern(size_t tensor, int64_t first, std::span<float> out) {
  int64_t next = first + (static_cast<int64_t>(tensor) * 37);
  for (float& value : out) value = static_cast<float>((next++ % 251) - 125);
}

/// Whether a WeightFiles or Checkpoint gives the pattern of tensor number `tensor` for a range of `name`.
template <typename Reader>
bool holds_pattern(const Reader& reader, const std::string& name, size_t tensor, int64_t first, int64_t count) {
  std::vector<float> expected(count);
  std::vector<float> found(count);
  pattern(tensor, first, expected);
  reader.read(name, first, found);
  return found == expected;
}

template <typename Reader>
bool holds_pattern(const Reader& reader, const std::vector<TensorSpec>& tensors) {
  for (size_t i = 0; i < tensors.size(); ++i) {
    const TensorSpec* found = reader.find(tensors[i].name);
    if (found == nullptr || found->shape != tensors[i].shape) return false;
    if (!holds_pattern(reader, found->name, i, 0, found->elements())) return false;
  }
  return true;
}

/// The message of the InputError that `action` throws, or "accepted". Any other exception fails the test.
template <typename Action>
std::string refusal(const Action& action) try {
  action();
  return "accepted";
} catch (const InputError& error) {
  return error.what();
}

}  // namespace ckpt::testing
