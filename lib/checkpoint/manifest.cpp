#include "checkpoint/manifest.h"

#include <algorithm>

#include "base/durable_file.h"
#include "base/hash.h"
#include "weights/float_codec.h"
#include "weights/safetensors_format.h"
#include "weights/strict_json.h"

namespace ckpt {
namespace {

using strict_json::count;
using strict_json::Malformed;
using strict_json::object;
using strict_json::quote;
using strict_json::text;
using strict_json::Value;

constexpr const char* kFormatName = "ckpt-train";
constexpr int64_t kMaxManifestBytes = int64_t{256} << 20;
constexpr int64_t kMaxChunkElements = int64_t{16} << 20;

/// The first line opens the JSON object and holds the hash of all later bytes, so that checking it needs no parser
/// and no canonical form of JSON. Every format version must keep this line.
std::string first_line(std::string_view rest) {
  return concat(R"({"checksum": ")", hash_hex(bytes_of(rest)), "\",\n");
}

Value encode_record(const RunRecord& record) {
  Value run{{"step", record.step},
            {"data_position", {{"epoch", record.data_position.epoch}, {"index", record.data_position.index}}},
            {"settings", record.settings_json},
            {"model_config", record.model_config_json},
            {"base_commit", record.base_commit},
            {"frozen_fingerprint", record.frozen_fingerprint},
            {"data_fingerprint", record.data_fingerprint}};
  if (record.has_conversations) run["has_conversations"] = true;
  if (record.evaluation_owed) run["evaluation_owed"] = true;
  if (const RowContext& rows = record.row_context; !rows.is_version_1()) {
    run["row_context"] = {{"rules", rows.rules}, {"date", rows.date}};
  }
  if (!record.chat_template.empty()) run["chat_template"] = record.chat_template;
  if (!record.base_fingerprint.empty()) run["base_fingerprint"] = record.base_fingerprint;
  if (const RowFacts& facts = record.row_facts; facts.rows > 0) {
    run["row_facts"] = {{"rows", facts.rows},
                        {"longest_answer", facts.longest_answer},
                        {"has_sources", facts.has_sources},
                        {"joins_pairs", facts.joins_pairs},
                        {"has_last_spaces", facts.has_last_spaces}};
  }
  if (record.first_seed) run["first_seed"] = *record.first_seed;
  if (record.skipped_steps > 0) {
    run["skipped"] = {{"steps", record.skipped_steps}, {"in_a_row", record.skipped_in_a_row}};
  }
  if (const auto& best = record.best) {
    run["best"] = {{"step", best->step},
                   {"value", best->value},
                   {"evaluations_since", best->evaluations_since},
                   {"data_fingerprint", best->data_fingerprint}};
    if (best->used_file_references) run["best"]["used_file_references"] = true;
  }
  return run;
}

RunRecord parse_record(const Value& run) {
  const Value& position = object(run, "data_position");
  RunRecord record;
  record.step = count(run, "step");
  record.data_position = {.epoch = count(position, "epoch"), .index = count(position, "index")};
  record.settings_json = text(run, "settings");
  record.model_config_json = text(run, "model_config");
  record.base_commit = text(run, "base_commit");
  record.frozen_fingerprint = text(run, "frozen_fingerprint");
  record.data_fingerprint = text(run, "data_fingerprint");
  record.has_conversations = run.value("has_conversations", Value()) == true;
  record.evaluation_owed = run.value("evaluation_owed", Value()) == true;
  if (run.contains("row_context")) {
    const Value& rows = object(run, "row_context");
    record.row_context = {count(rows, "rules"), text(rows, "date")};
  }
  if (run.contains("chat_template")) record.chat_template = text(run, "chat_template");
  if (run.contains("base_fingerprint")) record.base_fingerprint = text(run, "base_fingerprint");
  if (run.contains("first_seed")) record.first_seed = count(run, "first_seed");
  if (run.contains("row_facts")) {
    const Value& facts = object(run, "row_facts");
    const auto flag = [&](const char* key) { return facts.value(key, Value()) == true; };
    record.row_facts = {count(facts, "rows"), count(facts, "longest_answer"), flag("has_sources"), flag("joins_pairs"),
                        flag("has_last_spaces")};
  }
  if (run.contains("skipped")) {
    const Value& skipped = object(run, "skipped");
    record.skipped_steps = count(skipped, "steps");
    record.skipped_in_a_row = count(skipped, "in_a_row");
    if (record.skipped_steps > record.step) throw Malformed("more steps were skipped than taken");
  }
  if (run.contains("best")) {
    const Value& best = object(run, "best");
    if (!best.value("value", Value()).is_number()) throw Malformed("the best evaluation has no value");
    record.best = {count(best, "step"), best["value"].get<double>(), count(best, "evaluations_since"),
                   text(best, "data_fingerprint"), best.value("used_file_references", Value()) == true};
  }
  return record;
}

Value encode_tensor(const ManifestTensor& tensor) {
  Value slices = Value::array();
  for (const Slice& slice : tensor.slices) {
    slices.push_back(
        {{"file", slice.file}, {"offset", slice.offset}, {"elements", slice.elements}, {"checksums", slice.checksums}});
  }
  return {{"dtype", dtype_name(tensor.type)}, {"shape", tensor.spec.shape}, {"slices", slices}};
}

Value encode_files(const Manifest& manifest) {
  Value files = Value::object();
  for (const auto& [name, file] : manifest.files) {
    files[name] = {
        {"bytes", file.bytes}, {"header_bytes", file.header_bytes}, {"header_checksum", file.header_checksum}};
  }
  return files;
}

Slice parse_slice(const Value& fields, const Manifest& manifest) {
  Slice slice{text(fields, "file"), count(fields, "offset"), count(fields, "elements"), text(fields, "checksums")};
  if (!manifest.files.contains(slice.file)) throw Malformed("the file ", quote(slice.file), " is not listed");
  const size_t chunks = (slice.elements + manifest.chunk_elements - 1) / manifest.chunk_elements;
  if (slice.checksums.size() != chunks * kHashDigits) throw Malformed("a slice has the wrong number of checksums");
  return slice;
}

void add_slices(const std::string& name, const Value& fields, const Manifest& manifest, ManifestTensor& tensor) {
  const std::optional<StoredType> type = stored_type(text(fields, "dtype"));
  if (!type) throw Malformed("the dtype is unknown");
  tensor.spec.name = name;
  tensor.spec.shape = strict_json::shape(fields);
  tensor.type = *type;
  for (const Value& slice : strict_json::array(fields, "slices")) tensor.slices.push_back(parse_slice(slice, manifest));
}

ManifestTensor parse_tensor(const std::string& name, const Value& fields, const Manifest& manifest) try {
  ManifestTensor tensor;
  add_slices(name, fields, manifest, tensor);
  std::ranges::sort(tensor.slices, {}, [](const Slice& slice) { return std::pair(slice.offset, slice.elements); });
  int64_t end = 0;
  for (const Slice& slice : tensor.slices) {
    if (slice.offset != end) throw Malformed(slice.offset < end ? "slices overlap" : "slices leave a gap");
    end += slice.elements;
  }
  if (end != tensor.spec.elements()) throw Malformed("slices hold ", end, " of ", tensor.spec.elements(), " elements");
  return tensor;
} catch (const Malformed& fault) {
  throw Malformed("in tensor ", quote(name), ", ", fault.what());
}

ManifestFile parse_file(const std::string& name, const Value& fields) {
  if (!stays_in_folder(name)) throw Malformed("the file ", quote(name), " is outside the checkpoint");
  ManifestFile file{count(fields, "bytes"), count(fields, "header_bytes"), text(fields, "header_checksum")};
  if (file.header_bytes > std::min(file.bytes, kMaxHeaderBytes)) throw Malformed("a header is impossibly large");
  return file;
}

Manifest parse_version_1(const Value& root) {
  Manifest manifest{parse_record(object(root, "run")), count(root, "chunk_elements"), {}, {}};
  if (manifest.chunk_elements < 1 || manifest.chunk_elements > kMaxChunkElements) {
    throw Malformed("\"chunk_elements\" is out of range");
  }
  for (const auto& [name, fields] : object(root, "files").items()) manifest.files[name] = parse_file(name, fields);
  for (const auto& [name, fields] : object(root, "tensors").items()) {
    manifest.tensors[name] = parse_tensor(name, fields, manifest);
  }
  return manifest;
}

Value read_checksummed_json(const std::filesystem::path& path) {
  if (std::error_code unknown; !std::filesystem::exists(path, unknown) && !unknown) throw Malformed("it is missing");
  const InputFile file(path);
  if (file.size() > kMaxManifestBytes) throw Malformed("it is impossibly large");
  const std::string content = file.read_string(0, file.size());
  const size_t rest = content.find('\n') + 1;
  if (content.substr(0, rest) != first_line(std::string_view(content).substr(rest))) {
    throw Malformed("its checksum is wrong");
  }
  return strict_json::parse(content);
}

}  // namespace

TensorSpec ManifestTensor::stored_as(const Slice& slice) const {
  if (slice.elements == spec.elements()) return spec;
  return {concat(spec.name, '@', slice.offset), {slice.elements}};
}

void refuse_damaged(const std::filesystem::path& folder, const std::string& fault) {
  throw InputError("the checkpoint ", folder, " is damaged (", fault, "); restore it from a copy or use another");
}

std::string encode_part(const Manifest& part) {
  Value tensors = Value::object();
  for (const auto& [name, tensor] : part.tensors) tensors[name] = encode_tensor(tensor);
  return Value{{"files", encode_files(part)}, {"tensors", tensors}}.dump();
}

void merge_part(const std::string& encoded, Manifest& whole) {
  const Value part = strict_json::parse(encoded);
  for (const auto& [name, fields] : object(part, "files").items()) whole.files[name] = parse_file(name, fields);
  for (const auto& [name, fields] : object(part, "tensors").items())
    add_slices(name, fields, whole, whole.tensors[name]);
}

std::string encode_manifest(const Manifest& manifest) {
  // A tensor takes one line, which keeps the file small and lets grep find it.
  std::string tensors;
  for (const auto& [name, tensor] : manifest.tensors) {
    tensors += concat(tensors.empty() ? "\n  " : ",\n  ", Value(name), ": ", encode_tensor(tensor));
  }
  const auto line = [](const char* key, const auto& value) { return concat(' ', Value(key), ": ", value, ",\n"); };
  const std::string rest =
      concat(line("format", Value(kFormatName)), line("version", kFormatVersion),
             line("run", encode_record(manifest.record)), line("chunk_elements", manifest.chunk_elements),
             line("files", encode_files(manifest)), " \"tensors\": {", tensors, "\n }\n}\n");
  return first_line(rest) + rest;
}

Manifest read_manifest(const std::filesystem::path& folder) try {
  const Value root = read_checksummed_json(folder / kManifestFile);
  const int64_t version = count(root, "version");
  if (text(root, "format") != kFormatName || version < 1) throw Malformed("its format is unknown");
  if (version > kFormatVersion) {
    throw NewerFormatError("the checkpoint ", folder, " has format version ", version, " and this build reads up to ",
                           kFormatVersion, "; update ckpt-train");
  }
  return parse_version_1(root);
} catch (const Malformed& fault) {
  refuse_damaged(folder, concat(kManifestFile, ": ", fault.what()));
}

bool same_record(const RunRecord& first, const RunRecord& second) {
  return encode_record(first) == encode_record(second);
}

}  // namespace ckpt
