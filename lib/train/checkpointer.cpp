#include "train/checkpointer.h"

#include "base/log.h"
#include "base/stopwatch.h"
#include "train/saved_state.h"

namespace ckpt {

Checkpointer::Checkpointer(Trainer& trainer, const RunInputs& inputs, const Settings& settings, Ranks& ranks,
                           RunFolder* folder, bool has_room_for_snapshot)
    : trainer_(trainer),
      inputs_(inputs),
      settings_(settings),
      ranks_(ranks),
      folder_(folder),
      has_room_for_snapshot_(has_room_for_snapshot) {}

Checkpointer::~Checkpointer() {
  try {
    finish();
  } catch (const std::exception& error) {
    log::warning("the last save failed too: ", error.what());
  }
}

void Checkpointer::get_ready() {
  if (has_room_for_snapshot_ && !reserved_.valid())
    reserved_ = std::async(std::launch::async, [this] { trainer_.reserve_snapshot(); });
}

void Checkpointer::start(const RunRecord& record, AfterSave next) {
  finish();
  const bool training_goes_on = next == AfterSave::kTrainOn;
  const StateCopy copy = has_room_for_snapshot_ && training_goes_on ? StateCopy::kSnapshot : StateCopy::kLive;
  if (copy == StateCopy::kSnapshot) {
    get_ready();
    copied_ = std::async(std::launch::async, [this, reserved = reserved_] {
      reserved.get();
      trainer_.take_snapshot();
    });
  }
  written_ = std::async(std::launch::async, [=, this, copied = copied_] {
    const Stopwatch watch;
    Channel& writers = ranks_.writer_channel();
    writers.together([&] {
      if (folder_ != nullptr) folder_->sync();
      if (copied.valid()) copied.get();
    });
    const auto references = ranks_.leads() ? inputs_.references() : std::vector<const Batcher*>();
    SaveRequest request = request_save(trainer_, copy, references, record, settings_);
    if (next == AfterSave::kFail || record.skipped_in_a_row > 0) request.keep = record.step;
    request.before_commit = [this] { folder_->require_still_ours(); };
    // Filling the page cache would take the cores that a CPU trains on. Otherwise it speeds up an export or a
    // resume.
    if (training_goes_on && trainer_.device().is_cpu()) request.cache = PageCache::kPassedBy;
    const std::filesystem::path saved = CheckpointFolder(settings_.output_dir).save(request, writers);
    last_save_seconds_ = watch.seconds();
    log::info("saved ", saved, " in ", format_duration(watch.seconds()));
  });
}

void Checkpointer::release_state() {
  if (!copied_.valid()) {
    finish();
    return;
  }
  const StallExemption saving;
  copied_.wait();
}

void Checkpointer::check() {
  if (written_.valid() && written_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) finish();
}

void Checkpointer::finish() {
  if (!written_.valid()) return;
  const StallExemption saving;
  copied_ = {};
  written_.get();
}

}  // namespace ckpt
