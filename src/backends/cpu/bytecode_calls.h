// What bytecode is made of: calls with the signature of a vector kernel.
#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "backends/cpu/vector_kernels.h"
#include "device/device.h"

namespace tindra::cpu {

struct Call {
  TileFunction function;
  int64_t count;
  void* out;
  const void *a, *b, *c;
};

using Calls = std::vector<Call>;

inline void run_calls(const Calls& calls) {
  for (const Call& call : calls) call.function(call.count, call.out, call.a, call.b, call.c);
}

// Makes calls, and keeps what they refer to.
class CallMaker {
 public:
  explicit CallMaker(backend::Fault& fault) : fault_(fault) {}

  // Whether `add` takes it. Other big operations are left to the device's kernels.
  static bool knows(const ir::Node& node);
  void add(Calls& calls, const ir::Node& node, char* out, const std::vector<char*>& in);

  // These find the large array at `*base` when they run.
  Call gather(const ir::Node& node, char* out, char* const* base, const char* indices);
  Call scatter(const ir::Node& node, char* const* base, const char* blocks, const char* offsets);

  static Call copy(char* to, const char* from, const ir::Type& type);
  Call any(std::function<void()> work);

 private:
  Call view(const ir::Node& node, char* out, const char* in);
  Call reduce(const ir::Node& node, char* out, const char* in);
  Call rows(int64_t count, int64_t width, char* to, int64_t to_stride, const char* from,
            int64_t from_stride);

  backend::Fault& fault_;
  std::deque<std::function<void()>> functions_;
  std::deque<std::vector<int64_t>> tables_;
  std::deque<char*> sources_;
};

}  // namespace tindra::cpu
