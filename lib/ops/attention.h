#pragma once

#include "ops/attention_spec.h"
#include "ops/sequences.h"
#include "ops/tape.h"

namespace ckpt::ops {

/// Both must outlive the backward pass. In self-attention they are the same.
struct AttendedSequences {
  const Sequences* queries;
  const Sequences* keys;
};

/// Attention within each packed sequence; the result is [query tokens, heads * head size].
///
/// Queries, keys and values come side by side from merged projections: all three in `projected`, or, for attention
/// to another sequence, the queries there and the other two in `other_projected`. `bias` is empty or comes from
/// `bias_by_distance`.
Value attention(Tape& tape, const Value& projected, const Value& other_projected, const Value& bias,
                AttendedSequences sequences, const AttentionSpec& spec);

/// One softmax over two sets of keys: those of a query's own sequence that `spec` lets it see, and all those of the
/// other sequence. `projected` has queries, keys and values, and `other_projected` keys and values.
Value merged_attention(Tape& tape, const Value& projected, const Value& other_projected, AttendedSequences sequences,
                       const AttentionSpec& spec);

/// For each row being generated, the slots of the keys that it sees, oldest first. Those outside a window are left out.
struct KeyLists {
  at::Tensor slots;    ///< int32 [rows, at least the longest list]
  at::Tensor lengths;  ///< int32 [rows]
};

/// Attention of one new query a row, with no backward pass. The queries are the first columns of `projected`, and
/// `cache` holds a key and a value side by side in each slot. For `bias`, a row's last key is at distance 0.
at::Tensor cached_attention(const at::Tensor& projected, const at::Tensor& cache, const KeyLists& lists,
                            const at::Tensor& bias, const AttentionSpec& spec);

/// How far, in both directions, a bias table must reach if the bias is constant beyond `flat_distance`.
int64_t bias_reach(int64_t flat_distance);

/// Spreads a learned [buckets, heads] table to fp32 [heads, distances]. `buckets` is int32 on the device, and names
/// the bucket of each distance (key position minus query position) from -reach to reach.
Value bias_by_distance(Tape& tape, const Weight& table, const at::Tensor& buckets);

}  // namespace ckpt::ops
