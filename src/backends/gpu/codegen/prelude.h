// The one dialect that all kernels are written in, and its mapping to each driver's language.
//
// It is C99 with these additions:
//   i8 ... u64, f32, f64          types; f32x4 and f64x4 are aligned vectors with x, y, z and w
//   KERNEL(threads), DEVICE       begin a kernel and an inline function
//   RESIDENT_KERNEL(threads, n)   begins one of which n blocks should fit on a multiprocessor
//   BUFFER(T, name), WORDS(n)     a kernel's parameters; BIND(T, name) makes the buffer usable
//   CHECK_LOOPS                   precedes each way out of a kernel that follows a long loop
//   WORD(i)                       a 32-bit scalar argument
//   GLOBAL, LOCAL                 qualify pointers to device memory and to shared memory
//   SHARED, BARRIER()             declare shared memory; order all memory within a block
//   SHARED_VECTORS(name, n, a)    declares n f32x4 of it, aligned to `a` bytes, for use as any type
//   THREAD, BLOCK                 a thread's number in its block, and the block's in the grid
//   PREFETCH(p)                   a hint that device memory will be read soon
//   UNROLLED(i, count)            a loop of `int i` from zero, wholly unrolled
//   UNHOISTED(x)                  x, which AMD's compiler must keep in a vector register from here
//   UNHOIST_THREAD()              the same for THREAD, to the end of the scope
// and the functions that ir/elementwise.def and the templates name.
//
// A .cuh file holds such code beside the C++ that fills in its `$blanks`; see cmake/embed.cmake for
// how it gets there. Most are statements for a KernelSource, and so cannot define functions.
#pragma once

#include "backends/gpu/driver.h"

namespace tindra::gpu {

std::string prelude(Language language, bool has_float64, bool has_fma = true);

}  // namespace tindra::gpu
