#include "hub/hub_model.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "base/visible_text.h"
#include "hub/download.h"
#include "hub/parallel.h"

namespace ckpt::hub {
namespace {

namespace fs = std::filesystem;

bool holds_weights(const fs::path& name) {
  return name.extension() == ".safetensors" || name.extension() == ".bin";
}

}  // namespace

HubModel::HubModel(Environment environment, std::string id, const std::string& revision, std::string config_key)
    : client_(std::move(environment), {RepositoryType::kModel, std::move(id)}),
      config_key_(std::move(config_key)),
      cache_(client_.environment(), client_.repository()),
      contact_(client_.environment().offline ? Contact::kOffline : Contact::kUntried) {
  if (!is_hub_id(name())) {
    throw InputError(config_key_, ": \"", name(),
                     "\" is neither a folder nor a Hub id; give a folder that exists, or an ",
                     "id such as google-t5/t5-small");
  }
  if (!stays_inside_folder(revision)) {
    throw InputError(config_key_, ": \"", revision, "\" is not a revision; give a branch, a tag or a commit hash");
  }
  cache_.remove_leftovers();
  commit_ = resolve(revision);
  listing_ = cache_.read_listing(commit_);
}

std::string HubModel::resolve(const std::string& revision) {
  const Environment& environment = client_.environment();
  const bool pinned = is_commit_hash(revision);
  std::string known = pinned ? revision : cache_.read_ref(revision);
  const bool cached = is_commit_hash(known) && cache_.has_snapshot(known);
  if (cached && (pinned || environment.offline)) return known;
  if (environment.offline) {
    throw InputError(config_key_, ": ", name(), " (revision ", revision, ") is not in the cache ", environment.cache,
                     " and ", environment.offline_variable, " is set; unset it for one run, or give a model folder");
  }

  // The Hub names the commit even when it lacks the file, as a repository that holds only a tokenizer does.
  const RemoteFile probe = client_.look_up(revision, "config.json", cached ? Retry::kNo : Retry::kYes);
  if ((probe.status == Status::kFound || probe.status == Status::kNoSuchFile) && !probe.commit.empty()) {
    contact_ = Contact::kAnswered;
    if (!pinned) cache_.write_ref(revision, probe.commit);
    return probe.commit;
  }
  if (!cached || probe.status == Status::kNoSuchRevision) refuse(probe, revision);
  warn_of_cached_copy(probe);
  contact_ = probe.status == Status::kBusy ? Contact::kBusy : Contact::kOffline;
  return known;
}

std::optional<fs::path> HubModel::find(const std::string& name) const {
  fs::path path = snapshot_path(name);
  if (fs::is_regular_file(path)) return path;
  if (const std::optional<RemoteFile> file = ask_for(name)) {
    download(client_, cache_, commit_, {*file});
    return path;
  }
  if (!is_in_doubt(name)) return std::nullopt;
  if (holds_weights(name) || name.ends_with(".index.json")) {
    // Callers try each format in turn, and the cache needs only one.
    if (std::ranges::none_of(list_folder(cache_.snapshot(commit_)), holds_weights)) refuse_uncached_weights();
  } else {
    log::warning("offline, and ", escape_invisible(name), " of ", this->name(),
                 " is not cached; taking it that the model has no such file");
  }
  return std::nullopt;
}

void HubModel::fetch(const std::vector<std::string>& names) const {
  std::vector<std::string> wanted = names;
  std::erase_if(wanted, [&](const std::string& name) { return fs::is_regular_file(snapshot_path(name)); });
  std::vector<std::optional<RemoteFile>> answers(wanted.size());
  run_in_parallel(wanted.size(), [&](size_t index) { answers[index] = ask_for(wanted[index]); });
  std::vector<RemoteFile> files;
  for (std::optional<RemoteFile>& answer : answers) {
    if (answer) files.push_back(std::move(*answer));
  }
  download(client_, cache_, commit_, files);
}

bool HubModel::has(const std::string& name) const {
  if (fs::is_regular_file(snapshot_path(name)) || ask_for(name)) return true;
  // No warning: most files asked about are optional, and Transformers neither caches nor marks those that it skips.
  if (is_in_doubt(name) && !has_noted_offline_.exchange(true)) {
    log::info("offline, so only the cached files of ", this->name(), " are used");
  }
  return false;
}

fs::path HubModel::snapshot_path(const std::string& name) const {
  if (!stays_inside_folder(name)) {
    throw InputError(config_key_, ": ", this->name(), " names the file \"", escape_invisible(name),
                     "\", which lies outside the model; use another model or revision");
  }
  return cache_.snapshot(commit_) / name;
}

bool HubModel::is_known_missing(const std::string& name) const {
  return cache_.is_marked_missing(commit_, name) || (listing_ && !listing_->contains(name));
}

std::optional<RemoteFile> HubModel::ask_for(const std::string& name) const {
  if (contact_ == Contact::kOffline || is_known_missing(name)) return std::nullopt;
  RemoteFile file = client_.look_up(commit_, name);
  switch (file.status) {
    case Status::kFound:
      contact_ = Contact::kAnswered;
      return file;
    case Status::kNoSuchFile:
      contact_ = Contact::kAnswered;
      [[fallthrough]];
    case Status::kNotFound:
      // A mark is for ever, so a bare 404 counts only from a server that is known to have this commit.
      if (contact_ == Contact::kAnswered) cache_.mark_missing(commit_, name);
      return std::nullopt;
    case Status::kRefused:
      throw InputError(config_key_, ": ", file.url, " is refused (", file.answer,
                       "); set HF_TOKEN to a token that may read it");
    case Status::kGated:
    case Status::kNoSuchRevision:
      refuse(file, commit_);
    default:
      break;
  }
  // Only a Hub that was never there leaves the cache as the judge of what the model has.
  if (file.status == Status::kUnreachable) {
    Contact before = Contact::kUntried;
    if (contact_.compare_exchange_strong(before, Contact::kOffline)) warn_of_cached_copy(file);
    if (before == Contact::kUntried || before == Contact::kOffline) return std::nullopt;
  }
  throw RunError("cannot look up ", file.url, ": ", file.answer,
                 "; run the command again later, or set HF_HUB_OFFLINE=1 to use only the cached files");
}

bool HubModel::is_in_doubt(const std::string& name) const {
  return contact_ == Contact::kOffline && !is_known_missing(name);
}

void HubModel::warn_of_cached_copy(const Outcome& outcome) const {
  log::warning("cannot check ", name(), " at ", client_.environment().endpoint, " (", outcome.answer,
               "); using the cached copy");
}

void HubModel::refuse_uncached_weights() const {
  const Environment& environment = client_.environment();
  throw InputError(config_key_, ": the weights of ", name(), " are not in the cache ", environment.cache, " and ",
                   environment.offline ? environment.offline_variable + " is set; unset it for one run"
                                       : environment.endpoint +
                                             " cannot be asked for them; check the network, HF_ENDPOINT and HF_TOKEN",
                   ", or give a model folder");
}

void HubModel::refuse(const RemoteFile& file, const std::string& revision) const {
  const Environment& environment = client_.environment();
  switch (file.status) {
    case Status::kGated:
      throw InputError(config_key_, ": ", name(), " is gated (", file.answer, "); accept its terms at ",
                       environment.endpoint, '/', name(), " and set HF_TOKEN to a token of that account");
    case Status::kNoSuchRevision:
      throw InputError(config_key_, ": ", name(), " has no revision \"", revision, "\" (", file.answer,
                       "); give one of its branches, tags or commits");
    case Status::kBusy:
      throw InputError(config_key_, ": ", name(), " is not in the cache, and ", environment.endpoint,
                       " cannot be reached (", file.answer, "); try again later, check HF_ENDPOINT, or give a model ",
                       "folder");
    case Status::kUnreachable:
      throw InputError(config_key_, ": ", name(), " is not in the cache, and ", environment.endpoint,
                       " cannot be reached (", file.answer, "); check the network and HF_ENDPOINT, or give a model ",
                       "folder");
    default:
      throw InputError(config_key_, ": ", name(), " is not a folder, and ", environment.endpoint,
                       " offers no such model at revision ", revision, " (", file.answer, "); check the spelling, and ",
                       environment.token.empty() ? "set HF_TOKEN if the model is private"
                                                 : "that your token (HF_TOKEN) is valid and may read it");
  }
}

}  // namespace ckpt::hub
