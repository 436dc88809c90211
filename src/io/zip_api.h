// The part of libzip that Tindra uses, declared here so that a build does not need it.
// The tests compare these lists with its header.
#pragma once

#include <cstdint>
#include <ctime>

#include "core/shared_library.h"

namespace tindra::io::libzip {

using Handle = void*;
using std::int64_t, std::uint64_t;

struct Stat {
  uint64_t valid;
  const char* name;
  uint64_t index, size, comp_size;
  std::time_t mtime;
  std::uint32_t crc;
  std::uint16_t comp_method, encryption_method;
  std::uint32_t flags;
};

#define TINDRA_ZIP_CONSTANTS(X)   \
  X(kTruncate, ZIP_TRUNCATE, 8)   \
  X(kStored, ZIP_CM_STORE, 0)     \
  X(kDeflated, ZIP_CM_DEFLATE, 8) \
  X(kNoMemory, ZIP_ER_MEMORY, 14)

#define TINDRA_ZIP_FUNCTIONS(X)                                            \
  X(Handle, zip_fdopen, int, int, int*)                                    \
  X(Handle, zip_open_from_source, Handle, int, Handle)                     \
  X(int, zip_close, Handle)                                                \
  X(void, zip_discard, Handle)                                             \
  X(const char*, zip_strerror, Handle)                                     \
  X(int64_t, zip_get_num_entries, Handle, std::uint32_t)                   \
  X(int, zip_stat_index, Handle, uint64_t, std::uint32_t, Stat*)           \
  X(Handle, zip_fopen_index, Handle, uint64_t, std::uint32_t)              \
  X(int64_t, zip_fread, Handle, void*, uint64_t)                           \
  X(const char*, zip_file_strerror, Handle)                                \
  X(int, zip_fclose, Handle)                                               \
  X(int64_t, zip_file_add, Handle, const char*, Handle, std::uint32_t)     \
  X(int, zip_set_file_compression, Handle, uint64_t, int, std::uint32_t)   \
  X(int, zip_file_set_mtime, Handle, uint64_t, std::time_t, std::uint32_t) \
  X(Handle, zip_source_buffer_create, const void*, uint64_t, int, Handle)  \
  X(void, zip_source_keep, Handle)                                         \
  X(void, zip_source_free, Handle)                                         \
  X(int, zip_source_stat, Handle, Stat*)                                   \
  X(int, zip_source_open, Handle)                                          \
  X(int64_t, zip_source_read, Handle, void*, uint64_t)

TINDRA_ZIP_CONSTANTS(TINDRA_RENAMED_CONSTANT)

struct Api {
  SharedLibrary library;
  TINDRA_ZIP_FUNCTIONS(TINDRA_FUNCTION)
};

// Loads the library at the first call. Throws DeviceError, saying what to install, if it is absent.
const Api& api();

}  // namespace tindra::io::libzip
