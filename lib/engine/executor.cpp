#include "engine/executor.h"

#include <ATen/ATen.h>

namespace ckpt {

/// What one block keeps from its forward pass to its backward pass.
struct Executor::BlockRun {
  std::vector<at::Tensor> inputs;     ///< Only while it may be replayed.
  std::deque<ops::Product> products;  ///< Under selective recomputation.
  std::optional<ops::Tape> tape;      ///< Once it has been recorded.
  std::vector<ops::Slot> input_slots;
  ops::Slot output_slot;
  at::ScalarType output_type = at::kFloat;
  at::Tensor output_gradient;  ///< Summed over its readers, last first.
};

Executor::Executor(const Model& model, ParameterStore& store, Recompute recompute)
    : model_(model), store_(store), recompute_(recompute), facts_(model.blocks.size()) {
  for (ParameterId id = 0; id < model.parameters.size(); ++id) {
    facts_[model.parameters[id].owner].differentiable |= store.weights()[id].trainable();
  }
  for (BlockId block = 0; block < facts_.size(); ++block) {
    for (const ParameterId id : model.blocks[block].borrowed) {
      facts_[block].differentiable |= store.weights()[id].trainable();
    }
    for (const BlockId input : model.blocks[block].inputs) {
      facts_[block].differentiable |= facts_[input].differentiable;
      ++facts_[input].readers;
      facts_[input].last_reader = block;
    }
  }
}

at::Tensor Executor::evaluate(const DeviceBatch& batch) const {
  std::vector<BlockRun> runs(facts_.size());
  return forward(batch, {}, false, runs);
}

at::Tensor Executor::train(const DeviceBatch& batch, RandomKey key, bool first_micro_batch) {
  std::vector<BlockRun> runs(facts_.size());
  store_.begin_micro_batch();
  at::Tensor loss = forward(batch, key, true, runs);
  runs.back().output_gradient = loss.new_full({}, batch.labels.weight);
  backward(batch, key, first_micro_batch, runs);
  return loss;
}

at::Tensor Executor::forward(const DeviceBatch& batch, RandomKey key, bool training,
                             std::vector<BlockRun>& runs) const {
  std::vector<at::Tensor> outputs(runs.size());
  for (BlockId block = 0; block < runs.size(); ++block) {
    BlockRun& run = runs[block];
    for (const BlockId input : model_.blocks[block].inputs) {
      run.inputs.push_back(facts_[input].last_reader == block ? std::move(outputs[input]) : outputs[input]);
    }
    // The last block's backward pass follows at once, so there is nothing to gain from dropping its tape.
    const bool keep = recompute_ == Recompute::kNone || block + 1 == runs.size();
    const ops::Pass training_pass = keep ? ops::Pass::kRecord : ops::Pass::kForward;
    outputs[block] = run_block(block, training ? training_pass : ops::Pass::kEvaluate, batch, key, run);
    run.output_type = outputs[block].scalar_type();
    if (!training || !facts_[block].differentiable) {
      run = {};
    } else if (keep) {
      run.inputs.clear();
    } else {
      run.tape.reset();
    }
  }
  return outputs.back();
}

void Executor::backward(const DeviceBatch& batch, RandomKey key, bool first_micro_batch, std::vector<BlockRun>& runs) {
  for (; !runs.empty(); runs.pop_back()) {
    const BlockId block = runs.size() - 1;
    if (!facts_[block].differentiable) continue;
    BlockRun& run = runs.back();
    if (!run.tape) run_block(block, ops::Pass::kReplay, batch, key, run);
    ops::Tape& tape = run.tape.value();
    run.inputs.clear();

    store_.begin_backward(block);
    tape.add_gradient(run.output_slot, std::exchange(run.output_gradient, {}).to(run.output_type));
    tape.backward();
    store_.end_backward(block, first_micro_batch);

    for (size_t index = 0; index < run.input_slots.size(); ++index) {
      if (!run.input_slots[index]) continue;
      const BlockId input = model_.blocks[block].inputs[index];
      const at::Tensor gradient = tape.take_gradient(run.input_slots[index]);
      at::Tensor& sum = runs[input].output_gradient;
      if (sum.defined()) {
        sum.add_(gradient);
      } else if (facts_[input].readers > 1) {
        sum = gradient.to(c10::promoteTypes(gradient.scalar_type(), at::kFloat), false, /*copy=*/true);
      } else {
        sum = gradient;
      }
    }
  }
}

at::Tensor Executor::run_block(BlockId block, ops::Pass pass, const DeviceBatch& batch, RandomKey key,
                               BlockRun& run) const {
  const bool selective =
      recompute_ == Recompute::kSelective && (pass == ops::Pass::kForward || pass == ops::Pass::kReplay);
  ops::Tape& tape = run.tape.emplace(pass, key.child(block), selective ? &run.products : nullptr);
  std::vector<ops::Value> inputs;
  run.input_slots.clear();
  for (size_t index = 0; index < run.inputs.size(); ++index) {
    inputs.push_back(tape.make_value(run.inputs[index], facts_[model_.blocks[block].inputs[index]].differentiable));
    run.input_slots.push_back(inputs.back().slot);
  }
  ops::Value output = model_.blocks[block].forward({tape, inputs, store_.weights(), batch});
  run.output_slot = output.slot;
  return std::move(output.data);
}

}  // namespace ckpt
