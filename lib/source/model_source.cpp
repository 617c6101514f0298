#include "source/model_source.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/log.h"
#include "export/adapter_config.h"
#include "export/adapter_weights.h"
#include "export/run_export.h"
#include "models/family.h"
#include "models/initial_weights.h"
#include "source/run_result.h"
#include "tokenizer/definition.h"

namespace ckpt {
namespace {

namespace fs = std::filesystem;

constexpr const char* kTemplateFile = "chat_template.jinja";

std::vector<std::string> adapted_modules(const Model& model) {
  std::vector<std::string> modules(model.adapters.size());
  std::ranges::transform(model.adapters, modules.begin(), &Adapter::module);
  return modules;
}

}  // namespace

ModelSource::ModelSource(const Settings& settings, const Checkpoint* checkpoint)
    : ModelSource(settings.model, settings.train.seed, {settings.data.source_language, settings.data.target_language}) {
  const std::string commits = checkpoint != nullptr ? checkpoint->record().base_commit : "";
  if (settings_.from.empty()) {
    open_bases(commits);
  } else {
    const std::optional<fs::path> copy = usable_start_copy(settings, checkpoint);
    if (copy && checkpoint == nullptr)
      log::info(fs::path(settings_.from), " is gone, so its copy ", *copy, " stands in");
    keeps_copies_ = checkpoint == nullptr || copy;
    start_from(open_model(copy.value_or(settings_.from), commits.empty() ? settings_.revision : commits), commits);
  }
  if (checkpoint != nullptr) recorded_config_ = checkpoint->record().model_config_json;
}

ModelSource::ModelSource(const Settings& settings, const std::string& trained)
    : ModelSource(settings.model, settings.train.seed, {settings.data.source_language, settings.data.target_language}) {
  is_trained_ = true;
  StoredModel model = open_model(trained, settings_.revision);
  if (settings_.from == trained) settings_.from.clear();
  if (model.files().has(kAdapterConfigFile)) {
    take_adapter(std::move(model), "");
    return;
  }
  settings_.lora.reset();
  bases_.push_back(std::move(model));
}

void ModelSource::open_bases(const std::string& commits) {
  const auto revision = [&](const std::string& commit) { return commit.empty() ? settings_.revision : commit; };
  const size_t space = commits.find(' ');
  if (!settings_.from.empty()) bases_.push_back(open_model(settings_.from, revision(commits)));
  if (settings_.encoder_from.empty()) return;
  bases_.emplace_back(settings_.encoder_from, revision(commits.substr(0, space)), "model.encoder_from");
  bases_.emplace_back(settings_.decoder_from, revision(commits.substr(space + 1)), "model.decoder_from");
}

/// An adapter is trained further if the config asks for one just like it. Otherwise it is merged into its base.
void ModelSource::start_from(StoredModel model, const std::string& commit) {
  if (!model.is_adapter()) {
    if (model.files().has(kAdapterConfigFile)) {
      log::warning("model.from: ", model.name(), " holds a whole model and an adapter, and the adapter is left out; ",
                   "to start from it, put it in a folder of its own");
    }
    bases_.push_back(std::move(model));
    return;
  }
  const std::string name = model.name();
  ModelSettings of_adapter;
  of_adapter.tokenizer = settings_.tokenizer;
  ModelSource adapted(of_adapter, seed_, {});
  adapted.take_adapter(std::move(model), commit);
  bases_ = adapted.bases_;
  adapter_ = adapted.adapter_;
  if (can_go_on_with(adapted)) {
    adapter_token_ids_ = adapted.adapter_token_ids_;
    return;
  }
  log::info("merging the adapter ", name, " into its base, since model.lora is ",
            settings_.lora ? "of another rank, alpha, targets or added tokens" : "not set");
  adapter_.reset();
  tokenizer_.reset();
  bases_ = {StoredModel(name, describe_merged(adapted))};
}

bool ModelSource::can_go_on_with(ModelSource& adapted) {
  const LoraSettings& theirs = adapted.settings_.lora.value();
  if (!settings_.lora || settings_.lora->rank != theirs.rank || settings_.lora->alpha != theirs.alpha) return false;
  const std::set held(adapted.adapter_token_ids_.begin(), adapted.adapter_token_ids_.end());
  const auto is_held = [&](int32_t id) { return held.contains(id); };
  return std::ranges::all_of(added_token_ids(), is_held) &&
         adapted_modules(describe_from_config()) == adapted_modules(adapted.describe_from_config());
}

void ModelSource::take_adapter(StoredModel adapter, const std::string& commits) {
  const AdapterConfig config = read_adapter_config(adapter.adapter_config());
  settings_.lora = config.lora;
  adapter_token_ids_ = config.token_ids;
  if (!config.base.empty()) {
    settings_.from = base_copy_beside(adapter.folder()).value_or(config.base);
    settings_.revision = config.revision;
    settings_.architecture = settings_.encoder_from = settings_.decoder_from = "";
  }
  if (settings_.from.empty() && settings_.encoder_from.empty() && settings_.architecture.empty()) {
    throw InputError(adapter.name(), " is an adapter with no one base model; name its run or a checkpoint instead");
  }
  if (settings_.from.starts_with('/') && !fs::exists(settings_.from)) {
    throw InputError("the adapter ", adapter.name(), " is for the model in ", settings_.from,
                     ", which is gone; put it back, or correct base_model_name_or_path in ", kAdapterConfigFile);
  }
  adapter_ = std::move(adapter);
  open_bases(commits);
}

Model ModelSource::describe() {
  Model from_config = describe_from_config();  // An unsupported model is refused before its weights are downloaded.
  if (!recorded_config_.empty() || bases_.size() != 1) return from_config;
  return describe_with(bases_[0].weights().get());
}

Model ModelSource::describe_from_config() {
  return describe_with(nullptr);
}

bool ModelSource::has_local_weights() const {
  return bases_.size() == 1 && bases_[0].has_local_weights();
}

ModelConfig ModelSource::config() {
  if (!recorded_config_.empty()) return {recorded_config_, "the checkpoint's model config"};
  if (bases_.empty()) return {settings_.architecture, "model.architecture"};
  if (bases_.size() == 1) return bases_[0].config();
  const Tokenizer* shared = tokenizer();
  if (shared == nullptr || !shared->start_id() || !shared->end_id()) {
    throw InputError(
        "model.encoder_from: the decoder starts with [CLS] and ends with [SEP], which needs a BERT "
        "tokenizer; name one in model.tokenizer");
  }
  const ModelConfig encoder = bases_[0].config();
  const ModelConfig decoder = bases_[1].config();
  if (decoder.size("vocab_size", 1) != encoder.size("vocab_size", 1)) {
    decoder.refuse("vocab_size", "both sides share one tokenizer; name two BERTs with the same vocabulary");
  }
  return join_two_berts(encoder, decoder, *shared->start_id(), *shared->end_id());
}

std::vector<int32_t> ModelSource::added_token_ids() {
  if (!settings_.add_tokens.empty() && tokenizer() == nullptr) {
    throw InputError("model.add_tokens needs a tokenizer, and the model has none; name one in model.tokenizer");
  }
  std::vector<int32_t> ids;
  std::set<int32_t> seen;
  for (const std::string& token : settings_.add_tokens) {
    // A tokenizer may put a space's token before it.
    const int32_t id = tokenizer()->encode(token).back();
    if (seen.insert(id).second) ids.push_back(id);
  }
  return ids;
}

Model ModelSource::describe_with(const WeightFiles* files) {
  const std::vector<int32_t> added_ids = added_token_ids();
  ModelRequest request{config()};
  request.dropout = settings_.dropout;
  request.files = files;
  request.lora = settings_.lora ? &*settings_.lora : nullptr;
  request.quantizes = settings_.quantize.has_value();
  if (settings_.lora) request.trained_token_ids = adapter_ ? adapter_token_ids_ : added_ids;
  if (!added_ids.empty() || !adapter_token_ids_.empty()) {
    request.tokenizer_size = tokenizer() != nullptr ? tokenizer()->size() : 0;
  }
  request.tokenizer = [this] { return tokenizer(); };
  request.from_two_berts = bases_.size() == 2;
  return describe_model(request);
}

const Tokenizer* ModelSource::tokenizer() {
  if (tokenizer_) return tokenizer_->get();
  const ModelFiles* files = tokenizer_files();
  auto loaded = files != nullptr ? Tokenizer::load(*files, settings_.add_tokens, languages_) : nullptr;
  if (!loaded && !settings_.tokenizer.empty())
    throw InputError("model.tokenizer: ", settings_.tokenizer, " has no tokenizer files; name a model that has");
  if (!loaded && !(languages_.source + languages_.target).empty()) {
    throw InputError(
        "data.source_language and data.target_language need a tokenizer, and the model has none; name one in "
        "model.tokenizer");
  }
  return tokenizer_.emplace(std::move(loaded)).get();
}

const ModelFiles* ModelSource::tokenizer_files() {
  if (!settings_.tokenizer.empty()) {
    if (!tokenizer_folder_) tokenizer_folder_ = ModelFolder::open(settings_.tokenizer, "main", "model.tokenizer");
    return tokenizer_folder_.get();
  }
  if (adapter_ && tokenizer::has_vocabulary(adapter_->files())) return &adapter_->files();
  return bases_.empty() ? nullptr : &bases_[0].files();
}

ChatFormat ModelSource::trained_chat_format(const ChatFormat& format) {
  const ModelFiles* own = is_trained_ ? files() : nullptr;
  if (format.style != ChatStyle::kAuto || own == nullptr || own == tokenizer_files() || !own->has(kTemplateFile)) {
    return format;
  }
  const std::string text = own->read(kTemplateFile);
  if (tokenizer() == nullptr || text == tokenizer()->chat_settings().chat_template) return format;
  return {.style = ChatStyle::kFile, .file = fs::path(own->name()) / kTemplateFile, .file_text = text};
}

FloatSource ModelSource::initial_weights(const Model& model, int64_t seed) {
  FloatSource weights = random_weights(model, seed);
  for (size_t index = 0; index < bases_.size(); ++index) {
    const char* prefix = bases_.size() == 1 ? "" : index == 0 ? "encoder." : "decoder.";
    weights = pretrained_weights(model, bases_[index].weights(), bases_[index].name(), prefix, weights);
  }
  if (!adapter_) return with_initial_token_rows(model, weights);
  require_same_token_rows(adapter_->adapter_config(), model);
  return adapter_weights(model, adapter_->adapter_weights(), adapter_->files().describe(kAdapterWeightsFile), weights);
}

GenerationConfig ModelSource::generation_config() const {
  if (adapter_ && adapter_->files().has(kGenerationConfigFile)) return adapter_->generation_config();
  return bases_.size() == 1 ? bases_[0].generation_config() : GenerationConfig();
}

const ModelFiles* ModelSource::files() const {
  return adapter_ ? &adapter_->files() : model_files();
}

const ModelFiles* ModelSource::model_files() const {
  return bases_.size() == 1 ? &bases_[0].files() : nullptr;
}

std::shared_ptr<const WeightFiles> ModelSource::weight_files() {
  return bases_.size() == 1 ? bases_[0].weights() : nullptr;
}

std::string ModelSource::base_name() const {
  return bases_.size() == 1 && bases_[0].is_written() ? bases_[0].name() : "";
}

std::string ModelSource::commit() const {
  if (bases_.empty()) return "";
  return bases_[0].commit() + (bases_.size() == 2 ? ' ' + bases_[1].commit() : "");
}

StartModels ModelSource::models_to_keep() const {
  if (!keeps_copies_) return {};
  return {belongs_to_a_run(bases_[0]) ? bases_.data() : nullptr, adapter_ ? &*adapter_ : nullptr};
}

}  // namespace ckpt
