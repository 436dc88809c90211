#include "tindra/dlpack.h"

#include "array/contexts.h"
#include "array/evaluate.h"
#include "array/trace.h"
#include "backends/gpu/cuda/api.h"
#include "backends/gpu/driver_kinds.h"
#include "core/interrupts.h"
#include "ops/support.h"

namespace tindra {
namespace {

// The layouts and numbers of DLPack 1.
constexpr std::int32_t kCpu = 1, kCuda = 2, kCudaHost = 3, kOpenCl = 4, kRocm = 10,
                       kCudaManaged = 13;
constexpr std::uint8_t kSigned = 0, kUnsigned = 1, kFloat = 2, kBrainFloat = 4, kComplex = 5,
                       kBool = 6;
constexpr std::uint64_t kReadOnly = 1, kCopied = 2;

struct ElementType {
  std::uint8_t code = 0, bits = 0;
  std::uint16_t lanes = 1;

  bool operator==(const ElementType&) const = default;
};

struct Tensor {
  void* data = nullptr;
  DLPackDevice device;
  std::int32_t ndim = 0;
  ElementType type;
  int64_t* shape = nullptr;
  int64_t* strides = nullptr;  // In elements. Null for row-major.
  std::uint64_t byte_offset = 0;
};

struct Legacy {
  Tensor tensor;
  void* owner = nullptr;
  void (*deleter)(Legacy*) = nullptr;
};

struct Versioned {
  std::uint32_t major_version = 1, minor_version = 0;
  void* owner = nullptr;
  void (*deleter)(Versioned*) = nullptr;
  std::uint64_t flags = 0;
  Tensor tensor;
};

ElementType element_type(DType dtype) {
  std::uint8_t code = is_unsigned(dtype) ? kUnsigned : kSigned;
  if (!is_integer(dtype)) code = is_floating(dtype) ? kFloat : kBool;
  if (dtype == DType::BFloat16) code = kBrainFloat;
  if (is_complex(dtype)) code = kComplex;
  return {code, static_cast<std::uint8_t>(8 * itemsize(dtype))};
}

DType dtype_for(ElementType type) {
  for (const DTypeTraits& each : kDTypes) {
    if (element_type(each.dtype) == type) return each.dtype;
  }
  fail<UnsupportedError>(
      "from_dlpack: received elements of code ", type.code, " with ", type.bits * type.lanes,
      " bits, expected bool, integers, floats of 16 to 64 bits, or complex64 or complex128");
}

// For the work of other libraries too. The caller holds the engine's lock.
void wait_for_every_stream(runtime::Context& context) {
  if (context.queue().is_host()) return;
  context.queue().synchronize();  // Which makes its CUDA context the current one.
  gpu::cuda::check(gpu::cuda::api().cuCtxSynchronize(), "wait for other libraries");
}

template <class Managed>
struct Loan {
  Managed managed;
  std::shared_ptr<runtime::Storage> storage;
  Shape shape, strides;

  static void end(Managed* managed) noexcept {
    const std::unique_ptr<Loan> loan(static_cast<Loan*>(managed->owner));
    try {
      const Uninterrupted whole;
      const auto lock = lock_engine();
      wait_for_every_stream(loan->storage->context());
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the device's next use reports it.
    }
  }
};

template <class Managed>
Managed* lend(const Array& x, bool copy) {
  const Device device = x.device();
  const DLPackDevice place = to_dlpack_device(device);
  if (place.type != kCpu && place.type != kCuda) {
    fail<UnsupportedError>("dlpack: received an array on ", device.name(),
                           ", expected one on the CPU or CUDA; ask for a copy on the CPU");
  }
  const auto lock = lock_engine();
  evaluate_with_variables({node_of(x)});
  auto loan = std::make_unique<Loan<Managed>>();
  loan->storage = storage_on(detail::Access::id(device), *node_of(x));
  runtime::Context& context = loan->storage->context();
  if (copy) {
    const auto own = std::make_shared<runtime::Storage>(context, loan->storage->bytes());
    own->copy_from(*loan->storage);
    loan->storage = own;
  }
  context.synchronize();
  loan->storage->await_verdict();

  loan->shape = x.shape();
  loan->strides = row_major_strides(x.shape());
  loan->managed.tensor = {
      loan->storage->address().base, place, x.ndim(), element_type(x.dtype()), loan->shape.data(),
      loan->strides.data()};
  loan->managed.owner = loan.get();
  loan->managed.deleter = Loan<Managed>::end;
  return &loan.release()->managed;
}

// `count` elements that lie one after another in the memory of `device`.
Array copy_run(Device device, char* first, int64_t count, DType dtype) {
  const int id = detail::Access::id(device);
  runtime::Context& context = context_of(id);
  if (context.queue().is_host()) return {first, {count}, dtype};
  // A true of another library need not be 1.
  const ir::Type type{dtype == DType::Bool ? DType::UInt8 : dtype, {count}};
  const auto lock = lock_engine();
  auto storage = std::make_shared<runtime::Storage>(context, type.bytes());
  wait_for_every_stream(context);
  context.queue().copy(storage->address(), {first}, type.bytes());
  context.queue().synchronize();
  return astype(array_of(data_node(type, std::move(storage), id)), dtype);
}

Array copy_of(const Tensor& tensor) {
  const DType dtype = dtype_for(tensor.type);
  const Device device = from_dlpack_device(tensor.device);
  const DeviceScope scope(device);
  const Shape shape(tensor.shape, tensor.shape + tensor.ndim);
  check_shape("from_dlpack", shape);
  if (element_count(shape) == 0) return zeros(shape, dtype);
  const Shape dense = row_major_strides(shape);
  const Shape strides =
      tensor.strides ? Shape(tensor.strides, tensor.strides + tensor.ndim) : dense;
  int64_t lowest = 0, highest = 0;
  bool is_dense = true;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    (strides[axis] < 0 ? lowest : highest) += (shape[axis] - 1) * strides[axis];
    is_dense &= shape[axis] == 1 || strides[axis] == dense[axis];
  }
  char* first = static_cast<char*>(tensor.data) + tensor.byte_offset +
                lowest * static_cast<int64_t>(itemsize(dtype));
  const Array run = copy_run(device, first, highest - lowest + 1, dtype);
  if (is_dense) return reshape(run, shape);
  Array at = asarray(-lowest, DType::Int64);
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    at = at + positions(shape, axis) * strides[axis];
  Array picked = gather_axis(run, at, 0);
  evaluate({picked});  // The run may be far larger, and need not be kept.
  return picked;
}

struct Release {
  template <class Managed>
  void operator()(Managed* managed) const {
    if (managed->deleter) managed->deleter(managed);
  }
};

}  // namespace

DLPackDevice to_dlpack_device(Device device) {
  const std::string name = device.name();
  if (name == "cpu") return {kCpu, 0};
  return {name.starts_with("cuda")  ? kCuda
          : name.starts_with("hip") ? kRocm
                                    : kOpenCl,
          gpu::number_of(name)};
}

Device from_dlpack_device(DLPackDevice device) {
  if (device.type == kCpu || device.type == kCudaHost) return Device("cpu");
  if (device.type == kCuda || device.type == kCudaManaged) return Device(cat("cuda:", device.id));
  fail<UnsupportedError>("dlpack: received device type ", device.type,
                         ", expected the CPU or CUDA");
}

DLManagedTensorVersioned* to_dlpack(const Array& x, bool copy) {
  auto* managed = lend<Versioned>(x, copy);
  managed->flags = copy ? kCopied : kReadOnly;
  return reinterpret_cast<DLManagedTensorVersioned*>(managed);
}

DLManagedTensor* to_legacy_dlpack(const Array& x) {
  return reinterpret_cast<DLManagedTensor*>(lend<Legacy>(x, true));
}

Array from_dlpack(DLManagedTensorVersioned* tensor) {
  const std::unique_ptr<Versioned, Release> managed(reinterpret_cast<Versioned*>(tensor));
  if (managed->major_version != 1) {
    fail<UnsupportedError>("from_dlpack: received a tensor of DLPack ", managed->major_version,
                           ", expected version 1");
  }
  return copy_of(managed->tensor);
}

Array from_dlpack(DLManagedTensor* tensor) {
  const std::unique_ptr<Legacy, Release> managed(reinterpret_cast<Legacy*>(tensor));
  return copy_of(managed->tensor);
}

void release_dlpack(DLManagedTensorVersioned* tensor) {
  Release()(reinterpret_cast<Versioned*>(tensor));
}

void release_dlpack(DLManagedTensor* tensor) { Release()(reinterpret_cast<Legacy*>(tensor)); }

}  // namespace tindra
