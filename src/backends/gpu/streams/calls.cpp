#include "backends/gpu/streams/calls.h"

#include "core/sha256.h"

namespace tindra::gpu::streams {

std::string serial_of(int (*get)(void* uuid, int device), int device) {
  std::string uuid(16, '\0');
  return get && get(uuid.data(), device) == kSuccess ? sha256(uuid) : "";
}

}  // namespace tindra::gpu::streams
