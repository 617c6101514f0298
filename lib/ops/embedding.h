#pragma once

#include "ops/tape.h"

namespace ckpt::ops {

/// Rows that stand in for some of a frozen table's, so that only they are trained. Left empty, there are none.
struct ReplacedRows {
  Weight rows;     ///< [count or more, width]. Those from `count` on are padding.
  at::Tensor ids;  ///< int32 [count], all different: the row of the table that each replaces.

  bool any() const { return ids.defined(); }
};

/// The table's rows for int32 `ids`, as [tokens, width]. The row of `padding_id`, if there is one, learns nothing here.
Value embedding(Tape& tape, const Weight& table, const at::Tensor& ids, int32_t padding_id = -1);

/// The same for a frozen table, some of whose rows are replaced.
Value embedding(Tape& tape, const Weight& table, const ReplacedRows& replaced, const at::Tensor& ids);

/// The rows times a constant.
Value scaled(Tape& tape, const Value& rows, double factor);

/// The same for a frozen weight of one element.
Value scaled(Tape& tape, const Value& rows, const Weight& factor);

/// `rows` with a frozen `row` in the place of each token that has that `id`.
Value with_row_for_token(Tape& tape, const Value& rows, const at::Tensor& ids, int32_t id, const at::Tensor& row);

/// Fixed position embeddings, as [tokens, width] of that type: the sines of each position times the fp32 `frequencies`,
/// then the cosines, cut or filled with zeros to the width.
at::Tensor sinusoids(const at::Tensor& positions, const at::Tensor& frequencies, int64_t width, at::ScalarType type);

}  // namespace ckpt::ops
