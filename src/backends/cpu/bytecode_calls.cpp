#include "backends/cpu/bytecode_calls.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "compiler/index.h"
#include "core/dispatch.h"

namespace tindra::cpu {
namespace {

using ir::Node;
using ir::Op;

template <int Size>
void copy_one(int64_t /*count*/, void* out, const void* in, const void*, const void*) {
  std::memcpy(out, in, Size);
}

void copy_bytes(int64_t count, void* out, const void* in, const void*, const void*) {
  std::memcpy(out, in, count);
}

template <int Size>
void fill(int64_t count, void* out, const void* in, const void*, const void*) {
  static const auto function = vector_kernels().fill;
  function(count, Size, out, in);
}

// `last` holds the last row's number.
template <int Size>
void pick(int64_t count, void* out, const void* in, const void* rows, const void* last) {
  const int64_t most = *static_cast<const int64_t*>(last);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t row = std::clamp<int64_t>(static_cast<const int64_t*>(rows)[i], 0, most);
    std::memcpy(static_cast<char*>(out) + i * Size, static_cast<const char*>(in) + row * Size,
                Size);
  }
}

TileFunction picker(DType dtype) {
  return dispatch_size(itemsize(dtype),
                       [](auto size) -> TileFunction { return pick<decltype(size)::value>; });
}

int64_t bytes_of(DType dtype) { return static_cast<int64_t>(itemsize(dtype)); }

}  // namespace

bool CallMaker::knows(const Node& node) {
  // Other types of sum are kept in a wider one.
  if (node.op == Op::Segment)
    return node.dtype() == DType::Float64 && node.as<ir::Combining>().combiner == Op::Add;
  return is_elementwise(node.op) || is_view(node.op) || node.op == Op::Constant ||
         node.op == Op::Iota || node.op == Op::Gather || node.op == Op::Concat ||
         node.op == Op::Reduce;
}

Call CallMaker::copy(char* to, const char* from, const ir::Type& type) {
  if (type.size() != 1) return {copy_bytes, type.bytes(), to, from};
  return {dispatch_size(itemsize(type.dtype),
                        [](auto size) -> TileFunction { return copy_one<decltype(size)::value>; }),
          1, to, from};
}

Call CallMaker::any(std::function<void()> work) {
  return {[](int64_t, void*, const void* function, const void*, const void*) {
            (*static_cast<const std::function<void()>*>(function))();
          },
          0, nullptr, &functions_.emplace_back(std::move(work))};
}

Call CallMaker::rows(int64_t count, int64_t width, char* to, int64_t to_stride, const char* from,
                     int64_t from_stride) {
  return any([=, function = vector_kernels().copy_rows] {
    function(count, width, to, to_stride, from, from_stride);
  });
}

Call CallMaker::view(const Node& node, char* out, const char* in) {
  const compiler::View view = coalesce(compiler::view_of(node));
  const int64_t size = bytes_of(node.dtype());
  const char* first = in + view.offset * size;
  if (view.strides == Shape{0}) {
    return {dispatch_size(itemsize(node.dtype()),
                          [](auto n) -> TileFunction { return fill<decltype(n)::value>; }),
            node.size(), out, first};
  }
  if (view.shape.size() == 2 && view.strides[1] == 1) {
    return rows(view.shape[0], view.shape[1] * size, out, view.shape[1] * size, first,
                view.strides[0] * size);
  }
  if (view.shape.size() == 2 && view.strides[1] == 0 && view.shape[1] >= 16) {
    return any([=, repeat = vector_kernels().fill] {
      for (int64_t i = 0; i < view.shape[0]; ++i)
        repeat(view.shape[1], static_cast<int>(size), out + i * view.shape[1] * size,
               first + i * view.strides[0] * size);
    });
  }
  std::vector<int64_t>& table = tables_.emplace_back(1, view.offset);
  for (std::size_t axis = view.shape.size(); axis-- > 0;) {
    const int64_t inner = std::ssize(table);
    for (int64_t i = inner; i < inner * view.shape[axis]; ++i)
      table.push_back(table[i - inner] + view.strides[axis]);
  }
  table.push_back(INT64_MAX);
  return {picker(node.dtype()), node.size(), out, in, table.data(), &table.back()};
}

Call CallMaker::reduce(const Node& node, char* out, const char* in) {
  const auto combiner = node.as<ir::Combining>().combiner;
  const Shape& shape = node.inputs[0]->shape();
  const int64_t outer = shape[0], length = shape[1], inner = shape[2];
  if (inner == 1) {
    return any([=, fold = vector_kernels().fold(combiner, node.dtype())] {
      fold(outer, length, out, in);
    });
  }
  const int64_t row = inner * bytes_of(node.dtype());
  return any([=, combine = vector_kernels().elementwise(combiner, node.dtype())] {
    for (int64_t i = 0; i < outer; ++i) {
      const char* line = in + i * length * row;
      for (int64_t j = 1; j < length; ++j)
        combine(inner, out + i * row, j == 1 ? line : out + i * row, line + j * row, nullptr);
    }
  });
}

Call CallMaker::gather(const Node& node, char* out, char* const* base, const char* indices) {
  const int64_t picks = node.inputs[1]->size(), last = node.inputs[0]->shape()[0] - 1;
  const int64_t width = node.type.bytes() / picks;
  return any([=, which = reinterpret_cast<const int64_t*>(indices)] {
    for (int64_t i = 0; i < picks; ++i)
      std::memcpy(out + i * width, *base + std::clamp<int64_t>(which[i], 0, last) * width, width);
  });
}

Call CallMaker::scatter(const Node& node, char* const* base, const char* blocks,
                        const char* offsets) {
  const Shape& shape = node.inputs[1]->shape();
  const Shape strides = row_major_strides(node.shape());
  const int64_t size = bytes_of(node.dtype()), width = (strides.empty() ? 1 : shape.back()) * size;
  // Where each row of a block lies, from the block's start.
  std::vector<int64_t> rows(node.inputs[1]->size() == 0 ? 0 : 1);
  for (int64_t axis = std::ssize(strides) - 2; axis >= 0; --axis) {
    const int64_t inner = std::ssize(rows);
    for (int64_t i = inner; i < inner * shape[axis + 1]; ++i)
      rows.push_back(rows[i - inner] + strides[axis]);
  }
  return any([=, count = shape[0], starts = reinterpret_cast<const int64_t*>(offsets)] {
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t row = 0; starts[i] >= 0 && row < std::ssize(rows); ++row)
        std::memcpy(*base + (starts[i] + rows[row]) * size,
                    blocks + (i * std::ssize(rows) + row) * width, width);
    }
  });
}

void CallMaker::add(Calls& calls, const Node& node, char* out, const std::vector<char*>& in) {
  const VectorKernels& kernels = vector_kernels();
  const int64_t count = node.size(), size = bytes_of(node.dtype());
  if (has(node.op, ir::kTabled)) {
    calls.push_back({kernels.elementwise(node.op, node.inputs.back()->dtype()), count, out, in[0],
                     in[in.size() > 1], in.back()});
  } else if (node.op == Op::Cast) {
    calls.push_back({kernels.cast(node.inputs[0]->dtype(), node.dtype()), count, out, in[0]});
  } else if (node.op == Op::CheckIndex) {
    calls.push_back(
        any([=, check = kernels.check_index, at = node.as<ir::IndexCheck>(), &fault = fault_] {
          int64_t index = 0;
          if (check(count, reinterpret_cast<int64_t*>(out), reinterpret_cast<int64_t*>(in[0]),
                    at.low, at.size, index) &&
              std::atomic_ref(fault.raised).exchange(1) == 0) {
            fault.operation = static_cast<std::int32_t>(at.operation);
            fault.index = index;
            fault.size = at.size;
          }
        }));
  } else if (node.op == Op::Constant) {
    calls.push_back(copy(
        out,
        reinterpret_cast<char*>(tables_.emplace_back(1, node.as<ir::ConstantBits>().bits).data()),
        node.type));
  } else if (node.op == Op::Iota) {
    calls.push_back(
        any([=, f = kernels.count_from] { f(count, reinterpret_cast<int64_t*>(out), 0, 1); }));
  } else if (ir::is_view(node.op)) {
    calls.push_back(view(node, out, in[0]));
  } else if (node.op == Op::Reduce) {
    calls.push_back(reduce(node, out, in[0]));
  } else if (node.op == Op::Concat) {
    const int64_t outer = element_count(node.shape(), 0, node.as<ir::Joining>().axis);
    for (std::size_t i = 0; i < in.size(); ++i) {
      const int64_t width = node.inputs[i]->type.bytes() / outer;
      calls.push_back(outer == 1 ? copy(out, in[i], node.inputs[i]->type)
                                 : rows(outer, width, out, count * size / outer, in[i], width));
      out += width;
    }
  } else if (node.op == Op::Gather) {
    const int64_t last = node.inputs[0]->shape()[0] - 1;
    calls.push_back(count == node.inputs[1]->size()
                        ? Call{picker(node.dtype()), count, out, in[0], in[1],
                               tables_.emplace_back(1, last).data()}
                        : gather(node, out, &sources_.emplace_back(in[0]), in[1]));
  } else {
    calls.push_back(any([count, totals = reinterpret_cast<double*>(out),
                         values = reinterpret_cast<const double*>(in[0]),
                         which = reinterpret_cast<const int64_t*>(in[1]), rows = node.shape()[0],
                         width = node.shape()[1], items = node.inputs[1]->size()] {
      std::fill_n(totals, count, 0.0);
      for (int64_t i = 0; i < items; ++i) {
        if (which[i] < 0 || which[i] >= rows) continue;
        for (int64_t j = 0; j < width; ++j) totals[which[i] * width + j] += values[i * width + j];
      }
    }));
  }
}

}  // namespace tindra::cpu
