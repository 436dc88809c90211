// Runs a graph of small arrays as one flat list of calls over memory of its own, at a few
// nanoseconds a call. Nothing is fused, since everything stays in the cache.
#pragma once

#include <memory>
#include <span>

#include "device/device.h"
#include "tindra/error.h"

namespace tindra::cpu {

struct EndlessLoop : ValueError {
  EndlessLoop()
      : ValueError(
            "a while_loop has not ended after a million iterations. Loosen its condition, or give "
            "it "
            "max_steps") {}
};

// One thread uses it at a time.
class Bytecode {
 public:
  // The graph's last parameters are `constants`, which must outlive it, as must the CPU `device`.
  Bytecode(const ir::Graph& graph, std::span<const char* const> constants, backend::Device& device);
  ~Bytecode();

  // These never move. Running leaves the arguments as they are.
  [[nodiscard]] char* argument(std::size_t number) const;
  [[nodiscard]] const char* result(std::size_t number) const;

  void run() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tindra::cpu
