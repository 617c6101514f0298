#include "engine/block_schedule.h"

namespace ckpt {
namespace {

std::vector<BlockFacts> find_facts(const Model& model, const std::vector<bool>& trainable,
                                   const RecomputePolicy& policy) {
  std::vector<bool> differentiable(model.blocks.size());
  std::vector<BlockFacts> facts(model.blocks.size());
  for (ParameterId id = 0; id < trainable.size(); ++id) {
    if (!trainable[id]) continue;
    const Parameter& parameter = model.parameters[id];
    differentiable[parameter.owner] = true;
    if (parameter.role != Role::kTable) facts[parameter.owner].overwritten.push_back(id);
  }
  for (BlockId block = 0; block < facts.size(); ++block) {
    for (const ParameterId id : model.blocks[block].borrowed)
      differentiable[block] = differentiable[block] || trainable[id];
    for (const BlockId input : model.blocks[block].inputs) {
      differentiable[block] = differentiable[block] || differentiable[input];
      ++facts[input].readers;
      facts[input].last_reader = block;
    }
    if (!differentiable[block]) continue;
    // The last block's backward pass follows at once, so there is never a gain from dropping its tape.
    const bool keeps_tape = policy.kind == Recompute::kNone || block + 1 + policy.kept_blocks >= facts.size();
    const Kept recomputed = policy.kind == Recompute::kSelective ? Kept::kProducts : Kept::kInputs;
    facts[block].kept = keeps_tape ? Kept::kTape : recomputed;
  }
  return facts;
}

/// A chain is a run of recomputed blocks of which each alone reads the one before, such as a stack of layers.
void cut_chains(const Model& model, size_t segments, std::vector<BlockFacts>& facts) {
  const auto continues_chain = [&](BlockId block) {
    const std::vector<BlockId>& inputs = model.blocks[block].inputs;
    return facts[block].kept == Kept::kInputs && !inputs.empty() && inputs[0] + 1 == block &&
           facts[block - 1].kept == Kept::kInputs && facts[block - 1].readers == 1;
  };
  for (BlockId first = 0, end = 1; first < facts.size(); first = end++) {
    while (end < facts.size() && continues_chain(end)) ++end;
    for (size_t index = 1; first + index < end; ++index) {
      const bool same_segment = index * segments / (end - first) == (index - 1) * segments / (end - first);
      if (same_segment) facts[first + index].kept = Kept::kSideInputs;
    }
  }
}

}  // namespace

BlockSchedule::BlockSchedule(const Model& model, const std::vector<bool>& trainable, const RecomputePolicy& policy)
    : facts(find_facts(model, trainable, policy)) {
  if (policy.kind == Recompute::kSegments) cut_chains(model, policy.segments, facts);
  for (BlockId block = 0; block < facts.size(); ++block) all_visits.push_back({block, Phase::kForward});
  for (BlockId block = facts.size(); block-- > 0;) {
    if (facts[block].kept == Kept::kSideInputs && facts[block + 1].kept != Kept::kSideInputs) {
      BlockId first = block;
      while (facts[first].kept == Kept::kSideInputs) --first;
      for (; first < block; ++first) all_visits.push_back({first, Phase::kRebuild});
    }
    if (facts[block].differentiable()) all_visits.push_back({block, Phase::kBackward});
  }
}

}  // namespace ckpt
