#include "models/layers.h"

#include "ops/dropout.h"
#include "ops/rotary.h"

namespace ckpt {
namespace {

ops::Weight optional_weight(const BlockCall& call, std::optional<ParameterId> id) {
  return id ? call.weights[*id] : ops::Weight{};
}

/// Keeps a self-attention layer's new keys and values, the last columns of `projected`, for later passes.
void append_to_cache(at::Tensor& cache, const at::Tensor& projected, int64_t width, const GenerationPass& pass) {
  if (pass.is_first()) cache = projected.new_empty({pass.capacity, width});
  cache.narrow(0, pass.first_slot, projected.size(0)).copy_(projected.narrow(1, -width, width));
}

ops::Value with_norms_last(const TransformerLayer& layer, const BlockCall& call) {
  ops::Value stream = call.inputs[0];
  const auto join = [&](const Normalization& norm, const ops::Value& branch) {
    stream = norm(call, stream, branch, layer.residual_dropout_rate).normed;
  };
  join(layer.self_attention.norm, layer.self_attention(call, stream));
  if (layer.cross_attention) join(layer.cross_attention->norm, (*layer.cross_attention)(call, stream));
  join(layer.feed_forward.norm, layer.feed_forward.down(call, layer.feed_forward.hidden(call, stream)));
  return stream;
}

}  // namespace

ops::Value Linear::operator()(const BlockCall& call, const ops::Value& input) const {
  ops::Projection projection{.matrices = {}, .transposed = transposed};
  for (const ParameterId id : matrices) projection.matrices.push_back(call.weights[id]);
  for (const ParameterId id : biases) projection.biases.push_back(call.weights[id]);
  for (const LowRank& adapter : adapters) {
    projection.adapters.push_back({call.weights[adapter.down], call.weights[adapter.up], adapter.first_column,
                                   adapter.scale, call.tape.dropout(adapter.dropout_rate)});
  }
  return ops::linear(call.tape, input, std::move(projection));
}

std::vector<ParameterId> Embedding::parameters() const {
  return trained_rows ? std::vector{table, *trained_rows} : std::vector{table};
}

ops::ReplacedRows Embedding::replaced_rows(const BlockCall& call) const {
  if (!trained_rows) return {};
  const ops::Weight& rows = call.weights[*trained_rows];
  return {rows, upload(trained_ids, rows.value.device())};
}

ops::Value Embedding::operator()(const BlockCall& call, const at::Tensor& ids, int32_t padding_id) const {
  return trained_rows ? ops::embedding(call.tape, call.weights[table], replaced_rows(call), ids)
                      : ops::embedding(call.tape, call.weights[table], ids, padding_id);
}

ops::Norm Normalization::weights(const BlockCall& call) const {
  return {call.weights[gain], optional_weight(call, shift), epsilon};
}

ops::NormedStream Normalization::operator()(const BlockCall& call, const ops::Value& stream, const ops::Value& branch,
                                            double dropout_rate) const {
  return ops::add_and_norm(call.tape, stream, branch, dropout_rate, weights(call));
}

ops::Value AttentionLayer::operator()(const BlockCall& call, const ops::Value& input) const {
  ops::Value projected = project(call, input);
  if (head_norms) {
    projected = ops::norm_heads(call.tape, projected, heads * head_size, head_norms->first.weights(call),
                                head_norms->second.weights(call));
  }
  if (positions == Positions::kRope) {
    projected = ops::rotate(call.tape, projected, call.inputs[1].data, (heads + key_heads) * head_size);
  }
  const ops::Value bias = positions == Positions::kBias ? call.inputs[1] : ops::Value{};
  const bool in_decoder = side == &DeviceBatch::decoder;
  const ops::Sequences* queries = &(call.batch.*side).sequences;
  const ops::Sequences* keys = from_encoder ? &call.batch.encoder.sequences : queries;
  const ops::AttentionSpec spec{heads, key_heads, in_decoder && !from_encoder, scale, dropout_rate};

  const GenerationPass* pass = in_decoder && call.batch.generation ? &*call.batch.generation : nullptr;
  at::Tensor* cache = pass != nullptr ? &(*pass->caches)[project.matrices.front()] : nullptr;
  if (pass != nullptr && !from_encoder) append_to_cache(*cache, projected.data, 2 * key_heads * head_size, *pass);
  if (pass != nullptr && !pass->is_first()) {
    const ops::KeyLists& lists = from_encoder ? pass->encoder_keys : pass->own_keys;
    return out(call, {ops::cached_attention(projected.data, *cache, lists, bias.data, spec), {}});
  }
  const ops::Value encoded = from_encoder ? (*from_encoder)(call, call.inputs.back()) : ops::Value{};
  if (pass != nullptr && from_encoder) *cache = encoded.data;
  return out(call, ops::attention(call.tape, projected, encoded, bias, {queries, keys}, spec));
}

ops::Value FeedForwardLayer::hidden(const BlockCall& call, const ops::Value& input) const {
  return ops::activation(call.tape, up(call, input), activation, up.matrices.size() == 2, dropout_rate);
}

ops::Value TransformerLayer::operator()(const BlockCall& call) const {
  if (norms_come_last) return with_norms_last(*this, call);
  // Each sublayer's result joins the stream inside the next one's norm.
  ops::NormedStream state = self_attention.norm(call, call.inputs[0]);
  ops::Value branch = self_attention(call, state.normed);
  if (cross_attention) {
    state = cross_attention->norm(call, state.stream, branch, residual_dropout_rate);
    branch = (*cross_attention)(call, state.normed);
  }
  state = feed_forward.norm(call, state.stream, branch, residual_dropout_rate);
  const ops::Value hidden = feed_forward.hidden(call, state.normed);
  call.tape.begin_output();
  return ops::dropout_add(call.tape, feed_forward.down(call, hidden), state.stream, residual_dropout_rate);
}

ops::Value HeadLayer::operator()(const BlockCall& call, const ops::Value& hidden) const {
  const ops::Head head{.table = call.weights[table.table],
                       .classes = vocab_size,
                       .input_scale = input_scale,
                       .bias = optional_weight(call, bias),
                       .replaced = table.replaced_rows(call)};
  if (call.batch.generation) return {ops::logits_at(hidden.data, head, call.batch.labels.positions), {}};
  return ops::head_and_loss(call.tape, hidden, head, call.batch.labels);
}

ops::Value LossLayer::operator()(const BlockCall& call) const {
  return head(call, ops::dropout(call.tape, norm(call, call.inputs[0]).normed, dropout_rate));
}

}  // namespace ckpt
