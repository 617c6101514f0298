#include <nlohmann/json.hpp>
#include <regex>
#include <sstream>

#include "base/durable_file.h"
#include "base/text.h"
#include "config/foreign_names.h"
#include "config/keys.h"
#include "config/load.h"
#include "config/schema.h"
#include "support/catch.h"

namespace ckpt {
namespace {

namespace fs = std::filesystem;

const fs::path kRoot = fs::canonical(CKPT_SOURCE_DIR);

TEST_CASE("every shipped config loads, finds its data and has an output folder of its own") {
  int count = 0;
  for (const fs::directory_entry& entry : fs::directory_iterator(kRoot / "configs")) {
    const fs::path& file = entry.path();
    if (file.extension() != ".json" || file.filename() == "schema.json") continue;
    CAPTURE(file);
    const Settings settings = load_settings(file, {});
    CHECK(fs::is_regular_file(settings.data.train.at(0).path));
    CHECK(fs::is_regular_file(settings.data.eval.at(0).path));
    CHECK(settings.output_dir == kRoot / "runs" / file.stem());
    ++count;
  }
  CHECK(count >= 3);
}

TEST_CASE("the shipped schema is current") {
  const fs::path shipped = kRoot / "configs/schema.json";
  const fs::path current = fs::path(CKPT_BINARY_DIR) / "schema.json";
  write_file(current, config_schema());
  INFO("copy " << current << " to " << shipped);
  const bool is_current = read_text_file(shipped) == config_schema();
  CHECK(is_current);
}

/// The rows of the table under that heading of the reference.
std::vector<std::string> reference_rows(const std::string& heading) {
  std::vector<std::string> rows;
  std::istringstream page(read_text_file(kRoot / "docs/configuration.md"));
  bool is_within = false;
  for (std::string line; std::getline(page, line);) {
    if (line.starts_with("## ")) is_within = line == "## " + heading;
    if (is_within && line.starts_with("| `")) rows.push_back(line);
  }
  return rows;
}

/// Without backticks, the targets of links and a closing "; see LINK".
std::string plain_text(const std::string& markdown) {
  static const std::regex markup(R"(; see \[[^\]]*\]\([^)]*\)|\[([^\]]*)\]\([^)]*\)|`)");
  return std::regex_replace(markdown, markup, "$1");
}

TEST_CASE("the reference lists exactly the keys, with their types, defaults and meanings") {
  const std::vector<std::string> rows = reference_rows("Keys");
  auto row = rows.begin();
  for (const config::Key& key : config::keys()) {
    const std::string start = concat("| `", key.name, "` | ", key.type, " | `", key.write({}).dump(), "` | ");
    REQUIRE(row != rows.end());
    REQUIRE(row->substr(0, start.size()) == start);
    CHECK(plain_text(row++->substr(start.size())) == concat(key.meaning, " |"));
  }
  CHECK(row == rows.end());
}

TEST_CASE("the reference says of other trainers' names what the errors say") {
  const std::vector<std::string> rows = reference_rows("Coming from other trainers");
  REQUIRE(rows.size() > 20);
  for (const std::string& marked_up : rows) {
    const std::string row = plain_text(marked_up);
    const size_t middle = row.find(" | ");
    std::istringstream names(row.substr(2, middle - 2));
    for (std::string name; std::getline(names >> std::ws, name, ',');) {
      CAPTURE(name);
      const config::ForeignNames* entry = config::find_foreign_name(name);
      REQUIRE(entry != nullptr);
      const char* before_note = entry->key.empty() ? "No key: " : entry->note.empty() ? "" : "; ";
      CHECK(row.substr(middle) == concat(" | ", entry->key, before_note, entry->note, " |"));
    }
  }
}

}  // namespace
}  // namespace ckpt
