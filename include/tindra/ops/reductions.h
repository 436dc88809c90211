/// Operations that combine along axes. With `keepdims` those axes stay, with extent 1.
#pragma once

#include "tindra/ops/arguments.h"

namespace tindra {

/// These work in `dtype`: by default that of `x`, with integers widened to 64 bits. Bools give
/// int32 if that can hold their number.
Array sum(const Array& x, const Axes& axes = {}, bool keepdims = false,
          std::optional<DType> dtype = {});
Array prod(const Array& x, const Axes& axes = {}, bool keepdims = false,
           std::optional<DType> dtype = {});

/// Integers and bools give the default float.
Array mean(const Array& x, const Axes& axes = {}, bool keepdims = false);
/// The squared distances from the mean, summed and divided by their count less `correction`.
Array var(const Array& x, const Axes& axes = {}, bool keepdims = false, double correction = 0);
/// The square root of `var`. Python calls it `std`.
Array stddev(const Array& x, const Axes& axes = {}, bool keepdims = false, double correction = 0);
/// log(sum(exp(x))), without overflow.
Array logsumexp(const Array& x, const Axes& axes = {}, bool keepdims = false);

/// NaN wins, and ties share the gradient. An empty axis throws.
Array max(const Array& x, const Axes& axes = {}, bool keepdims = false);
Array min(const Array& x, const Axes& axes = {}, bool keepdims = false);

/// The first position of the extreme along `axis`, or in the flattened array, as int32 if that can
/// hold every position.
Array argmax(const Array& x, std::optional<std::int64_t> axis = {}, bool keepdims = false);
Array argmin(const Array& x, std::optional<std::int64_t> axis = {}, bool keepdims = false);

Array any(const Array& x, const Axes& axes = {}, bool keepdims = false);
Array all(const Array& x, const Axes& axes = {}, bool keepdims = false);
/// The number of elements that are not zero, as int32 if that can hold it.
Array count_nonzero(const Array& x, const Axes& axes = {}, bool keepdims = false);

/// The sum of products along `axis`, which is of one extent in both. The other axes broadcast, and
/// an axis that is not negative is one of the shape that they broadcast to.
Array vecdot(const Array& a, const Array& b, std::int64_t axis = -1);

/// Running totals, typed as `sum` is. Only a vector needs no `axis`. `include_initial` puts the
/// total of no elements first.
Array cumulative_sum(const Array& x, std::optional<std::int64_t> axis = {},
                     std::optional<DType> dtype = {}, bool include_initial = false);
Array cumulative_prod(const Array& x, std::optional<std::int64_t> axis = {},
                      std::optional<DType> dtype = {}, bool include_initial = false);

/// Each element less the one before it along `axis`, taken `order` times, after `prepend` and
/// `append` are joined to the ends. A scalar stands for one element there. Bools give whether they
/// differ.
Array diff(const Array& x, std::int64_t axis = -1, std::int64_t order = 1,
           const std::optional<Operand>& prepend = {}, const std::optional<Operand>& append = {});

}  // namespace tindra
