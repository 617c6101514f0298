// Gives GOMP_SPINCOUNT a default of our own.
//
// An OpenMP thread that waits for another spins for milliseconds before it sleeps. When a second program takes one of
// the cores, that keeps the awaited thread off the core that is left, and two threads are then slower than one. A few
// microseconds of spinning avoid that, and cost little on idle cores.
//
// libgomp has no function for this, and reads its environment while it is loaded, before any code of ours could call
// setenv. So this program's getenv stands in for the C library's.

#include <cstdlib>
#include <string_view>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's name is a reserved one
extern "C" char* getenv(const char* name) noexcept {
  char* const value = secure_getenv(name);
  const bool is_left_to_us =
      value == nullptr && std::string_view(name) == "GOMP_SPINCOUNT" && secure_getenv("OMP_WAIT_POLICY") == nullptr;
  return is_left_to_us ? const_cast<char*>("300") : value;
}
