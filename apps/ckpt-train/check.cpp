#include <algorithm>
#include <cmath>
#include <iostream>
#include <nlohmann/json.hpp>

#include "base/stopwatch.h"
#include "commands.h"
#include "data/order.h"
#include "load/model_loader.h"
#include "plan/plan_text.h"
#include "report/table.h"

namespace ckpt {
namespace {

struct Trial {
  const char* title;
  RecomputePolicy recompute;
  bool with_gradients = true;
  std::vector<PhaseMemory> phases = {};
  int64_t planned = 0;
  double seconds = 0, loss = 0;
};

/// Runs the first batch of training in one way after another.
class Check {
 public:
  Check(Settings settings, Ranks& ranks)
      : settings_(std::move(settings)),
        ranks_(ranks),
        inputs_(settings_, ModelSource(settings_), RunInputs::Purpose::kTraining),
        hardware_(take_hardware(settings_, ranks)),
        job_(inputs_.job(settings_, 1)) {
    job_.evaluation = nullptr;
    job_.generation.reset();
    job_.settings.memory.recompute = {Recompute::kNone};
    job_.settings.train.micro_batch_size.reset();
    int64_t& batch_size = settings_.train.batch_size;
    batch_size = std::min(batch_size, settings_.train.micro_batch_size.value_or(batch_size));
    job_.settings.train.batch_size = batch_size;
    inputs_.open_weights();
    job_.trainable = inputs_.trainable;
    try {
      const Estimate plan = choose_plan(job_, hardware_.budgets);
      log_disk_use(plan, settings_);
      policy_ = plan.policy;
    } catch (const MemoryError& error) {
      const std::string_view message = error.what();
      throw MemoryError("check needs room for one row without recomputation: ", message.substr(0, message.find(". ")));
    }
    policy_.wave_rounds = 1;
    DataPosition start;
    const Dataset& data = *inputs_.train_data;
    const std::vector<int64_t> rows =
        RowOrder(data, settings_.train.seed, settings_.data.shuffle).take(start, policy_.micro_batch_size);
    batch_.push_back(inputs_.train_batcher->pack(rows));
    job_.training = [sizes = sizes_of(batch_[0])](int64_t /*rows*/) { return sizes; };
  }

  void run(Trial& trial) {
    const Job job = trial.with_gradients ? job_ : without_gradients(job_);
    policy_.recompute = trial.recompute;
    const Estimate plan = estimate(job, policy_);
    trial.planned = plan.device.total();
    const auto loaded = load_trainer(job, plan.policy, inputs_.base.initial_weights(inputs_.model), ranks_);
    Trainer& trainer = *loaded;
    // At a rate of 0 the weights stay as they are, so the second run, which is timed, does the same.
    const auto once = [&] {
      trial.loss = trial.with_gradients ? trainer.step(batch_, {}, 0).loss : trainer.losses(batch_)[0].loss;
    };
    trial.phases = record_phases(trainer, once);
    const Stopwatch watch;
    once();
    trial.seconds = watch.seconds();
    if (trial.with_gradients) compare_gradients(trainer);
  }

  double largest_gradient_difference() const { return largest_difference_; }
  int64_t rows() const { return batch_[0].sequences() / inputs_.train_data->sequences_per_row(); }

 private:
  static RowSizes sizes_of(const PackedBatch& batch) {
    const auto lengths = [](const std::vector<int32_t>& offsets) {
      std::vector<int64_t> each;
      for (size_t end = 1; end < offsets.size(); ++end) each.push_back(offsets[end] - offsets[end - 1]);
      return each;
    };
    return {lengths(batch.encoder.offsets), lengths(batch.decoder.offsets), lengths(batch.label_offsets)};
  }

  /// With those of the first trial.
  void compare_gradients(const Trainer& trainer) {
    gradients_.resize(job_.trainable.size());
    for (ParameterId id = 0; id < gradients_.size(); ++id) {
      if (!job_.trainable[id]) continue;
      std::vector<float> values(inputs_.model.parameters[id].tensor.elements());
      trainer.read(StateCopy::kLive, id, StatePart::gradient(), 0, values);
      if (gradients_[id].empty()) gradients_[id] = values;
      for (size_t index = 0; index < values.size(); ++index) {
        const double difference = std::abs(values[index] - gradients_[id][index]);
        if (difference > largest_difference_ || std::isnan(difference)) largest_difference_ = difference;
      }
    }
  }

  Settings settings_;
  Ranks& ranks_;
  RunInputs inputs_;
  Hardware hardware_;
  Job job_;
  Policy policy_;
  std::vector<PackedBatch> batch_;
  std::vector<std::vector<float>> gradients_;
  double largest_difference_ = 0;
};

std::string name_of(const PhaseMemory& phase) {
  constexpr std::array kNames{"forward", "rebuild", "backward"};
  return phase.visit ? concat(kNames[static_cast<size_t>(phase.visit->phase)], ' ', phase.visit->block) : "end of step";
}

Table to_table(std::span<const Trial> trials) {
  Table table;
  const auto add_row = [&](const std::string& title, const std::function<std::string(const Trial&)>& cell_of) {
    table.push_back({{title}});
    for (const Trial& trial : trials) table.back().push_back({cell_of(trial)});
  };
  add_row("held after block", &Trial::title);
  for (const PhaseMemory& row : trials.front().phases) {
    add_row(name_of(row), [&](const Trial& trial) {
      const auto found = std::ranges::find(trial.phases, name_of(row), name_of);
      return found != trial.phases.end() ? format_bytes(found->bytes.held) : "";
    });
  }
  add_row("measured peak", [](const Trial& trial) { return format_bytes(peak_of(trial.phases)); });
  add_row("planned", [](const Trial& trial) { return format_bytes(trial.planned); });
  add_row("time", [](const Trial& trial) { return format_fixed(trial.seconds * 1e3, 1) + " ms"; });
  return table;
}

}  // namespace

void check_command(Settings settings, bool as_json, Ranks& ranks) {
  const auto [kind, segments] = settings.memory.recompute;
  const bool named = kind != Recompute::kAuto && kind != Recompute::kNone;
  std::array trials{Trial{"no recomputation", {Recompute::kNone}},
                    Trial{"with recomputation", {named ? kind : Recompute::kBlock, segments}},
                    Trial{"no gradients", {Recompute::kNone}, false}};
  Check check(std::move(settings), ranks);
  for (Trial& trial : trials) check.run(trial);
  const double loss_difference = std::abs(trials[0].loss - trials[1].loss);

  if (as_json) {
    Json result{{"rows", check.rows()},
                {"loss_difference", loss_difference},
                {"gradient_difference", check.largest_gradient_difference()}};
    for (const Trial& trial : trials) {
      Json& entry = result[trial.title] = {
          {"peak", peak_of(trial.phases)}, {"planned", trial.planned}, {"seconds", trial.seconds}};
      for (const PhaseMemory& phase : trial.phases) entry["held"][name_of(phase)] = phase.bytes.held;
    }
    std::cout << result.dump(2) << '\n';
  } else {
    std::cout << to_aligned_text(to_table(trials)) << "\nOn " << check.rows()
              << " rows, recomputation changes the loss by " << loss_difference << " and no gradient by more than "
              << check.largest_gradient_difference() << ".\n";
  }
  if (loss_difference != 0 || check.largest_gradient_difference() != 0) {
    throw RunError("recomputation should change nothing; if the loss is finite, please report this with the config");
  }
}

}  // namespace ckpt
