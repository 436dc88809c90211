// What distributions and bijectors ask of their parameters.
#pragma once

#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tindra/ops/arguments.h"

namespace tindra {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kLogPi = 1.1447298858494002;
inline constexpr double kLogRootTwoPi = 0.9189385332046727;
// How far off a sum that should be 1 may be. It may have been rounded to float32 on its way here.
inline constexpr double kSumTolerance = 1e-5;

// The elements of a number, or of an array that can be read without running or waiting for
// anything.
std::optional<std::vector<double>> host_values(const Operand& x);

// The type in which to compute with all of `operands`, which is float32 or float64.
DType common_float(const std::vector<Operand>& operands);
// `x` as an array of the default float.
Array as_default_float(const Operand& x);

// A number, or the type and shape of an array.
std::string brief(const Operand& x);

// Throws if bounds that are at hand are not in order, or are infinite where they must be `finite`.
void check_bounds(std::string_view name, const Operand& low, const Operand& high, bool finite);

}  // namespace tindra
