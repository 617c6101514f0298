#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "data/model_inputs.h"
#include "weights/tensor_spec.h"

namespace ckpt {

namespace ops {
struct Head;
struct Value;
}  // namespace ops
class BlockCall;

/// Positions in Model::parameters, Model::blocks and Model::decoding_states.
using ParameterId = size_t;
using BlockId = size_t;
using DecodingStateId = size_t;

enum class Role : uint8_t {
  kMatrix,  ///< Used in its own block only.
  kVector,  ///< The same without weight decay: biases, norms and position-bias tables.
  kTable,   ///< An embedding or a head, which any block from its owner on may use.
};

/// The normal distribution that a parameter of an untrained model is drawn from.
struct Initial {
  double deviation = 0;
  double mean = 0;
};

/// Whether a pretrained model's files hold a parameter.
enum class Stored : uint8_t {
  kAlways,
  kAlwaysThoughInert,
  kMaybe,          ///< It starts random if they do not.
  kWithFewerRows,  ///< It has a row for each token, and tokens have been added.
  kAsAdapter,      ///< Never in the base model.
};

/// Whether a frozen matrix is held in NF4, whose blocks run along its inputs.
enum class Quantized : uint8_t {
  kNo,
  kAsStored,
  kTransposed,  ///< Its files have [inputs, outputs], and it is held the other way round.
};

struct Parameter {
  TensorSpec tensor;  ///< With its Hugging Face name.
  Role role;
  Initial initial;
  std::vector<std::string> aliases;  ///< Other names that weight files give it.
  BlockId owner;                     ///< The first block that uses it.
  Stored stored = Stored::kAlways;
  /// Transformers' class has it, and so must an export, but never trains it: a buffer, or a weight that the loss does
  /// not depend on. Files may lack it, unless `stored` says otherwise.
  bool inert = false;
  std::string name_in_transformers = {};  ///< If its files call it otherwise.
  Quantized quantized = Quantized::kNo;
};

/// A pure function of weights, inputs and the tape's random key, with one output.
struct Block {
  std::vector<BlockId> inputs;  ///< Earlier blocks, whose outputs it reads.
  std::function<ops::Value(const BlockCall&)> forward;
  std::vector<ParameterId> borrowed = {};  ///< Tables that it uses and an earlier block owns.
  int64_t width = 0;                       ///< Of its output, if that is not Model::width.
};

/// What a token mixer keeps from one pass of generation to the next, as [slots, width].
struct DecodingState {
  /// What has a slot, which also says how beam search reorders it.
  enum class Slots : uint8_t {
    kDecoderTokens,  ///< A beam lists the slots of its tokens, and a new beam takes over its parent's list.
    kEncoderTokens,  ///< The first pass fills them, and all beams of a prompt share them.
    kAllTokens,      ///< Those of the decoder, and then those of the encoder.
    kRows,           ///< A new beam gets a copy of its parent's.
    kFp32Rows,       ///< The same, in fp32 whatever the model computes in.
  };

  bool is_by_row() const { return slots == Slots::kRows || slots == Slots::kFp32Rows; }

  Slots slots;
  int64_t width;
  BlockId owner;
};

/// A LoRA pair and the matrix that it adapts.
struct Adapter {
  std::string module;
  ParameterId base, down, up;
  bool transposed;  ///< The base is [inputs, outputs].
};

/// Under LoRA, the rows that are trained in place of some of a frozen token table's: PEFT's trainable tokens.
struct TrainedTokens {
  std::vector<std::string> modules;  ///< Those that PEFT must be told of. An adapter's file has the rows once for each.
  ParameterId table, rows;
  std::vector<int32_t> ids;  ///< By row.

  /// The rows' name in an adapter's file.
  static std::string tensor_name(const std::string& module) {
    return "base_model.model." + module + ".token_adapter.trainable_tokens_delta";
  }
};

/// What it takes for Transformers to compute the model that was trained.
struct TransformersLoading {
  std::string class_name;  ///< Set if the Auto class for language models would give another, or none.
  bool needs_eager_attention = false;
  bool needs_untying = false;  ///< It overrules the config's `tie_word_embeddings`, and then scales the output.
};

/// A description only: it holds no tensors, and knows nothing of devices, recomputation or checkpoints.
struct Model {
  std::string config_json;  ///< Its Hugging Face config, which says whether the head is tied.
  TransformersLoading loading;
  ModelInputs inputs;
  std::vector<Parameter> parameters;
  std::vector<Block> blocks;                        ///< The last one gives the final hidden states.
  std::function<ops::Head(const BlockCall&)> head;  ///< Its tensors, which belong to the last block.
  std::vector<DecodingState> decoding_states;
  BlockId first_decoder_block = 0;  ///< Those before it work on the encoder's tokens.
  int64_t width = 0;                ///< A block that has inputs gives [its tokens, width], or its own.
  std::vector<Adapter> adapters;    ///< With any, nothing else trains but the next.
  std::vector<TrainedTokens> trained_tokens;
  double adapter_scale = 0;
  std::vector<std::string> leftovers;  ///< Globs of tensors that weight files may hold and the model does not use.
  /// If set, whether a tensor in its weight files is of a part that text does not use, such as a vision tower. An
  /// export copies those.
  std::function<bool(const std::string& name)> carries;
  /// A longer row is computed differently from its first token on, so generation fills a row's cache again when it
  /// grows past this.
  std::optional<int64_t> short_context;
  std::vector<std::string> training_warnings;  ///< Where its training differs from what its config asks for.

  /// Of the `chosen` parameters, by ParameterId.
  int64_t elements(const std::vector<bool>& chosen) const {
    int64_t sum = 0;
    for (ParameterId id = 0; id < chosen.size(); ++id) sum += chosen[id] ? parameters[id].tensor.elements() : 0;
    return sum;
  }
};

}  // namespace ckpt
