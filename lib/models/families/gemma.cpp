// Gemma 2 and Gemma 3.

#include <cmath>

#include "models/causal_lm.h"
#include "models/gemma_stack.h"

namespace ckpt {

Model describe_gemma(ModelRequest& request) {
  const bool is_gemma3 = request.config.text("model_type", "") == "gemma3_text";
  CausalLm lm(request, {.vocab_size = is_gemma3 ? 262208 : 256000,
                        .width = 2304,
                        .position_limit = is_gemma3 ? 131072 : 8192,
                        .tied = true,
                        .padding_id = 0});
  GemmaStack stack(lm.builder, request.config,
                   {.is_gemma3 = is_gemma3,
                    .side = Side::kDecoder,
                    .dropout_rate = 0,
                    .attention_dropout_rate = request.dropout_rate(request.config, "attention_dropout", 0)});

  BlockId stream = lm.embed(std::sqrt(lm.width));
  stack.add_rope_blocks();
  for (int64_t layer = 0; layer < stack.layers(); ++layer) {
    const std::string prefix = lm.layer_prefix(layer);
    const Sublayer attention = self_attention(lm.builder, stack.attention(prefix, "input_layernorm", layer));
    stream = lm.builder.block(pre_norm_layer(
        stream, {stack.with_branch_norm(attention, prefix + "post_attention_layernorm"), stack.mlp(prefix)}, 0));
  }
  return lm.finish(stream, stack.norm(lm.prefix + "norm"), is_gemma3 ? "Gemma3ForCausalLM" : "Gemma2ForCausalLM",
                   stack.logit_cap);
}

}  // namespace ckpt
