#include <algorithm>
#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>

#include "base/host_resources.h"
#include "base/json_file.h"
#include "comm/collectives.h"
#include "comm/library_versions.h"
#include "commands.h"
#include "data/cache/token_cache.h"
#include "device/backend.h"
#include "device/gpu/cards.h"
#include "device/threads.h"
#include "hub/environment.h"
#include "kernel_check/kernel_check.h"
#include "load/hardware.h"
#include "report/table.h"

// The findings are gathered as the JSON that --json prints, and the text is made from that.

namespace ckpt {
namespace {

namespace fs = std::filesystem;

constexpr const char* kAfterFailure =
    "A check FAILED. If it is a kernel's, try another card or driver, or train with train.precision fp32, which does "
    "without most kernels.";

Json describe_disk(const char* use, const fs::path& folder) {
  std::error_code error;
  fs::path existing = fs::absolute(folder);
  while (!fs::exists(existing, error)) existing = existing.parent_path();
  const uintmax_t free = fs::space(existing, error).available;
  return {{"use", use}, {"path", folder.string()}, {"free_bytes", error ? Json() : Json(free)}};
}

Json describe_machine() {
  const std::optional<Driver> driver = ask_driver();
  const std::vector<int> usable = usable_gpus();
  Json cards = Json::array();
  for (const gpu::Card& card : gpu::survey().cards) {
    cards.push_back({{"name", card.name},
                     {"compute_capability", capability_text(card.capability)},
                     {"bytes", card.bytes},
                     {"usable", std::ranges::count(usable, std::ssize(cards)) > 0}});
  }
  return {
      {"build", library_versions()},
      {"driver_cuda_version", driver ? Json(cuda_version_text(driver->cuda_version)) : Json()},
      {"cards", cards},
      {"host", {{"free_bytes", available_host_bytes()}, {"cores", available_threads(1, 1)}}},
      {"disks",
       {describe_disk("working folder", fs::current_path()), describe_disk("Hub cache", hub::Environment::read().cache),
        describe_disk("token cache", data::token_cache_folder())}}};
}

/// Why this rank has no GPU, or null.
Json describe_obstacle() {
  const std::optional<GpuObstacle> obstacle = gpu_obstacle();
  if (!obstacle) return nullptr;
  return {{"machine", machine_name()},
          {"cause", obstacle->cause},
          {"remedy", obstacle->gpu_is_present() ? Json(obstacle->remedy) : Json()}};
}

Json from_all_ranks(const Json& own, Ranks& ranks) {
  Json all = Json::array();
  for (const std::string& each : ranks.channel().all_gather(own.dump())) all.push_back(Json::parse(each));
  return all;
}

/// What this rank finds on its own card.
Json try_card(Ranks& ranks) {
  Settings settings;
  settings.train.device = DeviceChoice::kCuda;
  const Hardware hardware = take_hardware(settings, ranks);
  Json found{{"card", backend_of(hardware.device).name()},
             {"exchanges_passed", ranks.size() > 1 ? Json(hardware.collectives.exchanges_are_right()) : Json()}};
  for (const auto& verdict : kernel_check::compare_with_twins(kernel_check::all_kernels(), hardware.device)) {
    Json kernel{{"name", verdict.kernel},
                {"error", verdict.error},
                {"tolerance", verdict.tolerance},
                {"passed", verdict.passed()}};
    if (!verdict.failure.empty()) kernel["failure"] = verdict.failure;
    found["kernels"].push_back(kernel);
  }
  return found;
}

bool exchanges_failed(const Json& rank) {
  return rank["exchanges_passed"] == false;
}

bool has_failure(const Json& rank) {
  return exchanges_failed(rank) ||
         std::ranges::any_of(rank["kernels"], [](const Json& kernel) { return kernel["passed"] == false; });
}

std::string text(const Json& string) {
  return string.get<std::string>();
}

std::string outcome_of(const Json& kernel) {
  if (kernel.contains("failure")) return "FAILS: " + text(kernel["failure"]);
  return kernel["passed"] == true ? "ok" : "WRONG";
}

void print_machine(const Json& found) {
  Table lines;
  const auto add = [&](std::string label, const auto&... parts) {
    lines.push_back({{std::move(label)}, {concat(parts...)}});
  };
  add("build", text(found["build"]));
  const Json& driver = found["driver_cuda_version"];
  add("driver", driver.is_null() ? "none" : "for CUDA " + text(driver));
  for (size_t index = 0; const Json& card : found["cards"]) {
    add(concat("GPU ", index++), text(card["name"]), ", compute capability ", text(card["compute_capability"]), ", ",
        format_bytes(card["bytes"]), card["usable"] == true ? "" : ": too old");
  }
  for (const Json& obstacle : found["gpu_obstacles"]) {
    add("no usable GPU", "on ", text(obstacle["machine"]), ": ", text(obstacle["cause"]),
        obstacle["remedy"].is_null() ? "" : "; " + text(obstacle["remedy"]));
  }
  add("host", format_bytes(found["host"]["free_bytes"]), " free, ", found["host"]["cores"], " cores");
  for (const Json& disk : found["disks"]) {
    add(text(disk["use"]), disk["free_bytes"].is_null() ? "?" : format_bytes(disk["free_bytes"]), " free for ",
        text(disk["path"]));
  }
  std::cout << to_aligned_text(lines) << std::flush;
}

/// The first rank's kernels, and those of any other on which something fails.
void print_ranks(const Json& ranks) {
  for (size_t index = 0; index < ranks.size(); ++index) {
    if (index > 0 && !has_failure(ranks[index])) {
      std::cout << "On rank " << index << " (" << text(ranks[index]["card"]) << ") every kernel is ok.\n";
      continue;
    }
    Table table{{{"kernel"}, {"error"}, {"limit"}, {""}}};
    for (const Json& kernel : ranks[index]["kernels"]) {
      const auto figure = [](const Json& value) {
        return value.is_null() ? "NaN" : concat(std::scientific, std::setprecision(1), value.get<double>());
      };
      table.push_back(
          {{text(kernel["name"])}, {figure(kernel["error"])}, {figure(kernel["tolerance"])}, {outcome_of(kernel)}});
    }
    std::cout << "\nAgainst their twins, on rank " << index << " (" << text(ranks[index]["card"]) << "):\n"
              << to_aligned_text(table);
  }
  if (!ranks.empty() && std::ssize(ranks) < gpu_count()) {
    std::cout << "The other GPUs were not tried; leave out --nproc to try them all.\n";
  }
  if (ranks.size() == 1) std::cout << "\nNCCL was not tried, since there is one rank.\n";
  if (ranks.size() > 1) {
    std::cout << "\nNCCL " << (std::ranges::any_of(ranks, exchanges_failed) ? "gives WRONG numbers" : "works")
              << " between " << ranks.size() << " ranks.\n";
  }
}

}  // namespace

ExitCode doctor_command(bool as_json, Ranks& ranks) {
  const Json of_ranks = from_all_ranks(describe_obstacle(), ranks);
  Json obstacles = Json::array();
  for (const Json& obstacle : of_ranks) {
    if (!obstacle.is_null() && std::ranges::count(obstacles, obstacle) == 0) obstacles.push_back(obstacle);
  }
  Json found = describe_machine();
  found["gpu_obstacles"] = obstacles;
  if (ranks.leads() && !as_json) print_machine(found);  // Before the GPU is used, which may end the program.

  const bool has_no_gpu = std::ranges::all_of(
      of_ranks, [](const Json& obstacle) { return !obstacle.is_null() && obstacle["remedy"].is_null(); });
  found["ranks"] = obstacles.empty() ? from_all_ranks(try_card(ranks), ranks) : Json::array();
  const bool passed = has_no_gpu || (obstacles.empty() && std::ranges::none_of(found["ranks"], has_failure));
  found["passed"] = passed;

  if (ranks.leads() && as_json) {
    std::cout << found.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
  } else if (ranks.leads()) {
    print_ranks(found["ranks"]);
    const char* verdict = passed ? "Every check passed." : kAfterFailure;
    std::cout << '\n' << (has_no_gpu ? "Training will use the CPU." : verdict) << '\n';
  }
  return passed ? ExitCode::kDone : ExitCode::kFailed;
}

}  // namespace ckpt
