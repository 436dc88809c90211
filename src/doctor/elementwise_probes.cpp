#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>

#include "core/text.h"
#include "doctor/probes.h"
#include "ir/builder.h"
#include "ir/scatter.h"

namespace tindra::health {
namespace {

using namespace ir;
using runtime::HostValue;

// It fills more than one block, and no warp evenly.
constexpr int64_t kCount = 1237;

DType dtype_at(int number) { return static_cast<DType>(number); }

// Each operand starts with special values, in such an order that all pairs of them meet.
HostValue operand(DType dtype, int which) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const std::vector<double> special =
      is_floating(dtype)
          ? std::vector<double>{0,  -0.0, 1,   -1,   0.5,       2,          -3, 1e-20,
                                30, -30,  100, -100, kInfinity, -kInfinity, NAN}
          : std::vector<double>{0, 1, -1, 2, 3, -7, 8, 31, 32, 63, 64, 127, -128};
  const auto count = std::ssize(special);
  HostValue x = noise(dtype, {kCount}, which, is_floating(dtype) ? 6 : 2);
  if (dtype == DType::Bool) return x;
  std::mt19937 bits(which);
  if (is_integer(dtype)) std::ranges::generate(x.bytes, [&] { return static_cast<char>(bits()); });
  for (int64_t i = 0; i < count * count; ++i) {
    const double value = special[which % 2 == 0 ? i / count : i % count];
    // The low bytes of an integer come first.
    const HostValue one = HostValue::from({is_floating(dtype) ? dtype : DType::Int64, {}}, {value});
    std::memcpy(&x.bytes[i * itemsize(dtype)], one.bytes.data(), itemsize(dtype));
  }
  return x;
}

Probe primitive_probe(Op op, DType dtype) {
  const OpInfo& info = info_of(op);
  Probe probe{.operation = std::string(info.name),
              .function =
                  [op](const Values& x) {
                    return Values{x.size() == 1   ? unary(op, x[0])
                                  : x.size() == 2 ? binary(op, x[0], x[1])
                                                  : select(x[0], x[1], x[2])};
                  },
              // OpenCL allows most functions 16 units in the last place, and lgamma any number.
              .units = info.cost >= 32  ? 256.
                       : info.cost >= 8 ? 64.
                                        : 4.};
  for (int i = 0; i < info.arity; ++i)
    probe.inputs.push_back(operand(op == Op::Select && i == 0 ? DType::Bool : dtype, i));
  if (op == Op::Sin || op == Op::Cos) probe.floor = 1;
  if (!has(op, kHasPoles)) return probe;
  // Near their poles the least rounding is magnified, so they get positive numbers.
  std::vector<double> orders, arguments;
  for (int64_t i = 0; i < kCount; ++i) {
    orders.push_back(static_cast<double>(1 + i % 3));
    arguments.push_back(0.05 * std::pow(1.007, i));
  }
  probe.inputs.front() = HostValue::from({dtype, {kCount}}, orders);
  probe.inputs.back() = HostValue::from({dtype, {kCount}}, arguments);
  probe.floor = op == Op::Polygamma ? 0 : 1;
  return probe;
}

}  // namespace

HostValue noise(DType dtype, const Shape& shape, int seed, double scale) {
  std::mt19937_64 bits(seed);
  std::vector<double> values(element_count(shape));
  for (double& value : values) {
    const double uniform = std::ldexp(static_cast<double>(bits() >> 11), -53);
    value = is_floating(dtype) ? scale * (2 * uniform - 1) : std::floor(scale * uniform);
  }
  return HostValue::from({dtype, shape}, values);
}

Probes elementwise_probes(DType dtype, int most_cost) {
  Probes probes;
  for (const OpInfo& info : kOps) {
    // What costs nothing never reaches a device.
    if (has(info.op, kTabled) && in_domain(info.domain, dtype) && info.cost > 0 &&
        info.cost <= most_cost)
      probes.push_back(primitive_probe(info.op, dtype));
  }
  return probes;
}

Probes conversion_probes(bool has_float64) {
  const int last = static_cast<int>(has_float64 ? DType::Float64 : DType::Float32);
  Probes probes;
  for (int from = 0; from <= last; ++from) {
    const HostValue x = operand(dtype_at(from), 0);
    const auto casts = [=](const Values& in) {
      Values all;
      for (int to = 0; to <= last; ++to) {
        if (to != from) all.push_back(cast(in[0], dtype_at(to)));
      }
      return all;
    };
    probes.push_back(
        {.operation = "cast", .inputs = {x}, .function = casts, .units = 1, .widens = false});
  }
  for (const auto& [from, to] :
       {std::pair(DType::Float32, DType::UInt32), {DType::Int32, DType::Float32}}) {
    probes.push_back(
        {.operation = "bitcast",
         .inputs = {operand(from, 0)},
         .function = [type = to](const Values& in) { return Values{bitcast(in[0], type)}; },
         .widens = false});
  }
  return probes;
}

// Every 16-bit pattern, and the numbers at and beside each tie between two of them.
Probes half_probes() {
  Probes probes;
  for (const DType half : {DType::Float16, DType::BFloat16}) {
    const auto casts = [half](const Values&) {
      const Value bits = cast(iota(1 << 16), DType::UInt16);
      const auto number = [&](const Value& x) { return widened(bitcast(x, half)); };
      const Value x = number(bits), next = number(binary(Op::Add, bits, like(bits, 1)));
      const Value middle =
          binary(Op::Add, x, binary(Op::Mul, binary(Op::Sub, next, x), like(x, 0.5)));
      // Devices differ in the bits of a NaN.
      const Value tie =
          bitcast(select(binary(Op::Equal, middle, middle), middle, like(x, 1)), DType::Int32);
      Values all{x};
      for (const int step : {-1, 0, 1})
        all.push_back(cast(bitcast(binary(Op::Add, tie, like(tie, step)), DType::Float32), half));
      return all;
    };
    probes.push_back({.operation = cat("cast of ", half), .function = casts, .widens = false});
  }
  return probes;
}

Probes movement_probes() {
  const HostValue x = noise(DType::Float32, {7, 33, 65}, 0),
                  rows = noise(DType::Int32, {301}, 1, 7);
  const auto probe = [&](const char* name, Value (*f)(const Value&)) {
    return Probe{name, {x}, [f](const Values& in) { return Values{f(in[0])}; }};
  };
  return {probe("transpose",
                [](const Value& a) {
                  return transpose(a, {2, 0, 1});
                }),
          probe("slice",
                [](const Value& a) {
                  return slice(a, {1, 32, 3}, {2, -3, 1}, {3, 11, 59});
                }),
          probe("broadcast",
                [](const Value& a) {
                  return broadcast(reshape(a, {7, 1, 33 * 65}), {2, 7, 3, 33 * 65});
                }),
          probe("reshape",
                [](const Value& a) {
                  return transpose(reshape(matrix_transpose(a), {39, 385}), {1, 0});
                }),
          probe("concat",
                [](const Value& a) {
                  return concat({a, slice_axis(a, 1, 2, 5), a}, 1);
                }),
          probe("scatter",
                [](const Value& a) {
                  const Value offsets = binary(
                      Op::Sub, binary(Op::Mul, iota(4), like(iota(4), 2222)), like(iota(4), 1));
                  return scatter_blocks(
                      a, reshape(slice(a, {0, 0, 0}, {1, 1, 1}, {4, 3, 5}), {4, 1, 3, 5}), offsets);
                }),
          {"iota", {}, [](const Values&) { return Values{iota(70001)}; }},
          {"gather", {x, rows}, [](const Values& in) {
             return Values{gather(in[0], check_index(in[1], -7, 7, "a check"))};
           }}};
}

}  // namespace tindra::health
