#pragma once

#include "tokenizer/json_fields.h"
#include "tokenizer/pipeline.h"
#include "tokenizer/vocabulary.h"

/// From the descriptions of steps, in the form of tokenizer.json, to steps that run. A step or option that is not
/// supported is refused by name.
namespace ckpt::tokenizer {

/// All but the model.
Pipeline make_text_steps(const SortedJson& description);

/// Takes the type and the options of the model from `description`, and none of its pieces.
std::unique_ptr<SubwordModel> make_model(const SortedJson& description, Vocabulary vocabulary);

/// The tokens that post-processors put around a text; empty where there is none.
struct Frame {
  std::string before, after;
};

Frame frame_of(const SortedJson& description);

}  // namespace ckpt::tokenizer
