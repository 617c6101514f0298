// A layer is a list of steps. Those between two token mixers treat each token by itself, and so can run in tiles.

#include "models/layers.h"
#include "ops/dropout.h"
#include "ops/token_tiles.h"

namespace ckpt {
namespace {

/// The residual stream, and the sublayer's value on its way back to it.
struct LayerState {
  ops::Value stream, branch;
};

using Step = std::function<void(const BlockCall&, LayerState&)>;

void branch_off(const BlockCall& /*call*/, LayerState& state) {
  state.branch = state.stream;
}

/// Steps that treat each token by itself, and then a token mixer unless the layer ends.
struct Stretch {
  std::vector<Step> steps;
  /// From this step on, they only form the stretch's results. See Tape::begin_output.
  std::optional<size_t> first_output_step;
  Step mixer;

  void run_steps(const BlockCall& call, LayerState& state, bool marks_output) const {
    for (size_t index = 0; index < steps.size(); ++index) {
      if (marks_output && index == first_output_step) call.tape.begin_output();
      steps[index](call, state);
    }
  }

  void run(const BlockCall& call, LayerState& state) const {
    if (call.tape.tile_tokens() == 0) {
      run_steps(call, state, /*marks_output=*/!mixer);
    } else {
      if (!mixer) call.tape.begin_output();
      const auto of_tile = [this, make_call = call.maker_without_inputs()](ops::Tape& tape, ops::TokenValues values) {
        LayerState tile{std::move(values[0]), std::move(values[1])};
        run_steps(make_call(tape), tile, /*marks_output=*/true);
        return ops::TokenValues{tile.stream, tile.branch};
      };
      const ops::TokenValues results = ops::in_tiles(call.tape, {state.stream, state.branch}, of_tile);
      state = {results[0], results[1]};
    }
    if (mixer) mixer(call, state);
  }
};

std::vector<BlockId> inputs_of_layer(BlockId stream, const std::vector<Sublayer>& sublayers) {
  std::vector<BlockId> inputs{stream};
  for (const Sublayer& sublayer : sublayers) {
    for (const BlockId block : sublayer.reads) {
      if (std::ranges::count(inputs, block) == 0) inputs.push_back(block);
    }
  }
  return inputs;
}

class LayerBuilder {
 public:
  void add(Step step) { stretches_.back().steps.push_back(std::move(step)); }

  /// The steps that are added from now on only form the results of their stretch.
  void begin_output() { stretches_.back().first_output_step = stretches_.back().steps.size(); }

  void add_projection(const Linear& linear) {
    add([linear](const BlockCall& call, LayerState& state) { state.branch = linear(call, state.branch); });
  }

  /// With the projection before it.
  void add_body(const Sublayer& sublayer) {
    if (sublayer.in && sublayer.mixes_tokens) begin_output();
    if (sublayer.in) add_projection(*sublayer.in);
    Step step = [body = sublayer.body](const BlockCall& call, LayerState& state) {
      state.branch = body(call, state.branch);
    };
    if (!sublayer.mixes_tokens) {
      add(std::move(step));
      return;
    }
    stretches_.back().mixer = std::move(step);
    stretches_.emplace_back();
  }

  Block finish(std::vector<BlockId> inputs) {
    // A tile's function refers to its stretch until the backward pass, wherever the block has been copied to.
    const auto stretches = std::make_shared<const std::vector<Stretch>>(std::move(stretches_));
    return {std::move(inputs), [stretches](const BlockCall& call) {
              LayerState state{call.stream(), {}};
              for (const Stretch& stretch : *stretches) stretch.run(call, state);
              return state.stream;
            }};
  }

 private:
  std::vector<Stretch> stretches_ = std::vector<Stretch>(1);
};

}  // namespace

Block pre_norm_layer(BlockId stream, const std::vector<Sublayer>& sublayers, double dropout_rate) {
  const Step join_stream = [dropout_rate](const BlockCall& call, LayerState& state) {
    state = {ops::dropout_add(call.tape, state.branch, state.stream, dropout_rate), {}};
  };
  LayerBuilder layer;
  for (const Sublayer& sublayer : sublayers) {
    const bool is_first = &sublayer == &sublayers.front();
    if (sublayer.norm) {
      // The result of the sublayer before joins the stream inside this norm, which saves a pass over memory.
      layer.add([norm = *sublayer.norm, rate = is_first ? 0 : dropout_rate](const BlockCall& call, LayerState& state) {
        const ops::NormedStream result = norm(call, state.stream, state.branch, rate);
        state = {result.stream, result.normed};
      });
    } else {
      if (!is_first) layer.add(join_stream);
      layer.add(branch_off);
    }
    layer.add_body(sublayer);
    // A norm's backward step needs its input, so a replay can skip only what comes after it.
    if (sublayer.branch_norm) {
      layer.add_projection(sublayer.out);
      layer.add([norm = *sublayer.branch_norm](const BlockCall& call, LayerState& state) {
        state.branch = norm(call, state.branch).normed;
      });
    }
    if (&sublayer == &sublayers.back()) layer.begin_output();
    if (!sublayer.branch_norm) layer.add_projection(sublayer.out);
  }
  layer.add(join_stream);
  return layer.finish(inputs_of_layer(stream, sublayers));
}

Block post_norm_layer(BlockId stream, const std::vector<Sublayer>& sublayers, double dropout_rate) {
  LayerBuilder layer;
  for (const Sublayer& sublayer : sublayers) {
    layer.add(branch_off);
    layer.add_body(sublayer);
    layer.add_projection(sublayer.out);
    layer.add([norm = sublayer.norm.value(), dropout_rate](const BlockCall& call, LayerState& state) {
      state = {norm(call, state.stream, state.branch, dropout_rate).normed, {}};
    });
  }
  return layer.finish(inputs_of_layer(stream, sublayers));
}

}  // namespace ckpt
