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
#include "hub/environment.h"
#include "kernel_check/kernel_check.h"
#include "ops/gpu/cards.h"
#include "report/table.h"
#include "train/auto_settings.h"

// The findings are gathered as the JSON that --json prints, and the text is made from that.

namespace ckpt {
namespace {

namespace fs = std::filesystem;

Json describe_disk(const char* use, const fs::path& folder) {
  std::error_code error;
  fs::path existing = fs::absolute(folder);
  while (!fs::exists(existing, error)) existing = existing.parent_path();
  const uintmax_t free = fs::space(existing, error).available;
  return {{"use", use}, {"path", folder.string()}, {"free_bytes", error ? Json() : Json(free)}};
}

Json describe_machine(const std::optional<ops::GpuObstacle>& obstacle) {
  const std::optional<ops::Driver> driver = ops::ask_driver();
  const std::vector<int> usable = ops::usable_gpus();
  Json cards = Json::array();
  for (const ops::gpu::Card& card : ops::gpu::survey().cards) {
    cards.push_back({{"name", card.name},
                     {"compute_capability", ops::capability_text(card.capability)},
                     {"bytes", card.bytes},
                     {"usable", std::ranges::count(usable, std::ssize(cards)) > 0}});
  }
  Json problem;
  if (obstacle) problem = {{"cause", obstacle->cause}, {"remedy", nullptr}};
  if (obstacle && obstacle->gpu_is_present()) problem["remedy"] = obstacle->remedy;
  return {
      {"build", library_versions()},
      {"driver_cuda_version", driver ? Json(ops::cuda_version_text(driver->cuda_version)) : Json()},
      {"cards", cards},
      {"gpu_obstacle", problem},
      {"host", {{"free_bytes", available_host_bytes()}, {"cores", ops::available_threads(1, 1)}}},
      {"disks",
       {describe_disk("working folder", fs::current_path()), describe_disk("Hub cache", hub::Environment::read().cache),
        describe_disk("token cache", data::token_cache_folder())}}};
}

/// What this rank finds on its own card.
Json try_card(const Hardware& hardware) {
  Json kernels = Json::array();
  for (const auto& verdict : kernel_check::compare_with_twins(kernel_check::all_kernels(), hardware.device)) {
    kernels.push_back({{"name", verdict.kernel},
                       {"error", verdict.error},
                       {"tolerance", verdict.tolerance},
                       {"passed", verdict.passed()}});
  }
  Collectives& ranks = hardware.collectives;
  return {{"card", ops::device_name(hardware.device)},
          {"exchanges_passed", ranks.size() > 1 ? Json(ranks.exchanges_are_right()) : Json()},
          {"kernels", kernels}};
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
  if (const Json& obstacle = found["gpu_obstacle"]; !obstacle.is_null()) {
    add("no usable GPU", text(obstacle["cause"]), obstacle["remedy"].is_null() ? "" : "; " + text(obstacle["remedy"]));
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
    if (index > 0 && !has_failure(ranks[index])) continue;
    Table table{{{"kernel"}, {"error"}, {"limit"}, {""}}};
    for (const Json& kernel : ranks[index]["kernels"]) {
      const auto figure = [](const Json& value) {
        return value.is_null() ? "NaN" : concat(std::scientific, std::setprecision(1), value.get<double>());
      };
      table.push_back({{text(kernel["name"])},
                       {figure(kernel["error"])},
                       {figure(kernel["tolerance"])},
                       {kernel["passed"] == true ? "ok" : "WRONG"}});
    }
    std::cout << "\nAgainst their twins, on rank " << index << " (" << text(ranks[index]["card"]) << "):\n"
              << to_aligned_text(table);
  }
  if (ranks.size() == 1) std::cout << "\nNCCL was not tried, since there is one rank.\n";
  if (ranks.size() > 1) {
    std::cout << "\nNCCL " << (std::ranges::any_of(ranks, exchanges_failed) ? "gives WRONG numbers" : "works")
              << " between " << ranks.size() << " ranks.\n";
  }
}

}  // namespace

ExitCode doctor_command(bool as_json, Ranks& ranks) {
  const std::optional<ops::GpuObstacle> obstacle = ops::gpu_obstacle();
  Json found = describe_machine(obstacle);
  if (ranks.leads() && !as_json) print_machine(found);  // Before the GPU is used, which may end the program.

  Settings settings;
  settings.train.device = obstacle ? DeviceChoice::kCpu : DeviceChoice::kCuda;
  const Hardware hardware = take_hardware(settings, ranks);
  Json& tried = found["ranks"] = Json::array();
  if (!obstacle) {
    for (const std::string& own : ranks.channel().all_gather(try_card(hardware).dump())) {
      tried.push_back(Json::parse(own));
    }
  }
  const bool passed = obstacle ? !obstacle->gpu_is_present() : std::ranges::none_of(tried, has_failure);
  found["passed"] = passed;

  if (ranks.leads() && as_json) {
    std::cout << found.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
  } else if (ranks.leads()) {
    print_ranks(tried);
    if (obstacle) std::cout << "\nTraining will use the CPU.\n";
    if (!obstacle) std::cout << (passed ? "Every check passed.\n" : "A check FAILED, so do not train on this GPU.\n");
  }
  return passed ? ExitCode::kDone : ExitCode::kFailed;
}

}  // namespace ckpt
