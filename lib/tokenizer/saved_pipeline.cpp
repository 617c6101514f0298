#include "tokenizer/saved_pipeline.h"

#include "tokenizer/classes.h"
#include "tokenizer/sentencepiece_bpe.h"

namespace ckpt::tokenizer {
namespace {

StepList steps_in(const SortedJson& pipeline, Stage stage) {
  const SortedJson& given = field(pipeline, stage.key);
  return given.is_null() ? StepList() : value_or(given, stage.sequence_key, StepList(1, given));
}

/// What a step does to ids and text, with the options that older files leave out.
SortedJson effect_of(SortedJson given) {
  if (type_of(given) == "ByteLevel") {
    given.emplace("use_regex", true);
    given.erase("trim_offsets");
  } else if (type_of(given) == "Metaspace") {
    given.emplace("prepend_scheme", value_or(given, "add_prefix_space", true) ? "always" : "never");
    given.emplace("split", true);
    given.erase("add_prefix_space");
    given.erase("str_rep");
  }
  return given;
}

/// Gives a stage the steps of `trained`, unless it already has their effect.
void set_steps(SortedJson& pipeline, Stage stage, const SortedJson& trained) {
  if (!std::ranges::equal(steps_in(pipeline, stage), steps_in(trained, stage), {}, effect_of, effect_of)) {
    pipeline[stage.key] = trained[stage.key];
  }
}

SortedJson ids_by_piece(const std::vector<std::string>& pieces) {
  SortedJson ids;
  for (size_t id = 0; id < pieces.size(); ++id) {
    if (!pieces[id].empty()) ids[pieces[id]] = id;
  }
  return ids;
}

/// `model`, which has only its options, with the vocabulary of an origin that has no tokenizer.json.
SortedJson with_vocabulary(SortedJson model, const ModelFiles& origin) {
  TokenizerFiles files(origin);
  const Vocabulary vocabulary = settle_class(files).read_vocabulary(files);
  if (type_of(model) == "Unigram") {
    SortedJson& scored = model["vocab"];
    for (size_t id = 0; id < vocabulary.pieces.size(); ++id) {
      scored.push_back(SortedJson::array({vocabulary.pieces[id], vocabulary.scores[id]}));
    }
  } else {
    model["vocab"] = ids_by_piece(vocabulary.pieces);
  }
  if (type_of(model) == "BPE") {
    SortedJson& merges = model["merges"] = SortedJson::array();
    for (const auto& [left, right] :
         vocabulary.is_sentencepiece ? implied_merges(vocabulary.pieces) : vocabulary.merges) {
      merges.push_back(SortedJson::array({left, right}));
    }
  }
  return model;
}

/// Writes the steps that the class built over those of the file.
void state_class_steps(SortedJson& pipeline, const ModelFiles& origin, const Definition& definition) {
  const SortedJson trained = SortedJson::parse(definition.steps_json);
  if (pipeline.is_null()) {
    pipeline["version"] = "1.0";
    pipeline["model"] = with_vocabulary(trained["model"], origin);
  }
  if (value_or(trained["model"], "byte_fallback", false)) pipeline["model"]["byte_fallback"] = true;
  if (field(pipeline["model"], "ignore_merges") == true) {
    pipeline["model"]["ignore_merges"] = value_or(trained["model"], "ignore_merges", false);
  }
  set_steps(pipeline, kNormalizer, trained);
  set_steps(pipeline, kPreTokenizer, trained);
  // As a decoder, this step does the same whatever its options.
  if (!has_step(steps_of(pipeline, kDecoder.key), "ByteLevel")) set_steps(pipeline, kDecoder, trained);
}

/// Puts the start token, the appended one and the source's language around a text. Only BERT tells the texts of a pair
/// apart.
SortedJson post_processor(const Definition& definition) {
  const bool is_bert = definition.class_name == "BertTokenizer";
  SortedJson processor = step("TemplateProcessing");
  SortedJson items;
  const auto put = [&](const char* kind, const std::string& name, int type_id) {
    if (!name.empty()) items.push_back({{kind, {{"id", name}, {"type_id", type_id}}}});
  };
  const std::string language = definition.languages ? definition.languages->tokens.source : "";
  const bool language_is_last = definition.languages && definition.languages->follow_text;
  const std::string start = language.empty() || language_is_last ? definition.start_token : language;
  const auto put_text = [&](const char* name, int type_id) {
    put("Sequence", name, type_id);
    put("SpecialToken", definition.appended_token, type_id);
    if (language_is_last) put("SpecialToken", language, type_id);
  };
  put("SpecialToken", start, 0);
  put_text("A", 0);
  processor["single"] = items;
  if (!is_bert) put("SpecialToken", start, 0);
  put_text("B", is_bert ? 1 : 0);
  processor["pair"] = items;
  for (const AddedToken& token : definition.added_tokens) {
    if (token.content != start && token.content != definition.appended_token && token.content != language) continue;
    processor["special_tokens"][token.content] = {
        {"id", token.content}, {"ids", SortedJson::array({token.id})}, {"tokens", SortedJson::array({token.content})}};
  }
  return processor;
}

SortedJson listed_tokens(std::vector<AddedToken> tokens) {
  std::ranges::sort(tokens, {}, &AddedToken::id);
  SortedJson listed = SortedJson::array();
  for (const AddedToken& token : tokens) {
    listed.push_back(token_entry(token));
    listed.back()["id"] = token.id;
  }
  return listed;
}

}  // namespace

SortedJson saved_pipeline(SortedJson pipeline, const ModelFiles& origin, const Definition& definition) {
  if (!definition.steps_json.empty()) state_class_steps(pipeline, origin, definition);
  const bool frames_text = !definition.start_token.empty() || !definition.appended_token.empty();
  const bool has_language = definition.languages && !definition.languages->tokens.source.empty();
  if (has_language || (frames_text && field(pipeline, "post_processor").is_null())) {
    pipeline["post_processor"] = post_processor(definition);
  }
  pipeline["added_tokens"] = listed_tokens(definition.added_tokens);
  return pipeline;
}

SortedJson token_entry(const AddedToken& token) {
  return {{"content", token.content},   {"normalized", token.normalized}, {"single_word", token.single_word},
          {"lstrip", token.strip_left}, {"rstrip", token.strip_right},    {"special", token.special}};
}

}  // namespace ckpt::tokenizer
