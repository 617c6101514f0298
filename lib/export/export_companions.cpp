#include "export/export_companions.h"

#include <algorithm>

#include "config/base_copy.h"
#include "data/cache/token_table.h"
#include "data/chat/chat_writer.h"
#include "data/prompt_settings.h"
#include "data/rows/row_encoder.h"
#include "report/metrics_lines.h"
#include "report/model_card.h"
#include "tokenizer/saved_files.h"

namespace ckpt {
namespace {

/// Twice the longest answer that was trained. Servers take this length as a cap for every request, so a chat model,
/// which still knows what its base did, gets more.
int64_t fitting_new_tokens(const RunRecord& record, const Settings& settings, const ModelInputs& model) {
  const int64_t least = record.has_conversations ? 1024 : 128;
  const int64_t wanted =
      std::max({least, 2 * record.row_facts.longest_answer, settings.eval.max_new_tokens.value_or(0)});
  if (!model.position_limit) return wanted;
  // Transformers runs past the last position and fails, so a decoder-only model leaves half to the prompt.
  const int64_t room = model.encoder_decoder ? *model.position_limit - 1
                                             : std::max(*model.position_limit / 2, record.row_facts.longest_answer);
  return std::max<int64_t>(1, std::min(wanted, room));
}

/// A run's copy of its base is named for what it is a copy of.
std::vector<ModelCardBase> card_bases(const RunRecord& record, const ModelSettings& settings, const ExportBase& base) {
  const std::string& commit = record.base_commit;
  if (!settings.encoder_from.empty()) {
    const size_t space = commit.find(' ');
    return {{settings.encoder_from, commit.substr(0, space)}, {settings.decoder_from, commit.substr(space + 1)}};
  }
  if (settings.from.empty()) return {};
  const std::string name = base.base_name();
  if (!name.empty() && !is_start_copy(name)) return {{name, commit}};
  // The card shows only a folder's last part, and a run's name says more than "model".
  const std::filesystem::path from = settings.from;
  return {{from.is_absolute() && from.filename() == "model" ? from.parent_path() : from, commit}};
}

std::string card_of(const RunRecord& record, const std::filesystem::path& run, const Settings& settings,
                    const Model& model, ExportBase& base, bool adapter_alone) {
  const RowFacts& rows = record.row_facts;
  const bool is_plain_text = rows.rows > 0 && rows.longest_answer == 0;
  ModelCardFacts facts;
  facts.bases = card_bases(record, settings.model, base);
  if (!model.adapters.empty()) facts.weights = adapter_alone ? WeightsKind::kAdapter : WeightsKind::kMergedAdapter;
  facts.encoder_decoder = model.inputs.encoder_decoder;
  facts.class_name = model.loading.class_name;
  facts.needs_eager_attention = model.loading.needs_eager_attention;
  facts.needs_untying = model.loading.needs_untying;
  facts.has_tokenizer = base.tokenizer() != nullptr;
  if (is_plain_text) facts.prompt = PromptKind::kText;
  if (record.has_conversations) facts.prompt = PromptKind::kChat;
  facts.settings = Json::parse(record.settings_json);
  if (rows.rows > 0 && !rows.has_sources) facts.settings["data"]["source_prefix"] = "";
  facts.step = record.step;
  if (rows.rows > 0) facts.training_rows = rows.rows;
  if (!run.empty()) facts.evaluation = evaluation_at(run, record.step);
  return model_card(facts);
}

}  // namespace

FileContents export_companions(const RunRecord& record, const std::filesystem::path& run, const Settings& settings,
                               const Model& model, ExportBase& base, bool adapter_alone) {
  DataSettings data = settings.data;
  data.chat_format.file_text = record.chat_template;
  if (record.row_facts.rows > 0 && !record.row_facts.has_sources) data.source_prefix.clear();
  TrainedLimits limits{
      .end_id = std::nullopt,
      .new_tokens = fitting_new_tokens(record, settings, model.inputs),
      .prompt_tokens = model.inputs.encoder_decoder ? 1 : data::LengthLimits(data, model.inputs).input.tokens,
      .longest_answer = model.inputs.encoder_decoder ? record.row_facts.longest_answer : 0};
  FileContents files;
  if (const Tokenizer* tokenizer = base.tokenizer()) {
    std::optional<ChatSettings> chat;
    if (record.has_conversations) chat = data::chat_templates(data.chat_format, *tokenizer);
    files = saved_tokenizer_files(*base.tokenizer_files(), settings.model.add_tokens, chat ? &*chat : nullptr,
                                  {data.source_language, data.target_language});
    if (const std::optional<LanguageTokens> languages = tokenizer->language_tokens()) {
      limits.language_id = languages->target;
      limits.starts_with_language = languages->follow_text;
    }
    limits.end_id = chat ? data::make_chat_writer(data, *tokenizer)->stop_id() : tokenizer->end_id();
  }
  files[kGenerationConfigFile] = trained_generation_config(base.generation_config(), model.config_json, limits);
  const PromptForm form = record.has_conversations       ? PromptForm::kUserTurn
                          : record.row_facts.joins_pairs ? PromptForm::kJoinedSource
                                                         : PromptForm::kSource;
  // A checkpoint that has no facts about its rows may have had such spaces.
  const bool keeps_last_space =
      record.row_facts.has_last_spaces || (record.row_facts.rows == 0 && !record.has_conversations);
  files[kPromptSettingsFile] = write_prompt_settings({form, keeps_last_space, data}, model.inputs);
  files["README.md"] = card_of(record, run, settings, model, base, adapter_alone);
  return files;
}

RowFacts row_facts(const Dataset& rows, const ModelInputs& model) {
  const data::TableSummary summary = rows.summary();
  const bool has_prompts = model.encoder_decoder || summary.has_sources || summary.has_conversations;
  return {.rows = rows.size(),
          .longest_answer = has_prompts ? rows.greatest_sizes(1).labels.front() : 0,
          .has_sources = summary.has_sources,
          .joins_pairs = summary.has_joined_pairs,
          .has_last_spaces = summary.has_last_spaces};
}

}  // namespace ckpt
