#include "train/reference_pass.h"

#include <algorithm>
#include <cstring>

#include "base/durable_file.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/stall_exemption.h"
#include "base/stopwatch.h"
#include "train/stop_signal.h"

namespace ckpt {
namespace {

/// It holds a checksum, and then each batcher's values as they are in memory.
std::filesystem::path progress_file(const Settings& settings) {
  return settings.output_dir / "reference.partial";
}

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

ReferencePass::ReferencePass(RunInputs& inputs, const Settings& settings, const RunRecord& record, int64_t total_steps)
    : settings_(settings), record_(record) {
  Batcher& training = inputs.train_batcher.value();
  if (!training.needs_reference()) return;
  parts_.push_back({&training, first_meetings(training, *inputs.train_data, settings, record.data_position,
                                              total_steps - record.step)});
  if (inputs.eval_batcher) {
    parts_.push_back({&*inputs.eval_batcher, inputs.eval_batcher->lacking_batches(*settings.train.micro_batch_size)});
  }
}

bool ReferencePass::is_needed() const {
  return batch_count() > 0;
}

bool ReferencePass::run(Trainer& trainer, Channel& ranks) {
  const size_t all = batch_count();
  take_up_progress(ranks);
  log::info("computing the reference log-probabilities of ", batch_count(),
            batch_count() < all ? concat(" more of ", all) : "",
            " micro-batches, with the weights that the run begins with");
  const Stopwatch watch;
  Stopwatch since_save;
  const auto between_batches = [&] {
    if (ranks.leads() && since_save.seconds() >= settings_.checkpoint.every_minutes * 60) {
      save_progress();
      since_save = {};
    }
    return stop_requested();
  };
  const bool is_whole = std::ranges::all_of(parts_, [&](const Part& part) {
    return part.batcher->compute_reference(part.batches, trainer, ranks, between_batches);
  });
  ranks.together([&] {
    if (ranks.leads()) save_progress();
  });
  if (is_whole) log::info("that took ", format_duration(watch.seconds()), "; every checkpoint keeps them");
  return is_whole;
}

void ReferencePass::remove_progress(const Settings& settings) {
  remove_tree(progress_file(settings));
}

size_t ReferencePass::batch_count() const {
  size_t count = 0;
  for (const Part& part : parts_) count += part.batches.size();
  return count;
}

/// It also covers all that the values' bits depend on, so the file of another config, model or data set never fits.
std::string ReferencePass::checksum_of(std::string_view values) const {
  Hasher hasher;
  hasher.add(bytes_of(concat(record_.settings_json, record_.base_fingerprint, record_.step)));
  for (const Part& part : parts_) hasher.add(bytes_of(part.batcher->reference_spec().name));
  hasher.add(bytes_of(values));
  return hasher.hex();
}

void ReferencePass::save_progress() const {
  const StallExemption writing;
  std::string values;
  for (const Part& part : parts_) {
    const std::span<const float> reference = part.batcher->reference();
    values.append(reinterpret_cast<const char*>(reference.data()), reference.size_bytes());
  }
  write_file_atomically(progress_file(settings_), checksum_of(values) + values);
}

void ReferencePass::take_up_progress(Channel& ranks) {
  const std::filesystem::path path = progress_file(settings_);
  std::string file;
  ranks.together([&] {
    if (!std::filesystem::exists(path)) return;
    const InputFile input(path);
    file = input.read_string(0, input.size());
  });
  std::string_view values = std::string_view(file).substr(std::min(kHashDigits, file.size()));
  const std::string checksum = checksum_of(values);
  // A shared disk may show the ranks different versions of the file.
  const bool is_leaders = ranks.broadcast(checksum) == checksum;
  if (ranks.minimum(is_leaders && file.starts_with(checksum) ? 1 : 0) == 0) {
    if (!file.empty()) log::info(path, " is damaged, or of other settings, rows or weights, so the pass starts again");
    return;
  }
  for (Part& part : parts_) {
    const std::span<float> reference = part.batcher->reference();
    std::memcpy(reference.data(), values.data(), reference.size_bytes());
    values.remove_prefix(reference.size_bytes());
    std::erase_if(part.batches, [&](const std::vector<int64_t>& rows) {
      return std::ranges::none_of(rows, [&](int64_t row) { return part.batcher->lacks_reference(row); });
    });
  }
}

}  // namespace ckpt
