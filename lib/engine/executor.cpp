#include "engine/executor.h"

#include <ATen/ATen.h>

namespace ckpt {
namespace {

std::vector<bool> trainable_of(std::span<const ops::Weight> weights) {
  std::vector<bool> trainable;
  for (const ops::Weight& weight : weights) trainable.push_back(weight.trainable());
  return trainable;
}

/// What one block holds from its forward pass to its backward pass.
struct BlockRun {
  std::vector<at::Tensor> inputs;     ///< Only while it may be replayed.
  std::deque<ops::Product> products;  ///< Under selective recomputation.
  std::optional<ops::Tape> tape;      ///< Once it has been recorded.
  std::vector<ops::Node> input_nodes;
  ops::Node output_node;
  at::ScalarType output_type = at::kFloat;
  at::Tensor output_gradient;  ///< Summed over its readers, last first.
};

}  // namespace

/// One batch's way through the blocks.
class Executor::Walk {
 public:
  Walk(const Executor& executor, const RoundInput& input, size_t round, bool training)
      : model_(executor.model_),
        blocks_(executor.model_.blocks),
        facts_(executor.schedule_.facts),
        weights_(executor.parameters_.weights_in(round)),
        offload_(executor.offload_),
        batch_(input.batch.value()),
        readout_(input.readout),
        key_(input.key),
        round_(round),
        tile_tokens_(executor.tile_tokens_),
        training_(training),
        in_fp8_(training && executor.trains_in_fp8_),
        runs_(blocks_.size()),
        outputs_(blocks_.size()) {}

  /// `next` is the offloaded input that will be needed after this visit.
  void visit(Visit visit, std::optional<ActivationOffload::Key> next) {
    const auto [block, phase] = visit;
    if (phase == Phase::kForward) {
      forward(block);
      return;
    }
    if (offload_ != nullptr) {
      if (at::Tensor offloaded = offload_->take({block, round_}); offloaded.defined())
        runs_[block].inputs[0] = std::move(offloaded);
      if (next) offload_->prefetch(*next);
    }
    phase == Phase::kRebuild ? rebuild(block) : backward(block);
  }

  at::Tensor result() const { return outputs_.back(); }

 private:
  void forward(BlockId block) {
    BlockRun& run = runs_[block];
    const std::vector<BlockId>& inputs = blocks_[block].inputs;
    for (const BlockId input : inputs) {
      run.inputs.push_back(facts_[input].last_reader == block ? std::move(outputs_[input]) : outputs_[input]);
    }
    const Kept kept = training_ ? facts_[block].kept : Kept::kNothing;
    const ops::Pass training_pass = kept == Kept::kTape ? ops::Pass::kRecord : ops::Pass::kForward;
    outputs_[block] = run_block(block, training_ ? training_pass : ops::Pass::kEvaluate);
    run.output_type = outputs_[block].scalar_type();
    if (kept != Kept::kTape) run.tape.reset();
    if (kept == Kept::kTape || kept == Kept::kNothing) {
      run.inputs.clear();
    } else if (kept == Kept::kSideInputs) {
      run.inputs[0].reset();
    } else if (offload_ != nullptr && !inputs.empty() && facts_[inputs[0]].readers == 1) {
      offload_->put({block, round_}, std::move(run.inputs[0]));
    }
    if (training_ && block + 1 == runs_.size()) run.output_gradient = result().new_ones({});
  }

  void rebuild(BlockId block) {
    runs_[block + 1].inputs[0] = run_block(block, ops::Pass::kForward);
    runs_[block].tape.reset();
  }

  void backward(BlockId block) {
    BlockRun& run = runs_[block];
    if (!run.tape) run_block(block, ops::Pass::kReplay);
    ops::Tape& tape = run.tape.value();
    run.inputs.clear();
    if (run.output_gradient.defined()) {
      tape.add_gradient(run.output_node, std::exchange(run.output_gradient, {}).to(run.output_type));
    }
    tape.backward();
    for (const ParameterId id : facts_[block].overwritten) tape.sink().zero_if_unused(weights_[id]);

    for (size_t index = 0; index < run.input_nodes.size(); ++index) {
      const BlockId input = blocks_[block].inputs[index];
      const at::Tensor gradient = tape.take_gradient(run.input_nodes[index]);
      if (!gradient.defined()) continue;
      at::Tensor& sum = runs_[input].output_gradient;
      if (sum.defined()) {
        sum.add_(gradient);
      } else if (facts_[input].readers > 1) {
        sum = gradient.to(c10::promoteTypes(gradient.scalar_type(), at::kFloat), false, /*copy=*/true);
      } else {
        sum = gradient;
      }
    }
    run.tape.reset();
  }

  /// Runs a block on a new tape, from the inputs that it holds.
  at::Tensor run_block(BlockId block, ops::Pass pass) {
    BlockRun& run = runs_[block];
    const bool selective = training_ && facts_[block].kept == Kept::kProducts;
    ops::Tape& tape = run.tape.emplace(pass, key_.child(block), selective ? &run.products : nullptr);
    if (in_fp8_) tape.use_fp8();
    tape.use_tiles(tile_tokens_);
    std::vector<ops::Value> inputs;
    run.input_nodes.clear();
    for (size_t index = 0; index < run.inputs.size(); ++index) {
      inputs.push_back(tape.make_value(run.inputs[index], facts_[blocks_[block].inputs[index]].differentiable()));
      run.input_nodes.push_back(inputs.back().node);
    }
    const BlockCall call(model_, block, tape, batch_, inputs, weights_);
    ops::Value output = blocks_[block].forward(call);
    if (block + 1 == blocks_.size()) output = readout_(call, output);
    run.output_node = output.node;
    return std::move(output.data);
  }

  const Model& model_;
  const std::vector<Block>& blocks_;
  const std::vector<BlockFacts>& facts_;
  std::span<const ops::Weight> weights_;
  ActivationOffload* offload_;
  const DeviceBatch& batch_;
  const Readout& readout_;
  RandomKey key_;
  size_t round_;
  int64_t tile_tokens_;
  bool training_;
  bool in_fp8_;
  std::vector<BlockRun> runs_;
  std::vector<at::Tensor> outputs_;  ///< Each until its last reader has it.
};

Executor::Executor(const Model& model, BlockParameters& parameters, const RecomputePolicy& policy,
                   ActivationOffload* offload)
    : model_(model),
      parameters_(parameters),
      offload_(offload),
      schedule_(model, trainable_of(parameters.weights_in(0)), policy) {}

std::vector<at::Tensor> Executor::walk(std::span<const RoundInput> wave, bool training) {
  // Only the last rounds of a wave can lack a batch.
  std::vector<Walk> walks;
  walks.reserve(wave.size());
  for (const RoundInput& input : wave) {
    if (input.batch) walks.emplace_back(*this, input, walks.size(), training);
  }
  for (std::span<const Visit> upcoming = schedule_.visits(training); !upcoming.empty();) {
    parameters_.fetch(upcoming);
    // A round makes both its visits to the last block before the next round, so that one's logits and gradients of the
    // head are dealt with before the next are made.
    const BlockId block = upcoming.front().block;
    const std::span<const Visit> visits = upcoming.first(upcoming.size() > 1 && upcoming[1].block == block ? 2 : 1);
    upcoming = upcoming.subspan(visits.size());
    for (size_t round = 0; round < wave.size(); ++round) {
      std::optional<ActivationOffload::Key> next;
      if (!upcoming.empty()) next = {upcoming.front().block, 0};
      if (round + 1 < walks.size()) next = {block, round + 1};
      for (const Visit& visit : visits) {
        if (visit.phase == Phase::kBackward) parameters_.begin_backward(block, round);
        if (round < walks.size()) walks[round].visit(visit, next);
        if (visit.phase == Phase::kBackward) parameters_.end_backward(block, round);
        note_progress_();
        if (observer_ && round + 1 == wave.size()) observer_(visit);
      }
    }
  }
  std::vector<at::Tensor> results(wave.size());
  std::ranges::transform(walks, results.begin(), &Walk::result);
  return results;
}

}  // namespace ckpt
