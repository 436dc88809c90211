#include "ir/callback.h"

#include "array/access.h"
#include "core/text.h"
#include "tindra/transforms.h"

namespace tindra {

Arrays callback(std::function<void(const std::vector<Bytes>&, std::vector<Bytes>&)> f,
                const Arrays& arguments, const std::vector<ArrayType>& results) {
  if (results.empty()) fail("callback: received no result types, expected at least one");
  std::vector<ir::Type> types;
  for (const auto& [shape, dtype] : results) {
    check_shape("callback", shape);
    types.push_back({dtype, shape});
  }
  const auto checked = [f = std::move(f), types](const std::vector<Bytes>& in,
                                                 std::vector<Bytes>& out) {
    f(in, out);
    for (std::size_t i = 0; i < std::max(types.size(), out.size()); ++i) {
      if (out.size() != types.size() || std::ssize(out[i]) != types[i].bytes())
        fail("callback: the function resized its results, expected it only to fill them in");
      if (types[i].dtype != DType::Bool) continue;
      for (std::byte& flag : out[i]) flag = std::byte{flag != std::byte{0}};
    }
  };
  return arrays_of(ir::callback({checked}, nodes_of(arguments), types));
}

}  // namespace tindra
