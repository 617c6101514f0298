#include "weights/piece_reader.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <memory>

namespace ckpt {

int reading_threads(int cores) {
  constexpr int kEnoughForAnyDisk = 8;
  return std::min(cores, kEnoughForAnyDisk);
}

void for_each_piece(std::span<const TensorRange> ranges, const FloatSource& source, const FloatSink& take,
                    int threads) {
  std::vector<TensorRange> pieces;
  for (const auto [tensor, first, count] : ranges) {
    for (int64_t done = 0; done < count; done += kPieceElements) {
      pieces.push_back({tensor, first + done, std::min(kPieceElements, count - done)});
    }
  }
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    const auto buffer = std::make_unique_for_overwrite<float[]>(kPieceElements);
    try {
      for (size_t index = next++; index < pieces.size(); index = next++) {
        const auto [tensor, first, count] = pieces[index];
        const std::span piece(buffer.get(), count);
        source(tensor, first, piece);
        take(tensor, first, piece);
      }
    } catch (...) {
      next = pieces.size();
      throw;
    }
  };
  std::vector<std::future<void>> helpers;
  for (int thread = 1; thread < threads; ++thread) helpers.push_back(std::async(std::launch::async, work));
  work();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace ckpt
