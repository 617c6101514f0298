#include "emulator/card.h"

#include <cctype>
#include <cstdlib>
#include <iostream>
#include <sstream>

namespace ckpt::emulator {
namespace {

int current = 0;

std::string setting(const char* name, const char* fallback) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : fallback;
}

}  // namespace

int Card::shared_bytes() const {
  if (has_defect("shared memory")) return 48 << 10;
  const int kibibytes = capability == 80 ? 163 : capability == 90 || capability / 10 == 10 ? 227 : 99;
  return kibibytes << 10;
}

const std::vector<Card>& cards() {
  static const std::vector<Card> all = [] {
    std::vector<Card> listed;
    std::istringstream list(setting("CKPT_EMULATED_CARDS", "90a"));
    for (std::string code; std::getline(list, code, ',');) {
      if (code.empty() || std::isdigit(code[0]) == 0) fault("CKPT_EMULATED_CARDS must be a list such as 90a,86");
      listed.push_back({std::stoi(code), code == "90a"});
    }
    return listed;
  }();
  return all;
}

int current_card() {
  return current;
}

void set_current_card(int index) {
  current = index;
}

Schedule schedule() {
  static const std::string name = setting("CKPT_EMULATED_SCHEDULE", "early");
  if (name != "early" && name != "late") fault("CKPT_EMULATED_SCHEDULE must be early or late");
  return name == "early" ? Schedule::kEarly : Schedule::kLate;
}

bool has_defect(const std::string& name) {
  const std::string defect = setting("CKPT_EMULATED_DEFECT", "");
  if (!defect.empty() && defect != "ex2" && defect != "shared memory") fault("CKPT_EMULATED_DEFECT is unknown");
  return defect == name;
}

void fault(const std::string& what) {
  std::cerr << "emulated GPU: " << what << '\n';
  std::abort();
}

}  // namespace ckpt::emulator
