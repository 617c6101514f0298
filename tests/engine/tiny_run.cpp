#include "engine/tiny_run.h"

#include "models/family.h"
#include "models/initial_weights.h"
#include "objectives/objective.h"
#include "optim/optimizer.h"

namespace ckpt::testing {
namespace {

Model describe(const char* architecture) {
  ModelRequest request{{architecture, "the test"}};
  return describe_model(request);
}

}  // namespace

TinyRun::TinyRun(const char* architecture, c10::Device device, at::ScalarType type, const Policy& policy,
                 const std::vector<std::string>& frozen, int64_t tile_tokens)
    : model_(describe(architecture)),
      wave_rounds_(static_cast<int>(policy.wave_rounds)),
      alone_({}, nullptr, device, activity_),
      store_(model_, alone_,
             {.compute_type = type,
              .trainable = trainable_parameters(model_, frozen),
              .optimizer = make_optimizer({})->state(),
              .accumulates = true,
              .offload = policy.offload,
              .keep_gathered = !offloads_weights(policy.offload),
              .wave_rounds = policy.wave_rounds,
              .disk = {std::filesystem::temp_directory_path(), policy.host_state_bytes}}),
      offload_(device, 1 << 20),
      executor_(model_, store_, policy.recompute, policy.offload_activations ? &offload_ : nullptr) {
  executor_.use_tiles(tile_tokens);
  const FloatSource source = random_weights(model_, 0);
  for (ParameterId id = 0; id < model_.parameters.size(); ++id) {
    std::vector<float> values(model_.parameters[id].tensor.elements());
    source(id, 0, values);
    store_.write(id, StatePart::weights(), 0, values);
  }
}

at::Tensor TinyRun::step(int64_t number) {
  PackedBatch batch{{}, {{0, 9, 4, 9, 0, 52, 7}, {0, 4, 7}}, {0, 1, 2, 5}, {9, 4, 9, 7}};
  if (model_.inputs.encoder_decoder) batch.encoder = {{3, 1, 4, 1, 5, 9, 2, 6}, {0, 3, 8}};
  const RandomKey key = RandomKey::root(0, RandomPurpose::kDropout).child(number);
  const Readout loss = [&](const BlockCall& call, const ops::Value& hidden) {
    return make_objective({})->loss({call.tape, hidden, model_.head(call), call.batch.labels, batch, 1.0 / 8});
  };
  constexpr int kRounds = 3;
  for (int first = 0; first < kRounds; first += wave_rounds_) {
    const int last = std::min(first + wave_rounds_, kRounds) - 1;
    std::vector<Round> rounds;
    std::vector<RoundInput> wave;
    for (int index = first; index <= last; ++index) {
      rounds.push_back({1, index == 0, index == kRounds - 1, index == first, index == last});
      ++batch.decoder.ids.front();
      wave.push_back({upload(batch, store_.device()), loss, key.child(index)});
    }
    store_.begin_wave(rounds);
    executor_.train(wave);
    store_.end_wave();
  }
  at::Tensor norm = store_.gradient_norm();
  make_optimizer({})->update(store_, norm, number, 1e-2);
  return norm;
}

}  // namespace ckpt::testing
