#include "train/training_run.h"

#include <algorithm>
#include <fstream>

#include "base/arithmetic.h"
#include "base/log.h"
#include "base/scratch_file.h"
#include "checkpoint/run_weights.h"
#include "config/load.h"
#include "data/chat/chat_writer.h"
#include "device/backend.h"
#include "device/torch_error.h"
#include "export/export_companions.h"
#include "export/run_export.h"
#include "load/batch_limits.h"
#include "load/inference.h"
#include "load/model_loader.h"
#include "plan/plan_text.h"
#include "report/loss_curve.h"
#include "report/run_summary.h"
#include "source/base_check.h"
#include "train/disk_space.h"
#include "train/effect_check.h"
#include "train/reference_pass.h"
#include "train/saved_state.h"
#include "train/stop_signal.h"
#include "train/training_loop.h"

namespace ckpt {
namespace {

const char* name_of(Precision precision) {
  if (precision == Precision::kFp8) return "fp8";
  return precision == Precision::kBf16 ? "bf16" : "fp32";
}

namespace fs = std::filesystem;

/// Thrown on every rank if any meets damage in the checkpoint, so that all go back to an older one together.
class DamageMet : public InputError {
 public:
  DamageMet(fs::path checkpoint, const std::string& fault) : InputError(fault), folder(std::move(checkpoint)) {}
  fs::path folder;
};

/// All that comes before and after the loop.
class TrainingRun {
 public:
  TrainingRun(const RunRequest& request, const KnownDamage& damage, Ranks& ranks)
      : request_(request),
        ranks_(ranks),
        exemption_(std::in_place),
        start_(find_start(request, damage, ranks.channel())),
        settings_(start_.settings),
        inputs_(settings_, ModelSource(settings_, start_.checkpoint ? &*start_.checkpoint : nullptr),
                RunInputs::Purpose::kTraining),
        total_steps_(count_steps(settings_.train, inputs_.train_data->size())),
        record_(start_.checkpoint ? start_.checkpoint->record() : RunRecord{}) {}

  ExitCode run() try {
    ranks_.watch(settings_.train.stall_seconds);
    if (!start_.checkpoint) {
      require_effect(settings_, total_steps_, inputs_.model, inputs_.trainable);
      const auto before = remembered_prompts(inputs_.base, {});
      if (before) check_inherited_prompts(before->data, settings_.data);
    }
    if (start_.checkpoint && is_over(record_, settings_, total_steps_)) {
      refuse_unused_changes(*start_.checkpoint, settings_, inputs_.train_data->fingerprint());
    }
    require_same_rows();
    settle_best();
    if (start_.lock) remove_leftovers(settings_.output_dir);
    if (is_over(record_, settings_, total_steps_)) return finish_again();
    if (request_.stop_after && *request_.stop_after <= record_.step) {
      log::info("the run is at step ", record_.step, " already, so --stop-after leaves nothing to do");
      return ExitCode::kDone;
    }
    if (start_.is_kept_on_cpu) warn_of_unused_gpu();
    ModelLoader loader(inputs_, settings_, ranks_);
    require_room_for_step(loader.job(), loader.plan().policy.micro_batch_size, loader.hardware().budgets);
    const int64_t offloaded_bytes = loader.plan().disk.total() * ranks_of_offload_disk(settings_, ranks_);
    if (ranks_.leads()) require_disk_space(settings_, inputs_, ranks_.size(), offloaded_bytes);
    const bool size_is_recorded = start_.checkpoint && settings_.train.micro_batch_size;
    loader.open_weights();
    log_plan(loader.plan(), loader.hardware(), size_is_recorded);
    const std::unique_ptr<Trainer> trainer = load_state(loader);
    if (!trainer) {
      log::info("stopped while computing the reference log-probabilities; run again to go on");
      return ExitCode::kInterrupted;
    }
    begin_work();

    RunFolder* folder = folder_ ? &*folder_ : nullptr;
    Checkpointer checkpointer(*trainer, inputs_, settings_, ranks_, folder, loader.plan().host.snapshot > 0);
    const fs::path resumed_from = start_.checkpoint ? start_.checkpoint->folder() : fs::path();
    const int64_t first_step = record_.step;
    const TrainingLoop::Ending ending =
        TrainingLoop({settings_, inputs_, *trainer, checkpointer, ranks_, folder, resumed_from}, record_, total_steps_)
            .run(request_.stop_after, resumes_in_place());
    exemption_.emplace();
    if (ranks_.leads() && record_.step > first_step) ReferencePass::remove_progress(settings_);
    if (ending == TrainingLoop::Ending::kFinished) return finish();
    log::info("stopped after step ", record_.step, " of ", total_steps_, "; run again to go on");
    return ending == TrainingLoop::Ending::kInterrupted ? ExitCode::kInterrupted : ExitCode::kDone;
  } catch (const std::exception& error) {
    note_failure(error);
    throw;
  }

 private:
  /// `size_is_recorded`: whether train.micro_batch_size comes from the checkpoint.
  void log_plan(const Estimate& plan, const Hardware& hardware, bool size_is_recorded) const {
    const TrainSettings& train = settings_.train;
    const auto millions = [&](const std::vector<bool>& chosen) {
      return format_fixed(static_cast<double>(inputs_.model.elements(chosen)) / 1e6, 1) + 'M';
    };
    log::info("training ", millions(inputs_.trainable), " of ", millions(std::vector(inputs_.trainable.size(), true)),
              " parameters on ", ranks_.size() > 1 ? concat(ranks_.size(), " ranks of ") : "",
              backend_of(hardware.device).name(), " in ", name_of(train.precision),
              settings_.model.quantize ? " over an NF4 base" : "", ": ", inputs_.train_data->size(), " rows, ",
              total_steps_, " steps of ", train.batch_size);
    log::info("plan: ", describe(plan.policy, ranks_.size()));
    for (const std::string& line : memory_table(plan, hardware.budgets)) log::info("  ", line);
    log_disk_use(plan, settings_);
    const int64_t in_host = plan.host.total() + (hardware.device.is_cpu() ? plan.device.total() : 0);
    if (const int64_t free = host_bytes_for_each(ranks_.launch().local_size); in_host > free) {
      log::warning("the plan takes ", format_bytes(in_host), " of host memory a rank and ", format_bytes(free),
                   " is free, so the system may kill the run; lower the memory budgets, or leave them to \"auto\"");
    }
    if (const int64_t busy = ceil_div(train.batch_size, plan.policy.micro_batch_size); busy < ranks_.size()) {
      log::warning("a step has ", busy, " micro-batches, so ", ranks_.size() - busy,
                   " ranks only hold state; lower "
                   "train.micro_batch_size to use them",
                   size_is_recorded ? ", with --allow-change train.micro_batch_size" : "");
    }
  }

  /// Null if a signal stopped the reference's pass.
  std::unique_ptr<Trainer> load_state(const ModelLoader& loader) {
    const Model& model = inputs_.model;
    const std::optional<Checkpoint>& checkpoint = start_.checkpoint;
    const int threads = reading_threads(ranks_.cores());
    if (checkpoint) {
      read_checkpoint([&] {
        inputs_.train_batcher->read_reference(*checkpoint);
        if (inputs_.eval_batcher) inputs_.eval_batcher->read_reference(*checkpoint);
      });
    }
    ReferencePass reference(inputs_, settings_, record_, total_steps_);
    if (checkpoint && reference.is_needed()) require_starting_weights();

    // A checkpoint holds the trainable weights only.
    std::vector<bool> from_base;
    from_base.reserve(inputs_.trainable.size());
    for (const bool trains : inputs_.trainable) from_base.push_back(!trains || !checkpoint || reference.is_needed());
    const FloatSource base =
        std::ranges::count(from_base, true) > 0 ? inputs_.base.initial_weights(model) : FloatSource();
    record_.frozen_fingerprint =
        frozen_fingerprint(model, inputs_.trainable, base, start_.record(), ranks_.channel(), threads);
    if (!checkpoint) record_.base_fingerprint = base_fingerprint(model, inputs_.base);
    describe_in_record();

    std::unique_ptr<Trainer> trainer = loader.allocate();
    const bool redraws = reference.is_needed() && record_.first_seed;
    load_weights(*trainer, model, from_base, redraws ? inputs_.base.initial_weights(model, *record_.first_seed) : base,
                 ranks_);
    if (reference.is_needed()) {
      begin_work();
      const bool is_whole = reference.run(*trainer, ranks_.channel());
      exemption_.emplace();
      if (!is_whole) return nullptr;
    }
    if (checkpoint) {
      log::info("resuming from ", checkpoint->folder());
      read_checkpoint([&] { load_checkpoint(*trainer, *checkpoint, threads); });
    }
    return trainer;
  }

  /// For a resume that has rows with no reference log-probabilities.
  void require_starting_weights() {
    const std::string fault =
        fault_of_starting_weights(record_, [&] { return base_fingerprint(inputs_.model, inputs_.base); });
    if (fault.empty()) return;
    throw InputError(
        "model.from: this resume has rows that the run has not met, whose reference log-probabilities "
        "need the weights that it began with (",
        fault, "); put those back, or go on with the rows and steps that the run had");
  }

  void read_checkpoint(const std::function<void()>& read) {
    std::string own_fault;
    try {
      read();
    } catch (const ScratchError&) {
      throw;
    } catch (const Error& error) {
      own_fault = error.what();
    }
    for (const std::string& fault : ranks_.channel().all_gather(own_fault)) {
      if (!fault.empty()) throw DamageMet(start_.checkpoint->folder(), fault);
    }
  }

  void describe_in_record() {
    const Tokenizer* tokenizer = inputs_.base.tokenizer();
    ChatFormat& format = settings_.data.chat_format;
    format = data::resolve_chat_format(format, tokenizer);
    if (format.style == ChatStyle::kFile && tokenizer != nullptr) {
      record_.chat_template = data::chat_templates(format, *tokenizer).chat_template;
    }
    if (start_.checkpoint && !record_.first_seed) {
      const int64_t seed = recorded_settings(*start_.checkpoint, {}).train.seed;
      if (seed != settings_.train.seed) record_.first_seed = seed;
    }
    record_.row_context = settings_.data.context;
    record_.settings_json = settings_to_json(settings_);
    record_.model_config_json = inputs_.model.config_json;
    record_.base_commit = inputs_.base.commit();
    record_.data_fingerprint = inputs_.train_data->fingerprint();
    record_.has_conversations = inputs_.train_data->has_conversations();
    record_.row_facts = row_facts(*inputs_.train_data, inputs_.model.inputs);
    // The export will need these files, and a failure to fetch them is better met now.
    if (ranks_.leads()) export_companions(record_, {}, settings_, inputs_.model, inputs_.base, false);
    const std::string shared = record_.settings_json + record_.data_fingerprint + record_.base_fingerprint;
    if (ranks_.channel().broadcast(shared) != shared) {
      throw InputError(
          "this rank's config, model or data differs from rank 0's; start all with the same files, at the same paths");
    }
  }

  /// From here on a signal loses nothing, and a rank that makes no progress is noticed.
  void begin_work() {
    if (!folder_is_ours_) {
      open_folder();
      catch_stop_signals(ranks_.leads());
    }
    exemption_.reset();
  }

  void open_folder() {
    ranks_.channel().together([&] {
      if (!ranks_.leads()) return;
      claim_folder();
      keep_start_copies(inputs_.base.models_to_keep(), settings_);
      folder_.emplace(settings_, start_.checkpoint ? &record_ : nullptr, *start_.lock);
    });
    // Better now than at the first save. Opening it, unlike asking whether it exists, goes past NFS's caches.
    if (!std::ifstream(settings_.output_dir / "config.json")) {
      throw InputError("output_dir: this rank cannot see ", settings_.output_dir,
                       "; put it on a disk that all machines share");
    }
    folder_is_ours_ = true;
  }

  /// Another run may have saved since this one chose its start: if the folder did not exist then, or has no locks.
  void claim_folder() {
    if (!start_.lock) start_.lock = std::make_unique<FolderLock>(settings_.output_dir);
    if (CheckpointFolder(settings_.output_dir).steps() != start_.saved_steps) {
      throw InputError("another run has saved in ", settings_.output_dir,
                       " while this one was starting; run again to go on from there, or choose another output_dir");
    }
    start_.lock->claim();
  }

  ExitCode finish() {
    if (!ranks_.leads()) return ExitCode::kDone;
    folder_->require_still_ours();
    if (record_.step < total_steps_)
      log::info("stopping early: no better evaluation since step ", record_.best.value().step);
    if (!start_.checkpoint || start_.checkpoint->record().step < record_.step) {
      for (const std::string& line : loss_curve(settings_.output_dir)) log::info(line);
    }
    const int64_t step = record_.best ? record_.best->step : record_.step;
    const bool is_resumed_one = start_.checkpoint && start_.checkpoint->record().step == step;
    const Checkpoint checkpoint =
        is_resumed_one ? *start_.checkpoint : Checkpoint(CheckpointFolder(settings_.output_dir).path_of(step));
    // What the run started from may be gone by now, and then its own copy stands in.
    std::optional<ModelSource> from_copy;
    if (start_copy_in(settings_.output_dir)) from_copy.emplace(settings_, &checkpoint);
    export_model(checkpoint, settings_, from_copy ? *from_copy : inputs_.base, settings_.output_dir / "model",
                 {.replace = true});
    folder_->mark_finished(record_.step);
    return ExitCode::kDone;
  }

  /// No step is left, but the run may have been cut off between its last checkpoint and its export.
  ExitCode finish_again() {
    read_checkpoint([&] {
      if (ranks_.leads()) start_.checkpoint.value().verify();
    });
    log::info("this run is finished, at step ", record_.step);
    if (ranks_.channel().minimum(RunFolder::finished_at(settings_.output_dir, record_.step) ? 1 : 0) == 1)
      return ExitCode::kDone;
    open_folder();
    return finish();
  }

  bool resumes_in_place() const {
    std::error_code absent;
    return start_.checkpoint && fs::equivalent(start_.checkpoint->folder(),
                                               CheckpointFolder(settings_.output_dir).path_of(record_.step), absent);
  }

  /// The best so far counts only while it is judged in the same way, and its checkpoint is in the run's folder.
  void settle_best() {
    if (!record_.best) return;
    const bool same_rows = inputs_.eval_data && inputs_.eval_data->fingerprint() == record_.best->data_fingerprint;
    const bool may_change = std::ranges::any_of(request_.allowed_changes, [](const std::string& key) {
      return key == "data.eval" || key == "data.eval_fraction" || key == "data.max_eval_rows";
    });
    if (settings_.eval.best_metric && !same_rows && !may_change) {
      throw InputError(
          "resuming would change the result: the rows of data.eval are not those on which the best model "
          "was judged; restore them, choose a new output_dir, or add --allow-change data.eval");
    }
    const std::vector<SettingChange> changes =
        result_changing_differences(recorded_settings(*start_.checkpoint, {}), settings_);
    const bool judged_alike = std::ranges::none_of(changes, [&](const SettingChange& change) {
      if (change.key == "train.dpo_beta") return settings_.eval.best_metric == BestMetric::kLoss;
      return change.key == "eval.best_metric" || change.key == "eval.num_beams" ||
             change.key == "eval.max_new_tokens" || change.key == "eval.answer_pattern" ||
             change.key == "eval.group_references";
    });
    // A finished run keeps the model that it chose.
    const bool scored_alike = record_.best->used_file_references || settings_.eval.best_metric == BestMetric::kLoss ||
                              is_over(record_, settings_, total_steps_) ||
                              (same_rows && inputs_.evaluator->references_are_plain());
    if (resumes_in_place() && same_rows && judged_alike && scored_alike) return;
    if (settings_.eval.best_metric) log::warning("the search for the best evaluation starts again from this step");
    record_.best.reset();
    record_.evaluation_owed = settings_.eval.best_metric.has_value();
  }

  void require_same_rows() {
    const Dataset& data = *inputs_.train_data;
    if (!start_.checkpoint || record_.data_fingerprint == data.fingerprint()) return;
    if (!request_.allows_other_rows()) {
      throw InputError(
          "resuming would change the result: the rows of data.train, or their tokens, are not those of "
          "the checkpoint; restore them, choose a new output_dir, or add --allow-change data.train. To train this "
          "run's model on other rows from step 0, name the run in model.from");
    }
    // The position may lie past the end of fewer rows.
    if (record_.data_position.index >= data.size()) record_.data_position = {record_.data_position.epoch + 1, 0};
  }

  /// For `ckpt-train report`. On a full disk this fails too, and the first error is the one to show.
  void note_failure(const std::exception& error) const try {
    if (!folder_is_ours_ || dynamic_cast<const FailedElsewhere*>(&error) != nullptr) return;
    if (!start_.lock || start_.lock->is_still_held()) record_failure(settings_.output_dir, as_error(error).what());
  } catch (const RunError&) {
    return;
  }

  const RunRequest& request_;
  Ranks& ranks_;
  std::optional<StallExemption> exemption_;  ///< Outside the loop, one rank may keep the others waiting for any time.
  RunStart start_;
  Settings& settings_;
  RunInputs inputs_;
  int64_t total_steps_;
  RunRecord record_;
  std::optional<RunFolder> folder_;
  bool folder_is_ours_ = false;
};

}  // namespace

ExitCode run_training(const RunRequest& request, Ranks& ranks) {
  for (KnownDamage damage;;) {
    try {
      return TrainingRun(request, damage, ranks).run();
    } catch (const DamageMet& met) {
      damage[met.folder] = met.what();
    }
  }
}

}  // namespace ckpt
