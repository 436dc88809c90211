// Turns the kernels that a stage's templates wrote into launches. Small ones share a launch.
//
// A shared kernel serves any subset of its parts, by giving the others no blocks. So where a new
// shape would only group the same parts differently, the function's earlier kernels do the work.
#pragma once

#include <unordered_map>

#include "backends/gpu/codegen/kernel_source.h"
#include "backends/gpu/kernel_library.h"

namespace tindra::gpu {

struct PackedLaunch {
  const FunctionHandle* function = nullptr;
  Grid grid;
  int64_t count = 1;
  std::vector<int> buffers;
  std::vector<std::uint32_t> words;
  std::vector<backend::Part> work;
};

class Packer {
 public:
  Packer(KernelLibrary& library, const backend::DeviceProperties& properties);

  std::vector<PackedLaunch> pack(const StageSource& stage, backend::CompileContext* context);

 private:
  // A part of a kernel that has been requested.
  struct Slot {
    int text;
    KernelSource::Binding place;
  };
  struct Host {
    const FunctionHandle* function;
    int64_t shared_bytes;
    std::size_t parameters, words;
    std::vector<Slot> slots;
  };
  // A part that needs a slot.
  struct Guest {
    const KernelSource* source;
    int text;
  };
  using Group = std::vector<Guest>;

  // The launches of one stage so far.
  struct Packing {
    backend::CompileContext* context;
    std::vector<PackedLaunch> launches;
  };

  void pack_pass(const std::deque<KernelSource>& pass, Packing& packing);
  PackedLaunch request(const KernelSource& kernel);
  PackedLaunch join(const Group& group, backend::CompileContext* context);
  // Adds at most `most` launches of earlier kernels that do all of `guests`, if there are such.
  bool reuse(Group guests, std::size_t most, Packing& packing) const;
  // A launch of `host` with as many of `guests` as it has slots for, which are removed.
  PackedLaunch seat(const Host& host, Group& guests) const;
  [[nodiscard]] bool suits(const Host& host, const KernelSource& part) const;

  KernelLibrary& library_;
  int64_t most_shared_blocks_;
  std::unordered_map<std::string, int> texts_;
  std::vector<Host> hosts_;
};

}  // namespace tindra::gpu
