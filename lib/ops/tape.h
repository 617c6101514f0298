#pragma once

#include <ATen/core/Tensor.h>

#include <deque>
#include <functional>
#include <vector>

#include "base/random.h"
#include "ops/gradient_sink.h"
#include "ops/kernels/dropout.h"

namespace ckpt::ops {

using kernels::Dropout;

/// A value's place on its tape, where its gradient collects. Backward steps hold nodes, so they keep no data alive by
/// accident.
struct Node {
  int index = -1;
  /// Whether the value needs a gradient.
  explicit operator bool() const { return index >= 0; }
};

/// An activation. Ops never change one in place. Left empty, it stands for an optional input that is absent.
struct Value {
  at::Tensor data;
  Node node;
};

/// The result of an expensive op, which selective recomputation keeps.
struct Product {
  at::Tensor out;
  at::Tensor extra = {};
};

enum class Pass : uint8_t {
  kEvaluate,  ///< No dropout and no backward pass.
  kForward,   ///< Computes the output only; a replay comes later.
  kRecord,    ///< Computes the output and records the backward pass.
  kReplay,    ///< Records the backward pass of an earlier kForward; the output is not needed again.
};

/// One run of one block. Ops record their backward steps here, and each step writes weight gradients straight into
/// the flat buffers. An op runs the same kernels in every pass, which is why recomputation cannot change a bit.
class Tape {
 public:
  /// With `products`, a kForward pass leaves the expensive results there and the kReplay pass takes them back.
  Tape(Pass pass, RandomKey key, std::deque<Product>* products = nullptr)
      : pass_(pass), key_(key), products_(products) {}

  /// Has linear layers take their products in fp8.
  void use_fp8() { uses_fp8_ = true; }
  bool uses_fp8() const { return uses_fp8_; }

  Pass pass() const { return pass_; }

  /// Has layers do their token-by-token work in tiles of at least so many tokens. See ops::in_tiles.
  void use_tiles(int64_t tokens) { tile_tokens_ = tokens; }

  /// 0 if there are no tiles.
  int64_t tile_tokens() const { return tile_tokens_; }

  /// An empty tape for tile number `index` of the work that comes next. The first tile gets the dropout that this tape
  /// would give.
  Tape for_tile(Pass pass, uint64_t index) const;

  /// Leaves out the uses of dropout that such a tape has had.
  void continue_after(const Tape& tile) { dropouts_ = tile.dropouts_; }

  /// The block's next use of dropout.
  Dropout dropout(double rate);

  /// Whether a value with a differentiable origin needs a backward step in this pass.
  bool records(bool differentiable) const {
    return differentiable && (pass_ == Pass::kRecord || pass_ == Pass::kReplay);
  }

  Value make_value(at::Tensor data, bool differentiable);

  /// Makes an op's result. If it needs one, `step(tape, gradient of the result)` becomes part of the backward pass.
  template <typename Step>
  Value record(at::Tensor data, bool differentiable, Step step) {
    Value result = make_value(std::move(data), differentiable);
    if (result.node) {
      steps_.emplace_back([node = result.node, step = std::move(step)](Tape& tape) {
        const at::Tensor gradient = tape.take_gradient(node);
        if (gradient.defined()) step(tape, gradient);  // Otherwise the output does not depend on this value.
      });
    }
    return result;
  }

  /// For an op with several results, each from `make_value`: `step` takes their gradients itself.
  void record_step(std::function<void(Tape&)> step) { steps_.push_back(std::move(step)); }

  /// Runs an expensive op, or takes its kept result.
  Product product(const std::function<Product()>& compute);

  /// Declares that all later results only form the block's output, so that a replay need not compute them.
  void begin_output() { forming_output_ = true; }

  /// If so, an op still records its backward step but leaves its result's data undefined.
  bool skips_results() const { return forming_output_ && pass_ == Pass::kReplay; }

  /// Does nothing for a node that needs no gradient.
  void add_gradient(Node node, const at::Tensor& gradient);

  /// Undefined if nothing was added.
  at::Tensor take_gradient(Node node);

  /// Backward steps claim the gradients of their weights here.
  GradientSink& sink() { return sink_; }

  /// Runs the recorded steps in reverse, freeing what each one saved as it goes.
  void backward();

 private:
  Pass pass_;
  RandomKey key_;
  std::deque<Product>* products_;
  uint64_t dropouts_ = 0;
  int64_t tile_tokens_ = 0;
  bool forming_output_ = false;
  bool uses_fp8_ = false;
  GradientSink sink_;
  std::vector<at::Tensor> gradients_;
  std::vector<std::function<void(Tape&)>> steps_;
};

}  // namespace ckpt::ops
