// The executor on a chain that is no transformer: curves as sums of Legendre polynomials, one block a degree.

#include "device/backend.h"
#include "engine/executor.h"
#include "support/tensor_catch.h"

namespace ckpt::testing {
namespace {

constexpr int64_t kDegree = 255;
constexpr int64_t kPoints = 512;
constexpr int64_t kCurves = 4;
constexpr int64_t kDimensions = 3;

/// Parameter 0 is the points [points, curves, 1], and parameter n + 1 the coefficients [curves, dimensions] of degree
/// n.
class Parameters final : public BlockParameters {
 public:
  Parameters() {
    at::manual_seed(0);
    add(at::rand({kPoints, kCurves, 1}, at::kDouble) * 2 - 1);
    for (int64_t degree = 0; degree <= kDegree; ++degree) add(at::randn({kCurves, kDimensions}, at::kDouble));
  }

  std::span<const ops::Weight> weights() const { return weights_; }
  std::span<const ops::Weight> weights_in(size_t /*round*/) const override { return weights_; }
  void fetch(std::span<const Visit> /*upcoming*/) override {}
  void begin_backward(BlockId /*block*/, size_t /*round*/) override {}
  void end_backward(BlockId /*block*/, size_t /*round*/) override {}

 private:
  void add(const at::Tensor& value) { weights_.push_back({value, at::full_like(value, NAN)}); }

  std::vector<ops::Weight> weights_;
};

/// A state holds the last polynomial, the next one and the sums so far side by side: [points, curves, 2 + dimensions].
ops::Value add_degree(const BlockCall& call, int64_t degree) {
  const ops::Value& state = call.stream();
  const ops::Value& points = call.output_of(0);
  const ops::Weight& coefficients = call.weight(degree + 1);
  const std::vector<at::Tensor> parts = state.data.split_with_sizes({1, 1, kDimensions}, 2);
  const auto order = static_cast<double>(degree);
  const double rise = (2 * order + 1) / (order + 1);
  const double fall = order / (order + 1);
  const at::Tensor next =
      at::cat({parts[1], rise * points.data * parts[1] - fall * parts[0], parts[2] + parts[1] * coefficients.value}, 2);
  return call.tape.record(next, true, [=](ops::Tape& tape, const at::Tensor& gradient) {
    const std::vector<at::Tensor> pulls = gradient.split_with_sizes({1, 1, kDimensions}, 2);
    tape.sink().claim(coefficients).gradient.copy_((pulls[2] * parts[1]).sum(0));
    tape.add_gradient(points.node, rise * pulls[1] * parts[1]);
    const at::Tensor on_current =
        pulls[0] + rise * points.data * pulls[1] + (pulls[2] * coefficients.value).sum(2, true);
    tape.add_gradient(state.node, at::cat({-fall * pulls[1], on_current, pulls[2]}, 2));
  });
}

/// Its loss is half the squared length of the curves, which it also leaves in `curves`.
Model legendre_model(at::Tensor& curves) {
  Model model;
  const auto add = [&](Block block, bool owns_parameter) {
    if (owns_parameter) model.parameters.push_back({{}, Role::kVector, {}, {}, model.blocks.size()});
    model.blocks.push_back(std::move(block));
  };
  add({{},
       [](const BlockCall& call) {
         const ops::Weight& points = call.weight(0);
         return call.tape.record(points.value, true, [points](ops::Tape& tape, const at::Tensor& gradient) {
           tape.sink().claim(points).gradient.copy_(gradient);
         });
       }},
      true);
  add({{},
       [](const BlockCall&) {
         const at::Tensor start = at::zeros({kPoints, kCurves, 2 + kDimensions}, at::kDouble);
         start.select(2, 1).fill_(1);
         return ops::Value{start, {}};
       }},
      false);
  for (int64_t degree = 0; degree <= kDegree; ++degree) {
    add({{model.blocks.size() - 1, 0}, [degree](const BlockCall& call) { return add_degree(call, degree); }}, true);
  }
  add({{model.blocks.size() - 1},
       [&curves](const BlockCall& call) {
         curves = call.stream().data.slice(2, 2).clone();
         return call.tape.record(curves.square().sum() / 2, true,
                                 [&curves, node = call.stream().node](ops::Tape& tape, const at::Tensor&) {
                                   tape.add_gradient(node, at::constant_pad_nd(curves, {2, 0}));
                                 });
       }},
      false);
  return model;
}

struct Outcome {
  at::Tensor curves;
  Parameters parameters;
  int64_t peak_bytes;

  explicit Outcome(const RecomputePolicy& policy) {
    const Model model = legendre_model(curves);
    backend_of(at::kCPU).reset_peak_bytes();
    const int64_t before = backend_of(at::kCPU).tensor_bytes().held;
    const std::vector<RoundInput> wave{{DeviceBatch(), [](const BlockCall&, const ops::Value& loss) { return loss; }}};
    Executor(model, parameters, policy).train(wave);
    peak_bytes = backend_of(at::kCPU).tensor_bytes().peak - before;
  }
};

TEST_CASE("four segments of the Legendre recurrence give the same bits as none, in under a third of the memory") {
  backend_of(at::kCPU).prepare(1);
  const Outcome whole({Recompute::kNone});
  const Outcome segmented({Recompute::kSegments, 4});
  CHECK(segmented.peak_bytes < whole.peak_bytes / 3);
  CHECK(segmented.curves.equal(whole.curves));

  const std::span weights = whole.parameters.weights();
  at::Tensor expected = at::zeros_like(whole.curves);
  for (int64_t degree = 0; degree <= kDegree; ++degree) {
    const at::Tensor polynomial = at::special_legendre_polynomial_p(weights[0].value, degree);
    expected += polynomial * weights[degree + 1].value;
    CHECK(at::allclose(weights[degree + 1].gradient, (polynomial * whole.curves).sum(0), 1e-9, 1e-9));
  }
  CHECK(at::allclose(whole.curves, expected, 1e-9, 1e-9));
  for (size_t id = 0; id < weights.size(); ++id)
    CHECK(segmented.parameters.weights()[id].gradient.equal(weights[id].gradient));
}

}  // namespace
}  // namespace ckpt::testing
