#include "backends/cpu/tile_program.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <numeric>

#include "backends/cpu/aligned_memory.h"
#include "core/dispatch.h"

namespace tindra::cpu {
namespace {

using backend::Access;
using backend::Instruction;
using backend::kNone;
using ir::Op;
using Kind = Instruction::Kind;

// Rows at least this long are worth a tile each, whose loads then need no copy.
constexpr int64_t kLongRow = TileProgram::kTile / 2;

// A part of a tile that is one piece of a row, or some whole rows of one plane.
struct Patch {
  int64_t at;      // Its first position, counted from the tile's.
  int64_t offset;  // The element that the position accesses.
  int64_t rows, width;
  int64_t row_stride, stride;
};

template <class F>
void for_each_patch(const Shape& extents, const Access& access, int64_t first, int64_t count,
                    const F& f) {
  const std::size_t last = extents.size() - 1;
  const int64_t row = extents[last], stride = access.strides[last];
  if (last == 0) return f(Patch{0, access.offset + first * stride, 1, count, 0, stride});
  // Only the first patch is found by division, which takes as long as copying a short row.
  std::array<int64_t, 64> position;  // Axes have at least two elements, so there are no more.
  int64_t column = first % row, offset = access.offset, rest = first / row;
  for (std::size_t axis = last; axis-- > 0;) {
    position[axis] = axis == 0 ? rest : rest % extents[axis];
    if (axis > 0) rest /= extents[axis];
    offset += position[axis] * access.strides[axis];
  }
  for (int64_t at = 0; at < count; column = 0) {
    Patch patch{at, offset + column * stride, 1, std::min(row - column, count - at), 0, stride};
    std::size_t axis = last - 1;
    if (patch.width == row) {
      patch.rows = extents[axis] - position[axis];
      if (patch.rows * row > count - at) patch.rows = (count - at) / row;
      patch.row_stride = access.strides[axis];
    }
    f(patch);
    at += patch.rows * patch.width;
    offset += patch.rows * access.strides[axis];
    for (position[axis] += patch.rows; axis > 0 && position[axis] == extents[axis];
         ++position[--axis]) {
      offset += access.strides[axis - 1] - extents[axis] * access.strides[axis];
      position[axis] = 0;
    }
  }
}

// Calls f(position in the tile, element) for all of a patch. It takes copies, which the compiler
// knows that no store of bytes changes.
template <class F>
void for_each_element(const Patch patch, const int64_t* dynamic, const F f) {
  if (!dynamic && patch.rows > patch.width) {  // The longer way is the inner loop.
    for (int64_t i = 0; i < patch.width; ++i) {
      const int64_t start = patch.offset + i * patch.stride, at = patch.at + i;
      for (int64_t r = 0; r < patch.rows; ++r)
        f(at + r * patch.width, start + r * patch.row_stride);
    }
    return;
  }
  for (int64_t r = 0, at = patch.at; r < patch.rows; ++r) {
    const int64_t start = patch.offset + r * patch.row_stride;
    if (dynamic) {
      for (int64_t i = 0; i < patch.width; ++i)
        f(at + i, start + i * patch.stride + dynamic[at + i]);
    } else {
      for (int64_t i = 0; i < patch.width; ++i) f(at + i, start + i * patch.stride);
    }
    at += patch.width;
  }
}

std::vector<int> operands_of(const Instruction& instruction) {
  std::vector<int> operands = instruction.operands;
  if (instruction.access.dynamic != kNone) operands.push_back(instruction.access.dynamic);
  return operands;
}

}  // namespace

TileProgram::TileProgram(backend::Loop loop)
    : loop_(std::move(loop)),
      size_(loop_.size()),
      steps_(loop_.instructions.size()),
      has_long_rows_(loop_.extents.size() > 1 && loop_.extents.back() > kTile) {
  for (int number = 0; number < std::ssize(steps_); ++number) classify(number);
  cost_ += std::ssize(loop_.stores);
  note_fills();
  assign_registers();
  // Whole rows and whole vectors, if a tile has room for both.
  if (const int64_t unit = std::lcm(loop_.extents.back(), 16); unit <= kTile)
    tile_ = kTile / unit * unit;
}

void TileProgram::classify(int number) {
  const Instruction& instruction = loop_.instructions[number];
  const Shape& strides = instruction.access.strides;
  Step& step = steps_[number];
  step.size = static_cast<int>(itemsize(instruction.dtype));
  step.uniform = size_ > 1 && std::ranges::count(strides, 0) == std::ssize(strides);
  step.same_along_row = strides.empty() || strides.back() == 0;
  for (const int operand : operands_of(instruction)) {
    step.uniform &= steps_[operand].uniform;
    step.same_along_row &= steps_[operand].same_along_row;
  }
  if (instruction.kind == Kind::Load) {
    step.contiguous = loop_.is_contiguous(instruction.access);
  } else if (instruction.kind == Kind::Accumulator) {
    step.uniform = step.same_along_row = false;
    total_size_ = step.size;
  } else if (instruction.kind == Kind::Compute) {
    const std::vector<int>& operands = instruction.operands;
    step.operands = {operands[0], operands[operands.size() / 2], operands.back()};
    const DType from = loop_.instructions[instruction.operands.back()].dtype;
    step.function = instruction.op == Op::Cast
                        ? vector_kernels().cast(from, instruction.dtype)
                        : vector_kernels().elementwise(
                              instruction.op == Op::Bitcast ? Op::Copy : instruction.op, from);
  }
  (step.uniform ? uniform_ : varying_).push_back(number);
  if (!step.uniform && !is_held(step)) along_row_.push_back(number);
  if (!step.uniform) cost_ += std::max(1, ir::element_cost(instruction.op));
}

// An offset or a condition that is the same everywhere is read only once.
void TileProgram::note_fills() {
  for (const int number : varying_) {
    const Instruction& instruction = loop_.instructions[number];
    for (const int operand :
         instruction.kind == Kind::Load ? std::vector<int>{} : operands_of(instruction))
      steps_[operand].fills = true;
  }
  for (const backend::Store& store : loop_.stores) steps_[store.value].fills = true;
  if (loop_.yield != kNone) steps_[loop_.yield].fills = true;
}

void TileProgram::assign_registers() {
  const int end = static_cast<int>(steps_.size());
  std::vector<int> last_use(end);
  for (int number = 0; number < end; ++number) {
    for (const int operand : operands_of(loop_.instructions[number])) last_use[operand] = number;
  }
  if (loop_.yield != kNone) last_use[loop_.yield] = end;
  for (const backend::Store& store : loop_.stores) {
    last_use[store.value] = end;
    if (store.access.dynamic != kNone) last_use[store.access.dynamic] = end;
    if (store.condition != kNone) last_use[store.condition] = end;
  }

  for (int which = 0; which < std::ssize(loop_.stores); ++which) {
    const backend::Store& store = loop_.stores[which];
    int old_value_until = 0;
    for (int number = 0; number < end; ++number) {
      if (loop_.instructions[number].access.buffer != store.access.buffer) continue;
      old_value_until = std::max(old_value_until, last_use[number]);
      if (last_use[number] == end) steps_[number].may_borrow = false;
    }
    Step& step = steps_[store.value];
    if (loop_.is_contiguous(store.access) && store.condition == kNone && !step.uniform &&
        !is_held(step) && old_value_until <= store.value)
      step.writes = which;
  }

  std::array<std::vector<int64_t>, 9> unused;  // By the size of an element.
  const auto new_register = [&](int size) {
    return std::exchange(register_bytes_, register_bytes_ + kTile * size);
  };
  for (const int number : uniform_)
    steps_[number].register_offset = new_register(steps_[number].size);
  for (const int number : varying_) {
    Step& step = steps_[number];
    std::vector<int64_t>& pool = unused[step.size];
    if (pool.empty() || is_held(step)) pool.push_back(new_register(step.size));
    step.register_offset = pool.back();
    pool.pop_back();
    for (const int operand : operands_of(loop_.instructions[number])) {
      if (steps_[operand].uniform || is_held(steps_[operand]) || last_use[operand] != number)
        continue;
      unused[steps_[operand].size].push_back(steps_[operand].register_offset);
      last_use[operand] = kNone;
    }
  }
}

void TileProgram::list_loads(backend::Buffers buffers, int64_t first, int64_t last,
                             PrefetchList& list) const {
  for (const int number : varying_) {
    if (!steps_[number].contiguous) continue;
    const Access& access = loop_.instructions[number].access;
    const int64_t size = steps_[number].size;
    list.add(buffers[access.buffer].pointer() + (access.offset + first) * size,
             (last - first) * size);
  }
}

TileProgram::Runner::Runner(const TileProgram& program, backend::Buffers buffers,
                            backend::Fault& fault)
    : program_(program),
      kernels_(vector_kernels()),
      buffers_(buffers),
      fault_(fault),
      held_back_(std::atomic_ref(fault.raised).load(std::memory_order_relaxed) != 0) {
  thread_local AlignedMemory registers;
  thread_local std::vector<const char*> values;
  values.resize(std::max(values.size(), program.steps_.size()));
  registers_ = registers.reserve(program.register_bytes_);
  values_ = values.data();
  // Each is computed for one position, and copied, since a store may overwrite what it loaded.
  for (const int number : program.uniform_) {
    execute(number, 0, 1);
    const Step& step = program.steps_[number];
    if (!step.fills && values_[number] == registers_ + step.register_offset) continue;
    kernels_.fill(step.fills ? std::min(kTile, program.size_) : 1, step.size,
                  registers_ + step.register_offset, values_[number]);
    values_[number] = registers_ + step.register_offset;
  }
}

std::pair<char*, const int64_t*> TileProgram::Runner::locate(const Access& access,
                                                             int64_t size) const {
  char* base = buffers_[access.buffer].pointer();
  if (access.dynamic == kNone) return {base, nullptr};
  const auto* offsets = reinterpret_cast<const int64_t*>(values_[access.dynamic]);
  if (program_.steps_[access.dynamic].uniform) return {base + *offsets * size, nullptr};
  return {base, offsets};
}

void TileProgram::Runner::load(int number, char* out, int64_t first, int64_t count) {
  const Access& access = program_.loop_.instructions[number].access;
  const Step& step = program_.steps_[number];
  const int64_t size = step.size;
  if (step.contiguous && step.may_borrow) {
    values_[number] = address(access, size) + first * size;
    return;
  }
  const char* base = nullptr;
  const int64_t* dynamic = nullptr;
  std::tie(base, dynamic) = locate(access, size);
  const bool by_rows = !dynamic || program_.steps_[access.dynamic].same_along_row;
  for_each_patch(program_.loop_.extents, access, first, count, [&](const Patch& patch) {
    const auto source = [&](int64_t r) {
      return base + (patch.offset + r * patch.row_stride +
                     (dynamic ? dynamic[patch.at + r * patch.width] : 0)) *
                        size;
    };
    const int64_t bytes = patch.width * size;
    char* to = out + patch.at * size;
    if (by_rows && patch.stride == 1 && patch.width == count && step.may_borrow) {
      values_[number] = source(0);
    } else if (!dynamic && patch.stride == 1) {
      kernels_.copy_rows(patch.rows, bytes, to, bytes, source(0), patch.row_stride * size);
    } else if (by_rows && patch.stride == 1) {
      for (int64_t r = 0; r < patch.rows; ++r)
        kernels_.copy_rows(1, bytes, to + r * bytes, 0, source(r), 0);
    } else if (by_rows && patch.stride == 0 && patch.width >= 16) {
      for (int64_t r = 0; r < patch.rows; ++r)
        kernels_.fill(patch.width, step.size, to + r * bytes, source(r));
    } else {
      dispatch_size(step.size, [&](auto n) {
        for_each_element(patch, dynamic, [=](int64_t at, int64_t from) {
          std::memcpy(out + at * n, base + from * n, n);
        });
      });
    }
  });
}

void TileProgram::Runner::store(const backend::Store& store, int64_t first, int64_t count) {
  const Access& access = store.access;
  const int64_t size = program_.steps_[store.value].size;
  const char* tile = values_[store.value];
  if (tile == address(access, size) + first * size && program_.steps_[store.value].writes != kNone)
    return;
  const char* wanted = store.condition == kNone ? nullptr : values_[store.condition];
  if (wanted && program_.steps_[store.condition].uniform && *std::exchange(wanted, nullptr) == 0)
    return;
  char* base = nullptr;
  const int64_t* dynamic = nullptr;
  std::tie(base, dynamic) = locate(access, size);
  const bool by_patches = !dynamic && !wanted;
  const bool by_rows = (!dynamic || program_.steps_[access.dynamic].same_along_row) &&
                       (!wanted || program_.steps_[store.condition].same_along_row);
  for_each_patch(program_.loop_.extents, access, first, count, [&](const Patch& patch) {
    if (patch.stride == 1 && by_rows) {
      const int64_t together = by_patches ? patch.rows : 1, bytes = patch.width * size;
      for (int64_t r = 0; r < patch.rows; r += together) {
        const int64_t at = patch.at + r * patch.width;
        if (wanted && wanted[at] == 0) continue;
        const int64_t to = patch.offset + r * patch.row_stride + (dynamic ? dynamic[at] : 0);
        kernels_.copy_rows(together, bytes, base + to * size, patch.row_stride * size,
                           tile + at * size, bytes);
      }
    } else {
      dispatch_size(size, [&](auto n) {
        for_each_element(patch, dynamic, [=](int64_t at, int64_t to) {
          if (!wanted || wanted[at] != 0) std::memcpy(base + to * n, tile + at * n, n);
        });
      });
    }
  });
}

void TileProgram::Runner::execute(int number, int64_t first, int64_t count) {
  const Instruction& instruction = program_.loop_.instructions[number];
  const Step& step = program_.steps_[number];
  char* out = registers_ + step.register_offset;
  if (step.writes != kNone) {
    const backend::Store& store = program_.loop_.stores[step.writes];
    if (!store.guarded || !held_back_) out = address(store.access, step.size) + first * step.size;
  }
  values_[number] = out;
  const auto indices = [&](int value) {
    return value == kNone ? nullptr : reinterpret_cast<const int64_t*>(values_[value]);
  };
  if (step.function) {
    step.function(count, out, values_[step.operands[0]], values_[step.operands[1]],
                  values_[step.operands[2]]);
  } else if (instruction.kind == Kind::Accumulator) {
    values_[number] = totals_;
  } else if (instruction.kind == Kind::Load) {
    load(number, out, first, count);
  } else if (instruction.kind == Kind::Constant) {
    // It is uniform, or the loop has one position.
    values_[number] =
        reinterpret_cast<const char*>(&instruction.attributes.as<ir::ConstantBits>().bits);
  } else if (instruction.kind == Kind::Position) {
    for_each_patch(
        program_.loop_.extents, instruction.access, first, count, [&](const Patch& patch) {
          if (patch.rows == 1 && instruction.access.dynamic == kNone) {
            return kernels_.count_from(patch.width, reinterpret_cast<int64_t*>(out) + patch.at,
                                       patch.offset, patch.stride);
          }
          for_each_element(
              patch, indices(instruction.access.dynamic),
              [=](int64_t at, int64_t element) { reinterpret_cast<int64_t*>(out)[at] = element; });
        });
  } else {
    const auto& check = instruction.attributes.as<ir::IndexCheck>();
    int64_t index = 0;
    if (kernels_.check_index(count, reinterpret_cast<int64_t*>(out), indices(step.operands[0]),
                             check.low, check.size, index) &&
        !std::atomic_ref(fault_.raised).exchange(1)) {
      fault_.operation = static_cast<std::int32_t>(check.operation);
      fault_.index = index;
      fault_.size = check.size;
    }
  }
}

const void* TileProgram::Runner::run_tile(int64_t first, int64_t count) {
  const bool is_same_row =
      first >= held_from_ && first + count <= held_until_ && count <= held_count_;
  for (const int number : is_same_row ? program_.along_row_ : program_.varying_)
    execute(number, first, count);
  if (!is_same_row && program_.along_row_.size() < program_.varying_.size()) {
    const int64_t row = program_.loop_.extents.back();
    held_from_ = first;
    held_until_ = (first / row + 1) * row;
    held_count_ = count;
  }
  for (const backend::Store& one : program_.loop_.stores) {
    if (!one.guarded || !held_back_) store(one, first, count);
  }
  return program_.loop_.yield == kNone ? nullptr : values_[program_.loop_.yield];
}

void TileProgram::Runner::run(int64_t first, int64_t last, const char* totals) {
  totals_ = totals;
  const int64_t row = program_.loop_.extents.back();
  for (int64_t count = 0; first < last; first += count) {
    count = std::min(last - first,
                     row < kLongRow ? program_.tile_ : std::min(kTile, row - first % row));
    run_tile(first, count);
    totals_ += count * program_.total_size_;
  }
}

}  // namespace tindra::cpu
