/// Exchanging arrays with other libraries through DLPack, on the CPU and on CUDA.
///
/// The structures are those of DLPack's own header, which Tindra does not need. An exchange waits
/// for the device, so the elements are ready on every stream, and memory that was lent is reused
/// only when the work of every stream has ended. What cannot be exchanged throws UnsupportedError.
#pragma once

#include <cstdint>

#include "tindra/array.h"

struct DLManagedTensor;
struct DLManagedTensorVersioned;

namespace tindra {

/// DLPack's numbers for a device.
struct DLPackDevice {
  std::int32_t type = 0;
  std::int32_t id = 0;

  bool operator==(const DLPackDevice&) const = default;
};

DLPackDevice to_dlpack_device(Device device);
Device from_dlpack_device(DLPackDevice device);

/// The elements of `x` on its device: its own memory, marked read-only, or if `copy` a copy that
/// may be written. The caller calls the deleter, from any thread.
DLManagedTensorVersioned* to_dlpack(const Array& x, bool copy = false);
/// The older form has no read-only mark, so it is always a copy.
DLManagedTensor* to_legacy_dlpack(const Array& x);

/// A copy of a tensor with any strides, on its device. It is a copy since an array never changes.
/// It calls the tensor's deleter, even if it throws.
Array from_dlpack(DLManagedTensorVersioned* tensor);
Array from_dlpack(DLManagedTensor* tensor);

/// Calls the deleter of a tensor that will not be used.
void release_dlpack(DLManagedTensorVersioned* tensor);
void release_dlpack(DLManagedTensor* tensor);

}  // namespace tindra
