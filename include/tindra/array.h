/// The array, and how its values get in and out.
#pragma once

#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "tindra/device.h"
#include "tindra/dtype.h"

namespace tindra {

namespace ir {
struct Node;
}

/// An Element that a std::vector holds one after another, which bool is not.
template <class T>
concept VectorElement = Element<T> && !std::is_same_v<T, bool>;

/// An immutable n-dimensional array. Copies share their contents.
///
/// An operation checks shapes and types at once but only adds to a graph. Reading a value compiles
/// and runs the part of the graph that it needs.
class Array {
 public:
  /// Copies row-major elements from host memory.
  Array(const void* data, Shape shape, DType dtype);

  /// Copies `values`, which must have as many elements as `shape`.
  template <VectorElement T>
  Array(const std::vector<T>& values, Shape shape)
      : Array(values.data(), checked(std::move(shape), values.size()), dtype_of<T>()) {}

  [[nodiscard]] const Shape& shape() const;
  [[nodiscard]] DType dtype() const;
  [[nodiscard]] int ndim() const;
  /// The number of elements.
  [[nodiscard]] std::int64_t size() const;

  /// True if it depends on an argument of a function being traced, and so has no value to read.
  [[nodiscard]] bool is_traced() const;

  /// The device it was put on by `to` or a DeviceScope, or its operands were; else the current one.
  [[nodiscard]] Device device() const;
  /// The same values on `device`. Operations on the result run there, outside any DeviceScope.
  [[nodiscard]] Array to(Device device) const;

  /// Computes the array if need be, waits for it, and copies its elements to host memory.
  void copy_to(void* destination) const;

  /// The elements in row-major order. Throws TypeError unless T is the array's type.
  template <VectorElement T>
  [[nodiscard]] std::vector<T> to_vector() const {
    std::vector<T> values(static_cast<std::size_t>(size()));
    read(values.data(), dtype_of<T>(), size());
    return values;
  }

  /// The only element. Throws unless there is exactly one and T is its type.
  template <Element T>
  [[nodiscard]] T item() const {
    T value{};
    read(&value, dtype_of<T>(), 1);
    return value;
  }

 private:
  friend struct detail::Access;
  explicit Array(std::shared_ptr<ir::Node> node) : node_(std::move(node)) {}
  static Shape checked(Shape shape, std::size_t count);
  void read(void* destination, DType dtype, std::int64_t count) const;

  std::shared_ptr<ir::Node> node_;
};

using Arrays = std::vector<Array>;

/// Starts computing all of `arrays` as one program, so that they share work. It does not wait.
void evaluate(const Arrays& arrays);

}  // namespace tindra
