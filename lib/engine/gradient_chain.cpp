#include "engine/gradient_chain.h"

#include <ATen/ATen.h>

#include "base/arithmetic.h"
#include "device/backend.h"
#include "ops/flat_gradients.h"

namespace ckpt {
namespace {

/// For each element of a group, over all machines: M - 1 hops, and the ways from and to an owner elsewhere.
double network_bytes_of_element(int machines) {
  return sizeof(float) * (machines - 1) * (1 + 2.0 / machines);
}

}  // namespace

bool GradientChain::pays(const Collectives& ranks, at::ScalarType type) {
  const auto direct = static_cast<double>(c10::elementSize(type)) * ranks.ranks_of_machine() * (ranks.machines() - 1);
  return ranks.machines() > 1 && network_bytes_of_element(ranks.machines()) <= direct;
}

GradientChain::GradientChain(Collectives& ranks, StateMemory& memory, int64_t largest_shard)
    : ranks_(ranks),
      machines_(ranks.machines()),
      lanes_(ranks.ranks_of_machine()),
      machine_(ranks.rank() / lanes_),
      lane_(ranks.rank() % lanes_),
      stream_(ranks.device(), /*urgent=*/true) {
  for (at::Tensor& sum : running_sums_) sum = memory.zeros(&StateBytes::gradients, largest_shard, at::kFloat);
}

Pending GradientChain::start(const FlatGroup& group, Round round, const at::Tensor& written, const at::Tensor& received,
                             const at::Tensor& sums, Pending upload) {
  Backend& backend = backend_of(ranks_.device());
  const double over_network = network_bytes_of_element(machines_) * static_cast<double>(group.shard);
  backend.count(&Work::network_bytes, over_network);
  backend.count(&Work::exchanged_bytes, over_network + static_cast<double>(written.nbytes()) * (lanes_ - 1) / lanes_);
  return stream_.run([&] {
    exchange_within_machine(round, written, received).wait();
    upload.wait();
    const int hops = machines_ + ceil_div(round.micro_batches, lanes_);
    for (int number = 0; number < hops; ++number) hop(number, group, round, received, sums);
  });
}

Pending GradientChain::exchange_within_machine(Round round, const at::Tensor& written, const at::Tensor& received) {
  const std::vector<at::Tensor> slices = written.chunk(lanes_);
  const std::vector<at::Tensor> rows = received.chunk(lanes_);
  std::vector<Collectives::Transfer> sends;
  std::vector<Collectives::Transfer> receives;
  for (int place = 0; place < lanes_; ++place) {
    const int peer = machine_ * lanes_ + place;
    if (ranks_.rank() < round.micro_batches) sends.push_back({slices[place], peer});
    if (peer < round.micro_batches) receives.push_back({rows[place], peer});
  }
  return ranks_.exchange(sends, receives);
}

void GradientChain::hop(int number, const FlatGroup& group, Round round, const at::Tensor& received,
                        const at::Tensor& sums) {
  // Machines whose ranks all stand by are no part of the chain, though they own shards.
  const int last_machine = (round.micro_batches - 1) / lanes_;
  // A lane's shard s reaches machine m in hop s + m. It has no elements if it lies past the group's end.
  const auto owner_of = [&](int shard) { return lane_ * machines_ + shard; };
  const auto running_sum = [&](int shard) {
    const bool is_here = machine_ <= last_machine && shard >= 0 && shard < machines_;
    return running_sums_[shard & 1].narrow(0, 0, is_here ? group.owned_by(owner_of(shard)).count : 0);
  };
  const int arriving = number - machine_;
  const int leaving = arriving - 1;
  const int own_lane = ranks_.rank() / machines_;
  const int own_shard = ranks_.rank() % machines_;
  const bool starts_sum = round.first && machine_ == 0;

  // Both lists have what goes to machine 0 before what goes back to an owner, since two ranks may exchange both.
  std::vector<Collectives::Transfer> sends;
  std::vector<Collectives::Transfer> receives;
  const auto add = [](std::vector<Collectives::Transfer>& list, const at::Tensor& tensor, int peer) {
    if (tensor.numel() > 0) list.push_back({tensor, peer});
  };
  if (!round.first && number == own_shard) add(sends, sums, own_lane);
  add(sends, running_sum(leaving), machine_ == last_machine ? owner_of(leaving) : ranks_.rank() + lanes_);
  if (!starts_sum) add(receives, running_sum(arriving), machine_ == 0 ? owner_of(arriving) : ranks_.rank() - lanes_);
  if (number == own_shard + last_machine + 1) add(receives, sums, last_machine * lanes_ + own_lane);
  ranks_.exchange(sends, receives).wait();

  const at::Tensor sum = running_sum(arriving);
  if (sum.numel() == 0) return;
  const at::Tensor slices = received.view({lanes_, -1}).slice(0, 0, round.micro_batches - machine_ * lanes_);
  ops::add_gradient_parts(sum, slices.narrow(1, arriving * group.shard, sum.numel()), starts_sum);
}

}  // namespace ckpt
