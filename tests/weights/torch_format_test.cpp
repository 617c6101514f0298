// Files put together byte by byte. tests/parity reads those that PyTorch writes.
#include "weights/torch_format.h"

#include <future>
#include <random>

#include "support/catch.h"
#include "support/scratch_folder.h"
#include "weights/fixtures.h"
#include "weights/safetensors_writer.h"
#include "weights/weight_files.h"

namespace ckpt::testing {
namespace {

using namespace std::string_literals;
using Counts = std::vector<int64_t>;

template <typename Number>
std::string raw(size_t value) {
  const auto number = static_cast<Number>(value);
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

std::string text(const std::string& content) {
  return 'X' + raw<uint32_t>(content.size()) + content;
}

std::string integer(int64_t value) {
  return "\x8A\x08" + raw<int64_t>(value);
}

std::string tuple(const Counts& values) {
  std::string pickled = "(";
  for (const int64_t value : values) pickled += integer(value);
  return pickled + 't';
}

/// A view of storage "0", whose element number i is i.
std::string tensor(int64_t elements, int64_t offset, const Counts& shape, const Counts& strides) {
  return "ctorch._utils\n_rebuild_tensor_v2\n((" + text("storage") + "ctorch\nFloatStorage\n" + text("0") +
         text("cpu") + integer(elements) + "tQ" + integer(offset) + tuple(shape) + tuple(strides) + "\x89}tR";
}

std::string dict_of_w(const std::string& value) {
  return "\x80\x02}" + text("w") + value + "s.";
}

std::string storage(int64_t elements) {
  std::vector<float> values(elements);
  std::iota(values.begin(), values.end(), 0.0F);
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)};
}

std::string legacy_file(const std::string& pickled, int64_t elements) {
  return "\x80\x02\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19.M\xE9\x03.}." + pickled + ']' + text("0") + "a." +
         raw<int64_t>(elements) + storage(elements);
}

/// Its members' sizes and offsets are in 64-bit fields, as they are in a file of more than 4 GiB.
std::string zipped_file(const std::string& pickled, int64_t elements) {
  std::string members;
  std::string directory;
  for (const auto& [name, content] : {std::pair("a/data.pkl"s, pickled), std::pair("a/data/0"s, storage(elements))}) {
    directory += "PK\1\2" + std::string(16, '\0') + std::string(8, '\xFF') + raw<uint16_t>(name.size()) +
                 raw<uint16_t>(28) + std::string(10, '\0') + std::string(4, '\xFF') + name + raw<uint16_t>(1) +
                 raw<uint16_t>(24) + raw<uint64_t>(content.size()) + raw<uint64_t>(content.size()) +
                 raw<uint64_t>(members.size());
    members += "PK\3\4" + std::string(22, '\0') + raw<uint16_t>(name.size()) + raw<uint16_t>(0) + name + content;
  }
  return members + directory + "PK\5\6" + std::string(8, '\0') + raw<uint32_t>(directory.size()) +
         raw<uint32_t>(members.size()) + raw<uint16_t>(0);
}

WeightFiles open(const ScratchFolder& scratch, const std::string& content) {
  scratch.write(kSingleTorchFile, content);
  return WeightFiles(PlainFolder(scratch.path()));
}

std::vector<float> read(const WeightFiles& files, int64_t first, int64_t count) {
  std::vector<float> values(count);
  files.read("w", first, values);
  return values;
}

}  // namespace

TEST_CASE("any range of any view of a storage is read, by several threads at once") {
  constexpr int64_t kElements = 400'000;
  const auto file_of = GENERATE(legacy_file, zipped_file);
  const ScratchFolder scratch;
  std::mt19937 random(1);
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
  for (int round = 0; round < 60; ++round) {
    Counts shape(below(5));
    Counts strides;
    for (int64_t& size : shape) {
      size = 1 + below(12);
      strides.push_back(below(Counts{2, 20, 8000}[below(3)]));
    }
    const int64_t offset = below(100);
    const WeightFiles files = open(scratch, file_of(dict_of_w(tensor(kElements, offset, shape, strides)), kElements));
    REQUIRE(files.find("w")->shape == shape);

    std::vector<float> expected(files.find("w")->elements());
    for (int64_t element = 0; element < std::ssize(expected); ++element) {
      int64_t position = offset;
      int64_t rest = element;
      for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) position += rest % shape[axis] * strides[axis];
      expected[element] = static_cast<float>(position);
    }
    const int64_t first = below(std::ssize(expected));
    const int64_t count = below(std::ssize(expected) - first + 1);
    auto part = std::async(std::launch::async, read, std::cref(files), first, count);
    CAPTURE(shape, strides, first, count);
    REQUIRE((read(files, 0, std::ssize(expected)) == expected));
    REQUIRE(std::ranges::equal(part.get(), std::span(expected).subspan(first, count)));
  }
}

TEST_CASE("safetensors files come before pytorch_model.bin") {
  const ScratchFolder scratch;
  write_safetensors(scratch.path() / kSingleWeightsFile, {{"w", {5}}}, StoredType::kFp32, pattern);
  CHECK(holds_pattern(open(scratch, "not even opened"), {{"w", {5}}}));
}

TEST_CASE("an OrderedDict is read as Python 2 wrote it") {
  const ScratchFolder scratch;
  const std::string pickled = "ccollections\nOrderedDict\n]](U\1w" + tensor(3, 1, {2}, {1}) + "ea\x85R.";
  CHECK(read(open(scratch, legacy_file(pickled, 3)), 0, 2) == std::vector<float>{1, 2});
}

TEST_CASE("a pickle that is not plain tensors is refused by name, with its fault") {
  const auto file_of = GENERATE(legacy_file, zipped_file);
  const auto [pickled, fault] = GENERATE(table<std::string, std::string>({
      {dict_of_w("cargparse\nNamespace\n)R"), "names \"argparse.Namespace\""},
      {dict_of_w(text("datetime") + text("date") + "\x93"), "names \"datetime.date\""},
      {dict_of_w("ctorch\nFloatStorage\n)\x81"), "operation 129"},
      {dict_of_w("ctorch\nFloatStorage\n)R"), "not a plain tensor"},
      {dict_of_w("}"), "at \"w\", it holds something other than plain tensors"},
      {dict_of_w(tensor(6, 1, {2, 3}, {3, 1})), "outside its storage"},
      {dict_of_w(tensor(6, -1, {2}, {1})), "impossible size"},
      {dict_of_w(tensor(6, 0, {int64_t{1} << 40, int64_t{1} << 40}, {0, 0})), "impossibly large"},
      {dict_of_w(tensor(6, 0, {2, 3}, {1})), "differ in length"},
      {dict_of_w(tensor(5, 0, {2}, {1})), "its storage \"0\""},
      {dict_of_w(text(std::string(600, 'a'))), "too long"},
      {dict_of_w("h\7"), "damaged"},
      {std::string(1'000'000, ']'), "impossibly long"},
      {"]q\1h\1a.", "other than plain tensors"},
  }));
  const ScratchFolder scratch;
  const std::string content = file_of(pickled, 6);
  CHECK_THAT(refusal([&] { open(scratch, content); }),
             ContainsSubstring(kSingleTorchFile) && ContainsSubstring(fault) && ContainsSubstring("save_pretrained"));
}

TEST_CASE("a file that torch.save did not write is refused") {
  const ScratchFolder scratch;
  CHECK_THAT(refusal([&] { open(scratch, ""); }), ContainsSubstring("not written by torch.save"));
  CHECK_THAT(refusal([&] { open(scratch, "version https://git-lfs.github.com/spec/v1\n"); }),
             ContainsSubstring("git lfs pull"));
}

TEST_CASE("a pytorch_model.bin with random damage is refused, or can be read to its end") {
  const std::string whole = GENERATE(legacy_file, zipped_file)(dict_of_w(tensor(6, 0, {2, 3}, {1, 2})), 6);
  const ScratchFolder scratch;
  std::mt19937 random(2);
  int refused = 0;
  constexpr int kRounds = 3000;
  for (int round = 0; round < kRounds; ++round) {
    std::string damaged = whole;
    for (size_t edits = 1 + (random() % 3); edits > 0; --edits) {
      damaged.replace(random() % damaged.size(), random() % 2, random() % 2, static_cast<char>(random()));
    }
    std::optional<WeightFiles> files;
    if (refusal([&] { files = open(scratch, damaged); }) != "accepted") {
      ++refused;
      continue;
    }
    for (const TensorSpec& spec : files->tensors()) {
      std::vector<float> last(std::min<int64_t>(spec.elements(), 100));
      REQUIRE_NOTHROW(files->read(spec.name, spec.elements() - std::ssize(last), last));
    }
  }
  CHECK(refused > kRounds / 4);
  for (size_t size = 0; size + sizeof(uint16_t) < whole.size(); ++size) {
    REQUIRE(refusal([&] { open(scratch, whole.substr(0, size)); }) != "accepted");
  }
}

}  // namespace ckpt::testing
