#include "io/zip_api.h"

#include "core/shared_library.h"
#include "core/text.h"

namespace tindra::io::libzip {
namespace {

SharedLibrary find_library() {
  try {
    return SharedLibrary({"libzip.so.5", "libzip.so.4"});
  } catch (const DeviceError& error) {
    fail<DeviceError>(".keras and .npz files need libzip, which pip does not supply. Install ",
                      "libzip-dev with apt, or libzip with dnf or conda (", error.what(), ")");
  }
}

Api load() {
  const SharedLibrary library = find_library();
  Api zip;
#define TINDRA_BIND(Result, name, ...) library.bind(zip.name, #name);
  TINDRA_ZIP_FUNCTIONS(TINDRA_BIND)
#undef TINDRA_BIND
  return zip;
}

}  // namespace

const Api& api() {
  static const Api zip = load();
  return zip;
}

}  // namespace tindra::io::libzip
