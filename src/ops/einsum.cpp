#include <algorithm>
#include <map>

#include "ops/support.h"
#include "tindra/linalg.h"

namespace tindra {

namespace {

// A letter's code, or for an axis under an ellipsis its negative distance from the ellipsis's end.
using Labels = Integers;

struct Subscripted {
  Array array;
  Labels labels;
};

bool has(const Labels& labels, int64_t label) { return std::ranges::count(labels, label) != 0; }

Labels among(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](int64_t label) { return !has(others, label); });
  return labels;
}

Labels except(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](int64_t label) { return has(others, label); });
  return labels;
}

Integers axes_of(const Subscripted& term, const Labels& labels) {
  Integers axes;
  for (const int64_t label : labels) {
    axes.push_back(std::ranges::find(term.labels, label) - term.labels.begin());
  }
  return axes;
}

Shape extents_of(const Subscripted& term, const Labels& labels) {
  return extents(term.array.shape(), axes_of(term, labels));
}

// The labels of `text`, whose ellipsis, if it has one, stands for `hidden` axes.
Labels parse(std::string_view text, int64_t hidden) {
  const std::size_t dots = text.find("...");
  Labels labels;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (i == dots) {
      for (int64_t label = -hidden; label < 0; ++label) labels.push_back(label);
      i += 2;
    } else if ((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z')) {
      labels.push_back(c);
    } else {
      fail("einsum: received the term '", text, "', expected letters and at most one '...'");
    }
  }
  return labels;
}

std::vector<Subscripted> parse_inputs(std::string_view text, const Arrays& operands) {
  const auto count = std::ranges::count(text, ',') + 1;
  if (count != std::ssize(operands)) {
    fail("einsum: received ", operands.size(), " operands, expected ", count, " for '", text, "'");
  }
  const DType dtype = result_type({operands.begin(), operands.end()});
  std::vector<Subscripted> terms;
  for (const Array& operand : operands) {
    const std::string_view term = text.substr(0, text.find(','));
    text.remove_prefix(std::min(term.size() + 1, text.size()));
    Labels labels = parse(term, operand.ndim() - std::ssize(parse(term, 0)));
    if (std::ssize(labels) != operand.ndim()) {
      fail("einsum: received shape ", operand.shape(), ", expected an axis for each letter of '",
           term, "'");
    }
    terms.push_back({astype(operand, dtype), std::move(labels)});
  }
  return terms;
}

// Leaves one axis for a label that is repeated: the diagonal.
Subscripted without_repeats(const Subscripted& term) {
  Labels distinct;
  for (const int64_t label : term.labels) {
    if (!has(distinct, label)) distinct.push_back(label);
  }
  if (distinct.size() == term.labels.size()) return term;
  const Shape shape = extents_of(term, distinct);
  const Shape strides = row_major_strides(term.array.shape());
  Array offsets = zeros({}, DType::Int64);
  for (std::size_t axis = 0; axis < term.labels.size(); ++axis) {
    const auto at = std::ranges::find(distinct, term.labels[axis]) - distinct.begin();
    offsets = offsets + positions(shape, at) * strides[axis];
  }
  return {gather_axis(reshape(term.array, {term.array.size()}), offsets, 0), distinct};
}

Subscripted summed_down_to(const Subscripted& term, const Labels& needed) {
  const ir::Op combiner = term.array.dtype() == DType::Bool ? ir::Op::Max : ir::Op::Add;
  return {reduce("einsum", combiner, term.array, axes_of(term, except(term.labels, needed)), false),
          among(term.labels, needed)};
}

// `term` as a stack of matrices.
Array grouped(const Subscripted& term, const Labels& stack, const Labels& rows,
              const Labels& columns) {
  const auto count = [&](const Labels& labels) { return element_count(extents_of(term, labels)); };
  return reshape(permute_dims(term.array, axes_of(term, joined(stack, rows, columns))),
                 {count(stack), count(rows), count(columns)});
}

Subscripted contract(const Subscripted& first, const Subscripted& second, const Labels& needed) {
  const Subscripted a = summed_down_to(first, joined(needed, second.labels));
  const Subscripted b = summed_down_to(second, joined(needed, first.labels));
  const Labels shared = among(a.labels, b.labels);
  const Labels stack = among(shared, needed);
  const Labels summed = except(shared, needed);
  const Labels rows = except(a.labels, shared);
  const Labels columns = except(b.labels, shared);
  const Array left = grouped(a, stack, rows, summed);
  const Array right = grouped(b, stack, summed, columns);
  const Shape shape = joined(extents_of(a, joined(stack, rows)), extents_of(b, columns));
  return {reshape(summed.empty() ? left * right : matmul(left, right), shape),
          joined(stack, rows, columns)};
}

}  // namespace

Array einsum(std::string_view subscripts, const Arrays& operands) {
  std::string text(subscripts);
  std::erase(text, ' ');
  const std::size_t arrow = text.find("->");
  std::vector<Subscripted> terms = parse_inputs(std::string_view(text).substr(0, arrow), operands);

  Labels all;
  std::map<int64_t, int64_t> sizes;
  for (const Subscripted& term : terms) {
    all = joined(all, term.labels);
    for (std::size_t axis = 0; axis < term.labels.size(); ++axis) {
      const int64_t label = term.labels[axis];
      const int64_t extent = term.array.shape()[axis];
      int64_t& size = sizes.try_emplace(label, 1).first->second;
      if (size == 1) size = extent;
      if (extent != 1 && extent != size) {
        fail("einsum: received extents ", size, " and ", extent, " for '",
             label < 0 ? "..." : cat(static_cast<char>(label)), "' in '", subscripts,
             "', expected them to be equal or 1");
      }
    }
  }

  Labels output;
  if (arrow == std::string::npos) {
    for (const auto& [label, size] : sizes) {
      if (label < 0 || std::ranges::count(all, label) == 1) output.push_back(label);
    }
  } else {
    const int64_t hidden = sizes.empty() ? 0 : -sizes.begin()->first;
    output = parse(std::string_view(text).substr(arrow + 2), hidden);
    for (const int64_t label : output) {
      if (!has(all, label) || std::ranges::count(output, label) > 1) {
        fail("einsum: received '", subscripts,
             "', expected each letter of the output once there, "
             "and also in an input");
      }
    }
  }

  for (Subscripted& term : terms) {
    Shape shape;
    for (const int64_t label : term.labels) shape.push_back(sizes[label]);
    term = without_repeats({broadcast_to(term.array, shape), term.labels});
  }
  Subscripted result = terms[0];
  for (std::size_t i = 1; i < terms.size(); ++i) {
    Labels needed = output;
    for (std::size_t j = i + 1; j < terms.size(); ++j) needed = joined(needed, terms[j].labels);
    result = contract(result, terms[i], needed);
  }
  result = summed_down_to(result, output);
  return permute_dims(result.array, axes_of(result, output));
}

}  // namespace tindra
