// Usage: weights_probe FOLDER FILE
// Shows tests/parity what WeightFiles reads from a folder, by writing it all to one fp32 safetensors file.
#include <iostream>

#include "base/error.h"
#include "weights/safetensors_writer.h"
#include "weights/weight_files.h"

int main(int count, char** arguments) try {
  if (count != 3) throw ckpt::InputError("usage: weights_probe FOLDER FILE");
  const ckpt::WeightFiles files(*ckpt::ModelFolder::open(arguments[1], "main", "model.from"));
  const auto read = [&](size_t tensor, int64_t first, std::span<float> out) {
    files.read(files.tensors()[tensor].name, first, out);
  };
  ckpt::write_safetensors(arguments[2], files.tensors(), ckpt::StoredType::kFp32, read);
} catch (const ckpt::Error& error) {
  std::cerr << error.what() << '\n';
  return static_cast<int>(error.code());
}
