#include "hub/model_folder.h"

#include "base/error.h"
#include "base/limits.h"
#include "base/whole_file.h"
#include "hub/hub_model.h"

namespace ckpt {
namespace {

namespace fs = std::filesystem;

class LocalFolder final : public ModelFolder {
 public:
  explicit LocalFolder(fs::path folder) : folder_(std::move(folder)) {}

  std::optional<fs::path> find(const std::string& name) const override {
    return has(name) ? std::optional(folder_ / name) : std::nullopt;
  }
  bool has(const std::string& name) const override { return fs::is_regular_file(folder_ / name); }
  std::string commit() const override { return ""; }
  std::string name() const override { return folder_; }

 private:
  fs::path folder_;
};

}  // namespace

std::string ModelFolder::read(const std::string& name) const {
  const std::optional<fs::path> path = find(name);
  if (!path) throw InputError(this->name(), " has no ", name, "; download or copy the model again");
  return read_whole_file(*path, limits::kMostModelFileBytes);
}

std::unique_ptr<ModelFolder> ModelFolder::open(const std::string& source, const std::string& revision,
                                               const std::string& config_key) {
  const fs::path folder = source;
  if (!folder.is_absolute()) {
    return std::make_unique<hub::HubModel>(hub::Environment::read(), source, revision.empty() ? "main" : revision,
                                           config_key);
  }
  std::error_code error;
  if (fs::is_directory(folder, error)) return std::make_unique<LocalFolder>(folder);
  if (error) {
    throw InputError(config_key, ": cannot open the folder ", folder, ": ", error.message(),
                     "; correct the path, or give a Hub id such as google-t5/t5-small");
  }
  throw InputError(config_key, ": ", folder, " is a file; give the folder that holds the model's files");
}

}  // namespace ckpt
