// Sums across ranks through NCCL, on a stream of their own.
#pragma once

#include <array>
#include <memory>

#include "backends/gpu/streams/stream.h"

#define TINDRA_NCCL_CONSTANTS(X) \
  X(ncclSuccess, 0)              \
  X(ncclInProgress, 7)           \
  X(ncclSum, 0)                  \
  X(ncclMax, 2)                  \
  X(ncclInt32, 2)                \
  X(ncclInt64, 4)                \
  X(ncclFloat32, 7)              \
  X(ncclFloat64, 8)

namespace tindra::gpu::cuda {

struct NcclApi {
  struct Id {
    std::array<char, 128> bytes;
  };

  int (*get_version)(int*);
  int (*get_unique_id)(Id*);
  int (*join)(streams::Handle* ranks, int size, Id, int rank);
  int (*all_reduce)(const void*, void*, std::size_t, int type, int op, streams::Handle ranks,
                    streams::Handle stream);
  int (*get_later_error)(streams::Handle ranks, int* status);
  const char* (*describe)(int);
};

// Every rank calls it at once, with a name for its card that no other card has. Either all get
// NCCL, once it has added some known numbers correctly, or the user is told why all get null.
std::unique_ptr<backend::Sums> start_nccl(backend::Queue& queue, const streams::Stream& stream,
                                          const std::string& card);

}  // namespace tindra::gpu::cuda
