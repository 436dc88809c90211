// An OpenCL device's programs and their kernels.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "backends/gpu/opencl/devices.h"

namespace tindra::gpu::opencl {

struct Kernel {
  Owned handle;
  std::string name;
};

class Programs {
 public:
  Programs(const DeviceInfo& info, Handle context) : info_(info), context_(context) {}

  // What `load` needs to have these kernels again, in this process or another.
  std::string compile(const std::string& source);
  // Each handle points at a Kernel.
  std::vector<FunctionHandle> load(const std::string& binary,
                                   const std::vector<std::string>& names);

 private:
  struct Program {
    Owned handle;
    std::unordered_map<std::string, Kernel> kernels;
  };

  [[nodiscard]] Owned from_source(const std::string& source) const;
  [[nodiscard]] Owned from_binary(const std::string& binary) const;
  void build(Handle program) const;

  const DeviceInfo& info_;
  Handle context_;
  // By the digest of the binary, so that none is built twice.
  std::unordered_map<std::string, Program> programs_;
};

}  // namespace tindra::gpu::opencl
