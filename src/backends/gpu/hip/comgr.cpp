#include "backends/gpu/hip/comgr.h"

#include "backends/gpu/hip/rocm.h"
#include "core/text.h"

namespace tindra::gpu::hip {
namespace {

void check_comgr(int status) {
  if (status != 0) fail<DeviceError>("comgr failed with status ", status);
}

template <class Function, class... Arguments>
std::unique_ptr<void, int (*)(Handle)> obtain(int (*release)(Handle), Function function,
                                              Arguments... arguments) {
  Handle handle = nullptr;
  check_comgr(function(arguments..., &handle));
  return {handle, release};
}

}  // namespace

Comgr::Comgr(const std::string& folder) : library(load_comgr(folder)) {}

std::string Comgr::identity() const {
  return file_identity(reinterpret_cast<const void*>(get_isa_count));
}

std::vector<std::string> Comgr::targets() const {
  std::size_t count = 0;
  check_comgr(get_isa_count(&count));
  std::vector<std::string> names;
  for (std::size_t i = 0; i < count; ++i) {
    const char* text = nullptr;
    check_comgr(get_isa_name(i, &text));
    const std::string_view name = text;  // Such as "amdgcn-amd-amdhsa--gfx906".
    const std::size_t start = name.find("gfx");
    if (start != name.npos && !name.ends_with("-generic")) names.emplace_back(name.substr(start));
  }
  return names;
}

std::string Comgr::field(const Owned& map, const char* key) const {
  const Owned value = obtain(destroy_metadata, metadata_lookup, map.get(), key);
  std::size_t size = 0;
  check_comgr(get_metadata_string(value.get(), &size, nullptr));
  std::vector<char> text(size + 1);
  check_comgr(get_metadata_string(value.get(), &size, text.data()));
  return text.data();
}

std::vector<KernelUse> Comgr::kernels_of(const std::string& code_object) const {
  const Owned data = obtain(release_data, create_data, kExecutableData);
  check_comgr(set_data(data.get(), code_object.size(), code_object.data()));
  const Owned root = obtain(destroy_metadata, get_data_metadata, data.get());
  const Owned list = obtain(destroy_metadata, metadata_lookup, root.get(), "amdhsa.kernels");
  std::size_t count = 0;
  check_comgr(get_metadata_list_size(list.get(), &count));
  std::vector<KernelUse> kernels;
  for (std::size_t i = 0; i < count; ++i) {
    const Owned kernel = obtain(destroy_metadata, index_list_metadata, list.get(), i);
    const auto number = [&](const char* key) { return std::stoll(field(kernel, key)); };
    kernels.push_back({field(kernel, ".name"), number(".max_flat_workgroup_size"),
                       number(".wavefront_size"), number(".vgpr_count"), number(".sgpr_count"),
                       number(".vgpr_spill_count"), number(".sgpr_spill_count"),
                       number(".private_segment_fixed_size"), number(".group_segment_fixed_size")});
  }
  return kernels;
}

}  // namespace tindra::gpu::hip
