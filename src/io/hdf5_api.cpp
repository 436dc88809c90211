#include "io/hdf5_api.h"

#include <bit>

#include "core/dtype_traits.h"
#include "io/text_file.h"

namespace tindra::io::hdf5 {
namespace {

SharedLibrary find_library() {
  // h5py's wheel comes first: it is recent, and unlike Debian's build does not load curl and TLS.
  std::vector<std::string> names{"libhdf5-*.so.*"};
  for (const int version : {320, 310, 200, 103}) {
    names.push_back(cat("libhdf5_serial.so.", version));
    names.push_back(cat("libhdf5.so.", version));
  }
  names.insert(names.end(), {"libhdf5_serial.so", "libhdf5.so"});
  return SharedLibrary(names,
                       ".keras files need HDF5 1.10 or later, and no libhdf5 loads. Install "
                       "libhdf5-dev with apt, hdf5 with dnf or conda, or h5py with pip if pip "
                       "installed Tindra");
}

Id global(const SharedLibrary& library, const std::string& name) {
  return *static_cast<const Id*>(library[name + "_g"]);
}

// h5py stores a bool as this enumeration.
Id bool_type(const Api& h5, Id int8) {
  const Id type = h5.H5Tenum_create(int8);
  const std::int8_t no = 0, yes = 1;
  h5.H5Tenum_insert(type, "FALSE", &no);
  h5.H5Tenum_insert(type, "TRUE", &yes);
  return type;
}

Api load() {
  const SharedLibrary library = find_library();
  unsigned major = 0, minor = 0, release = 0;
  library.call("H5get_libversion", &major, &minor, &release);
  if (major == 1 && minor < 10) {
    fail<DeviceError>(library.path(), " is HDF5 1.", minor, "; install 1.10 or later");
  }
  Api h5{library};
  if (h5.H5open() < 0) fail<DeviceError>(library.path(), " did not start");

  h5.file_access = global(library, "H5P_CLS_FILE_ACCESS_ID");
  h5.link_creation = global(library, "H5P_CLS_LINK_CREATE_ID");
  h5.dataset_creation = global(library, "H5P_CLS_DATASET_CREATE_ID");
  h5.c_string = global(library, "H5T_C_S1");
  const Id flag = bool_type(h5, global(library, "H5T_NATIVE_INT8"));
  h5.types.push_back({flag, flag});
  constexpr bool kLittle = std::endian::native == std::endian::little;
  for (const DTypeTraits& type : kDTypes) {
    const DType dtype = type.dtype;
    if (dtype == DType::Bool || !type.is_native()) continue;
    const char* kind = is_floating(dtype) ? "IEEE_F" : is_unsigned(dtype) ? "STD_U" : "STD_I";
    const std::string name = cat("H5T_", kind, 8 * itemsize(dtype));
    h5.types.push_back({global(library, name + (kLittle ? "LE" : "BE")),
                        global(library, name + (kLittle ? "BE" : "LE"))});
  }
  return h5;
}

}  // namespace

const Api& api() {
  static const Api h5 = load();
  return h5;
}

Id check(Id status, std::string_view what) {
  if (status >= 0) return status;
  std::string cause;
  const ErrorVisitor keep_innermost = [](unsigned depth, const ErrorInfo* error, void* out) {
    if (depth == 0 && error->description) *static_cast<std::string*>(out) = error->description;
    return 0;
  };
  api().H5Ewalk2(kDefault, kUpward, keep_innermost, &cause);
  fail<FileError>(what, " (HDF5 says ", quote(cause), ")");
}

}  // namespace tindra::io::hdf5
