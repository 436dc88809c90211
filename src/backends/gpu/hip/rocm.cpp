#include "backends/gpu/hip/rocm.h"

#include <unistd.h>

#include <filesystem>

#include "backends/gpu/llvm_clash.h"
#include "core/format.h"
#include "core/system.h"

namespace tindra::gpu::hip {

SharedLibrary find_rocm_library(const std::vector<std::string>& names,
                                const std::string& preferred) {
  for (const std::string& name : names) {
    if (!preferred.empty() && access((preferred + name).c_str(), F_OK) == 0)
      return SharedLibrary({preferred + name});
  }
  std::vector<std::string> paths;
  const auto add = [&](const std::string& folder, const std::string& other) {
    for (const std::string& name : names) paths.insert(paths.end(), {folder + name, other + name});
  };
  if (const std::string home = environment_variable("ROCM_PATH"); !home.empty())
    add(cat(home, "/lib/"), cat(home, '/'));
  add("", "/opt/rocm/lib/");
  std::string reason = "there is no " + join(names, " or ");
  for (const std::string& path : paths) {
    try {
      return SharedLibrary({path});
    } catch (const DeviceError& error) {
      // One that is there but lacks what it needs is the likelier cause.
      if (path.find('/') != path.npos && access(path.c_str(), F_OK) == 0) reason = error.what();
    }
  }
  throw DeviceError(reason);
}

std::string folder_of(const void* symbol) {
  return std::filesystem::path(file_of(symbol)).remove_filename();
}

std::string file_identity(const void* symbol) {
  std::error_code ignored;
  const std::filesystem::path file = std::filesystem::canonical(file_of(symbol), ignored);
  return cat(file.filename().string(), ' ', std::filesystem::file_size(file, ignored));
}

SharedLibrary load_comgr(const std::string& folder) {
  const auto load = [&] {
    return find_rocm_library({"libamd_comgr.so.3", "libamd_comgr.so.2"}, folder);
  };
  if (is_loaded("libLLVM") && !is_loaded("libamd_comgr") && aborts_in_llvm([&] { load(); })) {
    fail<DeviceError>("this build of ROCm would abort a process that has loaded OpenCL's drivers; ",
                      "to use HIP, choose it from the start, as with TINDRA_DEVICE=hip");
  }
  return load();
}

}  // namespace tindra::gpu::hip
