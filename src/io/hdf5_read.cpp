#include <cstring>
#include <set>
#include <utility>

#include "core/dtype_traits.h"
#include "io/hdf5.h"
#include "io/hdf5_api.h"
#include "io/sandbox.h"
#include "io/text_file.h"

namespace tindra::io {
namespace {

using namespace hdf5;

constexpr int kMostDepth = 200;
constexpr std::size_t kMostObjects = 100'000, kLongestPath = 4096;
constexpr std::string_view kDamaged = "it is damaged";
// In the sandbox's reply, in place of a DType.
constexpr std::uint64_t kOtherType = 255;

void put(std::string& reply, std::uint64_t number) {
  reply.append(reinterpret_cast<const char*>(&number), sizeof number);
}

void put(std::string& reply, std::string_view text) {
  put(reply, text.size());
  reply += text;
}

std::string name_of_type(Id type) {
  const std::size_t bits = 8 * api().H5Tget_size(type);
  switch (api().H5Tget_class(type)) {
    case kInteger: return cat("an unusual ", bits, "-bit integer");
    case kFloat: return bits == 16 ? "float16" : cat("an unusual ", bits, "-bit float");
    case kString: return "string";
    // Keras stores it as two opaque bytes.
    case kOpaque: return bits == 16 ? "bfloat16" : "opaque";
    default: return "a compound type";
  }
}

// What runs in the sandbox. It writes each dataset as its path, its type, and then its shape and
// bytes or the name of a type that Tindra lacks.
class Walk {
 public:
  explicit Walk(std::string_view image) : unclaimed_(image.size()) {
    h5_.H5Eset_auto2(kDefault, nullptr, nullptr);
    h5_.H5PLset_loading_state(0);
    // With these the library reads the image where it lies, instead of copying it several times.
    ImageCallbacks borrow{
        .allocate = [](size_t, int, void* data) { return data; },
        .copy = [](void* to, const void*, size_t, int, void*) { return to; },
        .reallocate = [](void*, size_t, int, void*) -> void* { return nullptr; },
        .release = [](void*, int, void*) { return 0; },
        .copy_data = [](void* data) { return data; },
        .release_data = [](void*) { return 0; },
        .data = const_cast<char*>(image.data()),
    };
    const Object access(h5_.H5Pcreate(h5_.file_access), kDamaged);
    check(h5_.H5Pset_fapl_core(access, 1 << 16, false), kDamaged);
    check(h5_.H5Pset_file_image_callbacks(access, &borrow), kDamaged);
    check(h5_.H5Pset_file_image(access, borrow.data, image.size()), kDamaged);
    const Object file(h5_.H5Fopen(kNoPath, 0, access), "it is truncated or damaged");
    reply.reserve(image.size());
    group(file, "", 0);
  }

  std::string reply;

 private:
  using Links = std::vector<std::pair<std::string, LinkInfo>>;

  void group(Id id, const std::string& prefix, int depth) {
    if (depth > kMostDepth) fail<FileError>("its groups are nested over ", kMostDepth, " deep");
    Links links;
    const LinkVisitor collect = [](Id, const char* name, const LinkInfo* info, void* out) {
      static_cast<Links*>(out)->emplace_back(name, *info);
      return int{static_cast<Links*>(out)->size() > kMostObjects};
    };
    check(h5_.H5Literate(id, kByName, kAnyOrder, nullptr, collect, &links), kDamaged);
    for (const auto& [name, link] : links) {
      const std::string path = prefix + name;
      check_link(name, path, link);
      const Object object(h5_.H5Oopen(id, name.c_str(), kDefault), quote(path) + " is damaged");
      const int kind = h5_.H5Iget_type(object);
      if (kind == kGroup) group(object, path + '/', depth + 1);
      if (kind == kDataset) concerning(quote(path), [&] { dataset(object, path); });
    }
  }

  void check_link(const std::string& name, const std::string& path, const LinkInfo& link) {
    if (link.type != kHardLink) {
      fail<FileError>(quote(path), link.type == kSoftLink ? " is a soft" : " is an external",
                      " link, which a model may not have");
    }
    // Opening such a name would pass through links that have not been checked.
    if (name.find('/') != std::string::npos || name == "." || path.size() > kLongestPath) {
      fail<FileError>("it is damaged: ", quote(path), " is not a valid name");
    }
    if (!seen_.insert(link.address).second) {
      fail<FileError>(quote(path), " is a second link to one object, as in a cycle");
    }
    if (seen_.size() > kMostObjects) {
      fail<FileError>("it has over ", kMostObjects, " groups and datasets");
    }
  }

  // This comes before anything else, since even asking a virtual dataset's shape opens files.
  void check_storage(Id id) const {
    const Object storage(h5_.H5Dget_create_plist(id), kDamaged);
    if (check(h5_.H5Pget_layout(storage), kDamaged) == kVirtual) {
      fail<FileError>("it is a virtual dataset, which a model may not have");
    }
    if (check(h5_.H5Pget_external_count(storage), kDamaged) > 0) {
      fail<FileError>("it has external storage, which a model may not have");
    }
    if (check(h5_.H5Pget_nfilters(storage), kDamaged) > 0) {
      fail<FileError>("it has a filter, such as compression, which a model may not have");
    }
  }

  void dataset(Id id, const std::string& path) {
    check_storage(id);
    const Object type(h5_.H5Dget_type(id), kDamaged), space(h5_.H5Dget_space(id), kDamaged);
    put(reply, path);
    const bool has_shape = h5_.H5Sget_simple_extent_type(space) != kNoElements;
    for (std::size_t i = 0; has_shape && i < h5_.types.size(); ++i) {
      if (h5_.H5Tequal(type, h5_.types[i].native) > 0 ||
          h5_.H5Tequal(type, h5_.types[i].swapped) > 0) {
        put(reply, i);
        return elements(id, space, static_cast<DType>(i));
      }
    }
    put(reply, kOtherType);
    put(reply, has_shape ? name_of_type(type) : "a null dataset");
  }

  void elements(Id id, Id space, DType dtype) {
    std::vector<Size> extents(check(h5_.H5Sget_simple_extent_ndims(space), kDamaged));
    check(h5_.H5Sget_simple_extent_dims(space, extents.data(), nullptr), kDamaged);
    const Shape shape(extents.begin(), extents.end());
    const std::uint64_t bytes = byte_count(dtype, shape);
    const std::uint64_t present = std::min(h5_.H5Dget_storage_size(id), unclaimed_);
    if (bytes > present) {
      fail<FileError>("it declares the shape ", shape, ", or ", bytes, " bytes, but holds ",
                      present);
    }
    unclaimed_ -= bytes;
    put(reply, extents.size());
    for (const Size extent : extents) put(reply, extent);
    reply.resize(reply.size() + bytes);
    if (bytes == 0) return;
    check(h5_.H5Dread(id, h5_.types[static_cast<int>(dtype)].native, kAll, kAll, kDefault,
                      &reply[reply.size() - bytes]),
          kDamaged);
  }

  const Api& h5_ = api();
  std::uint64_t unclaimed_;
  std::set<std::uint64_t> seen_;
};

// The reply is trusted no more than the file.
Datasets decode(std::string_view reply) {
  const auto require = [](bool condition) {
    if (!condition) fail<FileError>("it is damaged: HDF5 made nonsense of it");
  };
  const auto take = [&](std::uint64_t count) {
    require(count <= reply.size());
    return std::exchange(reply, reply.substr(count)).substr(0, count);
  };
  const auto number = [&] {
    std::uint64_t value = 0;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  };
  Datasets datasets;
  while (!reply.empty()) {
    const std::string path(take(number()));
    const std::uint64_t type = number();
    if (type == kOtherType) {
      datasets.unreadable[path] = take(number());
      continue;
    }
    const std::uint64_t rank = number();
    require(type < kDTypes.size() && kDTypes.at(type).is_native() && rank <= kMostAxes);
    HostArray& array = datasets.arrays[path] = {static_cast<DType>(type), Shape(rank)};
    for (std::int64_t& extent : array.shape) extent = number();
    array.bytes = take(byte_count(array.dtype, array.shape));
  }
  return datasets;
}

[[gnu::constructor(101)]] void serve_hdf5() {
  serve_if_sandbox(
      "hdf5", [] { api(); }, [](std::string_view image) { return Walk(image).reply; });
}

}  // namespace

Datasets read_hdf5(std::string_view image) {
  if (!starts_as_hdf5(image)) fail<FileError>("it is not an HDF5 file");
  // A sound file takes a twentieth of this time, be it many small objects or few large ones.
  const Allowance allowance{.seconds = 2 + (image.size() >> 22),
                            .bytes = 4 * image.size() + (512 << 20)};
  return decode(run_in_sandbox("hdf5", allowance, image));
}

}  // namespace tindra::io
