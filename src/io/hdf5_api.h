// The part of HDF5 (1.10 to 2.0) that Tindra uses, declared here so that a build does not need it.
// The tests compare these lists with its headers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "core/shared_library.h"
#include "tindra/dtype.h"

namespace tindra::io::hdf5 {

using Id = std::int64_t;
using Size = std::uint64_t;
using std::size_t;

// From 1.12 `address` is the start of a token.
struct LinkInfo {
  int type;
  bool has_order;
  std::int64_t order;
  int character_set;
  std::uint64_t address;
};

struct ErrorInfo {
  Id error_class, major, minor;
  unsigned line;
  const char *function, *file, *description;
};

struct ImageCallbacks {
  void* (*allocate)(size_t, int, void*);
  void* (*copy)(void*, const void*, size_t, int, void*);
  void* (*reallocate)(void*, size_t, int, void*);
  int (*release)(void*, int, void*);
  void* (*copy_data)(void*);
  int (*release_data)(void*);
  void* data;
};

using LinkVisitor = int (*)(Id, const char*, const LinkInfo*, void*);
using ErrorVisitor = int (*)(unsigned, const ErrorInfo*, void*);

#define TINDRA_HDF5_CONSTANTS(X)     \
  X(kDefault, H5P_DEFAULT, 0)        \
  X(kAll, H5S_ALL, 0)                \
  X(kOldest, H5F_LIBVER_EARLIEST, 0) \
  X(kRelease18, H5F_LIBVER_V18, 1)   \
  X(kLocal, H5F_SCOPE_LOCAL, 0)      \
  X(kByName, H5_INDEX_NAME, 0)       \
  X(kAnyOrder, H5_ITER_NATIVE, 2)    \
  X(kUpward, H5E_WALK_UPWARD, 0)     \
  X(kHardLink, H5L_TYPE_HARD, 0)     \
  X(kSoftLink, H5L_TYPE_SOFT, 1)     \
  X(kGroup, H5I_GROUP, 2)            \
  X(kDataset, H5I_DATASET, 5)        \
  X(kVirtual, H5D_VIRTUAL, 3)        \
  X(kScalar, H5S_SCALAR, 0)          \
  X(kNoElements, H5S_NULL, 2)        \
  X(kMostAxes, H5S_MAX_RANK, 32)     \
  X(kInteger, H5T_INTEGER, 0)        \
  X(kFloat, H5T_FLOAT, 1)            \
  X(kString, H5T_STRING, 3)          \
  X(kOpaque, H5T_OPAQUE, 5)          \
  X(kUtf8, H5T_CSET_UTF8, 1)

#define TINDRA_HDF5_FUNCTIONS(X)                            \
  X(int, H5open)                                            \
  X(int, H5get_libversion, unsigned*, unsigned*, unsigned*) \
  X(int, H5Eset_auto2, Id, int (*)(Id, void*), void*)       \
  X(int, H5Ewalk2, Id, int, ErrorVisitor, void*)            \
  X(int, H5PLset_loading_state, unsigned)                   \
  X(int, H5Idec_ref, Id)                                    \
  X(int, H5Iget_type, Id)                                   \
  X(Id, H5Pcreate, Id)                                      \
  X(int, H5Pset_fapl_core, Id, size_t, bool)                \
  X(int, H5Pset_libver_bounds, Id, int, int)                \
  X(int, H5Pset_file_image, Id, void*, size_t)              \
  X(int, H5Pset_file_image_callbacks, Id, ImageCallbacks*)  \
  X(int, H5Pset_create_intermediate_group, Id, unsigned)    \
  X(int, H5Pset_obj_track_times, Id, bool)                  \
  X(int, H5Pget_layout, Id)                                 \
  X(int, H5Pget_nfilters, Id)                               \
  X(int, H5Pget_external_count, Id)                         \
  X(Id, H5Fcreate, const char*, unsigned, Id, Id)           \
  X(Id, H5Fopen, const char*, unsigned, Id)                 \
  X(int, H5Fflush, Id, int)                                 \
  X(std::int64_t, H5Fget_file_image, Id, void*, size_t)     \
  X(Id, H5Gcreate2, Id, const char*, Id, Id, Id)            \
  X(Id, H5Oopen, Id, const char*, Id)                       \
  X(Id, H5Acreate2, Id, const char*, Id, Id, Id, Id)        \
  X(int, H5Awrite, Id, Id, const void*)                     \
  X(Id, H5Dcreate2, Id, const char*, Id, Id, Id, Id, Id)    \
  X(Id, H5Dget_create_plist, Id)                            \
  X(Id, H5Dget_space, Id)                                   \
  X(Id, H5Dget_type, Id)                                    \
  X(Size, H5Dget_storage_size, Id)                          \
  X(int, H5Dread, Id, Id, Id, Id, Id, void*)                \
  X(int, H5Dwrite, Id, Id, Id, Id, Id, const void*)         \
  X(Id, H5Screate, int)                                     \
  X(Id, H5Screate_simple, int, const Size*, const Size*)    \
  X(int, H5Sget_simple_extent_type, Id)                     \
  X(int, H5Sget_simple_extent_ndims, Id)                    \
  X(int, H5Sget_simple_extent_dims, Id, Size*, Size*)       \
  X(Id, H5Tcopy, Id)                                        \
  X(Id, H5Tenum_create, Id)                                 \
  X(int, H5Tenum_insert, Id, const char*, const void*)      \
  X(int, H5Tequal, Id, Id)                                  \
  X(int, H5Tget_class, Id)                                  \
  X(size_t, H5Tget_size, Id)                                \
  X(int, H5Tset_size, Id, size_t)                           \
  X(int, H5Tset_cset, Id, int)

TINDRA_HDF5_CONSTANTS(TINDRA_RENAMED_CONSTANT)

// A file in memory needs a name, which HDF5 looks for on the disk. Nothing can be at this one.
inline constexpr const char* kNoPath = "/dev/null/memory.h5";

struct Api {
  SharedLibrary library;
  TINDRA_HDF5_FUNCTIONS(TINDRA_FUNCTION)
  int (*H5Literate)(Id, int, int, Size*, LinkVisitor,
                    void*) = library[library.find("H5Literate2") ? "H5Literate2" : "H5Literate"];

  // Classes of property lists, and the type of C strings.
  Id file_access = 0, link_creation = 0, dataset_creation = 0, c_string = 0;
  // By DType: the type in this machine's byte order, and in the other.
  struct Types {
    Id native, swapped;
  };
  std::vector<Types> types;
};

// Loads the library at the first call. Throws DeviceError, saying what to install, if it is absent.
const Api& api();

// Throws FileError with `what` and the library's own account if `status` is negative.
Id check(Id status, std::string_view what);

// An open file, group, dataset, attribute, type, space or property list.
class Object {
 public:
  Object(Id id, std::string_view what) : id_(check(id, what)) {}
  ~Object() { h5_.H5Idec_ref(id_); }
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;

  operator Id() const { return id_; }

 private:
  const Api& h5_ = api();
  Id id_;
};

}  // namespace tindra::io::hdf5
