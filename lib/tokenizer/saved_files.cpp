#include "tokenizer/saved_files.h"

#include <array>

#include "tokenizer/classes.h"
#include "tokenizer/saved_pipeline.h"
#include "tokenizer/saved_settings.h"

namespace ckpt {
namespace {

using tokenizer::AddedToken;
using tokenizer::Definition;
using tokenizer::SortedJson;

constexpr const char* kPipelineFile = "tokenizer.json";
constexpr const char* kSettingsFile = "tokenizer_config.json";
constexpr const char* kAddedTokensFile = "added_tokens.json";
constexpr const char* kSpecialTokensFile = "special_tokens_map.json";
constexpr const char* kTemplateFile = "chat_template.jinja";
constexpr std::array kCopiedFiles{
    kPipelineFile, kSettingsFile,  kAddedTokensFile,  kSpecialTokensFile,        "vocab.json", "merges.txt",
    "vocab.txt",   "spiece.model", "tokenizer.model", "sentencepiece.bpe.model", "source.spm", "target.spm"};

SortedJson parsed_or(const FileContents& files, const char* name, const SortedJson& fallback) {
  return files.contains(name) ? SortedJson::parse(files.at(name)) : fallback;
}

std::string text_of(const SortedJson& content, int indent) {
  return content.dump(indent, ' ', /*ensure_ascii=*/false, SortedJson::error_handler_t::replace) + '\n';
}

/// Rewrites added_tokens.json, which lists the tokens beyond the vocabulary, unless it has just those.
void update_added_tokens_file(FileContents& files, const Definition& definition) {
  SortedJson ids = SortedJson::object();
  // Nothing has read this file if tokenizer_config.json lists the tokens, so it may hold anything.
  const SortedJson given = SortedJson::parse(files[kAddedTokensFile], nullptr, /*allow_exceptions=*/false);
  for (const AddedToken& token : definition.added_tokens) {
    if (token.id >= std::ssize(definition.pipeline.model->pieces()) || given.contains(token.content)) {
      ids[token.content] = token.id;
    }
  }
  if (given.is_discarded() || ids != given) files[kAddedTokensFile] = text_of(ids, 2);
}

/// The value of `chat_template` in tokenizer_config.json.
SortedJson listed_templates(const ChatSettings& chat) {
  if (chat.tool_use_template.empty()) return chat.chat_template;
  return SortedJson::array({{{"name", "default"}, {"template", chat.chat_template}},
                            {{"name", "tool_use"}, {"template", chat.tool_use_template}}});
}

}  // namespace

FileContents saved_tokenizer_files(const ModelFiles& origin, const std::vector<std::string>& added_tokens,
                                   const ChatSettings* trained, const Languages& languages) {
  std::optional<Definition> definition = tokenizer::read_definition(origin, added_tokens, languages);
  if (!definition) return {};
  number_added_tokens(*definition);
  FileContents files;
  for (const char* name : kCopiedFiles) {
    if (origin.has(name)) files[name] = origin.read(name);
  }
  // llama.cpp finds the added tokens of a T5 only in this file.
  if (!added_tokens.empty() || files.contains(kAddedTokensFile)) update_added_tokens_file(files, *definition);

  const bool has_json_form = tokenizer::class_named(definition->class_name).has_json_form();
  const SortedJson given_pipeline = parsed_or(files, kPipelineFile, nullptr);
  const SortedJson pipeline = has_json_form ? saved_pipeline(given_pipeline, origin, *definition) : given_pipeline;
  if (pipeline != given_pipeline) files[kPipelineFile] = text_of(pipeline, -1);

  const SortedJson given_settings = parsed_or(files, kSettingsFile, SortedJson::object());
  SortedJson settings = portable_settings(given_settings, *definition, pipeline);
  const bool has_other_tokens =
      !has_json_form || tokenizer::field(pipeline, "added_tokens") != tokenizer::field(given_pipeline, "added_tokens");
  if (has_other_tokens || settings != given_settings) {
    settings = portable_settings(complete_settings(given_settings, *definition), *definition, pipeline);
  }
  if (const auto& marks = definition->languages;
      marks && !marks->codes.source.empty() && !marks->codes.target.empty()) {
    settings.update({{"src_lang", marks->codes.source}, {"tgt_lang", marks->codes.target}});
  }
  if (trained != nullptr || origin.has(kTemplateFile)) {
    const ChatSettings& chat = trained != nullptr ? *trained : definition->chat;
    files[kTemplateFile] = chat.chat_template;
    if (!chat.tool_use_template.empty()) files[kToolUseTemplateFile] = chat.tool_use_template;
    // Transformers prefers the files, and llama.cpp this key. Some programs read nothing else.
    if (trained != nullptr || settings.contains("chat_template")) settings["chat_template"] = listed_templates(chat);
    // It tells Transformers how to take apart an answer in the origin's format.
    if (chat.chat_template != definition->chat.chat_template) settings.erase("response_template");
  }
  if (settings != given_settings) files[kSettingsFile] = text_of(settings, 2);
  return files;
}

}  // namespace ckpt
