#include "ops/token_tiles.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "base/arithmetic.h"

namespace ckpt::ops {
namespace {

using Tensors = std::array<at::Tensor, 2>;
using Nodes = std::array<Node, 2>;

Nodes nodes_of(const TokenValues& values) {
  return {values[0].node, values[1].node};
}

/// How the tokens are cut.
struct Tiling {
  /// A tile of a 32nd of the tokens is already small beside what attention holds for all of them.
  static constexpr int64_t kMostTiles = 32;

  Tiling(int64_t all_tokens, int64_t unit) : tokens(all_tokens), size(round_up(ceil_div(tokens, kMostTiles), unit)) {}

  int64_t count() const { return ceil_div(tokens, size); }

  /// Undefined if `whole` is.
  at::Tensor part(const at::Tensor& whole, int64_t tile) const {
    return whole.defined() ? whole.slice(0, tile * size, (tile + 1) * size) : whole;
  }

  /// Puts a tile's rows, if they are defined, into `whole`, which the first tile makes.
  void place(const at::Tensor& rows, int64_t tile, at::Tensor& whole) const {
    if (!rows.defined()) return;
    if (count() == 1) {
      whole = rows;
      return;
    }
    if (tile == 0) whole = rows.new_empty({tokens, rows.size(1)});
    part(whole, tile).copy_(rows);
  }

  int64_t tokens, size;
};

/// Sums the tiles' weight gradients. Every tile uses the same weights, and writes their gradients to the same place.
class TileGradients {
 public:
  explicit TileGradients(GradientSink& of_block) : of_block_(of_block) {}

  at::Tensor place_of(const Weight& weight) {
    const auto found =
        std::ranges::find_if(entries_, [&](const Entry& each) { return each.own.is_same(weight.gradient); });
    if (found != entries_.end()) return found->written;
    entries_.push_back({weight.gradient, of_block_.claim(weight).gradient, {}});
    return entries_.back().written;
  }

  void add_written() {
    for (Entry& entry : entries_) {
      const at::ScalarType wide = c10::promoteTypes(entry.written.scalar_type(), at::kFloat);
      entry.sum = entry.sum.defined() ? entry.sum.add_(entry.written.to(wide))
                                      : entry.written.to(wide, /*non_blocking=*/false, /*copy=*/true);
    }
  }

  void write_sums() const {
    for (const Entry& entry : entries_) entry.written.copy_(entry.sum);
  }

 private:
  struct Entry {
    at::Tensor own;      ///< The weight's gradient in its flat buffer.
    at::Tensor written;  ///< The same, unless the block has used the weight before.
    at::Tensor sum;
  };

  GradientSink& of_block_;
  std::vector<Entry> entries_;
};

/// One call of `in_tiles`.
class TiledRun {
 public:
  TiledRun(const Tape& tape, const TokenValues& inputs, TokenFunction function)
      : origin_(tape.for_tile(Pass::kForward, 0)),
        function_(std::move(function)),
        tiling_(inputs[0].data.size(0), tape.tile_tokens()),
        inputs_{inputs[0].data, inputs[1].data},
        input_nodes_(nodes_of(inputs)) {}

  Tensors forward(Tape& tape) {
    const Pass pass = tape.pass() == Pass::kReplay ? Pass::kForward : tape.pass();
    Tensors results;
    for (int64_t index = 0; index < tiling_.count(); ++index) {
      Tensors rows;
      Tile tile = run(index, pass, rows);
      if (rows[0].is_alias_of(inputs_[0])) {  // It was passed through.
        results[0] = inputs_[0];
      } else {
        tiling_.place(rows[0], index, results[0]);
      }
      tiling_.place(rows[1], index, results[1]);
      tape.continue_after(tile.tape);
      if (pass == Pass::kRecord) recorded_.push_back(std::move(tile));
    }
    if (pass == Pass::kRecord) inputs_ = {};
    return results;
  }

  void backward(Tape& tape, const Nodes& result_nodes) {
    const Tensors gradients{tape.take_gradient(result_nodes[0]), tape.take_gradient(result_nodes[1])};
    TileGradients of_weights(tape.sink());
    Tensors of_inputs;
    for (int64_t index = 0; index < tiling_.count(); ++index) {
      Tile tile = recorded_.empty() ? replay(index) : std::move(recorded_[index]);
      tile.tape.sink().redirect(std::bind_front(&TileGradients::place_of, &of_weights));
      for (const size_t side : {0, 1}) {
        if (gradients[side].defined()) tile.tape.add_gradient(tile.results[side], tiling_.part(gradients[side], index));
      }
      tile.tape.backward();
      for (const size_t side : {0, 1})
        tiling_.place(tile.tape.take_gradient(tile.inputs[side]), index, of_inputs[side]);
      if (tiling_.count() > 1) of_weights.add_written();
    }
    if (tiling_.count() > 1) of_weights.write_sums();
    for (const size_t side : {0, 1}) {
      if (of_inputs[side].defined()) tape.add_gradient(input_nodes_[side], of_inputs[side]);
    }
  }

 private:
  struct Tile {
    Tape tape;
    Nodes inputs = {}, results = {};
  };

  Tile run(int64_t index, Pass pass, Tensors& results) const {
    Tile tile{origin_.for_tile(pass, index)};
    TokenValues values;
    for (const size_t side : {0, 1}) {
      values[side] = tile.tape.make_value(tiling_.part(inputs_[side], index), bool{input_nodes_[side]});
    }
    tile.inputs = nodes_of(values);
    values = function_(tile.tape, std::move(values));
    tile.results = nodes_of(values);
    results = {values[0].data, values[1].data};
    return tile;
  }

  Tile replay(int64_t index) const {
    Tensors unused;
    return run(index, Pass::kReplay, unused);
  }

  Tape origin_;
  TokenFunction function_;
  Tiling tiling_;
  Tensors inputs_;  ///< Unless the tiles are recorded.
  Nodes input_nodes_;
  std::vector<Tile> recorded_;
};

}  // namespace

TokenValues in_tiles(Tape& tape, const TokenValues& inputs, const TokenFunction& function) {
  const auto run = std::make_shared<TiledRun>(tape, inputs, function);
  const Tensors tensors = tape.skips_results() ? Tensors() : run->forward(tape);
  // Only a tile's own recording shows whether a result depends on anything that trains, so each is taken to.
  TokenValues results{tape.make_value(tensors[0], true), tape.make_value(tensors[1], tensors[1].defined())};
  if (results[0].node) tape.record_step([run, nodes = nodes_of(results)](Tape& on) { run->backward(on, nodes); });
  return results;
}

}  // namespace ckpt::ops
