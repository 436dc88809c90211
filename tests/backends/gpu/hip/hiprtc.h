// AMD's run-time compiler, which needs no card.
#pragma once

#include <memory>

#include "core/shared_library.h"
#include "core/text.h"

namespace tindra::testing {

class Hiprtc {
 public:
  // Throws DeviceError if it is not installed. A target that it does not know kills the process, so
  // this loads only ROCm 5 and 6, which both know gfx803 to gfx906.
  explicit Hiprtc(std::string_view target) : target_(cat("--offload-arch=", target)) {
    const SharedLibrary library({"libhiprtc.so.6", "libhiprtc.so.5", "libamdhip64.so.5"});
    library.bind(create_, "hiprtcCreateProgram");
    library.bind(destroy_, "hiprtcDestroyProgram");
    library.bind(compile_, "hiprtcCompileProgram");
    library.bind(log_.size, "hiprtcGetProgramLogSize");
    library.bind(log_.bytes, "hiprtcGetProgramLog");
    library.bind(code_.size, "hiprtcGetCodeSize");
    library.bind(code_.bytes, "hiprtcGetCode");
  }

  // A code object, with the arithmetic that gpu::Driver::compile promises.
  [[nodiscard]] std::string compile(const std::string& source) const {
    void* program = nullptr;
    check(create_(&program, source.c_str(), "prelude", 0, nullptr, nullptr));
    const std::unique_ptr<void*, int (*)(void**)> owner(&program, destroy_);
    std::vector options{target_.c_str(), "-O3", "-std=c++17", "-ffp-contract=off"};
    if (compile_(program, static_cast<int>(options.size()), options.data()) != 0)
      fail<DeviceError>("hiprtc could not compile a kernel\n", read(log_, program));
    return read(code_, program);
  }

 private:
  struct Output {
    int (*size)(void*, std::size_t*);
    int (*bytes)(void*, char*);
  };

  static void check(int status) {
    if (status != 0) fail<DeviceError>("hiprtc failed with status ", status);
  }

  static std::string read(const Output& output, void* program) {
    std::size_t size = 0;
    check(output.size(program, &size));
    std::string bytes(size, '\0');
    check(output.bytes(program, bytes.data()));
    return bytes;
  }

  std::string target_;
  int (*create_)(void**, const char*, const char*, int, const char**, const char**) = nullptr;
  int (*destroy_)(void**) = nullptr;
  int (*compile_)(void*, int, const char**) = nullptr;
  Output log_{}, code_{};
};

}  // namespace tindra::testing
