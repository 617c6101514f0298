#include "train/saved_state.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <future>

#include "base/durable_file.h"
#include "base/error.h"
#include "base/hash.h"

namespace ckpt {
namespace {

constexpr std::array kParts{StatePart::kWeights, StatePart::kFirstMoment, StatePart::kSecondMoment};

std::string stored_name(const Parameter& parameter, StatePart part) {
  constexpr std::array kPrefixes{"weights/", "first_moment/", "second_moment/"};
  return kPrefixes[static_cast<size_t>(part)] + parameter.tensor.name;
}

void load_part(Trainer& trainer, const Model& model, const std::vector<bool>& chosen, StatePart part,
               const FloatSource& source, int threads) {
  for_each_piece(
      model, [&](ParameterId id) { return chosen[id] ? trainer.owned(id) : ElementRange{}; }, source,
      [&](ParameterId id, int64_t first, std::span<const float> piece) { trainer.write(id, part, first, piece); },
      threads);
}

}  // namespace

int reading_threads(int cores) {
  constexpr int kEnoughForAnyDisk = 8;
  return std::min(cores, kEnoughForAnyDisk);
}

void for_each_piece(const Model& model, const std::function<ElementRange(ParameterId)>& wanted,
                    const FloatSource& source,
                    const std::function<void(ParameterId, int64_t, std::span<const float>)>& take, int threads) {
  std::vector<std::pair<ParameterId, ElementRange>> pieces;
  for (ParameterId id = 0; id < model.parameters.size(); ++id) {
    const auto [first, count] = wanted(id);
    for (int64_t done = 0; done < count; done += kPieceElements) {
      pieces.emplace_back(id, ElementRange{first + done, std::min(kPieceElements, count - done)});
    }
  }
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    const auto buffer = std::make_unique_for_overwrite<float[]>(kPieceElements);
    try {
      for (size_t index = next++; index < pieces.size(); index = next++) {
        const auto [id, range] = pieces[index];
        const std::span piece(buffer.get(), range.count);
        source(id, range.first, piece);
        take(id, range.first, piece);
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

FloatSource stored_part(const Checkpoint& checkpoint, const Model& model, StatePart part) {
  return [checkpoint, parameters = model.parameters, part](ParameterId id, int64_t first, std::span<float> out) {
    const std::string name = stored_name(parameters[id], part);
    const TensorSpec* stored = checkpoint.find(name);
    if (stored == nullptr || stored->shape != parameters[id].tensor.shape) {
      throw InputError(checkpoint.folder(), " has no tensor ", name, " that fits its model; use another checkpoint");
    }
    checkpoint.read(name, first, out);
  };
}

void load_weights(Trainer& trainer, const Model& model, const std::vector<bool>& chosen, const FloatSource& source,
                  int threads) {
  load_part(trainer, model, chosen, StatePart::kWeights, source, threads);
}

void load_checkpoint(Trainer& trainer, const Model& model, const std::vector<bool>& trainable,
                     const Checkpoint& checkpoint, int threads) {
  for (const StatePart part : kParts)
    load_part(trainer, model, trainable, part, stored_part(checkpoint, model, part), threads);
}

SaveRequest request_save(const Trainer& trainer, StateCopy copy, const Model& model, const std::vector<bool>& trainable,
                         const RunRecord& record, const Settings& settings) {
  SaveRequest request;
  request.record = record;
  request.keep = settings.checkpoint.keep;
  std::vector<std::pair<ParameterId, StatePart>> contents;
  for (const StatePart part : kParts) {
    const bool narrow = part != StatePart::kWeights && settings.optimizer.state_precision == StatePrecision::kBf16;
    for (ParameterId id = 0; id < trainable.size(); ++id) {
      if (!trainable[id]) continue;
      const auto [first, count] = trainer.owned(id);
      if (count > 0) (narrow ? request.bf16_ranges : request.fp32_ranges).push_back({contents.size(), first, count});
      request.tensors.push_back({stored_name(model.parameters[id], part), model.parameters[id].tensor.shape});
      contents.emplace_back(id, part);
    }
  }
  request.source = [&trainer, copy, contents](size_t tensor, int64_t first, std::span<float> out) {
    trainer.read(copy, contents[tensor].first, contents[tensor].second, first, out);
  };
  return request;
}

int64_t count_elements(const Model& model, const std::vector<bool>& chosen) {
  int64_t elements = 0;
  for (ParameterId id = 0; id < chosen.size(); ++id)
    elements += chosen[id] ? model.parameters[id].tensor.elements() : 0;
  return elements;
}

int64_t checkpoint_bytes(const Model& model, const std::vector<bool>& trainable, const Settings& settings) {
  return count_elements(model, trainable) * (settings.optimizer.state_precision == StatePrecision::kBf16 ? 8 : 12);
}

std::string frozen_fingerprint(const Model& model, const std::vector<bool>& trainable, const FloatSource& base,
                               const RunRecord* record, Channel& ranks, int threads) {
  if (std::ranges::count(trainable, false) == 0) return "";
  // The pieces' hashes are added, so it does not matter who reads which, or when.
  std::atomic<uint64_t> own_sum = 0;
  const auto wanted = [&](ParameterId id) {
    const bool own = !trainable[id] && static_cast<int>(id % ranks.size()) == ranks.rank();
    return ElementRange{0, own ? model.parameters[id].tensor.elements() : 0};
  };
  const auto add = [&](ParameterId id, int64_t first, std::span<const float> piece) {
    const std::string placed =
        concat(model.parameters[id].tensor.name, '@', first, ' ', hash_hex(std::as_bytes(piece)));
    own_sum += std::stoull(hash_hex(bytes_of(placed)), nullptr, 16);
  };
  for_each_piece(model, wanted, base, add, threads);
  uint64_t sum = 0;
  for (const std::string& of_rank : ranks.all_gather(std::to_string(own_sum))) sum += std::stoull(of_rank);
  std::string fingerprint = concat(std::hex, sum);
  if (record != nullptr && record->frozen_fingerprint != fingerprint) {
    throw InputError(
        "model.from: the frozen weights are not those that this run began with, and checkpoints do not "
        "hold them; put the original base model back, or name it with --set model.from=FOLDER");
  }
  return fingerprint;
}

}  // namespace ckpt
