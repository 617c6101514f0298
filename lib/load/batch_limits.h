#pragma once

#include "plan/budgets.h"
#include "plan/estimate.h"

namespace ckpt {

/// As Dataset::sequences_per_row, for rows that have not been read.
inline int64_t sequences_per_row(const DataSettings& data) {
  return data.reads_preferences ? 2 : 1;
}

/// The same bounds, for which a micro-batch size above the batch's just means the whole batch.
BatchBounds within_batch(BatchBounds bounds, const TrainSettings& train);

/// InputError if the job names batches that are too large even to rehearse. Without `has_rows`, its training batches
/// are made of rows at the length limits.
void require_plannable_batches(const Job& job, bool has_rows);

/// Every rank holds all of a step's tokens in host memory. MemoryError if they are many, and more than the budget.
void require_room_for_step(const Job& job, int64_t micro_batch_size, const Budgets& budgets);

}  // namespace ckpt
