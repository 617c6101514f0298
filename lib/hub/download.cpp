#include "hub/download.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "base/error.h"
#include "base/log.h"
#include "base/visible_text.h"
#include "hub/etag.h"
#include "hub/parallel.h"

namespace ckpt::hub {
namespace {

constexpr int64_t kSmallestBarBytes = 1 << 20;

/// Files with the same content, which the cache holds once.
struct Blob {
  std::vector<const RemoteFile*> files;
  int64_t size = 0;    ///< 0 if the server does not say.
  int64_t stored = 0;  ///< Bytes that are in the cache.
};

std::vector<Blob> blobs_of(const std::vector<RemoteFile>& files, const RepositoryCache& cache,
                           const PartialFiles& partials) {
  std::vector<Blob> blobs;
  std::map<std::string, size_t> indices;
  for (const RemoteFile& file : files) {
    const auto [entry, is_new] = indices.emplace(file.etag, blobs.size());
    const int64_t size = file.size.value_or(0);
    if (is_new) {
      blobs.push_back({.files = {}, .size = size, .stored = std::min(size, cache.stored_bytes(file.etag, partials))});
    }
    blobs[entry->second].files.push_back(&file);
  }
  return blobs;
}

/// One bar for transfers on several threads.
class Progress {
 public:
  Progress(const std::string& title, const std::vector<Blob>& blobs) : bar_("downloading " + title) {
    // In floating point, because the sizes are a server's word and their sum may overflow.
    for (const Blob& blob : blobs) {
      total_ += static_cast<double>(blob.size);
      done_ += static_cast<double>(blob.stored);
    }
  }

  int64_t bytes_left() const { return whole(total_ - done_); }

  void set_stored(Blob& blob, int64_t bytes) {
    bytes = std::min(bytes, blob.size);
    const std::scoped_lock lock(mutex_);
    if (bytes == blob.stored) return;
    done_ += static_cast<double>(bytes - blob.stored);
    blob.stored = bytes;
    if (total_ < kSmallestBarBytes) return;
    bar_.update(done_ / total_, concat(format_bytes(whole(done_)), " of ", format_bytes(whole(total_))));
  }

 private:
  static int64_t whole(double bytes) { return static_cast<int64_t>(std::min(bytes, 0x1p62)); }

  std::mutex mutex_;
  log::ProgressBar bar_;
  double total_ = 0;
  double done_ = 0;
};

/// What was received is not the file.
struct WrongContent {
  std::string reason;
};

/// Adds the bytes that `partial` lacks. Throws WrongContent unless it then is the file.
void receive(const Client& client, Blob& blob, CacheFile& partial, Progress& progress) {
  const RemoteFile& file = *blob.files.front();
  const auto store = [&](int64_t offset, std::string_view bytes) {
    const int64_t end = offset + std::ssize(bytes);
    if (end > file.size.value_or(end)) throw WrongContent{concat("expected ", blob.size, " bytes but got more")};
    partial.write(offset, bytes);
    progress.set_stored(blob, end);
  };
  if (partial.size() != file.size) {
    const Outcome outcome = client.read(file, partial.size(), store);
    if (outcome.status == Status::kBadRange) throw WrongContent{outcome.answer};
    if (outcome.status != Status::kFound) {
      throw RunError("cannot download ", file.url, ": ", outcome.answer,
                     "; run the command again to go on from where it stopped");
    }
  }
  if (partial.size() != file.size.value_or(partial.size())) {
    throw WrongContent{concat("expected ", blob.size, " bytes but got ", partial.size())};
  }
  if (file.etag_is_from_hub && !matches_etag(partial.path(), file.etag)) {
    throw WrongContent{concat("the content does not have the hash ", file.etag)};
  }
}

void complete(const Client& client, Blob& blob, CacheFile& partial, Progress& progress) {
  const RemoteFile& file = *blob.files.front();
  if (!file.size || partial.size() > *file.size) partial.clear();
  for (const bool is_last_try : {false, true}) {
    try {
      receive(client, blob, partial, progress);
      return;
    } catch (const WrongContent& wrong) {
      partial.clear();
      if (is_last_try) {
        throw RunError("cannot download ", file.url, ": ", wrong.reason,
                       "; check the network, any proxy and HF_ENDPOINT, and run the command again");
      }
      log::info(file.url, ": ", wrong.reason, "; downloading it again");
    }
  }
}

}  // namespace

void download(const Client& client, const RepositoryCache& cache, const std::string& commit,
              const std::vector<RemoteFile>& files) {
  if (files.empty()) return;
  const PartialFiles partials = cache.partial_files();
  std::vector<Blob> blobs = blobs_of(files, cache, partials);
  const std::string& id = client.repository().id;
  const std::string title =
      files.size() == 1 ? concat(id, '/', escape_invisible(files[0].name)) : concat(files.size(), " files of ", id);
  Progress progress(title, blobs);
  // Only a warning, as in huggingface_hub: network and compressing file systems misstate their room.
  if (const int64_t room = cache.free_bytes(); progress.bytes_left() > room) {
    log::warning("downloading ", title, " takes ", format_bytes(progress.bytes_left()), ", but ",
                 client.environment().cache, " has ", format_bytes(room),
                 " free; make room, or set HF_HUB_CACHE to a folder on another disk");
  }
  run_in_parallel(blobs.size(), [&](size_t index) {
    Blob& blob = blobs[index];
    const bool has_hash = blob.files.front()->etag_is_from_hub && is_hash(blob.files.front()->etag);
    const auto fetch = [&](CacheFile& partial) { complete(client, blob, partial, progress); };
    for (const RemoteFile* file : blob.files) cache.add(commit, {file->name, file->etag, has_hash, fetch}, partials);
    progress.set_stored(blob, blob.size);  // Another process may have fetched it.
  });
}

}  // namespace ckpt::hub
