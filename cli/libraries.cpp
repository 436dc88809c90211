// The versions of the optional libraries that this process has loaded.
#include "environment.h"

#include <link.h>

#include <array>

#include "core/shared_library.h"
#include "core/text.h"

namespace tindra::cli {
namespace {

// Such as "0.3.28 (Haswell)": the kernels that it chose decide its speed as much as its release.
std::string openblas_version(const SharedLibrary& library) {
  const std::string get =
      library.find("scipy_openblas_get_config") ? "scipy_openblas_get_" : "openblas_get_";
  const std::string config = library.call<char*>(get + "config");  // "OpenBLAS 0.3.28 ..."
  const std::size_t start = config.find(' ') + 1;
  return cat(config.substr(start, config.find(' ', start) - start), " (",
             library.call<char*>(get + "corename"), ")");
}

std::string nvrtc_version(const SharedLibrary& library) {
  int major = 0, minor = 0;
  library.call("nvrtcVersion", &major, &minor);
  return cat(major, '.', minor);
}

std::string nvidia_version(const SharedLibrary& library, const char* getter) {
  const auto number = library.call<std::size_t>(getter);
  return cat(number / 10000, '.', number / 100 % 100, '.', number % 100);
}

std::string cublas_version(const SharedLibrary& library) {
  return nvidia_version(library, "cublasLtGetVersion");
}
std::string cudnn_version(const SharedLibrary& library) {
  return nvidia_version(library, "cudnnGetVersion");
}

std::string comgr_version(const SharedLibrary& library) {
  std::size_t major = 0, minor = 0;
  library.call<void>("amd_comgr_get_version", &major, &minor);
  return cat(major, '.', minor);
}

std::string hdf5_version(const SharedLibrary& library) {
  unsigned major = 0, minor = 0, release = 0;
  library.call("H5get_libversion", &major, &minor, &release);
  return cat(major, '.', minor, '.', release);
}

std::string libzip_version(const SharedLibrary& library) {
  return library.call<const char*>("zip_libzip_version");
}

struct Known {
  std::string_view user;
  const char* name;
  std::string_view file;  // A part of its file's name.
  std::string (*version)(const SharedLibrary&);
};

constexpr std::array kKnown{
    Known{"cpu", "OpenBLAS", "openblas", openblas_version},
    Known{"cuda", "NVRTC", "libnvrtc.so", nvrtc_version},
    Known{"cuda", "cuBLASLt", "libcublasLt.so", cublas_version},
    Known{"cuda", "cuDNN", "libcudnn.so", cudnn_version},
    Known{"hip", "comgr", "libamd_comgr.so", comgr_version},
    Known{"files", "HDF5", "libhdf5", hdf5_version},
    Known{"files", "libzip", "libzip.so", libzip_version},
};

std::vector<std::string> loaded_paths() {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* list) {
        static_cast<std::vector<std::string>*>(list)->emplace_back(object->dlpi_name);
        return 0;
      },
      &paths);
  return paths;
}

std::string version_of(const Known& known, const std::string& path) {
  try {
    return known.version(SharedLibrary({path}));
  } catch (const DeviceError&) {
    return "unknown";
  }
}

}  // namespace

Json loaded_libraries(std::string_view user) {
  Json::Object versions;
  const std::vector<std::string> paths = loaded_paths();
  for (const Known& known : kKnown) {
    if (known.user != user) continue;
    for (const std::string& path : paths) {
      if (path.find(known.file, path.rfind('/') + 1) == std::string::npos) continue;
      versions.emplace_back(known.name, version_of(known, path));
    }
  }
  return versions;
}

}  // namespace tindra::cli
