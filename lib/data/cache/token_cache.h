#pragma once

#include <filesystem>

#include "data/cache/tokenize_job.h"

namespace ckpt::data {

/// $CKPT_TOKEN_CACHE, or else ckpt-train/tokens in the user's cache folder.
std::filesystem::path token_cache_folder();

/// Maps the job's table from the cache. If it is not there, one process writes it while any others wait.
///
/// Damage that is found, now or by any later read, is repaired with a warning by tokenising the files again. So the
/// job's tokenizer must outlive the table, and a read is a RunError if by then the files have changed.
std::shared_ptr<const TokenTable> cached_table(const TokenizeJob& job);

}  // namespace ckpt::data
