#include "weights/torch_format.h"

#include "base/error.h"
#include "weights/pickle.h"
#include "weights/zip_directory.h"

namespace ckpt {
namespace {

using strict_json::kMaxCount;
using strict_json::Malformed;
using strict_json::quote;
using Kind = Pickle::Kind;
using Object = Pickle::Object;

/// How a file in the older format starts: a pickle whose only value is a number of ten bytes.
constexpr std::string_view kLegacyMagic = "\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19";
constexpr size_t kMostBytesBeforeMagic = 11;
constexpr size_t kMostDimensions = 8;

constexpr std::string_view kTensor = "torch._utils._rebuild_tensor_v2";
constexpr std::string_view kOldTensor = "torch._utils._rebuild_tensor";
constexpr std::string_view kParameter = "torch._utils._rebuild_parameter";

const std::map<std::string, std::string>& dtype_of_storage() {
  static const std::map<std::string, std::string> dtypes{
      {"torch.FloatStorage", "F32"},  {"torch.HalfStorage", "F16"}, {"torch.BFloat16Storage", "BF16"},
      {"torch.DoubleStorage", "F64"}, {"torch.LongStorage", "I64"}, {"torch.IntStorage", "I32"},
      {"torch.ShortStorage", "I16"},  {"torch.CharStorage", "I8"},  {"torch.ByteStorage", "U8"},
      {"torch.BoolStorage", "BOOL"}};
  return dtypes;
}

bool is_plain_global(const std::string& name) {
  return name == kTensor || name == kOldTensor || name == kParameter || dtype_of_storage().contains(name);
}

const Object& item(const Object& parent, size_t index, Kind kind) {
  if (index >= parent.items.size() || parent.items[index]->kind != kind) {
    throw Malformed("it holds something other than plain tensors by name");
  }
  return *parent.items[index];
}

int64_t count_at(const Object& parent, size_t index) {
  const int64_t count = item(parent, index, Kind::kInteger).integer;
  if (count < 0 || count > kMaxCount) throw Malformed("it holds an impossible size");
  return count;
}

std::vector<int64_t> counts_at(const Object& parent, size_t index) {
  const Object& list = item(parent, index, Kind::kSequence);
  if (list.items.size() > kMostDimensions) throw Malformed("it has too many dimensions");
  std::vector<int64_t> counts(list.items.size());
  for (size_t i = 0; i < counts.size(); ++i) counts[i] = count_at(list, i);
  return counts;
}

int64_t checked_product(int64_t left, int64_t right) {
  if (right > 0 && left > kMaxCount / right) throw Malformed("it is impossibly large");
  return left * right;
}

struct Storage {
  std::string dtype;
  int64_t elements = 0;
  std::optional<int64_t> file_offset{};

  int64_t bytes() const { return elements * dtype_bytes(dtype); }
};

/// The tensors of a pickled dict, and the storages that they are views of.
struct StateDict {
  struct View {
    HeaderEntry entry;  ///< Its offset counts from the start of the storage.
    std::string storage_key;
  };

  explicit StateDict(const Object& root) {
    if (root.kind != Kind::kDict) throw Malformed("it holds something other than plain tensors by name");
    for (size_t index = 0; index < root.items.size(); index += 2) {
      const std::string& name = item(root, index, Kind::kText).text;
      try {
        views.insert_or_assign(name, parse_view(name, item(root, index + 1, Kind::kCall)));
      } catch (const Malformed& fault) {
        throw Malformed("at ", quote(name), ", ", fault.what());
      }
    }
  }

  /// A persistent id is ("storage", type, key, device, elements), and in the older format also None.
  const std::string& add_storage(const Object& id) {
    const auto dtype = dtype_of_storage().find(item(id, 1, Kind::kGlobal).text);
    if (dtype == dtype_of_storage().end()) throw Malformed("its storage has no known type");
    if (id.items.size() > 5) item(id, 5, Kind::kNone);
    const std::string& key = item(id, 2, Kind::kText).text;
    const Storage described{dtype->second, count_at(id, 4)};
    const Storage& known = storages.emplace(key, described).first->second;
    if (known.dtype != described.dtype || known.elements != described.elements) {
      throw Malformed("its storage is described in two ways");
    }
    return key;
  }

  /// A tensor's arguments are (storage, offset, shape, strides, requires_grad, hooks). Any more would mark its values
  /// as negated or conjugated.
  View parse_view(const std::string& name, const Object& value) {
    const Object& call = value.text == kParameter ? item(value, 0, Kind::kCall) : value;
    if ((call.text != kTensor && call.text != kOldTensor) || call.items.size() > 6) {
      throw Malformed("it is not a plain tensor");
    }
    const std::string& key = add_storage(item(call, 0, Kind::kPersistent));
    const Storage& storage = storages.at(key);
    const int64_t first = count_at(call, 1);
    HeaderEntry entry{
        {name, counts_at(call, 2)}, storage.dtype, first * dtype_bytes(storage.dtype), counts_at(call, 3)};
    const std::vector<int64_t>& shape = entry.spec.shape;
    if (entry.strides.size() != shape.size()) throw Malformed("its shape and strides differ in length");

    int64_t last = first;
    int64_t row_major_stride = 1;
    bool is_row_major = true;
    for (size_t axis = shape.size(); axis-- > 0;) {
      if (shape[axis] <= 1) continue;
      last += checked_product(shape[axis] - 1, entry.strides[axis]);
      is_row_major = is_row_major && entry.strides[axis] == row_major_stride;
      row_major_stride = checked_product(row_major_stride, shape[axis]);
    }
    if (entry.spec.elements() > 0 && last >= storage.elements) throw Malformed("it reaches outside its storage");
    if (is_row_major) entry.strides.clear();
    return {std::move(entry), key};
  }

  Header header() const {
    Header entries;
    for (const auto& [name, view] : views) {
      const std::optional<int64_t> start = storages.at(view.storage_key).file_offset;
      if (!start) throw Malformed("it lacks the data of ", quote(name));
      entries.emplace(name, view.entry).first->second.file_offset += *start;
    }
    return entries;
  }

  std::map<std::string, View> views;
  std::map<std::string, Storage> storages;
};

Header parse_zipped(const InputFile& file) {
  const ZipDirectory zip(file);
  const auto content = [&](const std::string& name) {
    const auto [offset, bytes] = zip.locate(name);
    if (bytes > kMaxHeaderBytes) throw Malformed("its member ", name, " is impossibly large");
    return file.read_string(offset, bytes);
  };
  if (zip.contains("byteorder") && content("byteorder") != "little") throw Malformed("it is not little-endian");
  const std::string pickled = content("data.pkl");
  ByteReader reader(pickled);
  StateDict state(Pickle(reader, is_plain_global).root());
  for (auto& [key, storage] : state.storages) {
    const auto [offset, bytes] = zip.locate("data/" + key);
    if (bytes != storage.bytes()) {
      throw Malformed("its storage ", quote(key), " has ", bytes, " bytes, not ", storage.bytes());
    }
    storage.file_offset = offset;
  }
  return state.header();
}

/// Five pickles (a magic number, a version, facts about the machine, the tensors, and the keys of their storages), then
/// each of those storages after its number of elements.
Header parse_legacy(const InputFile& file) {
  const std::string start = file.read_string(0, std::min(file.size(), kMaxHeaderBytes));
  ByteReader reader(start);
  for (int skipped = 0; skipped < 3; ++skipped) const Pickle preamble(reader, is_plain_global);
  StateDict state(Pickle(reader, is_plain_global).root());
  const Pickle keys(reader, is_plain_global);

  int64_t offset = std::ssize(start) - std::ssize(reader.rest());
  for (size_t index = 0; index < keys.root().items.size(); ++index) {
    const auto found = state.storages.find(item(keys.root(), index, Kind::kText).text);
    if (found == state.storages.end()) throw Malformed("it lists a storage that no tensor uses");
    Storage& storage = found->second;
    const int64_t data_offset = offset + int64_t{sizeof(int64_t)};
    if (storage.bytes() > file.size() - data_offset) throw Malformed("it is cut short");
    int64_t elements = 0;
    file.read(offset, std::as_writable_bytes(std::span(&elements, 1)));
    if (elements != storage.elements) throw Malformed("its storage ", quote(found->first), " has the wrong size");
    storage.file_offset = data_offset;
    offset = data_offset + storage.bytes();
  }
  return state.header();
}

}  // namespace

Header read_torch_header(const std::filesystem::path& path) try {
  const InputFile file(path);
  const std::string start = read_file_start(file, path);
  if (start.starts_with(kZipStart)) return parse_zipped(file);
  if (start.find(kLegacyMagic) <= kMostBytesBeforeMagic) return parse_legacy(file);
  throw Malformed("it was not written by torch.save");
} catch (const Malformed& fault) {
  throw InputError(path, " is not a valid file of PyTorch weights: ", fault.what(),
                   "; download or copy it again, or save the model with Transformers' save_pretrained");
}

}  // namespace ckpt
