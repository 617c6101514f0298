#include "report/event_file.h"

#include <array>
#include <bit>
#include <chrono>
#include <nlohmann/json.hpp>
#include <protozero/pbf_writer.hpp>
#include <sstream>

#include "base/durable_file.h"
#include "base/text.h"
#include "report/metrics_lines.h"

namespace ckpt {
namespace {

// Field numbers in TensorBoard's event.proto and summary.proto.
constexpr protozero::pbf_tag_type kEventWallTime = 1, kEventStep = 2, kEventFileVersion = 3, kEventSummary = 5;
constexpr protozero::pbf_tag_type kEventLog = 7, kLogStatus = 1;
constexpr protozero::pbf_tag_type kSummaryValue = 1, kValueTag = 1, kValueNumber = 2;
constexpr int32_t kStatusStart = 1;

constexpr std::string_view kNameEnding = ".ckpt-train";
constexpr std::string_view kEvalPrefix = "eval_";

struct Curve {
  const char* key;
  const char* tag;
  double unit = 1;
};
constexpr auto kCurves = std::to_array<Curve>({{"loss", "train/loss"},
                                               {"learning_rate", "train/learning_rate"},
                                               {"grad_norm", "train/grad_norm"},
                                               {"step_seconds", "speed/step_seconds"},
                                               {"peak_device_bytes", "memory/peak_device_GiB", 1 << 30},
                                               {"peak_host_bytes", "memory/peak_host_GiB", 1 << 30}});

/// CRC-32C, rotated and offset as TFRecord files store it.
uint32_t masked_checksum(std::string_view bytes) {
  uint32_t crc = ~0U;
  for (const char byte : bytes) {
    crc ^= static_cast<uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0x82F63B78U);
  }
  return std::rotr(~crc, 15) + 0xA282EAD8U;
}

template <typename Integer>
std::string little_endian(Integer value) {
  std::string bytes;
  for (size_t at = 0; at < sizeof(value); ++at) bytes += static_cast<char>(value >> (8 * at));
  return bytes;
}

/// One framed Event, whose content `fill` writes.
template <typename Fill>
std::string event_record(double wall_time, int64_t step, const Fill& fill) {
  std::string event;
  protozero::pbf_writer writer(event);
  writer.add_double(kEventWallTime, wall_time);
  writer.add_int64(kEventStep, step);
  fill(writer);
  const std::string length = little_endian<uint64_t>(event.size());
  return length + little_endian(masked_checksum(length)) + event + little_endian(masked_checksum(event));
}

/// The start mark makes a TensorBoard that is already open forget what it read from the replaced file.
std::string opening_records(double wall_time) {
  const auto version = [](protozero::pbf_writer& event) { event.add_string(kEventFileVersion, "brain.Event:2"); };
  const auto start_mark = [](protozero::pbf_writer& event) {
    protozero::pbf_writer(event, kEventLog).add_enum(kLogStatus, kStatusStart);
  };
  return event_record(wall_time, 0, version) + event_record(wall_time, 0, start_mark);
}

std::string line_record(double wall_time, const Json& line) {
  return event_record(wall_time, line.at("step").get<int64_t>(), [&](protozero::pbf_writer& event) {
    protozero::pbf_writer summary(event, kEventSummary);
    const auto add = [&](const std::string& tag, std::optional<double> figure, double divisor) {
      if (!figure || divisor == 0) return;
      protozero::pbf_writer value(summary, kSummaryValue);
      value.add_string(kValueTag, tag);
      value.add_float(kValueNumber, static_cast<float>(*figure / divisor));
    };
    for (const Curve& curve : kCurves) add(curve.tag, figure_of(line, curve.key), curve.unit);
    add("speed/tokens_per_second", figure_of(line, "tokens"), figure_of(line, "step_seconds").value_or(0));
    for (const auto& item : line.items()) {
      const std::string& key = item.key();
      if (key.starts_with(kEvalPrefix)) add("eval/" + key.substr(kEvalPrefix.size()), figure_of(line, key), 1);
      // An objective's metrics bring their group with them, as in "rewards/chosen".
      if (!key.starts_with(kEvalPrefix) && key.find('/') != std::string::npos) add(key, figure_of(line, key), 1);
    }
  });
}

double seconds_now() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

/// The lines hold no time of day, so they are dated as if their steps had run back to back until now.
std::string replayed_records(const std::string& lines) {
  const auto seconds_of = [](const Json& line) { return figure_of(line, "step_seconds").value_or(0); };
  double time = seconds_now();
  std::istringstream input(lines);
  for_each_metrics_line(input, [&](const Json& line) { time -= seconds_of(line); });

  std::string records = opening_records(time);
  input = std::istringstream(lines);
  for_each_metrics_line(input, [&](const Json& line) {
    time += seconds_of(line);
    records += line_record(time, line);
  });
  return records;
}

std::optional<std::filesystem::path> current_file(const std::filesystem::path& folder) {
  for (const std::filesystem::path& file : list_folder(folder)) {
    if (file.native().ends_with(kNameEnding) && !std::filesystem::is_empty(file)) return file;
  }
  return std::nullopt;
}

/// Returns the new file's path.
std::filesystem::path replace_file(const std::filesystem::path& folder, const std::string& metrics_lines) {
  make_folders(folder);
  // An open TensorBoard notices new content only under a new name that sorts last.
  std::filesystem::path path = folder / concat("events.out.tfevents.", format_fixed(seconds_now(), 6), kNameEnding);
  // It reads every file with "tfevents" in its name, so no two of those ever have content, even for staging.
  const std::filesystem::path staged = folder / ".next";
  write_file(staged, replayed_records(metrics_lines));
  if (const std::optional<std::filesystem::path> old = current_file(folder)) {
    rename_durably(staged, *old);
    rename_durably(*old, path);
    write_file(*old, "");  // It also stops reading for good if the file that it has open disappears.
  } else {
    rename_durably(staged, path);
  }
  return path;
}

}  // namespace

EventFile::EventFile(const std::filesystem::path& run_folder, const std::string& kept_metrics_lines)
    : file_(replace_file(run_folder / "tensorboard", kept_metrics_lines)) {}

void EventFile::add(const Json& metrics_line) {
  file_.append(line_record(seconds_now(), metrics_line));
}

}  // namespace ckpt
