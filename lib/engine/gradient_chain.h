#pragma once

#include <array>

#include "comm/collectives.h"
#include "engine/flat_layout.h"
#include "engine/round.h"
#include "engine/state_memory.h"

namespace ckpt {

/// Sums a group's gradients over several machines in the order of the micro-batches, with network traffic that does not
/// grow with the ranks of a machine.
///
/// With M machines, the ranks that have place l in theirs form *lane* l, which sums the shards of ranks l * M to
/// l * M + M - 1. First the ranks of each machine hand each other their lanes' slices. Then each shard's running fp32
/// sum goes from its owner to the lane's rank on machine 0, on from machine to machine, each adding its own
/// micro-batches, and back to the owner. The shards follow each other one hop apart, so all machines work at once.
class GradientChain {
 public:
  /// Whether it sends fewer bytes between machines than an all-to-all of gradients of that type.
  static bool pays(const Collectives& ranks, at::ScalarType type);

  GradientChain(Collectives& ranks, StateMemory& memory, int64_t largest_shard);

  /// Adds the round's gradients to `sums`, this rank's fp32 part of the group, or in the first round overwrites it.
  /// `written` has this rank's gradients, and `received` is scratch of the same size. `sums` is ready after `upload`.
  Pending start(const FlatGroup& group, Round round, const at::Tensor& written, const at::Tensor& received,
                const at::Tensor& sums, Pending upload);

 private:
  /// Afterwards row p of `received`, seen as [ranks of a machine, M shards], has this lane's slice from the rank in
  /// place p.
  Pending exchange_within_machine(Round round, const at::Tensor& written, const at::Tensor& received);

  /// One hop of each running sum that is under way, and this rank's addition to the one that it has received.
  void hop(int number, const FlatGroup& group, Round round, const at::Tensor& received, const at::Tensor& sums);

  Collectives& ranks_;
  int machines_, lanes_;
  int machine_, lane_;  ///< This rank's.
  SideStream stream_;
  std::array<at::Tensor, 2> running_sums_;  ///< One leaves while the next arrives.
};

}  // namespace ckpt
