// The time that a thread spends tracing, compiling and loading programs.
#pragma once

namespace tindra::runtime {

// While one lives, this thread's time counts. They nest.
class Compiling {
 public:
  Compiling();
  ~Compiling();
  Compiling(const Compiling&) = delete;
  Compiling& operator=(const Compiling&) = delete;

  // This thread's total so far.
  static double seconds();
};

}  // namespace tindra::runtime
