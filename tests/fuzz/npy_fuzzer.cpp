#include "fuzz/fuzzer.h"
#include "io/npy.h"
#include "tindra/error.h"

void fuzz(std::string_view input) {
  using namespace tindra::io;
  HostArray array;
  try {
    array = parse_npy(std::string(input));
  } catch (const tindra::FileError&) {
    return;
  }
  const HostArray again = parse_npy(npy_header(array.dtype, array.shape) + array.bytes);
  require(again.dtype == array.dtype && again.shape == array.shape && again.bytes == array.bytes);
}
