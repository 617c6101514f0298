// Runs lib/report on one JSON request from standard input, and prints the summary of its folder.

#include <iostream>
#include <nlohmann/json.hpp>

#include "report/event_file.h"
#include "report/run_summary.h"

int main() {
  const ckpt::Json request = ckpt::Json::parse(std::cin);
  const std::filesystem::path folder = request.at("folder").get<std::string>();
  if (request.contains("kept")) {
    ckpt::EventFile events(folder, request["kept"].get<std::string>());
    for (const ckpt::Json& line : request.at("added")) events.add(line);
  }
  if (request.contains("failure")) ckpt::record_failure(folder, request["failure"].get<std::string>());
  if (request.contains("clear_failure")) ckpt::clear_failure(folder);
  std::cout << ckpt::summarize_run(folder);
}
