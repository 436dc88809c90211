// Where the kernels of linear algebra find the elements of their operands.
#pragma once

#include "device/task.h"
#include "ir/linalg.h"

namespace tindra::backend {

// Element (i, j) of matrix b is at offset + b * matrix + i * row + j * column.
struct Matrices {
  int buffer = kNone;
  int64_t offset = 0, matrix = 0, row = 0, column = 0;

  static Matrices operand(const Task& task, std::size_t which) {
    const Operand& x = task.operands[which];
    return {x.buffer, x.offset, x.strides[0], x.strides[1], x.strides[2]};
  }
  static Matrices row_major(int buffer, const Shape& shape) {
    return {buffer, 0, shape[1] * shape[2], shape[2], 1};
  }

  [[nodiscard]] Matrices transposed() const { return {buffer, offset, matrix, column, row}; }
  [[nodiscard]] Matrices upside_down(int64_t rows) const {
    return {buffer, offset + (rows - 1) * row, matrix, -row, column};
  }
};

// Any TriangularSolve as a x = b with a lower triangular `a`, by transposing and reversing.
struct ForwardSystem {
  explicit ForwardSystem(const Task& task)
      : a(Matrices::operand(task, 0)),
        b(Matrices::operand(task, 1)),
        x(Matrices::row_major(task.results[0], task.node->shape())) {
    const ir::Triangle triangle = task.node->as<ir::Triangle>();
    const int64_t n = task.node->shape()[1];
    if (triangle.transpose) a = a.transposed();
    if (triangle.runs_forwards()) return;
    a = a.upside_down(n).transposed().upside_down(n).transposed();
    b = b.upside_down(n);
    x = x.upside_down(n);
  }

  Matrices a, b, x;
};

}  // namespace tindra::backend
