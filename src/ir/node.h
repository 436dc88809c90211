// The graph: immutable nodes that own their inputs.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "ir/attributes.h"

namespace tindra::runtime {
class Storage;
}

namespace tindra::ir {

struct Type {
  DType dtype = DType::Float32;
  Shape shape;

  [[nodiscard]] int64_t size() const { return element_count(shape); }
  [[nodiscard]] int64_t bytes() const { return size() * static_cast<int64_t>(itemsize(dtype)); }
  bool operator==(const Type&) const = default;
};

// Such as "float32(2, 3)".
void append_text(std::string& out, const Type& type);

struct Node;
using Value = std::shared_ptr<Node>;
using Values = std::vector<Value>;

// A closed function: its results depend on no Parameter but its own, and on no Data.
struct Graph {
  Values parameters;
  Values results;
};

bool checks_indices(const Graph& graph);
// Whether a node, apart from its inputs, is or holds a named operation, a loop that is yet to be
// fused, or arithmetic on 16-bit floats.
bool needs_legalising(const Node& node);

// The id of no device.
constexpr int kAnywhere = -1;

// The device that this thread's new nodes are pinned to.
int& current_placement();

// A number above the `serial` of every node made so far.
std::uint64_t next_serial();

// Counts the nodes that this thread has made, and in the same units the data.
int64_t& graph_clock();

// See weak.h.
struct Weakness {
  // A bool or an index that was decided in float32, and so does not go with exact values.
  static constexpr int kRounded = -1;

  int depth = 0;              // Of the weak nodes that lead to this one. 0 if it is not weak.
  bool holds_arrays = false;  // Whether its exact value needs arrays that are not weak.
  double number = 0;          // A Constant's exact value.
  Value exact;                // Data's.

  explicit operator bool() const { return depth > 0; }
};

struct Node {
  Node() = default;
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  // Frees a long chain of inputs without recursion.
  ~Node();

  [[nodiscard]] const Shape& shape() const { return type.shape; }
  [[nodiscard]] DType dtype() const { return type.dtype; }
  [[nodiscard]] int64_t size() const { return type.size(); }
  template <class T>
  [[nodiscard]] const T& as() const {
    return attributes.as<T>();
  }

  Op op = Op::Data;
  Type type;                  // Unused where there are several results.
  std::vector<Type> results;  // Used only there.
  Values inputs;
  Attributes attributes;
  std::shared_ptr<const Graph> body;

  std::vector<std::weak_ptr<Node>> gets;  // The first that were made for its several results.
  Weakness weakness;

  std::uint64_t serial = 0;  // Grows with the time of creation.

  int placement = kAnywhere;  // The device it is pinned to, itself or through an input.
  bool is_watched = false;    // Whether it depends on a value that a derivative was taken by.
  bool traced = false;        // Whether it depends on a Parameter.
  bool unchecked = false;  // Whether it depends on an index check that is not known to have passed.
  bool has_complex = false;  // Whether it, its body or what it depends on may be complex.
  bool is_legal = true;      // Whether `legalise` has nothing to do in it or in its inputs.

  // Its elements, once computed. Evaluation may then turn the node into a Data leaf with the same
  // meaning. Besides that, only `legalise` changes a node.
  std::shared_ptr<runtime::Storage> data;
};

// Makes a node and verifies it. Prefer the builder's functions.
Value make_node(Op op, Type type, Values inputs = {}, Attributes attributes = {});

// Makes a node with several results, and returns a Get for each.
Values make_results(Op op, std::vector<Type> types, Values inputs, Attributes attributes,
                    std::shared_ptr<const Graph> body);

// A node like `node` on other inputs of the same types.
Value with_inputs(const Node& node, Values inputs);

// A Get for each result of `node`.
Values results_of(const Value& node);

}  // namespace tindra::ir
