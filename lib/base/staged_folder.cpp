#include "base/staged_folder.h"

#include "base/durable_file.h"

namespace ckpt {
namespace {

namespace fs = std::filesystem;

fs::path discarded_path(const fs::path& folder) {
  return staging_path(folder).replace_extension(".old");
}

}  // namespace

StagedFolder::StagedFolder(fs::path target, fs::path path) : target_(std::move(target)), path_(std::move(path)) {}

// It delegates so that the destructor runs even if this body throws.
StagedFolder::StagedFolder(const fs::path& target) : StagedFolder(target, staging_path(target)) {
  remove_staged(target_);
  make_folders(path_);
}

StagedFolder::~StagedFolder() {
  std::error_code left_for_next_time;
  fs::remove_all(path_, left_for_next_time);
}

void StagedFolder::commit() {
  sync_path(path_);
  if (fs::exists(target_)) rename_durably(target_, discarded_path(target_));
  rename_durably(path_, target_);
  remove_tree(discarded_path(target_));
}

void remove_staged(const fs::path& target) {
  remove_tree(staging_path(target));
  remove_tree(discarded_path(target));
}

void discard_folder(const fs::path& folder) {
  rename_durably(folder, discarded_path(folder));
  remove_tree(discarded_path(folder));
}

}  // namespace ckpt
