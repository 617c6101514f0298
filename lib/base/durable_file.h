#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

/// File operations whose every result is checked. A failure is a RunError with the path and the cause, except
/// where InputError is named.
namespace ckpt {

/// Owns an open file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  int number() const { return number_; }

  /// Closes now, because the destructor cannot report a failure. False, with errno set, if there was one.
  bool close();

 private:
  int number_;
};

/// A regular file read at any offset, from any number of threads.
class InputFile {
 public:
  /// InputError if there is no such file or it may not be read.
  explicit InputFile(std::filesystem::path path);

  int64_t size() const { return size_; }

  /// Fills all of `out`. InputError if the file ends first.
  void read(int64_t offset, std::span<std::byte> out) const;
  std::string read_string(int64_t offset, int64_t bytes) const;

 private:
  std::filesystem::path path_;
  Descriptor descriptor_;
  int64_t size_ = 0;
};

/// A file written from start to end. Nothing is promised of its content until `finish` returns.
class OutputFile {
 public:
  /// Creates or empties the file.
  explicit OutputFile(std::filesystem::path path);

  void write(std::span<const std::byte> bytes);

  /// The same, but past the page cache where the file system allows it, which takes the processor a fraction of the
  /// work. That needs the bytes to lie as far into a page of memory as they will into a page of the file.
  void write_uncached(std::span<const std::byte> bytes);

  static constexpr size_t kPageBytes = 4096;

  /// Syncs and closes. The file's name is durable only once its folder is synced too.
  void finish();

 private:
  std::filesystem::path path_;
  Descriptor descriptor_;
  int64_t size_ = 0;
};

inline std::span<const std::byte> bytes_of(std::string_view text) {
  return std::as_bytes(std::span(text));
}

/// A whole OutputFile in one call.
void write_file(const std::filesystem::path& path, std::string_view content);

/// Copies the content, also through a symbolic link, into an OutputFile.
void copy_content(const std::filesystem::path& from, const std::filesystem::path& to);

/// After a crash at any moment the file has its old content or its new content.
void write_file_atomically(const std::filesystem::path& path, std::string_view content);

/// Makes a file's content, or the names in a folder, durable.
void sync_path(const std::filesystem::path& path);

/// Renames within one folder and syncs that folder.
void rename_durably(const std::filesystem::path& from, const std::filesystem::path& to);

/// Creates the folder and its missing parents, durably.
void make_folders(const std::filesystem::path& folder);

/// Removes a file, or a folder with all that is in it, if it is there.
void remove_tree(const std::filesystem::path& path);

/// The paths in a folder, sorted; none if the folder does not exist.
std::vector<std::filesystem::path> list_folder(const std::filesystem::path& folder);

/// `.NAME.tmp` beside the path: where its next content is staged.
std::filesystem::path staging_path(const std::filesystem::path& path);

}  // namespace ckpt
