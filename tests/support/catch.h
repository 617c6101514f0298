#pragma once

// Debian 12 and Ubuntu 22.04 package Catch2 version 2; their successors package version 3.
#if __has_include(<catch2/catch_all.hpp>)
#include <catch2/catch_all.hpp>
using Catch::Approx;
using Catch::Matchers::ContainsSubstring;
#else
#include <catch2/catch.hpp>
inline auto ContainsSubstring(const std::string& text) {  // NOLINT(readability-identifier-naming): version 3's name
  return Catch::Matchers::Contains(text);
}
#endif
