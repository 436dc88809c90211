// What a GPU driver supplies. The kernels above it are the same for every driver.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "device/properties.h"
#include "device/queue.h"
#include "device/task.h"
#include "tindra/dtype.h"

namespace tindra::backend {
class Sums;
}

namespace tindra::ir {
struct Convolution;
}

namespace tindra::gpu {

// The languages that the kernel dialect maps to; see codegen/prelude.h.
enum class Language : std::uint8_t { Cuda, Hip, OpenCl };

// A loaded kernel, which lives as long as its driver.
using FunctionHandle = void*;

// A stack of row-major matrices, as Hopper's copy engine must have it described: a tensor map.
// It gives a box of 64 rows of 128 bytes at a time, swizzled, with zeros past the edges.
struct MatrixMap {
  int parameter;  // The buffer's position among the kernel's.
  DType dtype;
  std::int64_t offset;
  Shape shape, strides;  // Of three axes. The offset and the first two are whole 16s of bytes.
};

struct Grid {
  std::int64_t blocks = 0;
  int threads = 0;
  // The shared memory of a kernel that needs more than it may declare.
  std::int64_t asked_shared_bytes = 0;
  // Whether blocks wait for each other. The launch then fails unless all can run at the same time.
  bool together = false;
  // Whether it may start before the last kernel has ended, as it waits for that itself.
  bool starts_early = false;
  std::vector<MatrixMap> maps;  // The kernel's last parameters.
};

// One kernel with its grid and scalar arguments, ready to start many times.
class Launcher {
 public:
  virtual ~Launcher() = default;
  // Queues it, with one address for each buffer parameter.
  virtual void launch(std::span<const backend::Address> buffers) = 0;
};

// (batch, m, k) by (batch, k, n) into a row-major result. Strides count elements, in that order of
// axes. Each operand's matrices are row-major or column-major, and a batch stride may be zero.
struct MatmulShape {
  DType dtype;
  std::int64_t batch, m, n, k;
  Shape a_strides, b_strides;
  bool is_coarse = false;  // Whether it may use TF32 whatever the properties say.
  bool has_bias = false;   // Whether a third operand, a vector, is added to each row.
};

enum class Library : std::uint8_t { Matmul, Convolution, Fourier, Solver };

// A vendor library's plan for one product or convolution, at the precision that the properties say
// and with the same bits at every run.
class VendorPlan {
 public:
  virtual ~VendorPlan() = default;
  [[nodiscard]] virtual std::int64_t workspace_bytes() const = 0;
  // Queues the product, and may be recorded. Operands are aligned only to their elements unless
  // the plan was told otherwise.
  virtual void launch(backend::Buffers operands, backend::Address result,
                      backend::Address workspace) = 0;
};

class Driver : public backend::Queue {
 public:
  [[nodiscard]] virtual const backend::DeviceProperties& properties() const = 0;
  [[nodiscard]] virtual Language language() const = 0;

  // Everything but the source that decides what `compile` returns: target, options and versions.
  // Every process asks for it, so it must be quick.
  [[nodiscard]] virtual std::string compiler_identity() const = 0;
  // How many calls of `compile` gain from running at once. Only `compile` is called in parallel.
  [[nodiscard]] virtual int parallel_compiles() const = 0;
  // A binary from whole source. Products are never contracted into fused multiply-adds, and
  // division and square roots are correctly rounded where the device can.
  virtual std::string compile(const std::string& source) = 0;
  // The kernels of those names in a binary. Throws DeviceError if the driver refuses it.
  virtual std::vector<FunctionHandle> load(const std::string& binary,
                                           const std::vector<std::string>& names) = 0;

  // A kernel's parameters are its buffers and then its words, of which there is at least one.
  // CUDA takes a pointer for each buffer, the words by value as one struct, and any maps. OpenCL
  // takes a cl_mem and a 64-bit byte offset for each buffer, and the words as one more cl_mem.
  virtual std::unique_ptr<Launcher> launcher(FunctionHandle function, const Grid& grid,
                                             std::vector<std::uint32_t> words) = 0;

  // As `record`, but a replay repeats the work until a kernel of it clears the condition that
  // `work` is given, by `set_loop_condition`. Null if the driver cannot.
  virtual std::unique_ptr<backend::Recording> record_loop(
      FunctionRef<void(std::uint64_t condition)> /*work*/) {
    return nullptr;
  }

  // Why the vendor's library cannot be used, or "" if it can. It may load the library. The
  // functions below require an empty refusal.
  virtual std::string library_refusal(Library /*library*/) {
    return "this driver has no vendor library";
  }
  virtual std::string library_version(Library /*library*/) { return ""; }
  // The addresses of both operands and of the result are multiples of `alignment` bytes, and that
  // of the workspace of 256.
  virtual std::unique_ptr<VendorPlan> vendor_matmul(const MatmulShape& /*shape*/,
                                                    int /*alignment*/) {
    return nullptr;
  }
  // Null if the library has no method for it. Every address is a multiple of 256 bytes.
  virtual std::shared_ptr<VendorPlan> vendor_convolution(const ir::Convolution& /*form*/) {
    return nullptr;
  }

  // For a Fourier or a Factorise, in the forms that vendor_libraries and vendor_factorisations
  // give.
  virtual std::unique_ptr<backend::Kernel> vendor_kernel(const backend::Task& /*task*/) {
    return nullptr;
  }

  // The vendor's way to add arrays across ranks, which lives as long as the driver, or null if MPI
  // is to. Every rank makes the first call at once.
  virtual backend::Sums* vendor_sums() { return nullptr; }
};

}  // namespace tindra::gpu
