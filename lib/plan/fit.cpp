#include "plan/fit.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/host_resources.h"
#include "base/scratch_file.h"
#include "optim/optimizer.h"

namespace ckpt {
namespace {

/// Without it, a budget far below the free memory would be a riddle.
const char* ulimit_clause() {
  const std::optional<int64_t> mappable = mappable_bytes(/*threads=*/0);
  return mappable && *mappable < available_host_bytes() ? " (`ulimit -v` or `ulimit -d` is set low; raise it)" : "";
}

/// Rounded up, in a form that the config takes.
std::string as_setting(int64_t bytes) {
  return bytes < (int64_t{100} << 20) ? concat(ceil_div(bytes, 1 << 10), "KiB")
                                      : concat(ceil_div(bytes, 1 << 20), "MiB");
}

/// The settings that keep the search from leaner policies.
std::string freer_choices(const Job& job) {
  const MemorySettings& memory = job.settings.memory;
  std::string choices;
  if (memory.recompute.kind != Recompute::kAuto || memory.offload != Offload::kAuto || memory.keep_gathered ||
      memory.offload_activations) {
    choices += "\"auto\" for the memory keys, ";
  }
  if (job.settings.train.micro_batch_size.value_or(1) > 1) {
    choices += "\"auto\" for train.micro_batch_size (on a resume, add --allow-change train.micro_batch_size), ";
  }
  return choices;
}

/// Only those that the job does not use already.
std::string savings(const Job& job) {
  const Settings& settings = job.settings;
  const char* shorter = job.only_generates() ? "more ranks or fewer new tokens" : "more ranks or shorter rows";
  if (settings.model.quantize) return shorter;
  if (!job.training || settings.model.lora) return concat(shorter, "; model.quantize=nf4 shrinks the frozen weights");
  const std::vector<OptimizerState::Sharded> state = make_optimizer(settings)->state().sharded;
  std::string text = "more ranks, shorter rows, ";
  if (!state.empty()) text += "optimizer.name=adafactor, ";
  if (!state.empty() && state.front().type == StoredType::kFp32) text += "optimizer.state_precision=bf16, ";
  return text + "or model.lora, under which model.quantize=nf4 shrinks the frozen weights";
}

}  // namespace

int64_t host_room(const Estimate& estimate, const Budgets& budgets) {
  return budgets.host - estimate.host.total() - (budgets.device_is_in_host ? estimate.device.total() : 0);
}

int64_t disk_bytes(const Estimate& estimate, const Budgets& budgets) {
  // A snapshot is as large as the rank's part of a checkpoint.
  const int64_t state = estimate.disk.total();
  return state + (state > 0 && budgets.disk_takes_saves ? estimate.snapshot_bytes : 0);
}

int64_t excess_of(const Estimate& estimate, const Budgets& budgets) {
  int64_t excess = estimate.device.total() - budgets.device;
  if (estimate.host.total() > 0) excess = std::max(excess, -host_room(estimate, budgets));
  if (const int64_t over = disk_bytes(estimate, budgets) - budgets.disk; over > 0) excess = std::max(excess, over);
  return excess;
}

void NearMisses::add(const Estimate& estimate) {
  const auto keep_if_leaner = [&](std::optional<Estimate>& kept) {
    if (!kept || estimate.device.total() < kept->device.total()) kept = estimate;
  };
  keep_if_leaner(leanest_);
  if (estimate.host.total() > budgets_.host || disk_bytes(estimate, budgets_) > budgets_.disk) return;
  keep_if_leaner(within_others_);
  if (estimate.disk.total() == 0) keep_if_leaner(without_disk_);
}

std::string NearMisses::needs(const Estimate& estimate) const {
  std::string text;
  const auto add = [&](const std::string& setting) { text += (text.empty() ? "" : " and ") + setting; };
  if (estimate.device.total() > budgets_.device) add("memory.budget=" + as_setting(estimate.device.total()));
  if (estimate.host.total() > 0 && host_room(estimate, budgets_) < 0) {
    add("memory.host_budget=" + as_setting(estimate.host.total()));
  }
  if (disk_bytes(estimate, budgets_) > budgets_.disk) {
    add(disk_setting(estimate));
  } else if (estimate.disk.total() > 0) {
    text += concat(" with ", format_bytes(estimate.disk.total()), " on disk");
  }
  return text;
}

std::string NearMisses::disk_setting(const Estimate& estimate) const {
  const int64_t bytes = estimate.disk.total();
  if (job_.settings.memory.disk_budget == budgets_.disk) return "memory.disk_budget=" + as_setting(bytes);
  std::string text = concat("a memory.offload_dir with ", format_bytes(bytes), " free for each rank");
  const std::filesystem::path& folder = job_.settings.offload_folder();
  if (folder.empty()) return text;
  if (budgets_.disk == 0 && DiskInfo(folder).is_in_memory) return concat(text, " (", folder, " is held in memory)");
  return concat(text, " (", folder, " has ", format_bytes(budgets_.disk),
                budgets_.disk_takes_saves ? ", and takes the checkpoints too)" : ")");
}

void NearMisses::refuse() const {
  const char* subject = job_.only_generates() ? "generation" : "this run";
  const Estimate& nearest = within_others_ ? *within_others_ : leanest_.value();
  if (job_.settings.memory.offload == Offload::kDisk && disk_bytes(nearest, budgets_) > budgets_.disk) {
    throw MemoryError(subject, R"( has too little room for memory.offload "disk"; it needs )", disk_setting(nearest));
  }
  std::string choices = needs(nearest);
  for (const std::optional<Estimate>& other : {without_disk_, leanest_}) {
    if (!other || as_setting(other->device.total()) == as_setting(nearest.device.total())) continue;
    choices += ", or " + needs(*other);
  }
  throw MemoryError(subject, " does not fit in ", format_bytes(budgets_.device), " of device memory and ",
                    format_bytes(budgets_.host), " of host memory a rank", ulimit_clause(),
                    "; the smallest that would do is ", choices, ". It would need less with ", freer_choices(job_),
                    savings(job_));
}

}  // namespace ckpt
