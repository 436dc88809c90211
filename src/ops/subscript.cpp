// NumPy's x[...]: one view for the numbers and slices, then one gather for the arrays.
#include <algorithm>

#include "ops/distance.h"
#include "ops/export_notes.h"
#include "ops/support.h"

namespace tindra {

namespace {

std::size_t axes_used(const Index& index) {
  if (const auto* array = std::get_if<Array>(&index)) {
    return array->dtype() == DType::Bool ? array->shape().size() : 1;
  }
  return std::holds_alternative<NewAxis>(index) || std::holds_alternative<Ellipsis>(index) ? 0 : 1;
}

// The coordinates of the true elements of `mask`, one vector for each axis.
Arrays true_coordinates(const Array& mask, const Shape& expected) {
  if (mask.is_traced() || mask.ndim() == 0) {
    fail<UnsupportedError>("subscript: received a ", mask.is_traced() ? "traced" : "scalar",
                           " bool index, expected a mask with axes and known values, since they "
                           "decide the result's shape; `where` works on any mask");
  }
  const auto suits = [](int64_t given, int64_t extent) { return given == extent || given == 0; };
  if (!std::ranges::equal(mask.shape(), expected, suits)) {
    fail<IndexError>("subscript: received a mask of shape ", mask.shape(), ", expected ", expected);
  }
  return nonzero(mask);
}

Array positions_in(const Window& window, int64_t extent) {
  for (const Array& bound : {window.start, window.stop}) {
    require_integers("subscript", "bounds", bound.dtype());
    if (bound.ndim() != 0)
      fail<TypeError>("subscript: received a bound of shape ", bound.shape(),
                      ", expected a scalar");
  }
  const int64_t length = known_distance(node_of(window.start), node_of(window.stop)).value_or(0);
  if (length <= 0) {
    fail<TypeError>(
        "subscript: received a slice with traced bounds and no known length above 0, expected one "
        "like i:i + 3 for an i of 32 or 64 bits; dynamic_slice takes any traced start");
  }
  if (length > extent)
    fail<IndexError>("subscript: a traced window of ", length, " cannot fit an axis of size ",
                     extent);
  const Array wanted = positions({length}, 0) + astype(window.start, DType::Int64);
  return array_of(
      ir::check_index(node_of(wanted), 0, extent,
                      "subscript, whose traced window may not count from the end or pass it"));
}

// Takes the indices from left to right.
class Selection {
 public:
  Selection(const Array& x, std::size_t spare_axes) : x_(x), spare_axes_(spare_axes) {}

  void operator()(int64_t index) {
    const int64_t extent = next_extent();
    if (index < -extent || index >= extent) {
      fail<IndexError>("subscript: index ", index, " is out of range for axis ", starts_.size(),
                       " of size ", extent);
    }
    note_pick();
    consume({index < 0 ? index + extent : index, 1, 1});
  }

  void operator()(const Slice& slice) {
    if (export_notes != nullptr) export_notes->push_back({slice, next_extent()});
    keep(slice);
    in_run_ = false;
  }

  void operator()(const Window& window) {
    x_ = gather_axis(x_, positions_in(window, next_extent()), starts_.size());
    (*this)(Slice{});
  }

  void operator()(NewAxis) {
    shape_.push_back(1);
    in_run_ = false;
  }

  void operator()(Ellipsis) {
    for (; spare_axes_ > 0; --spare_axes_) keep({});
    in_run_ = false;
  }

  void operator()(const Array& index) {
    note_pick();
    const Shape covered = part(x_.shape(), starts_.size(), axes_used(index));
    for (const Array& array :
         index.dtype() == DType::Bool ? true_coordinates(index, covered) : Arrays{index}) {
      array_axes_.push_back(std::ssize(shape_));
      arrays_.push_back(array);
      keep({});
    }
  }

  Array finish() {
    (*this)(Ellipsis{});
    ir::Value sliced = ir::slice(node_of(x_), starts_, steps_, counts_);
    if (export_notes != nullptr && sliced == node_of(x_)) {
      const ir::Slicing all{starts_, Shape(starts_.size(), 1)};
      sliced = ir::make_node(ir::Op::Slice, sliced->type, {sliced}, all);
    }
    Array view = reshape(array_of(sliced), shape_);
    if (arrays_.empty()) return view;
    const Integers others = other_axes(array_axes_, shape_.size());
    Array picked =
        gather_leading("subscript", permute_dims(view, joined(array_axes_, others)), arrays_);
    // NumPy leaves the arrays' axes first, unless the arrays and numbers were all side by side.
    if (runs_ > 1) return picked;
    const Integers from = other_axes({}, picked.shape().size() - others.size());
    Integers to = from;
    for (int64_t& axis : to) axis += run_start_;
    return moveaxis(picked, from, to);
  }

 private:
  [[nodiscard]] int64_t next_extent() const { return x_.shape()[starts_.size()]; }

  void consume(const SliceRange& range) {
    starts_.push_back(range.start);
    counts_.push_back(range.count);
    steps_.push_back(range.step);
  }

  void keep(const Slice& slice) {
    consume(resolve_slice(slice, next_extent()));
    shape_.push_back(counts_.back());
  }

  void note_pick() {
    if (in_run_) return;
    in_run_ = true;
    ++runs_;
    run_start_ = std::ssize(shape_);
  }

  Array x_;
  std::size_t spare_axes_;
  Shape starts_, counts_, steps_;  // For each axis of x_.
  Shape shape_;                    // Of the view.
  Arrays arrays_;
  Integers array_axes_;
  int runs_ = 0;  // Of neighbouring arrays and numbers.
  bool in_run_ = false;
  int64_t run_start_ = 0;
};

}  // namespace

Array subscript(const Array& x, const std::vector<Index>& indices) {
  // A lone scalar mask picks from a new axis of one element.
  if (const Array* mask = indices.size() == 1 ? std::get_if<Array>(indices.data()) : nullptr;
      mask != nullptr && mask->dtype() == DType::Bool && mask->ndim() == 0) {
    return subscript(expand_dims(x, 0), {reshape(*mask, {1})});
  }
  std::size_t used = 0;
  int ellipses = 0;
  for (const Index& index : indices) {
    used += axes_used(index);
    ellipses += std::holds_alternative<Ellipsis>(index) ? 1 : 0;
  }
  if (ellipses > 1) {
    fail<IndexError>("subscript: received ", ellipses, " ellipses, expected at most one");
  }
  if (used > x.shape().size()) {
    fail<IndexError>("subscript: received ", used, " indices for shape ", x.shape(),
                     ", expected at most ", x.ndim());
  }
  Selection selection(x, x.shape().size() - used);
  for (const Index& index : indices) std::visit(selection, index);
  return selection.finish();
}

}  // namespace tindra
