#include "models/layers.h"

#include "ops/dropout.h"

namespace ckpt {

ops::Value Linear::operator()(const BlockCall& call, const ops::Value& input) const {
  ops::Projection projection{.matrices = {}, .transposed = transposed};
  for (const ParameterId id : matrices) projection.matrices.push_back(call.weight(id));
  for (const ParameterId id : biases) projection.biases.push_back(call.weight(id));
  for (const LowRank& adapter : adapters) {
    projection.adapters.push_back({call.weight(adapter.down), call.weight(adapter.up), adapter.first_column,
                                   adapter.scale, call.tape.dropout(adapter.dropout_rate)});
  }
  return ops::linear(call.tape, input, std::move(projection));
}

std::vector<ParameterId> Embedding::parameters() const {
  return trained_rows ? std::vector{table, *trained_rows} : std::vector{table};
}

ops::ReplacedRows Embedding::replaced_rows(const BlockCall& call) const {
  if (!trained_rows) return {};
  const ops::Weight& rows = call.weight(*trained_rows);
  return {rows, upload(trained_ids, rows.value.device())};
}

ops::Value Embedding::operator()(const BlockCall& call, const at::Tensor& ids, int32_t padding_id) const {
  return trained_rows ? ops::embedding(call.tape, call.weight(table), replaced_rows(call), ids)
                      : ops::embedding(call.tape, call.weight(table), ids, padding_id);
}

ops::Norm Normalization::weights(const BlockCall& call) const {
  return {call.weight(gain), call.optional_weight(shift), epsilon, unit_offset};
}

ops::NormedStream Normalization::operator()(const BlockCall& call, const ops::Value& stream, const ops::Value& branch,
                                            double dropout_rate) const {
  return ops::add_and_norm(call.tape, stream, branch, dropout_rate, weights(call));
}

ops::Value Normalization::of_heads(const BlockCall& call, const ops::Value& heads) const {
  return ops::norm_heads(call.tape, heads, weights(call));
}

Sublayer feed_forward(const FeedForward& parts) {
  const auto body = [parts](const BlockCall& call, const ops::Value& input) {
    return ops::activation(call.tape, input, parts.activation, parts.gated, parts.dropout_rate);
  };
  return {.norm = parts.norm, .body = body, .out = parts.down, .in = parts.up, .mixes_tokens = false};
}

Block final_norm(BlockId stream, const Normalization& norm, double dropout_rate) {
  return {{stream}, [norm, dropout_rate](const BlockCall& call) {
            return ops::dropout(call.tape, norm(call, call.stream()).normed, dropout_rate);
          }};
}

ops::Head Head::operator()(const BlockCall& call) const {
  return {.table = call.weight(table.table),
          .classes = vocab_size,
          .input_scale = input_scale,
          .bias = call.optional_weight(bias),
          .replaced = table.replaced_rows(call),
          .soft_cap = soft_cap};
}

}  // namespace ckpt
