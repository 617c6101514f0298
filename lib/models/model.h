#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "data/model_inputs.h"
#include "weights/tensor_spec.h"

namespace ckpt {

namespace ops {
class Tape;
struct Value;
struct Weight;
}  // namespace ops
struct DeviceBatch;

/// Positions in Model::parameters and Model::blocks.
using ParameterId = size_t;
using BlockId = size_t;

enum class Role : uint8_t {
  kMatrix,  ///< Used once, in its own block.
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
  kMaybe,          ///< It starts random if they do not.
  kWithFewerRows,  ///< It has a row for each token, and tokens have been added.
  kAsAdapter,      ///< Never in the base model.
};

struct Parameter {
  TensorSpec tensor;  ///< With its Hugging Face name.
  Role role;
  Initial initial;
  std::vector<std::string> aliases;  ///< Other names that weight files give it.
  BlockId owner;                     ///< The first block that uses it.
  Stored stored = Stored::kAlways;
  bool inert = false;  ///< Transformers' class has it, and so must an export, but the loss does not depend on it.
};

/// What a block computes from.
struct BlockCall {
  ops::Tape& tape;
  std::span<const ops::Value> inputs;    ///< In the order of Block::inputs.
  std::span<const ops::Weight> weights;  ///< By ParameterId.
  const DeviceBatch& batch;
};

/// A pure function of weights, inputs and the tape's random key, with one output.
struct Block {
  std::vector<BlockId> inputs;  ///< Earlier blocks, whose outputs it reads.
  std::function<ops::Value(const BlockCall&)> forward;
  std::vector<ParameterId> borrowed = {};  ///< Tables that it uses and an earlier block owns.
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

/// A description only: it holds no tensors, and knows nothing of devices, recomputation or checkpoints.
struct Model {
  std::string config_json;  ///< Its Hugging Face config, which says whether the head is tied.
  ModelInputs inputs;
  std::vector<Parameter> parameters;
  std::vector<Block> blocks;        ///< The last one gives the summed loss, or in generation the logits.
  BlockId first_decoder_block = 0;  ///< Those before it work on the encoder's tokens.
  int64_t width = 0;                ///< Any other block that has inputs gives [its tokens, width].
  std::vector<Adapter> adapters;    ///< With any, nothing else trains but the next.
  std::vector<TrainedTokens> trained_tokens;
  double adapter_scale = 0;
  std::vector<std::string> leftovers;  ///< Globs of tensors that weight files may hold and the model does not use.
};

}  // namespace ckpt
