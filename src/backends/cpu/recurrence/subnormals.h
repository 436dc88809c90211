// Keeps a recurrence out of the subnormal numbers.
#pragma once

#include <cstdint>

namespace tindra::cpu {

// While one lives, this thread takes subnormal floats as zero. A gradient that fades over a long
// sequence would spend many steps among them, and some processors are a hundred times slower there.
class FlushSubnormals {
#ifdef __x86_64__
 public:
  FlushSubnormals() { __builtin_ia32_ldmxcsr(before_ | kFlushToZero | kDenormalsAreZero); }
  ~FlushSubnormals() { __builtin_ia32_ldmxcsr(before_); }
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;

 private:
  static constexpr unsigned kFlushToZero = 0x8000, kDenormalsAreZero = 0x40;
  unsigned before_ = __builtin_ia32_stmxcsr();
#elif defined(__aarch64__)
 public:
  FlushSubnormals() {
    asm volatile("mrs %0, fpcr" : "=r"(before_));
    set(before_ | kFlushToZero);
  }
  ~FlushSubnormals() { set(before_); }
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;

 private:
  static void set(std::uint64_t control) {
    asm volatile("msr fpcr, %0" : : "r"(control) : "memory");
  }

  static constexpr std::uint64_t kFlushToZero = 1 << 24;  // Of operands too.
  std::uint64_t before_ = 0;
#endif
};

}  // namespace tindra::cpu
