#include "data/cache/overlap.h"

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "base/hash.h"
#include "base/text.h"
#include "data/cache/checked_text.h"
#include "data/cache/token_cache.h"

namespace ckpt::data {
namespace {

uint64_t hash_of(const Example& example) {
  return hash_number(std::as_bytes(example.input_ids)) * 31 + hash_number(std::as_bytes(example.labels));
}

uint64_t hash_of(const Dataset& dataset, int64_t row) {
  const uint64_t first = hash_of(dataset[row]);
  return dataset.sequences_per_row() == 1 ? first : first * 31 * 31 + hash_of(dataset.rejected(row));
}

}  // namespace

std::vector<int64_t> find_shared_rows(const Dataset& train, const Dataset& eval) {
  std::unordered_map<uint64_t, std::vector<int64_t>> unseen;
  for (int64_t row = 0; row < eval.size(); ++row) unseen[hash_of(eval, row)].push_back(row);
  std::vector<int64_t> shared;
  for (int64_t row = 0; row < train.size() && !unseen.empty(); ++row) {
    if (const auto seen = unseen.extract(hash_of(train, row)))
      std::ranges::copy(seen.mapped(), std::back_inserter(shared));
  }
  std::ranges::sort(shared);
  return shared;
}

std::vector<int64_t> cached_shared_rows(const Dataset& train, const Dataset& eval) {
  const std::string name = concat("shared-", train.fingerprint(), '-', eval.fingerprint());
  const std::filesystem::path memo = token_cache_folder() / name;
  // A memo that another process is still writing looks damaged, so that gets no warning. Both write the same bytes.
  if (const auto known = checked_text(name, concat(std::ifstream(memo).rdbuf()))) return nlohmann::json::parse(*known);
  std::vector<int64_t> shared = find_shared_rows(train, eval);
  std::ofstream(memo) << with_checksum(name, nlohmann::json(shared).dump());
  return shared;
}

}  // namespace ckpt::data
