#pragma once

#include <array>

#include "ops/tape.h"

namespace ckpt::ops {

/// Each is [tokens, a width], or empty. The first input is never empty.
using TokenValues = std::array<Value, 2>;

/// Ops that treat each token by itself, such as norms, projections and activations. It may return its first input as
/// its first result, and may call `begin_output`. It is copied, and may be called until the backward pass.
using TokenFunction = std::function<TokenValues(Tape&, TokenValues)>;

/// Runs `function` on one tile of tokens after another, so that what it makes along the way is never there for all
/// tokens at once. A replay keeps only the inputs, and runs each tile again just before that tile's backward steps.
///
/// The tiles depend on the number of tokens and on Tape::tile_tokens alone, in every pass. A weight's gradient is the
/// sum of the tiles' in their order, in at least fp32.
TokenValues in_tiles(Tape& tape, const TokenValues& inputs, const TokenFunction& function);

}  // namespace ckpt::ops
