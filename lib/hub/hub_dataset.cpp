#include "hub/hub_dataset.h"

#include <algorithm>
#include <span>

#include "base/error.h"
#include "base/log.h"
#include "base/visible_text.h"
#include "hub/client.h"
#include "hub/dataset_address.h"
#include "hub/download.h"
#include "hub/glob.h"
#include "hub/glob_examples.h"
#include "hub/parallel.h"

namespace ckpt {
namespace hub {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxExamples = 5;

/// The files in the folders that the glob matches.
Listing files_below(const std::string& glob, const Listing& listing) {
  const std::string below = glob + "/**";
  Listing files = listing;
  std::erase_if(files, [&](const auto& entry) { return !glob_matches(below, entry.first); });
  return files;
}

/// One request for a data set's files. The revision is resolved once, so that they never come from two commits.
class HubDataset {
 public:
  HubDataset(const std::string& source, const std::string& config_key)
      : address_(DatasetAddress::parse(source, config_key)),
        place_(concat(config_key, ": ", source)),
        environment_(Environment::read()),
        client_(environment_, address_.repository),
        cache_(environment_, address_.repository) {
    cache_.remove_leftovers();
    resolve();
  }

  std::vector<fs::path> files() const {
    const std::vector<std::string> names = matching_names();
    std::vector<fs::path> paths;
    std::vector<std::string> wanted;
    for (const std::string& name : names) {
      if (!is_cached(name)) wanted.push_back(name);
      paths.push_back(cache_.snapshot(commit_) / name);
    }
    std::vector<RemoteFile> remote(wanted.size());
    run_in_parallel(wanted.size(), [&](size_t index) { remote[index] = ask_for(wanted[index]); });
    download(client_, cache_, commit_, remote);
    // Only now, so that after a failed download the ref still leads to the files that last worked.
    if (!is_commit_hash(address_.revision)) cache_.write_ref(address_.revision, commit_);
    return paths;
  }

 private:
  void resolve() {
    commit_ = is_commit_hash(address_.revision) ? address_.revision : cache_.read_ref(address_.revision);
    if (environment_.offline && !is_commit_hash(commit_)) refuse_offline("it is");
    if (environment_.offline || is_commit_hash(address_.revision)) return;

    const bool cached = is_commit_hash(commit_);
    const RemoteCommit remote = client_.look_up_commit(address_.revision, cached ? Retry::kNo : Retry::kYes);
    if (remote.status == Status::kFound) {
      commit_ = remote.commit;
      return;
    }
    if (!cached || remote.status == Status::kNoSuchRevision) refuse(remote, "it is");
    log::warning("cannot check ", address_.repository.id, " at ", environment_.endpoint, " (", remote.answer,
                 "); using the cached copy");
    if (remote.status != Status::kBusy) failure_ = remote;
  }

  std::vector<std::string> matching_names() const {
    // One file by name needs no listing, which for a large repository takes many requests.
    const std::string& glob = address_.glob;
    if (!glob.empty() && !has_wildcards(glob) && (is_cached(glob) || is_on_hub(glob))) return {glob};

    const Listing listing = list();
    std::vector<std::string> names;
    for (const auto& entry : listing) {
      if (glob_matches(glob, entry.first)) names.push_back(entry.first);
    }
    if (names.empty()) refuse_glob(listing);
    return names;
  }

  /// The snapshot cannot stand in for the listing, since it holds only what somebody once asked for.
  Listing list() const {
    if (std::optional<Listing> cached = cache_.read_listing(commit_)) return std::move(*cached);
    const char* missing = has_wildcards(address_.glob) ? "the list of its files is" : "it is";
    require_hub(missing);
    RemoteListing remote = client_.list_files(commit_);
    if (remote.status != Status::kFound) refuse(remote, missing);
    cache_.write_listing(commit_, remote.files);
    return std::move(remote.files);
  }

  bool is_cached(const std::string& name) const {
    if (!stays_inside_folder(name)) {
      throw InputError(place_, ": the file \"", escape_invisible(name),
                       "\" lies outside the data set; use another revision, or ", "a pattern that leaves it out");
    }
    std::error_code ignored;
    return fs::is_regular_file(cache_.snapshot(commit_) / name, ignored);
  }

  bool is_on_hub(const std::string& name) const {
    if (environment_.offline || failure_) return false;
    const RemoteFile file = client_.look_up(commit_, name);
    if (file.status == Status::kBusy) refuse(file, "it is");
    return file.status == Status::kFound;
  }

  RemoteFile ask_for(const std::string& name) const {
    const std::string missing = concat("its file ", escape_invisible(name), " is");
    require_hub(missing);
    RemoteFile file = client_.look_up(commit_, name);
    if (file.status == Status::kNoSuchFile || file.status == Status::kNotFound) {
      throw RunError(place_, ": ", file.url, " is listed but not served (", file.answer,
                     "); check HF_ENDPOINT and run the command again");
    }
    if (file.status != Status::kFound) refuse(file, missing);
    return file;
  }

  // `missing` starts the sentence "... not in the cache".
  void require_hub(std::string_view missing) const {
    if (environment_.offline) refuse_offline(missing);
    if (failure_) refuse(*failure_, missing);
  }

  [[noreturn]] void refuse_offline(std::string_view missing) const {
    throw InputError(place_, ": ", missing, " not in the cache ", environment_.cache, " and ",
                     environment_.offline_variable, " is set; unset it for one run, or give local files");
  }

  [[noreturn]] void refuse(const Outcome& outcome, std::string_view missing) const {
    const Repository& repository = address_.repository;
    switch (outcome.status) {
      case Status::kGated:
        throw InputError(place_, ": the data set is gated (", outcome.answer, "); accept its terms at ",
                         environment_.endpoint, repository.url_path(), " and set HF_TOKEN to a token of that account");
      case Status::kNoSuchRevision:
        throw InputError(place_, ": ", repository.id, " has no revision \"", address_.revision, "\" (", outcome.answer,
                         "); give one of its branches, tags or commits, with %2F for a slash in the name");
      case Status::kBusy:
        throw InputError(place_, ": ", missing, " not in the cache, and ", environment_.endpoint,
                         " cannot be reached (", outcome.answer,
                         "); try again later, check HF_ENDPOINT, or give local ", "files");
      case Status::kUnreachable:
        throw InputError(place_, ": ", missing, " not in the cache, and ", environment_.endpoint,
                         " cannot be reached (", outcome.answer, "); check the network and HF_ENDPOINT, or give local ",
                         "files");
      default:
        throw InputError(place_, ": ", environment_.endpoint, " offers no data set ", repository.id, " at revision ",
                         address_.revision, " (", outcome.answer, "); check the spelling, and ",
                         environment_.token.empty() ? "set HF_TOKEN if the data set is private"
                                                    : "that your token (HF_TOKEN) is valid and may read it");
    }
  }

  [[noreturn]] void refuse_glob(const Listing& listing) const {
    const Listing inside = files_below(address_.glob, listing);
    const char* fault = inside.empty() ? " matches no file" : " names a folder";
    if (address_.glob.empty()) fault = " does not say which files to read";

    const std::vector<std::string> examples = glob_examples(inside.empty() ? listing : inside);
    if (examples.empty()) throw InputError(place_, fault, ", and the revision has no data files; give another");
    const size_t shown = std::min(examples.size(), kMaxExamples);
    std::string choices;
    for (const std::string& example : std::span(examples).first(shown)) {
      choices += concat(choices.empty() ? "" : " or ", address_.root, escape_invisible(example));
    }
    if (shown < examples.size()) choices += concat(" (and ", examples.size() - shown, " more)");
    throw InputError(place_, fault, "; name files that exist, as in ", choices);
  }

  DatasetAddress address_;
  std::string place_;  ///< How each error starts.
  Environment environment_;
  Client client_;
  RepositoryCache cache_;
  std::string commit_;
  std::optional<Outcome> failure_;  ///< Why the Hub is not asked again, after it did not resolve the revision.
};

}  // namespace
}  // namespace hub

bool is_hub_dataset(std::string_view source) {
  return source.starts_with(hub::kAddressScheme);
}

std::vector<std::filesystem::path> hub_dataset_files(const std::string& source, const std::string& config_key) {
  return hub::HubDataset(source, config_key).files();
}

}  // namespace ckpt
