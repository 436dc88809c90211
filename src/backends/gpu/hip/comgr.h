// AMD's code object manager, which knows the compiler's targets and reads what it makes.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/shared_library.h"

// The name, less "amd_comgr_", and the parameters. Each returns a status, which is zero for
// success. A handle is a struct of one 64-bit word, which is passed as a pointer is.
#define TINDRA_COMGR_FUNCTIONS(X)                      \
  X(get_isa_count, std::size_t*)                       \
  X(get_isa_name, std::size_t, const char**)           \
  X(create_data, int, Handle*)                         \
  X(release_data, Handle)                              \
  X(set_data, Handle, std::size_t, const char*)        \
  X(get_data_metadata, Handle, Handle*)                \
  X(destroy_metadata, Handle)                          \
  X(metadata_lookup, Handle, const char*, Handle*)     \
  X(get_metadata_list_size, Handle, std::size_t*)      \
  X(index_list_metadata, Handle, std::size_t, Handle*) \
  X(get_metadata_string, Handle, std::size_t*, char*)

namespace tindra::gpu::hip {

using Handle = void*;

constexpr int kExecutableData = 8;

// What a compiled kernel takes of a card.
struct KernelUse {
  std::string name;
  std::int64_t threads, wavefront;
  std::int64_t vector_registers, scalar_registers;  // A thread's, and a wavefront's.
  std::int64_t vector_spills, scalar_spills;
  std::int64_t scratch_bytes, shared_bytes;  // A thread's, and a block's.
};

class Comgr {
 public:
  // Prefers the one in `folder`. Throws DeviceError.
  explicit Comgr(const std::string& folder);

  // Its file's name and size, which stand for the release of LLVM in it.
  [[nodiscard]] std::string identity() const;
  // Such as "gfx906".
  [[nodiscard]] std::vector<std::string> targets() const;
  [[nodiscard]] std::vector<KernelUse> kernels_of(const std::string& code_object) const;

 private:
  using Owned = std::unique_ptr<void, int (*)(Handle)>;
  [[nodiscard]] std::string field(const Owned& map, const char* key) const;

  SharedLibrary library;
#define TINDRA_DECLARE(name, ...) int (*name)(__VA_ARGS__) = library["amd_comgr_" #name];
  TINDRA_COMGR_FUNCTIONS(TINDRA_DECLARE)
#undef TINDRA_DECLARE
};

}  // namespace tindra::gpu::hip
