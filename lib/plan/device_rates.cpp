#include "plan/device_rates.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/error.h"
#include "device/backend.h"
#include "device/rehearsal.h"
#include "ops/cpu_speed.h"

namespace ckpt {
namespace {

/// The maker's peak figures: dense bf16 products that accumulate in fp32, and memory.
struct Card {
  std::string_view name;
  double teraflops, terabytes;
  bool has_nvlink;
  bool has_fp8 = false;
};

/// A name comes before any shorter one that it holds.
constexpr auto kCards = std::to_array<Card>({
    {"B200", 2250, 8.0, true, true},
    {"H200", 989, 4.8, true, true},
    {"H100 NVL", 835, 3.9, false, true},
    {"H100 PCIe", 756, 2.0, false, true},
    {"H100", 989, 3.35, true, true},
    {"A100", 312, 2.0, true},
    {"L40S", 362, 0.86, false, true},
    {"L4", 121, 0.3, false, true},
    {"A10G", 70, 0.6, false},
    {"A10", 125, 0.6, false},
    {"A40", 150, 0.7, false},
    {"RTX A6000", 155, 0.77, false},
    {"RTX 5090", 210, 1.79, false, true},
    {"RTX 4090", 165, 1.01, false, true},
    {"RTX 4080", 98, 0.72, false, true},
    {"RTX 3090", 71, 0.94, false},
    {"RTX 3060", 25, 0.36, false},
});

/// In capitals, with a space on either side of each word.
std::string as_words(std::string_view name) {
  std::string words = " ";
  for (const unsigned char letter : name) {
    const char next = std::isalnum(letter) != 0 ? static_cast<char>(std::toupper(letter)) : ' ';
    if (words.ends_with(" RTX") && next != ' ') words += ' ';  // As in "rtx4090".
    words += next;
  }
  return words + ' ';
}

}  // namespace

double DeviceRates::seconds(const Work& work) const {
  constexpr double kPassesOverATensor = 3;  // It is written once, and read about twice.
  const double computing =
      work.flops / flops + kPassesOverATensor * work.tensor_bytes / memory_bytes + work.tensors / launches;
  const double moving = std::max(work.uploaded_bytes, work.downloaded_bytes) / host_link_bytes +
                        (work.exchanged_bytes - work.network_bytes) / rank_link_bytes +
                        work.network_bytes / network_bytes +
                        (work.disk_read_bytes + work.disk_written_bytes) / disk_bytes;
  constexpr double kShareNotHidden = 0.1;
  return std::max(computing, moving) + kShareNotHidden * std::min(computing, moving);
}

DeviceRates nominal_rates(const TrainSettings& train) {
  if (train.device == DeviceChoice::kCuda) {
    return {holds_bf16(train.precision) ? 650e12 : 50e12, 2.8e12, 3e5, 40e9, 150e9};
  }
  return {50e9 * static_cast<double>(train.threads.value_or(1)), 40e9, 3e5, 10e9, 2e9, 0.5e9};
}

std::optional<DeviceRates> rates_of_card(const std::string& name, Precision precision) {
  // Fitted to the steps that were timed on an H200.
  constexpr double kShareOfFlops = 0.75;
  constexpr double kShareOfMemory = 0.9;
  const std::string words = as_words(name);
  const auto has = [&](std::string_view part) { return words.find(as_words(part)) != std::string::npos; };
  const auto* card = std::ranges::find_if(kCards, has, &Card::name);
  // A slice of a card, or a laptop's chip of the same name, is far slower.
  if (card == kCards.end() || has("MIG") || has("Laptop")) return std::nullopt;
  if (precision == Precision::kFp8 && !card->has_fp8) {
    throw InputError("the ", card->name, R"( has no fp8; set train.precision to "bf16", or plan for a newer card)");
  }
  return DeviceRates{kShareOfFlops * card->teraflops * 1e12, kShareOfMemory * card->terabytes * 1e12, 3e5,
                     card->has_nvlink ? 40e9 : 20e9, card->has_nvlink ? 150e9 : 12e9};
}

std::string known_cards() {
  std::string names;
  for (const Card& card : kCards) (names += names.empty() ? "" : ", ") += card.name;
  return names;
}

DeviceRates rates_of_this_cpu(const TrainSettings& train) {
  const ops::CpuSpeed speed = ops::measure_cpu_speed(holds_bf16(train.precision));
  DeviceRates rates = nominal_rates(train);
  rates.flops = speed.flops;
  rates.memory_bytes = speed.memory_bytes;
  return rates;
}

}  // namespace ckpt
