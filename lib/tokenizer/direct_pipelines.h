#pragma once

#include "tokenizer/pipeline.h"
#include "tokenizer/tokenizer_files.h"

/// The pipelines of classes that Transformers runs without the `tokenizers` package, and that have no tokenizer.json.
namespace ckpt::tokenizer {

/// Three special tokens, and then a token for each byte.
Pipeline byt5_pipeline(TokenizerFiles& files);

// In these two the sentencepiece library cuts and joins the text, and vocab.json gives its pieces their ids.
Pipeline m2m100_pipeline(TokenizerFiles& files);
Pipeline marian_pipeline(TokenizerFiles& files);

}  // namespace ckpt::tokenizer
