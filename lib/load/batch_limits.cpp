#include "load/batch_limits.h"

#include <numeric>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/limits.h"

namespace ckpt {
namespace {

int64_t sum(const std::vector<int64_t>& sizes) {
  return std::reduce(sizes.begin(), sizes.end());
}

/// "auto" picks one row or a few thousand tokens, so only a size that is given can add to the longest row.
void require_micro_batch(const Job& job, const BatchBounds& bounds, const char* rows) {
  const RowSizes sizes = bounds(job.settings.train.micro_batch_size.value_or(1));
  const int64_t tokens = sum(sizes.encoder) + sum(sizes.decoder);
  if (tokens <= limits::kMostTokensAtOnce) return;
  const int64_t count = std::ssize(sizes.decoder) / sequences_per_row(job.settings.data);
  throw InputError(
      "a micro-batch of ", count, ' ', rows, " can hold ", tokens, " tokens, over the limit of ",
      limits::kMostTokensAtOnce, "; lower ", count > 1 ? "train.micro_batch_size, or " : "",
      job.model->inputs.encoder_decoder ? "data.max_source_length or data.max_target_length" : "data.max_length");
}

}  // namespace

BatchBounds within_batch(BatchBounds bounds, const TrainSettings& train) {
  return [all = std::move(bounds), most = train.batch_size](int64_t rows) { return all(std::min(rows, most)); };
}

void require_plannable_batches(const Job& job, bool has_rows) {
  const int64_t batch_size = job.settings.train.batch_size;
  if (job.training && !has_rows && batch_size > limits::kMostBatchRows) {
    throw InputError("train.batch_size is ", batch_size, ", over the limit of ", limits::kMostBatchRows,
                     " for a plan without data; lower it, or set data.train");
  }
  if (job.training) require_micro_batch(job, job.training, "training row(s)");
  if (job.evaluation) require_micro_batch(job, job.evaluation, "evaluation row(s)");
}

void require_room_for_step(const Job& job, int64_t micro_batch_size, const Budgets& budgets) {
  // Up to this, a step is part of what the program itself needs, which no budget covers.
  constexpr int64_t kAlwaysAllowed = int64_t{256} << 20;
  constexpr int64_t kBytesOfRow = 16;
  constexpr int64_t kBytesOfMicroBatch = 320;
  const RowSizes sizes = job.training(job.settings.train.batch_size);
  const int64_t rows = std::ssize(sizes.decoder) / sequences_per_row(job.settings.data);
  const int64_t numbers = sum(sizes.encoder) + sum(sizes.decoder) + 2 * sum(sizes.labels);
  const int64_t bytes =
      numbers * int64_t{sizeof(int32_t)} + rows * kBytesOfRow + ceil_div(rows, micro_batch_size) * kBytesOfMicroBatch;
  if (bytes <= std::max(kAlwaysAllowed, budgets.host)) return;
  throw MemoryError("the ", rows, " rows of one step take up to ", format_bytes(bytes), " of host memory a rank, and ",
                    "memory.host_budget is ", format_bytes(budgets.host), "; lower train.batch_size");
}

}  // namespace ckpt
