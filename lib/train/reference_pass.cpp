#include "train/reference_pass.h"

#include "base/log.h"
#include "base/stopwatch.h"
#include "checkpoint/run_weights.h"

namespace ckpt {
namespace {

/// The micro-batches in which training will first meet each row that lacks its reference. So a short run pays only for
/// its own rows, and until the weights move, a row gets from the model the very bits that it got from the reference.
RowBatches first_meetings(const Batcher& batcher, const Dataset& data, const Settings& settings, DataPosition position,
                          int64_t steps) {
  // A mixture may never draw some rows. After so many times all its rows, the rest are taken in file order.
  constexpr int64_t kMostPasses = 16;
  const int64_t size = settings.train.micro_batch_size.value();
  std::vector<bool> lacks(data.size());
  int64_t lacking = 0;
  for (int64_t row = 0; row < data.size(); ++row) {
    lacks[row] = batcher.lacks_reference(row);
    lacking += lacks[row] ? 1 : 0;
  }

  RowBatches batches;
  const auto add_if_new = [&](const std::vector<int64_t>& rows) {
    const int64_t before = lacking;
    for (const int64_t row : rows) {
      lacking -= lacks[row] ? 1 : 0;
      lacks[row] = false;
    }
    if (lacking < before) batches.push_back(rows);
  };
  const RowOrder order(data, settings.train.seed, settings.data.shuffle);
  for (int64_t drawn = 0; steps > 0 && lacking > 0; --steps) {
    if (drawn > kMostPasses * data.size()) {
      for (const std::vector<int64_t>& rows : batcher.lacking_batches(size)) add_if_new(rows);
      break;
    }
    const std::vector<int64_t> of_step = order.take(position, settings.train.batch_size);
    for (const std::vector<int64_t>& rows : split_batch(of_step, size)) add_if_new(rows);
    drawn += std::ssize(of_step);
  }
  return batches;
}

}  // namespace

void load_references(RunInputs& inputs, const Checkpoint& checkpoint) {
  for (std::optional<Batcher>* batcher : {&inputs.train_batcher, &inputs.eval_batcher}) {
    if (!*batcher || !(*batcher)->needs_reference()) continue;
    const TensorSpec spec = (*batcher)->reference_spec();
    if (checkpoint.find(spec.name) != nullptr) read_stored(checkpoint, spec, 0, (*batcher)->reference());
  }
}

ReferencePass::ReferencePass(RunInputs& inputs, const Settings& settings, const RunRecord& record, int64_t total_steps)
    : inputs_(inputs) {
  if (!inputs.train_batcher->needs_reference()) return;
  of_training_ = first_meetings(*inputs.train_batcher, *inputs.train_data, settings, record.data_position,
                                total_steps - record.step);
  if (inputs.eval_batcher) of_evaluation_ = inputs.eval_batcher->lacking_batches(*settings.train.micro_batch_size);
}

void ReferencePass::run(Trainer& trainer, Channel& ranks) {
  log::info("computing the reference log-probabilities of ", of_training_.size() + of_evaluation_.size(),
            " micro-batches, with the weights that the run begins with");
  const Stopwatch watch;
  inputs_.train_batcher->compute_reference(of_training_, trainer, ranks);
  if (inputs_.eval_batcher) inputs_.eval_batcher->compute_reference(of_evaluation_, trainer, ranks);
  log::info("that took ", format_duration(watch.seconds()), "; every checkpoint keeps them");
}

}  // namespace ckpt
