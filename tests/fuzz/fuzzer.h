// What libFuzzer calls. Each *_fuzzer.cpp is a program, which `make fuzz` builds and runs.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <string_view>

// Any exception that escapes is a finding, so it catches only those that the parser promises.
void fuzz(std::string_view input);

inline void require(bool condition) {
  if (!condition) std::abort();
}
