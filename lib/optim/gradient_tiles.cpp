#include "optim/gradient_tiles.h"

#include <ATen/ATen.h>

namespace ckpt {

TiledMatrix::TiledMatrix(const ParameterStore& store, ParameterId parameter, int64_t tile_elements)
    : id(parameter), offset(store.layout().placements[parameter].value().offset) {
  // Each tile gives a sum for each column, and those must stay small beside the matrix.
  constexpr int64_t kFewestTileRows = 32;
  const TensorSpec& tensor = store.model().parameters[id].tensor;
  TORCH_INTERNAL_ASSERT(tensor.shape.size() <= 2 || tensor.shape[1] == 1, tensor.name, " is a stack of matrices");
  columns = row_length(tensor);
  rows = tensor.elements() / columns;
  tile_rows = std::min(rows, std::max(kFewestTileRows, tile_elements / columns));
}

GradientTiles::GradientTiles(const ParameterStore& store, const Shard& shard, std::span<const TiledMatrix> matrices)
    : first_element_(shard.first_element), own_(shard.gradients.tensor()) {
  if (const StateBuffer& gradients = shard.gradients; gradients.is_offloaded()) {
    own_ = at::empty({gradients.elements()}, at::TensorOptions(gradients.type()).device(store.device()));
    gradients.upload(own_, CopyStream(store.device(), CopyStream::Direction::kToDevice)).wait();
  }
  Collectives& ranks = store.ranks();
  if (ranks.size() == 1) return;

  // Every rank sends the start of its shard. If a tile can span several shards, those starts are the whole shards.
  int64_t reach = 0;
  for (const TiledMatrix& matrix : matrices) reach = std::max(reach, matrix.elements_of(0).count);
  reach = std::min(reach, store.layout().groups[shard.group].shard);
  const at::Tensor starts = own_.new_zeros({ranks.size() * reach});
  const int64_t sent = std::min(reach, own_.size(0));
  starts.narrow(0, ranks.rank() * reach, sent).copy_(own_.narrow(0, 0, sent));
  ranks.all_gather(starts).wait();
  following_ = starts.slice(0, (ranks.rank() + 1) * reach);
}

void GradientTiles::for_each(const TiledMatrix& matrix, const at::Tensor& scratch,
                             const std::function<void(int64_t, const at::Tensor&)>& use) const {
  for (int64_t tile = 0; tile < matrix.tiles(); ++tile) {
    const auto [first, count] = matrix.elements_of(tile);
    const int64_t start = first - first_element_;
    if (start < 0 || start >= own_.size(0)) continue;
    const int64_t here = std::min(count, own_.size(0) - start);
    scratch.narrow(0, 0, here).copy_(own_.narrow(0, start, here));
    if (here < count) scratch.narrow(0, here, count - here).copy_(following_.narrow(0, 0, count - here));
    use(tile, scratch.narrow(0, 0, count).view({-1, matrix.columns}));
  }
}

}  // namespace ckpt
