// What CUDA's and HIP's interfaces have in common. Each fills this table, and all of the host's
// logic above it is shared, so the code that has run on NVIDIA's cards is the code that runs on
// AMD's.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "backends/gpu/driver.h"

namespace tindra::gpu::streams {

using Handle = void*;
using Pointer = unsigned long long;

// Both vendors give them these values, which each one's api.cpp asserts.
constexpr int kSuccess = 0, kOutOfMemory = 2, kNotReady = 600;
constexpr int kNonBlockingStream = 1, kRelaxedCapture = 2, kTimedEvent = 0, kUntimedEvent = 2;

// A kernel's arguments, in the two forms that drivers take.
struct Arguments {
  void** each;
  void* packed;
  std::size_t bytes;
};

// What a kernel gets of a MatrixMap.
struct alignas(64) TensorMap {
  std::array<std::uint64_t, 16> opaque;
};

// Each function returns a status.
struct Calls {
  // Unless `status` is success, throws MemoryError or DeviceError naming `action`.
  void (*check)(int status, std::string_view action);

  int (*open_device)(Handle* context, int device);
  int (*close_device)(int device);
  int (*select_device)(Handle context);

  int (*allocate)(Pointer*, std::size_t);
  int (*release)(Pointer);
  int (*pin)(void**, std::size_t, unsigned flags);
  int (*unpin)(void*);
  int (*upload)(Pointer to, const void* from, std::size_t, Handle stream);
  int (*download)(void* to, Pointer from, std::size_t, Handle stream);
  int (*copy)(Pointer to, Pointer from, std::size_t, Handle stream);

  int (*create_stream)(Handle*, unsigned flags);
  int (*destroy_stream)(Handle);
  int (*finish_stream)(Handle);
  int (*query_stream)(Handle);
  int (*follow_event)(Handle stream, Handle event, unsigned flags);

  int (*create_event)(Handle*, unsigned flags);
  int (*destroy_event)(Handle);
  int (*record_event)(Handle event, Handle stream);
  // As a node of the graph that is being recorded. Null if a graph cannot be timed.
  int (*record_event_in_graph)(Handle event, Handle stream);
  int (*finish_event)(Handle);
  int (*query_event)(Handle);
  int (*milliseconds_between)(float*, Handle from, Handle to);

  // Null if graphs are not to be used.
  int (*begin_capture)(Handle stream, int mode);
  int (*end_capture)(Handle stream, Handle* graph);
  // Makes a graph that is one loop, and begins to capture its body. Null if there are none.
  int (*begin_loop)(Handle context, Handle stream, Handle* graph, std::uint64_t* condition);
  int (*destroy_graph)(Handle);
  int (*instantiate)(Handle* executable, Handle graph);
  int (*launch_executable)(Handle executable, Handle stream);
  int (*destroy_executable)(Handle);
  // Whether an executable needs its graph no more, and may itself be destroyed while it runs.
  bool counts_references;

  int (*load_module)(Handle*, const void* binary);
  int (*unload_module)(Handle);
  int (*find_function)(Handle*, Handle module, const char* name);
  int (*most_threads)(int*, Handle function);
  // Null if the properties offer no shared memory to ask for.
  int (*allow_shared_bytes)(Handle function, int bytes);
  // Null if no kernel has maps.
  int (*encode_map)(TensorMap*, Pointer buffer, const MatrixMap&);
  int (*launch)(Handle function, const Grid&, Handle stream, Arguments);
  std::int64_t most_grid_threads;
};

// A digest of the 16 bytes of a card's UUID, or "" if `get` fails.
std::string serial_of(int (*get)(void* uuid, int device), int device);

inline Pointer device_pointer(backend::Address address) {
  return reinterpret_cast<std::uintptr_t>(address.base) + address.offset;
}

}  // namespace tindra::gpu::streams
