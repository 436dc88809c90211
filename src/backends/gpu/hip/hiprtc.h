// AMD's run-time compiler. It needs no card.
#pragma once

#include "backends/gpu/hip/comgr.h"
#include "core/shared_library.h"

// The name and the parameters. Each returns a status, which is zero for success.
#define TINDRA_HIPRTC_FUNCTIONS(X)                                                           \
  X(hiprtcCreateProgram, Handle*, const char*, const char*, int, const char**, const char**) \
  X(hiprtcDestroyProgram, Handle*)                                                           \
  X(hiprtcCompileProgram, Handle, int, const char**)                                         \
  X(hiprtcGetProgramLogSize, Handle, std::size_t*)                                           \
  X(hiprtcGetProgramLog, Handle, char*)                                                      \
  X(hiprtcGetCodeSize, Handle, std::size_t*)                                                 \
  X(hiprtcGetCode, Handle, char*)

namespace tindra::gpu::hip {

class Hiprtc {
 public:
  // Loads that of ROCm `major`, from `folder` if it is there, or for 0 the newest. Throws
  // DeviceError if there is none, and UnsupportedError if it does not know `target`, for which
  // hiprtc itself would end the process.
  explicit Hiprtc(const std::string& target, int major = 0, const std::string& folder = "");

  // Its files and its options: all but the source that decides a code object.
  [[nodiscard]] const std::string& identity() const { return identity_; }
  [[nodiscard]] const Comgr& comgr() const { return comgr_; }

  // A code object. Throws DeviceError with the compiler's messages.
  [[nodiscard]] std::string compile(const std::string& source) const;

 private:
  SharedLibrary library;
  TINDRA_HIPRTC_FUNCTIONS(TINDRA_STATUS_FUNCTION)
  Comgr comgr_;
  std::string target_option_, identity_;
};

}  // namespace tindra::gpu::hip
