// Adafactor (Shazeer and Stern, 2018) as Transformers has it, with no first moment, and with `relative_step` and
// `scale_parameter` off. The second moment of a matrix is one number for each row and one for each column. A vector
// is a matrix of one row, whose row factor is then exactly 1.
//
// It is made of ATen's ops. No op here fuses a product with a sum, so each element is rounded alike wherever a shard
// or a piece starts.

#include <ATen/ATen.h>

#include <cmath>

#include "device/transfer.h"
#include "engine/shard_updates.h"
#include "ops/kernels/flat_buffers.h"
#include "optim/gradient_tiles.h"
#include "optim/optimizer.h"

namespace ckpt {
namespace {

constexpr double kDecayRate = -0.8;
constexpr double kEpsilon = 1e-30;    ///< Added to each squared gradient.
constexpr double kMostUpdateRms = 1;  ///< A larger update is scaled down to this, before the learning rate.

// Places in OptimizerState::replicated.
constexpr size_t kRowMoment = 0;
constexpr size_t kColumnMoment = 1;

void write_sums(at::Tensor out, const at::Tensor& summed, int64_t dimension) {
  at::sum_out(out, summed, at::IntArrayRef(dimension));
}

/// Subtracts fp32 `steps` from the masters of bf16 weights, after scaling those by `decay_factor`. `masters` and
/// `widened` are fp32 scratch of the same size. See kernels::SplitMaster.
void step_split_masters(const at::Tensor& values, const at::Tensor& remainders, double decay_factor,
                        const at::Tensor& steps, const at::Tensor& masters, const at::Tensor& widened) {
  const at::Tensor bits = masters.copy_(values).view(at::kInt);
  bits.add_(widened.view(at::kInt).copy_(remainders));
  if (decay_factor != 1) masters.mul_(decay_factor);
  masters.sub_(steps);
  const at::Tensor halves = masters.view(at::kShort).view({-1, 2});  // The low 16 bits come first.
  remainders.copy_(halves.select(1, 0));
  bits.add_(0x8000);
  values.view(at::kShort).copy_(halves.select(1, 1));
}

/// One update of all the weights. The step of element (i, j) is its gradient * row factor i * column factor j.
class Update {
 public:
  struct Rule {
    double clip_factor, moment_decay, learning_rate, decay_factor;
  };

  Update(ParameterStore& store, const Rule& rule)
      : store_(store), rule_(rule), matrices_(store.shards().size()), factors_(store.model().parameters.size()) {
    // Larger tiles save launches, and smaller ones stay in a CPU's cache.
    const int64_t tile_elements = backend_of(store.device()).is_gpu() ? 4 << 20 : 1 << 19;
    int64_t largest_tile = 0;
    for (ParameterId id = 0; id < factors_.size(); ++id) {
      if (!store.weights()[id].trainable()) continue;
      std::vector<TiledMatrix>& of_group = matrices_[store.layout().placements[id].value().group];
      largest_tile = std::max(largest_tile, of_group.emplace_back(store, id, tile_elements).elements_of(0).count);
    }
    // Every rank takes the same, whichever tiles it has, so that one rank's plan holds for all.
    for (at::Tensor& scratch : scratch_) scratch = zeros(largest_tile);
  }

  void run() {
    for (const Shard& shard : store_.shards()) {
      if (!shard.trainable()) continue;
      const std::vector<TiledMatrix>& matrices = matrices_[shard.group];
      const GradientTiles tiles(store_, shard, matrices);
      update_moments(matrices, tiles);
      limit_rms(matrices, tiles);
      ++store_.ranks().activity().progress;
    }
    update_shards(store_, [this](const Shard& piece) {
      for (const TiledMatrix& matrix : matrices_[piece.group]) {
        for (int64_t tile = 0; tile < matrix.tiles(); ++tile) step_weights(piece, matrix, tile);
      }
    });
  }

 private:
  struct Factors {
    at::Tensor of_rows;     ///< [rows, 1]
    at::Tensor of_columns;  ///< [columns]

    at::Tensor of_tile_rows(const TiledMatrix& matrix, int64_t tile) const {
      return of_rows.narrow(0, matrix.rows_of(tile).first, matrix.rows_of(tile).count);
    }
  };

  at::Tensor zeros(int64_t count) const {
    return at::zeros({count}, at::TensorOptions(at::kFloat).device(store_.device()));
  }

  const at::Tensor& clipped(const at::Tensor& gradients) const {
    return rule_.clip_factor == 1 ? gradients : gradients.mul_(rule_.clip_factor);
  }

  /// Moves the moments towards the mean squares of the rows and the columns, and derives the factors from them.
  void update_moments(std::span<const TiledMatrix> matrices, const GradientTiles& tiles) {
    std::vector<int64_t> sizes;
    for (const TiledMatrix& matrix : matrices)
      sizes.insert(sizes.end(), {matrix.rows, matrix.tiles() * matrix.columns});
    const at::Tensor all_sums = zeros(c10::sum_integers(sizes));
    const std::vector<at::Tensor> sums = all_sums.split_with_sizes(sizes);
    const auto row_sums = [&](size_t index) { return sums[2 * index]; };
    const auto column_sums = [&](size_t index) { return sums[2 * index + 1].view({matrices[index].tiles(), -1}); };

    for (size_t index = 0; index < matrices.size(); ++index) {
      tiles.for_each(matrices[index], scratch_[0], [&](int64_t tile, const at::Tensor& gradients) {
        const at::Tensor& squares = clipped(gradients).mul_(gradients);
        const ElementRange rows = matrices[index].rows_of(tile);
        write_sums(row_sums(index).narrow(0, rows.first, rows.count), squares, 1);
        write_sums(column_sums(index)[tile], squares, 0);
      });
    }
    store_.ranks().all_sum(all_sums).wait();

    for (size_t index = 0; index < matrices.size(); ++index) {
      const TiledMatrix& matrix = matrices[index];
      const at::Tensor of_rows = move_moment(matrix, kRowMoment, row_sums(index), matrix.columns);
      const at::Tensor of_columns = move_moment(matrix, kColumnMoment, column_sums(index).sum(0), matrix.rows);
      factors_[matrix.id] = {of_rows.div(of_rows.mean()).rsqrt_().unsqueeze(1), of_columns.rsqrt()};
    }
  }

  /// `sums` are each of so many `terms`, and are used up. Returns the moment.
  at::Tensor move_moment(const TiledMatrix& matrix, size_t which, const at::Tensor& sums, int64_t terms) const {
    sums.div_(terms).add_(kEpsilon).mul_(1 - rule_.moment_decay);
    return store_.replicated(store_.shards(), matrix.id, which).mul_(rule_.moment_decay).add_(sums);
  }

  /// Puts the learning rate, and the limit on each matrix's root mean square step, into the row factors.
  void limit_rms(std::span<const TiledMatrix> matrices, const GradientTiles& tiles) const {
    std::vector<int64_t> sizes;
    for (const TiledMatrix& matrix : matrices) sizes.push_back(matrix.tiles());
    const at::Tensor all_sums = zeros(c10::sum_integers(sizes));
    const std::vector<at::Tensor> sums = all_sums.split_with_sizes(sizes);
    for (size_t index = 0; index < matrices.size(); ++index) {
      const TiledMatrix& matrix = matrices[index];
      const Factors& factors = factors_[matrix.id];
      tiles.for_each(matrix, scratch_[0], [&](int64_t tile, const at::Tensor& gradients) {
        const at::Tensor& steps = clipped(gradients).mul_(factors.of_columns).mul_(factors.of_tile_rows(matrix, tile));
        write_sums(sums[index][tile], steps.mul_(steps).flatten(), 0);
      });
    }
    store_.ranks().all_sum(all_sums).wait();

    for (size_t index = 0; index < matrices.size(); ++index) {
      const TiledMatrix& matrix = matrices[index];
      const at::Tensor rms = sums[index].sum().div_(matrix.rows * matrix.columns).sqrt_();
      factors_[matrix.id].of_rows.div_(rms.clamp_min_(kMostUpdateRms)).mul_(rule_.learning_rate * kMostUpdateRms);
    }
  }

  /// Changes the weights that lie both in the piece and in the tile.
  void step_weights(const Shard& piece, const TiledMatrix& matrix, int64_t tile) const {
    const ElementRange whole = matrix.elements_of(tile);
    const int64_t first = std::max(whole.first, piece.first_element);
    const int64_t count = std::min(whole.first + whole.count, piece.first_element + piece.elements()) - first;
    if (count <= 0) return;
    const auto of_piece = [&](const StateBuffer& buffer) {
      return buffer.tensor().narrow(0, first - piece.first_element, count);
    };
    const auto scratch = [&](size_t index) { return scratch_[index].narrow(0, 0, count); };

    const Factors& factors = factors_[matrix.id];
    at::Tensor products = scratch_[0].narrow(0, 0, whole.count).view({-1, matrix.columns});
    at::mul_out(products, factors.of_tile_rows(matrix, tile), factors.of_columns);
    const at::Tensor steps = scratch_[0].narrow(0, first - whole.first, count);
    steps.mul_(clipped(scratch(1).copy_(of_piece(piece.gradients))));

    const double decay_factor = first < store_.layout().groups[piece.group].decaying ? rule_.decay_factor : 1;
    const at::Tensor values = of_piece(piece.values);
    if (piece.remainders.defined()) {
      step_split_masters(values, of_piece(piece.remainders), decay_factor, steps, scratch(1), scratch(2));
    } else {
      (decay_factor == 1 ? values : values.mul_(decay_factor)).sub_(steps);
    }
  }

  ParameterStore& store_;
  Rule rule_;
  std::vector<std::vector<TiledMatrix>> matrices_;  ///< By group.
  std::vector<Factors> factors_;                    ///< By ParameterId.
  std::array<at::Tensor, 3> scratch_;               ///< fp32, each with room for any tile.
};

class Adafactor final : public Optimizer {
 public:
  explicit Adafactor(const OptimizerSettings& settings) : settings_(settings) {}

  OptimizerState state() const override {
    const auto rows = [](const TensorSpec& tensor) { return std::vector{tensor.elements() / row_length(tensor)}; };
    const auto columns = [](const TensorSpec& tensor) { return std::vector{row_length(tensor)}; };
    return {.replicated = {{"row_moment", rows}, {"column_moment", columns}}};
  }

  /// The host waits for the norm, which saves making every op depend on whether that is finite.
  void update(ParameterStore& store, const at::Tensor& norm, int64_t step, double learning_rate) const override {
    const float norm_on_host = read_back<float>(norm).front();
    if (!std::isfinite(norm_on_host)) return;
    const Update::Rule rule{
        .clip_factor = kernels::clip_factor(norm_on_host, static_cast<float>(settings_.max_grad_norm)),
        .moment_decay = 1 - std::pow(static_cast<double>(step), kDecayRate),
        .learning_rate = learning_rate,
        .decay_factor = 1 - learning_rate * settings_.weight_decay};
    Update(store, rule).run();
  }

 private:
  OptimizerSettings settings_;
};

}  // namespace

std::unique_ptr<Optimizer> make_adafactor(const Settings& settings) {
  return std::make_unique<Adafactor>(settings.optimizer);
}

}  // namespace ckpt
