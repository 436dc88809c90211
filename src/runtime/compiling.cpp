#include "runtime/compiling.h"

#include <chrono>

namespace tindra::runtime {
namespace {

using Clock = std::chrono::steady_clock;

thread_local int depth = 0;
thread_local Clock::time_point start;
thread_local Clock::duration total{};

}  // namespace

Compiling::Compiling() {
  if (depth++ == 0) start = Clock::now();
}

Compiling::~Compiling() {
  if (--depth == 0) total += Clock::now() - start;
}

double Compiling::seconds() { return std::chrono::duration<double>(total).count(); }

}  // namespace tindra::runtime
