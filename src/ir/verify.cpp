#include "ir/verify.h"

#include <algorithm>
#include <unordered_set>

#include "core/complex.h"
#include "core/float16.h"
#include "core/text.h"
#include "core/vectors.h"
#include "ir/attention.h"
#include "ir/callback.h"
#include "ir/convolution.h"
#include "ir/custom.h"
#include "ir/fourier.h"
#include "ir/graph.h"
#include "ir/linalg.h"
#include "ir/packed_matmul.h"
#include "ir/ranks.h"
#include "ir/recurrence.h"
#include "ir/scan.h"

namespace tindra::ir {
namespace {

struct OfBackEnd;

template <class T>
bool are_of_type(const Attributes& attributes) {
  if constexpr (std::is_void_v<T> || std::is_same_v<T, OfBackEnd>) {
    return attributes.empty() == std::is_void_v<T>;
  } else {
    return attributes.holds<T>();
  }
}

bool has_its_attributes(const Node& node) {
  if (has(node.op, kTabled)) return node.attributes.empty();
#define TINDRA_PRIMITIVE(which, name, traits, type) \
  if (node.op == Op::which) return are_of_type<type>(node.attributes);
#include "ir/primitives.def"
  return false;
}

class Checker {
 public:
  explicit Checker(const Node& node) : node_(node), shape_(node.shape()) {}

  void check() const {
    check_shape(op_name(node_.op), shape_);
    const bool may_be_narrow = has(node_.op, kTakes16Bits | kTabled | kCombines);
    for (const Value& input : node_.inputs)
      expect<TypeError>(may_be_narrow || !is_half(input->dtype()), "no 16-bit float");
    if (node_.has_complex) refuse_complex();
    expect(has_its_attributes(node_), "attributes of its own type");
    switch (node_.op) {
#define TINDRA_ELEMENTWISE(op, ...) case Op::op:
#include "ir/elementwise.def"
#include "ir/named.h"
      case Op::Cast:
      case Op::Bitcast:
      case Op::CheckIndex: return elementwise();
      case Op::Complex:
      case Op::Real:
      case Op::Imag: return parts();
      case Op::Reshape:
      case Op::Transpose:
      case Op::Broadcast:
      case Op::Slice: return view();
      case Op::Cholesky:
      case Op::TriangularSolve:
      case Op::Lu:
      case Op::Qr:
      case Op::Eigh:
      case Op::Svd: return verify_linalg(node_);
      case Op::Parameter:
      case Op::Data: return takes(0);
      case Op::Constant: takes(0); return expect(shape_.empty(), "a scalar");
      case Op::Iota: takes(0); return yields({DType::Int64, {node_.size()}});
      case Op::Gather: return gather();
      case Op::Scatter: return scatter();
      case Op::Concat: return concat();
      case Op::Reduce:
      case Op::Cumulative:
      case Op::Segment: return combination();
      case Op::Argsort:
        takes(1);
        expect(shape_.size() == 3 && in(0).shape.size() == 3, "three axes");
        return yields(
            {DType::Int64, {in(0).shape[0], std::min(shape_[1], in(0).shape[1]), in(0).shape[2]}});
      case Op::Fourier: return fourier();
      case Op::Matmul: return matmul();
      case Op::Convolution: return verify_convolution(node_);
      case Op::Attention:
      case Op::AttentionGrad: return verify_attention(node_);
      case Op::Callback:
        return expect(!node_.inputs.empty() && in(0) == Type{DType::Bool, {}}, "a flag first");
      case Op::Split:
        takes(1);
        expect(!shape_.empty(), "rows");
        return yields(in(0));
      case Op::AllReduce: takes(1); return yields(in(0));
      case Op::StartSum:
      case Op::AwaitSum:
        return expect(node_.inputs.size() == 2 && node_.results == types_of(node_.inputs),
                      "a vector and a token");
      case Op::Scan: return scan();
      case Op::While: return while_loop();
      case Op::Custom: return custom();
      case Op::Named:
        return expect(node_.body && types_of(node_.body->parameters) == types_of(node_.inputs) &&
                          types_of(node_.body->results) == node_.results,
                      "a decomposition of the same types");
      case Op::Recurrence:
      case Op::RecurrenceGrad: return recurrence();
      case Op::Get: return get();
      case Op::WriteRow: return write_row();
      case Op::Factorise: return takes(1);
      case Op::BiasedMatmul:
      case Op::MaskedMatmul: return takes(3);
      case Op::PackedMatmul: return expect(is_packed_matmul(node_), "rows and codes that fit");
      case Op::Repeat:
      case Op::Sweep:
      case Op::ForwardSweep:
      case Op::BackwardSweep: return expect(node_.body != nullptr, "a body");
    }
  }

 private:
  template <class E = ValueError>
  void expect(bool condition, std::string_view what) const {
    if (condition) return;
    std::string received;
    for (const Value& input : node_.inputs)
      received += cat(received.empty() ? "" : ", ", input->type);
    fail<E>(op_name(node_.op), ": received ", received.empty() ? "no operand" : received,
            " for a result of ", node_.type, ", expected ", what);
  }

  [[nodiscard]] const Type& in(std::size_t i) const { return node_.inputs[i]->type; }

  void takes(std::size_t inputs) const {
    expect(node_.inputs.size() == inputs, "another number of operands");
  }

  void yields(const Type& type) const {
    if (node_.type != type) expect(false, cat("a result of ", type));
  }

  void refuse_complex() const {
    const Op op = has(node_.op, kCombines) ? node_.as<Combining>().combiner : node_.op;
    if (has(op, kTakesComplex)) return;
    for (const Value& input : node_.inputs) require_real(op_name(op), input->dtype());
    require_real(op_name(op), node_.dtype());
  }

  void parts() const {
    const bool joins = node_.op == Op::Complex;
    takes(joins ? 2 : 1);
    const Type &whole = joins ? node_.type : in(0), &piece = joins ? in(0) : node_.type;
    expect<TypeError>(is_complex(whole.dtype) && node_.inputs.back()->type == in(0) &&
                          piece == Type{part_type(whole.dtype), whole.shape},
                      "complex numbers and parts that match them");
  }

  void elementwise() const {
    const Op op = node_.op;
    takes(info_of(op).arity);
    for (const Value& input : node_.inputs) expect(input->shape() == shape_, "equal shapes");
    const DType dtype = node_.inputs.back()->dtype();
    if (op == Op::CheckIndex) {
      expect<TypeError>(dtype == DType::Int64 && node_.dtype() == dtype, "int64");
    } else if (op == Op::Bitcast) {
      expect<TypeError>(itemsize(dtype) == itemsize(node_.dtype()) && dtype != DType::Bool &&
                            node_.dtype() != DType::Bool,
                        "numbers of one size");
    } else if (op == Op::Cast) {
      expect<TypeError>(!(is_half(dtype) || is_half(node_.dtype())) ||
                            working_type(dtype) == working_type(node_.dtype()),
                        "float32 beside a 16-bit float");
    } else {
      const OpInfo& info = info_of(op);
      for (std::size_t i = 0; i < node_.inputs.size(); ++i) {
        const bool condition = op == Op::Select && i == 0;
        expect<TypeError>(in(i).dtype == (condition ? DType::Bool : dtype), "matching dtypes");
      }
      expect<TypeError>(in_domain(info.domain, dtype), "a dtype for which it is defined");
      expect<TypeError>(node_.dtype() == (has(op, kCompares) ? DType::Bool : dtype),
                        "another dtype of result");
    }
  }

  void view() const {
    const std::size_t rank = shape_.size();
    takes(1);
    expect<TypeError>(in(0).dtype == node_.dtype(), "the same dtype");
    const Shape& from = in(0).shape;
    if (node_.op == Op::Reshape) return expect(in(0).size() == node_.size(), "the same size");
    expect(from.size() == rank, "the same number of axes");
    for (std::size_t i = 0; i < rank; ++i) {
      if (node_.op == Op::Broadcast) {
        expect(from[i] == shape_[i] || from[i] == 1, "extents that are equal or 1");
      } else if (node_.op == Op::Transpose) {
        const std::vector<int64_t>& order = node_.as<Permutation>().order;
        expect(order.size() == rank && std::count(order.begin(), order.end(), i) == 1 &&
                   std::size_t(order[i]) < rank && from[order[i]] == shape_[i],
               "a permutation of the axes");
      } else {
        const auto& [starts, steps] = node_.as<Slicing>();
        expect(starts.size() == rank && steps.size() == rank, "a start and a step for each axis");
        const int64_t last = starts[i] + (shape_[i] - 1) * steps[i];
        expect(shape_[i] == 0 || (steps[i] != 0 && std::min(starts[i], last) >= 0 &&
                                  std::max(starts[i], last) < from[i]),
               "a range inside the operand");
      }
    }
  }

  void gather() const {
    takes(2);
    expect(!in(0).shape.empty() && in(1).dtype == DType::Int64, "rows and int64 indices");
    yields({in(0).dtype, joined(in(1).shape, without_leading(in(0).shape))});
  }

  void fourier() const {
    takes(1);
    for (const Shape& shape : {in(0).shape, shape_}) {
      expect(shape.size() == 3 && shape[1] <= node_.as<FourierForm>().length &&
                 (shape[2] == 1 || shape[2] == 2),
             "rows no longer than the transform, of one or two parts");
    }
    expect<TypeError>(is_floating(in(0).dtype), "floats");
    yields({in(0).dtype, {in(0).shape[0], shape_[1], shape_[2]}});
  }

  void scatter() const {
    takes(3);
    const Shape& blocks = in(1).shape;
    expect(blocks.size() == shape_.size() + 1 && in(1).dtype == node_.dtype() &&
               std::ranges::equal(without_leading(blocks), shape_, std::less_equal{}) &&
               in(2) == Type{DType::Int64, {blocks[0]}},
           "blocks that fit, and an int64 offset for each");
    yields(in(0));
  }

  void concat() const {
    const std::size_t axis = node_.as<Joining>().axis;
    expect(axis < shape_.size(), "an axis of the result");
    int64_t extent = 0;
    for (const Value& input : node_.inputs) {
      Type type = input->type;
      expect(type.shape.size() == shape_.size(), "the same number of axes");
      extent += std::exchange(type.shape[axis], shape_[axis]);
      expect(type == node_.type, "parts that differ only along the axis");
    }
    expect(extent == shape_[axis], "extents that add up");
  }

  void combination() const {
    takes(node_.op == Op::Segment ? 2 : 1);
    const Op combiner = node_.as<Combining>().combiner;
    expect(combiner == Op::Add || combiner == Op::Mul || combiner == Op::Max || combiner == Op::Min,
           "add, multiply, maximum or minimum");
    expect<TypeError>(in_domain(info_of(combiner).domain, in(0).dtype), "numbers");
    const Shape& from = in(0).shape;
    if (node_.op == Op::Segment) {
      expect(from.size() == 2 && shape_.size() == 2 && in(1) == Type{DType::Int64, {from[0]}},
             "a matrix and an int64 index for each row");
      return yields({in(0).dtype, {shape_[0], from[1]}});
    }
    expect(from.size() == 3, "three axes");
    yields(node_.op == Op::Reduce ? Type{in(0).dtype, {from[0], from[2]}} : in(0));
  }

  void matmul() const {
    takes(2);
    const Shape &a = in(0).shape, &b = in(1).shape;
    expect(a.size() == 3 && b.size() == 3 && a[0] == b[0] && a[2] == b[1],
           "(batch, m, k) and (batch, k, n)");
    expect<TypeError>(in(0).dtype == in(1).dtype && in(0).dtype != DType::Bool, "one number type");
    yields({in(0).dtype, {a[0], a[1], b[2]}});
  }

  void get() const {
    takes(1);
    const std::vector<Type>& results = node_.inputs[0]->results;
    const std::size_t picked = node_.as<Pick>().result;
    expect(picked < results.size(), "one of the operand's results");
    yields(results[picked]);
  }

  void write_row() const {
    takes(3);
    expect(node_.inputs[0]->op == Op::Parameter && !in(0).shape.empty() &&
               in(1) == Type{DType::Int64, {}} &&
               in(2) == Type{in(0).dtype, without_leading(in(0).shape)},
           "a parameter, an index and a row");
    yields(in(0));
  }

  void scan() const {
    expect(node_.body != nullptr, "a body");
    const ScanLayout layout = node_.as<ScanLayout>();
    const Graph& body = *node_.body;
    expect(body.parameters.size() == node_.inputs.size() && body.results.size() >= layout.carries &&
               layout.carries + layout.inputs <= node_.inputs.size(),
           "a parameter for each operand and a result for each carry");
    for (std::size_t i = 0; i < node_.inputs.size(); ++i) {
      Type type = body.parameters[i]->type;
      if (i < layout.carries) {
        expect(body.results[i]->type == type, "a carry that keeps its type");
      } else if (i < layout.carries + layout.inputs) {
        type.shape = with_leading(layout.length, type.shape);
      }
      expect(in(i) == type, "operands that match the body's parameters");
    }
  }

  void while_loop() const {
    const std::size_t carries = node_.results.size();
    expect(node_.body && carries >= 1 && carries <= node_.inputs.size() &&
               in(0) == Type{DType::Bool, {}},
           "a body, and carries that start with a scalar bool");
    const std::vector<Type> operands = types_of(node_.inputs);
    expect(types_of(node_.body->parameters) == operands, "a parameter for each operand");
    expect(node_.results == part(operands, 0, carries) &&
               types_of(node_.body->results) == node_.results,
           "carries that keep their types");
  }

  void custom() const {
    expect(node_.body && node_.as<CustomLayout>().arguments <= node_.inputs.size(),
           "a body, and an operand for each argument");
    const std::vector<Type> operands = types_of(node_.inputs);
    expect(types_of(node_.body->parameters) == joined(node_.results, operands) &&
               types_of(node_.body->results) ==
                   joined(node_.results, part(operands, 0, node_.as<CustomLayout>().arguments)),
           "a body with a cotangent for each result and argument");
  }

  void recurrence() const {
    expect(node_.body && node_.inputs.size() > kFirstState, "a cell, a mask, weights and a state");
    const RecurrenceLayout s = recurrence_layout(node_);
    const auto wide = [&](const Shape& leading, int64_t count) {
      return Type{s.dtype, joined(leading, Shape{count * s.units})};
    };
    const std::vector states(s.states, wide({s.batch}, 1));
    std::vector<Type> types =
        joined(std::vector{Type{DType::Bool, {s.batch, s.steps}}, wide({s.units}, s.gates),
                           wide({s.batch}, s.constants)},
               states);
    for (const Feed& feed : s.feeds) {
      if (feed.projected) types.push_back({s.dtype, {s.batch, s.steps, feed.features}});
      types.push_back(
          wide(feed.projected ? Shape{feed.features} : Shape{s.batch, s.steps}, feed.inputs));
    }
    if (node_.op == Op::RecurrenceGrad)
      types = joined(types, std::vector(s.outputs, wide({s.batch, s.steps}, 1)), states);
    expect(is_floating(s.dtype) && types_of(node_.inputs) == types && s.batch * s.steps > 0,
           "operands of matching sizes");
    const Graph& cell = *node_.body;
    expect(std::ssize(cell.parameters) == s.inputs + s.gates + s.constants + s.states &&
               std::ssize(cell.results) == s.states + s.outputs + s.gates && is_cell(cell),
           "an element-wise cell that matches the operands");
  }

  const Node& node_;
  const Shape& shape_;
};

}  // namespace

void verify(const Node& node) { Checker(node).check(); }

void verify(const Graph& graph) {
  std::unordered_set<const Node*> parameters;
  for (const Value& parameter : graph.parameters) {
    if (parameter->op != Op::Parameter || !parameters.insert(parameter.get()).second) {
      fail("a graph's parameters must be distinct Parameter nodes");
    }
  }
  for (const Value& node : topological_order(graph.results)) {
    if (node->op == Op::Data) fail("a closed graph holds the data of a ", node->type);
    if (node->op == Op::Parameter && !parameters.contains(node.get())) {
      fail("a traced ", node->type,
           " array is used outside the jit, vmap, loop or cond that it belongs "
           "to; return it from that function, or assign it to a Variable");
    }
  }
}

}  // namespace tindra::ir
