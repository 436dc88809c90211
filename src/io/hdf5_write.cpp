#include <mutex>

#include "io/hdf5.h"
#include "io/hdf5_api.h"
#include "io/text_file.h"

namespace tindra::io {
namespace {

using namespace hdf5;

constexpr std::string_view kFailed = "cannot be written";
constexpr unsigned kTruncate = 2;

void set_name(Id group, const std::string& name) {
  const Api& h5 = api();
  const Object type(h5.H5Tcopy(h5.c_string), kFailed), space(h5.H5Screate(kScalar), kFailed);
  // Of variable length and in UTF-8, which h5py reads as a str.
  check(h5.H5Tset_size(type, SIZE_MAX), kFailed);
  check(h5.H5Tset_cset(type, kUtf8), kFailed);
  const Object attribute(h5.H5Acreate2(group, "name", type, space, kDefault, kDefault), kFailed);
  const char* text = name.c_str();
  check(h5.H5Awrite(attribute, type, &text), kFailed);
}

}  // namespace

std::string make_hdf5(const std::map<std::string, HostArray>& arrays,
                      const std::map<std::string, std::string>& groups) {
  static std::mutex mutex;  // Most builds of the library are not safe for threads.
  const std::lock_guard lock(mutex);
  const Api& h5 = api();
  // The image grows by this much at a time, so it seldom moves.
  std::size_t expected = (1 << 16) + 2048 * (arrays.size() + groups.size());
  for (const auto& [path, array] : arrays) expected += array.bytes.size();

  const Object access(h5.H5Pcreate(h5.file_access), kFailed);
  const Object links(h5.H5Pcreate(h5.link_creation), kFailed);
  const Object storage(h5.H5Pcreate(h5.dataset_creation), kFailed);
  check(h5.H5Pset_fapl_core(access, expected, false), kFailed);
  check(h5.H5Pset_create_intermediate_group(links, 1), kFailed);
  // So that the same weights give the same bytes. In later formats every group has a time.
  check(h5.H5Pset_libver_bounds(access, kOldest, kRelease18), kFailed);
  check(h5.H5Pset_obj_track_times(storage, false), kFailed);
  const Object file(h5.H5Fcreate(kNoPath, kTruncate, kDefault, access), kFailed);

  for (const auto& [path, name] : groups) {
    const Object group(h5.H5Gcreate2(file, path.c_str(), links, kDefault, kDefault),
                       cat("the group ", quote(path), ' ', kFailed));
    if (!name.empty()) set_name(group, name);
  }
  for (const auto& [path, array] : arrays) {
    const std::string failed = cat("the dataset ", quote(path), ' ', kFailed);
    if (array.bytes.size() != byte_count(array.dtype, array.shape)) {
      fail(failed, ": ", array.bytes.size(), " bytes do not make the shape ", array.shape);
    }
    if (is_complex(array.dtype))
      fail<TypeError>(failed, ": it is ", array.dtype, ", expected a real type");
    const std::vector<Size> extents(array.shape.begin(), array.shape.end());
    const Object space(extents.empty()
                           ? h5.H5Screate(kScalar)
                           : h5.H5Screate_simple(extents.size(), extents.data(), nullptr),
                       failed);
    const Id type = h5.types.at(static_cast<int>(array.dtype)).native;
    const Object dataset(h5.H5Dcreate2(file, path.c_str(), type, space, links, storage, kDefault),
                         failed);
    check(h5.H5Dwrite(dataset, type, kAll, kAll, kDefault, array.bytes.data()), failed);
  }

  check(h5.H5Fflush(file, kLocal), kFailed);
  std::string image(check(h5.H5Fget_file_image(file, nullptr, 0), kFailed), '\0');
  check(h5.H5Fget_file_image(file, image.data(), image.size()), kFailed);
  return image;
}

}  // namespace tindra::io
