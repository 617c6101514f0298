#include <sys/stat.h>

#include <nlohmann/json.hpp>

#include "base/durable_file.h"
#include "base/error.h"
#include "base/folder_lock.h"
#include "base/json_file.h"
#include "base/staged_folder.h"
#include "support/catch.h"
#include "support/scratch_folder.h"

namespace ckpt {
namespace {

namespace fs = std::filesystem;
using testing::ScratchFolder;

TEST_CASE("a text file is read byte for byte") {
  const ScratchFolder scratch;
  const std::string content("a\r\n\0b", 5);
  CHECK(read_text_file(scratch.write("text", content)) == content);
  CHECK(read_text_file(scratch.write("empty", "")).empty());
  CHECK_THROWS_WITH(read_text_file(scratch.path() / "absent"), ContainsSubstring("absent\": No such file"));
  CHECK_THROWS_WITH(read_text_file(scratch.path()), ContainsSubstring("is a folder"));
}

TEST_CASE("a JSON file may hold comments, keeps its order and names the line of a mistake") {
  const ScratchFolder scratch;
  CHECK(read_json_file(scratch.write("a.json", "{\"b\": 1, // why\n \"a\": 2}")).dump() == R"({"b":1,"a":2})");
  const fs::path broken = scratch.write("broken.json", "{\n\"a\": 1\n\"b\": 2}");
  CHECK_THROWS_AS(read_json_file(broken), InputError);
  CHECK_THROWS_WITH(read_json_file(broken), ContainsSubstring("broken.json") && ContainsSubstring("line 3"));
}

TEST_CASE("an atomic write replaces the file and leaves nothing else") {
  const ScratchFolder scratch;
  const fs::path path = scratch.write("file", "the longer old content");
  scratch.write(staging_path("file"), "left by a killed process");
  write_file_atomically(path, "new");
  CHECK(read_text_file(path) == "new");
  CHECK(list_folder(scratch.path()) == std::vector{path});
}

TEST_CASE("a failed write names the path and the cause") {
  const ScratchFolder scratch;
  const fs::path path = scratch.path() / "absent" / "file";
  CHECK_THROWS_AS(write_file(path, "x"), RunError);
  CHECK_THROWS_WITH(write_file(path, "x"), ContainsSubstring(path) && ContainsSubstring("No such file"));
}

TEST_CASE("an input file refuses to read past its end, or what is not a file") {
  const ScratchFolder scratch;
  const InputFile file(scratch.write("file", "0123456789"));
  CHECK(file.read_string(7, 3) == "789");
  CHECK_THROWS_AS(file.read_string(8, 3), InputError);
  CHECK_THROWS_AS(InputFile(scratch.path() / "absent"), InputError);
  REQUIRE(mkfifo((scratch.path() / "pipe").c_str(), 0600) == 0);
  CHECK_THROWS_WITH(InputFile(scratch.path() / "pipe"), ContainsSubstring("not a regular file"));
}

TEST_CASE("a copy holds the content behind a link") {
  const ScratchFolder scratch;
  std::string content;
  for (int i = 0; i < 400'000; ++i) content += std::to_string(i);
  fs::create_symlink(scratch.write("blob", content), scratch.path() / "link");
  copy_content(scratch.path() / "link", scratch.path() / "copy");
  CHECK_FALSE(fs::is_symlink(scratch.path() / "copy"));
  CHECK((read_text_file(scratch.path() / "copy") == content));
}

TEST_CASE("a staged folder changes its target only on commit") {
  const ScratchFolder scratch;
  const fs::path target = scratch.write("model/old", "").parent_path();
  scratch.write(staging_path("model") / "leftover", "");
  const bool commit = GENERATE(false, true);
  {
    StagedFolder staged(target);
    write_file(staged.path() / "new", "");
    if (commit) staged.commit();
  }
  CHECK(list_folder(target) == std::vector{target / (commit ? "new" : "old")});
  CHECK(list_folder(scratch.path()) == std::vector{target});
}

TEST_CASE("a folder lock has one holder at a time") {
  const ScratchFolder scratch;
  const fs::path folder = scratch.path() / "runs" / "first/";
  {
    const FolderLock held(folder);
    CHECK_THROWS_AS(FolderLock(folder), InputError);
    CHECK_THROWS_WITH(FolderLock(folder), ContainsSubstring("another run is using"));
    CHECK_NOTHROW(FolderLock(scratch.path() / "runs" / "second"));
  }
  CHECK_NOTHROW(FolderLock(folder));
  CHECK_THROWS_AS(FolderLock(scratch.write("file", "") / "run"), InputError);
}

}  // namespace
}  // namespace ckpt
