#include "ops/tape.h"

namespace ckpt::ops {

Tape Tape::for_tile(Pass pass, uint64_t index) const {
  constexpr uint64_t kBeyondAnyDropout = uint64_t{1} << 31;
  Tape tile(pass, index == 0 ? key_ : key_.child(kBeyondAnyDropout + index));
  tile.dropouts_ = dropouts_;
  tile.uses_fp8_ = uses_fp8_;
  return tile;
}

Dropout Tape::dropout(double rate) {
  return Dropout::at_rate(pass_ == Pass::kEvaluate ? 0 : rate, key_.child(dropouts_++));
}

Value Tape::make_value(at::Tensor data, bool differentiable) {
  if (!records(differentiable)) return {std::move(data), {}};
  gradients_.emplace_back();
  return {std::move(data), {static_cast<int>(gradients_.size()) - 1}};
}

Product Tape::product(const std::function<Product()>& compute) {
  if (skips_results()) return {};
  if (products_ == nullptr || forming_output_) return compute();
  if (pass_ != Pass::kReplay) return products_->emplace_back(compute());
  Product kept = std::move(products_->front());
  products_->pop_front();
  return kept;
}

void Tape::add_gradient(Node node, const at::Tensor& gradient) {
  if (!node) return;
  at::Tensor& sum = gradients_[node.index];
  sum = sum.defined() ? sum.add(gradient) : gradient;
}

at::Tensor Tape::take_gradient(Node node) {
  return node ? std::exchange(gradients_[node.index], {}) : at::Tensor();
}

void Tape::backward() {
  for (; !steps_.empty(); steps_.pop_back()) {
    steps_.back()(*this);
    sink_.add_later_uses();
  }
}

}  // namespace ckpt::ops
