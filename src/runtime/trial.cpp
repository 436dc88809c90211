#include "runtime/trial.h"

#include <array>
#include <cmath>
#include <cstdio>
#include <cstring>

#include "core/dispatch.h"
#include "core/float16.h"
#include "core/format.h"
#include "core/text.h"
#include "ir/graph.h"

namespace tindra::runtime {
namespace {

// Device memory that lasts as long as this does.
class Blocks {
 public:
  explicit Blocks(backend::Device& device) : device_(device) {}
  ~Blocks() {
    for (void* base : bases_) device_.queue().release(base);
  }
  Blocks(const Blocks&) = delete;
  Blocks& operator=(const Blocks&) = delete;

  backend::Address add(int64_t bytes) {
    void* base = device_.queue().allocate(std::max<int64_t>(bytes, 1));
    if (!base) {
      fail<MemoryError>(device_.properties().name, " lacks the ",
                        format_bytes(static_cast<double>(bytes)), " that a check needs");
    }
    return {bases_.emplace_back(base), 0};
  }

 private:
  backend::Device& device_;
  std::vector<void*> bases_;
};

template <class T>
T element(const HostValue& x, int64_t position) {
  // A faulty device may write any byte for a bool.
  std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T> value{};
  std::memcpy(&value, &x.bytes[position * sizeof(T)], sizeof(T));
  return static_cast<T>(value);
}

}  // namespace

HostValue HostValue::from(ir::Type type, const std::vector<double>& values) {
  std::string bytes(type.bytes(), '\0');
  if (is_half(type.dtype)) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const std::uint16_t bits = narrow_half(type.dtype, static_cast<float>(values[i]));
      std::memcpy(&bytes[2 * i], &bits, 2);
    }
    return {std::move(type), std::move(bytes)};
  }
  dispatch(type.dtype, [&]<class T>(T) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const auto value = static_cast<T>(values[i]);
      std::memcpy(&bytes[i * sizeof(T)], &value, sizeof(T));
    }
  });
  return {std::move(type), std::move(bytes)};
}

double HostValue::at(int64_t position) const {
  if (is_half(type.dtype)) return widen_half(type.dtype, element<std::uint16_t>(*this, position));
  return dispatch(type.dtype,
                  [&]<class T>(T) { return static_cast<double>(element<T>(*this, position)); });
}

std::string HostValue::text_at(int64_t position) const {
  if (type.dtype == DType::Int64) return cat(element<int64_t>(*this, position));
  if (type.dtype == DType::UInt64) return cat(element<std::uint64_t>(*this, position));
  if (std::isnan(at(position))) return "NaN";
  return formatted(type.dtype == DType::Float64 ? "{:.16g}" : "{:.8g}", at(position));
}

Shape index_at(int64_t position, const Shape& shape) {
  Shape index(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0; position /= shape[axis])
    index[axis] = position % shape[axis];
  return index;
}

Trial::Trial(const ir::Graph& graph, backend::Device& device)
    : device_(device), result_types_(ir::types_of(graph.results)), executable_(graph, {}, device) {
  device.finish_preparing();
  executable_.load();
}

HostValues Trial::run(const HostValues& arguments, bool replayed) {
  std::vector<const HostValue*> pointers;
  for (const HostValue& argument : arguments) pointers.push_back(&argument);
  return run(pointers, replayed);
}

HostValues Trial::run(const std::vector<const HostValue*>& arguments, bool replayed) {
  backend::Queue& queue = device_.queue();
  Blocks blocks(device_);
  std::vector<backend::Address> external;
  for (const HostValue* x : arguments)
    queue.upload(external.emplace_back(blocks.add(x->type.bytes())), x->bytes.data(),
                 x->type.bytes());
  HostValues results;
  for (const ir::Type& type : result_types_) {
    external.push_back(blocks.add(type.bytes()));
    results.push_back({type, std::string(type.bytes(), '\1')});
  }
  const backend::Address arena = blocks.add(executable_.arena_bytes());
  const std::vector<backend::Address> buffers = executable_.bind(external, arena);
  const auto launch = [&] { executable_.launch(buffers, arena); };

  const std::unique_ptr<backend::Recording> recording = replayed ? queue.record(launch) : nullptr;
  if (replayed && !recording) return {};
  // An element that is not written must not keep an earlier run's right answer.
  for (std::size_t i = 0; i < results.size(); ++i)
    queue.upload(external[arguments.size() + i], results[i].bytes.data(), results[i].type.bytes());
  recording ? recording->replay() : launch();
  for (std::size_t i = 0; i < results.size(); ++i)
    queue.download(results[i].bytes.data(), external[arguments.size() + i],
                   results[i].type.bytes());
  return results;
}

}  // namespace tindra::runtime
