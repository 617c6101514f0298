#include "models/layers.h"

#include "ops/dropout.h"

namespace ckpt {
namespace {

ops::Weight optional_weight(const BlockCall& call, std::optional<ParameterId> id) {
  return id ? call.weights[*id] : ops::Weight{};
}

ops::Value attend(const BlockCall& call, const AttentionLayer& layer, Side side, const ops::Value& normed,
                  const ops::Value& bias) {
  const ops::Value projected = layer.project(call, normed);
  const ops::Value encoded = layer.from_encoder ? (*layer.from_encoder)(call, call.inputs.back()) : ops::Value{};
  const ops::Sequences* queries = &(call.batch.*side).sequences;
  const ops::Sequences* keys = layer.from_encoder ? &call.batch.encoder.sequences : queries;
  return layer.out(call, ops::attention(call.tape, projected, encoded, bias,
                                        {queries, keys, layer.heads, layer.causal, layer.scale, layer.dropout_rate}));
}

}  // namespace

ops::Value Linear::operator()(const BlockCall& call, const ops::Value& input) const {
  ops::Projection projection{{}, optional_weight(call, bias), transposed};
  for (const ParameterId id : matrices) projection.matrices.push_back(call.weights[id]);
  return ops::linear(call.tape, input, std::move(projection));
}

ops::NormedStream Normalization::operator()(const BlockCall& call, const ops::Value& stream, const ops::Value& branch,
                                            double dropout_rate) const {
  return ops::add_and_norm(call.tape, stream, branch, dropout_rate,
                           {call.weights[gain], optional_weight(call, shift), epsilon});
}

ops::Value TransformerLayer::operator()(const BlockCall& call) const {
  // Each sublayer's result joins the stream inside the next one's norm.
  ops::NormedStream state = self_attention.norm(call, call.inputs[0]);
  ops::Value branch = attend(call, self_attention, side, state.normed, position_bias ? call.inputs[1] : ops::Value{});
  if (cross_attention) {
    state = cross_attention->norm(call, state.stream, branch, residual_dropout_rate);
    branch = attend(call, *cross_attention, side, state.normed, {});
  }
  state = feed_forward.norm(call, state.stream, branch, residual_dropout_rate);
  const ops::Value hidden = ops::activation(call.tape, feed_forward.up(call, state.normed), feed_forward.activation,
                                            feed_forward.up.matrices.size() == 2, feed_forward.dropout_rate);
  call.tape.begin_output();
  return ops::dropout_add(call.tape, feed_forward.down(call, hidden), state.stream, residual_dropout_rate);
}

ops::Value LossLayer::operator()(const BlockCall& call) const {
  const ops::Value hidden = ops::dropout(call.tape, norm(call, call.inputs[0]).normed, dropout_rate);
  return ops::head_and_loss(call.tape, hidden, {call.weights[table], vocab_size, input_scale}, call.batch.labels);
}

}  // namespace ckpt
