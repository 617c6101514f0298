#include "data/cache/token_cache.h"

#include <cstdlib>
#include <functional>
#include <mutex>
#include <nlohmann/json.hpp>

#include "base/durable_file.h"
#include "base/error.h"
#include "base/log.h"
#include "base/rank_warning.h"
#include "base/shared_folder.h"
#include "base/stall_exemption.h"
#include "config/keys.h"
#include "data/cache/cache_entry.h"
#include "data/cache/file_hash.h"
#include "data/chat/chat_writer.h"
#include "data/readers/row_reader.h"

namespace ckpt::data {
namespace {

namespace fs = std::filesystem;

/// Raise it with any change to the layout, or to the rows that a reader, the encoder or a tokenizer gives.
constexpr int kCacheVersion = 6;

/// So small a table is checked whole in a moment, and any damage is then repaired before the run starts.
constexpr int64_t kCheckedAtOnceBytes = int64_t{16} << 20;

[[noreturn]] void fail(const std::string& cause) {
  throw RunError(cause, "; the token cache is ", token_cache_folder(), ", and CKPT_TOKEN_CACHE names another folder");
}

/// Tokens that were added after loading are in no file, but they show in how the ids are spelt.
Json tokenizer_identity(const Tokenizer& tokenizer, int64_t vocab_size) {
  std::vector<int32_t> ids;
  for (int32_t id = 0; id < vocab_size; ++id) ids.insert(ids.end(), {id, 0});  // The 0 marks where a token ends.
  return {tokenizer.start_id().value_or(-1), tokenizer.end_id().value_or(-1), hash_hex(bytes_of(tokenizer.decode(ids))),
          tokenizer.files_hash()};
}

/// The templates by their text, wherever their files lie. The date counts only if one of them may ask for it.
Json template_identity(const TokenizeJob& job) {
  const DataSettings& settings = job.settings;
  std::string texts = settings.source_template + settings.target_template;
  if (job.tokenizer != nullptr) {
    const ChatSettings chat = chat_templates(settings.chat_format, *job.tokenizer);
    texts += '\0' + chat.chat_template + '\0' + chat.tool_use_template;
  }
  const bool is_dated = texts.find("strftime_now") != std::string::npos;
  return {resolve_chat_format(settings.chat_format, job.tokenizer).style, hash_hex(bytes_of(texts)),
          is_dated ? settings.context.date : ""};
}

std::string key_of(const TokenizeJob& job, const fs::path& cache) {
  const fs::path memos = cache / "file-hashes";
  make_folders(memos);
  Json identity{kCacheVersion, job.model.encoder_decoder, job.model.vocab_size, job.model.position_limit.value_or(0)};
  if (job.model.has_decoder_tokenizer) identity.push_back("decoder tokenizer");
  Settings settings;
  settings.data = job.settings;
  settings.data.train = settings.data.eval = {};
  settings.data.shuffle = false;
  settings.data.max_rows = settings.data.max_eval_rows = std::nullopt;
  settings.data.chat_format = {};
  identity.push_back({job.split, job.row_limit, job.settings.context.rules, job.settings.reads_preferences});
  identity.push_back(template_identity(job));
  for (const config::Key& key : config::keys()) {
    if (key.name.starts_with("data.")) identity.push_back(key.write(settings));
  }
  if (job.tokenizer != nullptr) identity.push_back(tokenizer_identity(*job.tokenizer, job.model.vocab_size));
  for (const fs::path& file : job.files) identity.push_back({format_of(file), content_hash(file, memos)});
  return hash_hex(bytes_of(identity.dump()));
}

std::vector<std::string> identities_of(std::span<const fs::path> files) {
  std::vector<std::string> identities;
  for (const fs::path& file : files) identities.push_back(file_identity(file));
  return identities;
}

/// Gives out only what passes its checksum, and keeps what it needs to tokenise again when something does not.
class CachedTable final : public TokenTable {
 public:
  CachedTable(const TokenizeJob& job, fs::path cache)
      : files_(job.files.begin(), job.files.end()),
        settings_(job.settings),
        model_(job.model),
        job_{job.split, files_, settings_, model_, job.tokenizer, job.row_limit},
        cache_(std::move(cache)),
        identities_(identities_of(files_)),
        entry_(cache_, key_of(job_, cache_)) {
    remove_abandoned_staging(cache_);
    summary = mappings_.emplace_back(find_or_write()).summary();
  }

  TableSequence sequence(int64_t index) const override {
    return read<TableSequence>([&](const MappedTable& table) { return table.sequence(index); });
  }

  std::vector<Reference> references() const override { return read<std::vector<Reference>>(&MappedTable::references); }

 private:
  MappedTable find_or_write() const {
    if (entry_.exists()) {
      std::optional<MappedTable> table = entry_.open();
      const bool seems_whole =
          table && !entry_.is_marked_damaged() && (table->bytes() > kCheckedAtOnceBytes || table->is_whole());
      return seems_whole ? std::move(*table) : repair();
    }
    const CacheLock lock = take_turn();
    std::optional<MappedTable> table = entry_.open();
    if (!table) table = write();
    entry_.mark_damaged(false);  // A mark may be left of an entry that was deleted.
    return std::move(*table);
  }

  MappedTable repair() const {
    const StallExemption tokenising;
    const std::string message =
        concat("the token cache's entry ", entry_.folder(), " is damaged; tokenising ", config_key(), " again");
    // At the start all ranks check the same, but later one may meet damage that the others do not.
    if (mappings_.empty() || entry_.is_marked_damaged()) {
      log::warning(message);
    } else {
      log::warning_on_any_rank(message);
    }
    entry_.mark_damaged(true);
    const CacheLock lock = take_turn();
    // Another process may have repaired it already.
    std::optional<MappedTable> table = entry_.open();
    if (!table || !has_our_rows(table->summary()) || !table->is_whole()) table = write();
    entry_.mark_damaged(false);
    return std::move(*table);
  }

  MappedTable write() const {
    if (!mappings_.empty()) {
      identities_ = identities_of(files_);
      if (key_of(job_, cache_) != entry_.key()) throw InputError("its files have changed since the run started");
    }
    return entry_.write([&](const TableSink& sink) {
      TableSummary written = tokenize_files(job_, sink);
      for (size_t i = 0; i < files_.size(); ++i) {
        if (file_identity(files_[i]) == identities_[i]) continue;
        throw InputError(files_[i], " changed while it was read; run the same command again once it is complete");
      }
      if (!has_our_rows(written)) throw InputError("its files give other tokens than when the run started");
      return written;
    });
  }

  template <typename Result, typename Read>
  Result read(const Read& from) const {
    const std::scoped_lock lock(mutex_);
    if (std::optional<Result> result = std::invoke(from, mappings_.back())) return std::move(*result);
    try {
      mappings_.push_back(repair());
    } catch (const InputError& error) {
      throw RunError("cannot tokenise ", config_key(), " again: ", error.what(),
                     "; put the files back as they were, and run the same command again");
    } catch (const RunError& error) {
      fail(error.what());
    }
    if (std::optional<Result> result = std::invoke(from, mappings_.back())) return std::move(*result);
    fail(concat(entry_.folder(), " is damaged again just after its repair, so its disk may be failing"));
  }

  /// Once rows have been given out, only a table with the same ones will do.
  bool has_our_rows(const TableSummary& other) const {
    return mappings_.empty() || other.fingerprint == summary.fingerprint;
  }

  CacheLock take_turn() const {
    return {entry_.lock_file(), "waiting for another process to tokenise " + config_key()};
  }
  std::string config_key() const { return name_of(job_.split, settings_); }

  const std::vector<fs::path> files_;
  const DataSettings settings_;
  const ModelInputs model_;
  const TokenizeJob job_;  ///< Refers to the three above.
  const fs::path cache_;
  mutable std::vector<std::string> identities_;  ///< Of the files, from before they were last hashed for the key.
  const CacheEntry entry_;

  mutable std::mutex mutex_;
  mutable std::vector<MappedTable> mappings_;  ///< The last is read. Rows that were given out may point into any.
};

}  // namespace

fs::path token_cache_folder() {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return fs::path(value == nullptr ? "" : value);
  };
  if (fs::path named = variable("CKPT_TOKEN_CACHE"); !named.empty()) return named;
  const fs::path caches = variable("XDG_CACHE_HOME");
  return (caches.empty() ? variable("HOME") / ".cache" : caches) / "ckpt-train/tokens";
}

std::shared_ptr<const TokenTable> cached_table(const TokenizeJob& job) {
  try {
    return std::make_shared<CachedTable>(job, token_cache_folder());
  } catch (const RunError& error) {
    fail(error.what());
  }
}

}  // namespace ckpt::data
