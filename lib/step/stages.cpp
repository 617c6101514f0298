#include "step/stages.h"

#include <numeric>

namespace ckpt {

Stage::Stage(const Model& model, int rank, int ranks)
    : runs(model.blocks.size()), is_sent(model.blocks.size()), holds(model.parameters.size()) {
  std::vector<int64_t> sizes(model.blocks.size());
  for (const Parameter& parameter : model.parameters) sizes[parameter.owner] += parameter.tensor.elements();
  for (const ParameterId id : model.blocks.back().borrowed) {
    if (model.parameters[id].owner + 1 != sizes.size()) sizes.back() += model.parameters[id].tensor.elements();
  }
  const int64_t total = std::reduce(sizes.begin(), sizes.end());
  int64_t before = 0;
  for (const int64_t size : sizes) {
    rank_of.push_back(static_cast<int>((before + size / 2) * ranks / (total + 1)));
    before += size;
  }

  for (BlockId block = 0; block < sizes.size(); ++block) {
    for (const BlockId input : model.blocks[block].inputs) {
      if (rank_of[block] == rank) runs[block] = true;
      if (model.blocks[input].inputs.empty()) {
        if (rank_of[block] == rank) runs[input] = true;
      } else if (rank_of[input] != rank_of[block]) {
        is_sent[input] = true;
      }
    }
  }
  for (ParameterId id = 0; id < holds.size(); ++id) holds[id] = runs[model.parameters[id].owner];
  for (BlockId block = 0; block < sizes.size(); ++block) {
    for (const ParameterId id : model.blocks[block].borrowed) holds[id] = holds[id] || runs[block];
  }
}

}  // namespace ckpt
