#include "tokenizer/saved_settings.h"

#include <array>

#include "tokenizer/classes.h"
#include "tokenizer/saved_pipeline.h"

namespace ckpt::tokenizer {
namespace {

/// They name folders where the files once were, or code that an export does not hold.
constexpr std::array kStaleKeys{"name_or_path",   "special_tokens_map_file",
                                "tokenizer_file", "vocab_file",
                                "merges_file",    "full_tokenizer_file",
                                "cache_dir",      "auto_map",
                                "spm_file",       "source_spm",
                                "target_spm"};

/// Transformers 4 knows the generic class by this name alone.
constexpr const char* kPortableGenericClass = "PreTrainedTokenizerFast";

/// Transformers 4 takes `extra_special_tokens` only as an object of named tokens.
void rename_extra_tokens(SortedJson& settings) {
  if (field(settings, "extra_special_tokens").is_object()) return;
  const SortedJson extra = field(settings, "extra_special_tokens");
  settings.erase("extra_special_tokens");
  for (const SortedJson& token : extra) {
    SortedJson& listed = settings["additional_special_tokens"];
    if (std::find(listed.begin(), listed.end(), token) == listed.end()) listed.push_back(token);
  }
}

/// Sets a flag unless it, or else its default, has that value already.
void require_flag(SortedJson& settings, const char* key, bool fallback, bool value) {
  if (settings.value(key, SortedJson(fallback)) != value) settings[key] = value;
}

}  // namespace

SortedJson portable_settings(SortedJson settings, const Definition& definition, const SortedJson& pipeline) {
  for (const char* key : kStaleKeys) settings.erase(key);
  rename_extra_tokens(settings);

  std::string name = definition.class_name;
  // Transformers 4 lacks Qwen3.5's class, whose steps tokenizer.json states.
  if (name == kGenericClass || name == "Qwen3_5Tokenizer") name = kPortableGenericClass;
  const SortedJson prefix_space = field(settings, "add_prefix_space");
  if ((name == "T5Tokenizer" || name == "LlamaTokenizer") && !prefix_space.is_null()) {
    // Given this key, Transformers 4 sets tokenizer.json aside and converts the SentencePiece file, if there is one.
    // Where the key matters, the generic class does the same job from tokenizer.json.
    if (name == "LlamaTokenizer" && prefix_space == false) {
      name = kPortableGenericClass;
    } else {
      settings.erase("add_prefix_space");
    }
  }
  if (field(settings, "tokenizer_class") != name + "Fast") settings["tokenizer_class"] = name;

  // Transformers 5 goes by tokenizer.json for these. Transformers 4 or llama.cpp lets the settings overrule it.
  const SortedJson& step_prefix = field(field(pipeline, "pre_tokenizer"), "add_prefix_space");
  if (field(field(pipeline, "pre_tokenizer"), "type") == "ByteLevel") {
    require_flag(settings, "add_prefix_space", false, step_prefix != false);
  }
  if (!class_named(definition.class_name).has_own_frame) {
    const bool starts = !definition.start_token.empty();
    const bool ends = !definition.appended_token.empty();
    const bool starts_by_default = name == "LlamaTokenizer" || name == "GemmaTokenizer";
    require_flag(settings, "add_bos_token", starts_by_default || starts, starts);
    require_flag(settings, "add_eos_token", !starts_by_default && ends, ends);
  }
  // Transformers 4 applies this to BPE too, and so removes spaces that the model wrote.
  require_flag(settings, "clean_up_tokenization_spaces", false, definition.tidy_spaces);
  return settings;
}

SortedJson complete_settings(SortedJson settings, const Definition& definition) {
  settings.update(SortedJson::parse(definition.settings_json));
  SortedJson& by_id = settings["added_tokens_decoder"] = SortedJson::object();
  for (const AddedToken& token : definition.added_tokens) by_id[std::to_string(token.id)] = token_entry(token);
  return settings;
}

}  // namespace ckpt::tokenizer
