// What the kernels of an AMD code object use, from its metadata.
#pragma once

#include <cstdint>
#include <memory>

#include "core/shared_library.h"
#include "core/text.h"

namespace tindra::testing {

struct KernelUse {
  std::string name;
  std::int64_t threads, vgprs, sgprs, spilled_vgprs, spilled_sgprs, scratch_bytes, lds_bytes;
};

// Through comgr, which comes with hiprtc.
class CodeObjectReader {
 public:
  // Throws DeviceError if it is not installed.
  CodeObjectReader() {
    const SharedLibrary library({"libamd_comgr.so.2", "libamd_comgr.so.3"});
    library.bind(create_data_, "amd_comgr_create_data");
    library.bind(release_data_, "amd_comgr_release_data");
    library.bind(set_data_, "amd_comgr_set_data");
    library.bind(get_metadata_, "amd_comgr_get_data_metadata");
    library.bind(destroy_metadata_, "amd_comgr_destroy_metadata");
    library.bind(lookup_, "amd_comgr_metadata_lookup");
    library.bind(list_size_, "amd_comgr_get_metadata_list_size");
    library.bind(index_list_, "amd_comgr_index_list_metadata");
    library.bind(get_string_, "amd_comgr_get_metadata_string");
  }

  [[nodiscard]] std::vector<KernelUse> kernels(const std::string& code) const {
    constexpr int kExecutable = 8;
    const Owned data = make(release_data_, create_data_, kExecutable);
    check(set_data_(data.get(), code.size(), code.data()));
    const Owned root = make(destroy_metadata_, get_metadata_, data.get());
    const Owned list = make(destroy_metadata_, lookup_, root.get(), "amdhsa.kernels");
    std::size_t count = 0;
    check(list_size_(list.get(), &count));
    std::vector<KernelUse> found;
    for (std::size_t i = 0; i < count; ++i) {
      const Owned kernel = make(destroy_metadata_, index_list_, list.get(), i);
      const auto number = [&](const char* key) { return std::stoll(field(kernel, key)); };
      found.push_back({field(kernel, ".name"), number(".max_flat_workgroup_size"),
                       number(".vgpr_count"), number(".sgpr_count"), number(".vgpr_spill_count"),
                       number(".sgpr_spill_count"), number(".private_segment_fixed_size"),
                       number(".group_segment_fixed_size")});
    }
    return found;
  }

 private:
  // comgr's handles are structs of one 64-bit word, which are passed as a pointer is.
  using Handle = void*;
  using Release = int (*)(Handle);
  using Owned = std::unique_ptr<void, Release>;

  static void check(int status) {
    if (status != 0) fail<DeviceError>("comgr failed with status ", status);
  }

  template <class Function, class... Arguments>
  static Owned make(Release release, Function function, Arguments... arguments) {
    Handle handle = nullptr;
    check(function(arguments..., &handle));
    return {handle, release};
  }

  std::string field(const Owned& map, const char* key) const {
    const Owned value = make(destroy_metadata_, lookup_, map.get(), key);
    std::size_t size = 0;
    check(get_string_(value.get(), &size, nullptr));
    std::string text(size, '\0');
    check(get_string_(value.get(), &size, text.data()));
    text.pop_back();  // The size counts the terminator.
    return text;
  }

  int (*create_data_)(int, Handle*) = nullptr;
  int (*set_data_)(Handle, std::size_t, const char*) = nullptr;
  int (*get_metadata_)(Handle, Handle*) = nullptr;
  int (*lookup_)(Handle, const char*, Handle*) = nullptr;
  int (*list_size_)(Handle, std::size_t*) = nullptr;
  int (*index_list_)(Handle, std::size_t, Handle*) = nullptr;
  int (*get_string_)(Handle, std::size_t*, char*) = nullptr;
  Release release_data_ = nullptr, destroy_metadata_ = nullptr;
};

}  // namespace tindra::testing
