// Reading and writing by position, sorting and searching.
#include "table.h"

namespace tindra::python::docstrings {
namespace {

constexpr Text kReadMode =
    "mode: What an index out of range does. \"error\" raises `IndexError`, no later than the next "
    "read of a value, and \"drop\" gives `fill_value`.";
constexpr Text kWriteMode =
    "mode: What an index out of range does. \"error\" raises `IndexError`, no later than the next "
    "read of a value, and \"drop\" skips it.";
constexpr Text kFill = "fill_value: The value for an index that is dropped.";
constexpr Text kData = "data: The rows to combine.";
constexpr Text kIds =
    "segment_ids: The segment of each row. Its shape begins that of `data`, and a negative id is "
    "out of range.";
constexpr Text kSegments = "num_segments: The number of rows in the result.";

}  // namespace

Table indexing() {
  return {
      {"take",
       "Picks slices along an axis, which the axes of `indices` replace.",
       {kX, "indices: Integers. A negative one counts from the end.",
        "axis: The axis to pick along, which only a vector need not name.", kReadMode, kFill}},
      {"take_along_axis",
       "Picks an element along an axis for each position of the other axes, as the result of "
       "`argsort` asks.",
       {kX, "indices: Integers, with as many axes as `x`. The other axes broadcast.",
        "axis: The axis to pick along.", kReadMode, kFill}},
      {"dynamic_slice",
       "A block of an array, whose start may be traced. A block that does not fit is an "
       "`IndexError`.",
       {kX, "starts: An integer scalar for each axis.", "shape: The shape of the block."}},
      {"dynamic_update_slice",
       "A new array with one block replaced. In a compiled function or a loop, it is done in place "
       "where it can be. A block that does not fit is an `IndexError`.",
       {kX, "update: The new block.",
        "starts: An integer scalar for each axis, which may be traced."}},
      {"scatter",
       "A new array in which `x[indices]` is updated. Repeated indices combine in a fixed order, "
       "so every run gives the same bits.",
       {kX,
        "indices: An array of integers for the first axis, or a tuple with one for each leading "
        "axis.",
        "updates: Values that broadcast to the shape of `x[indices]`.",
        "combine: How an update joins what is there. Of several that \"set\" one element, the last "
        "stays.",
        kWriteMode}},
      {"gather_nd",
       "Picks elements or slices by their coordinates, as TensorFlow's function does. The result "
       "has the leading axes of `indices`, and then the axes of `x` that are not indexed.",
       {kX,
        "indices: Integers, whose last axis holds coordinates. A negative one counts from the end.",
        "batch_dims: The number of leading axes that the two arrays share, and that are not "
        "indexed.",
        kReadMode, kFill}},
      {"scatter_nd",
       "Zeros, with updates added at given coordinates. It is the transpose of `gather_nd`.",
       {"indices: Integers, whose last axis holds coordinates. A negative one counts from the end.",
        "updates: An element or a slice for each set of coordinates. Those for one place add up.",
        kShape, kWriteMode}},
      {"unravel_index",
       "Turns positions in a flattened array into a tuple of coordinates.",
       {"indices: Row-major positions. A negative one counts from the end.",
        "shape: The shape of the array."}},
      {"bincount",
       "How often each of 0, 1, 2 and so on occurs in a vector.",
       {"x: Integers. One that is negative, or not below `length`, is out of range.",
        "weights: What each element adds to its bin, in place of 1.",
        "minlength: The least number of bins.",
        "length: The exact number of bins, which a traced `x` needs.", kWriteMode}},
      {"segment_sum",
       "Adds up the rows that have the same id. A segment with no rows gives 0.",
       {kData, kIds, kSegments, kWriteMode}},
      {"segment_prod",
       "Multiplies the rows that have the same id. A segment with no rows gives 1.",
       {kData, kIds, kSegments, kWriteMode}},
      {"segment_max",
       "The maximum of the rows that have the same id. A segment with no rows gives the type's "
       "lowest value.",
       {kData, kIds, kSegments, kWriteMode}},
      {"segment_min",
       "The minimum of the rows that have the same id. A segment with no rows gives the type's "
       "highest value.",
       {kData, kIds, kSegments, kWriteMode}},
      {"sort",
       "Sorts along an axis. NaN counts as larger than every number, and each element's gradient "
       "goes back to where it came from.",
       {kX, kAxis, "descending: Whether the largest comes first.",
        "stable: It has no effect, since the sort is always stable."}},
      {"argsort",
       "The positions that would sort an array along an axis. NaN counts as larger than every "
       "number.",
       {kX, kAxis, "descending: Whether the largest comes first.",
        "stable: It has no effect, since equal elements always keep their order."}},
      {"searchsorted",
       "The positions at which values would be inserted to keep a vector sorted.",
       {"x1: A vector in ascending order.", "x2: The values to look for.",
        "side: Which end of a run of equal elements is found.",
        "sorter: The positions that sort `x1`, if it is not sorted itself."}},
      {"top_k",
       "The largest elements along the last axis, in descending order, as `(values, indices)`.",
       {kX, "k: How many to take."}},
      {"in_top_k",
       "Whether each target is among the classes with the highest scores. It is false for a NaN "
       "score, and for a target that is out of range.",
       {"scores: A score for each class, along the last axis.",
        "targets: A class for each row of scores.",
        "k: A target counts if fewer than this many scores exceed its own."}},
      {"digitize",
       "The bin that each element falls in. A bin includes its lower edge.",
       {kX, "bins: A vector of edges, which rise or fall."}},
      {"isin",
       "Whether each element equals one of a set of values.",
       {kX, "members: The set, as an array."}},
      {"nonzero",
       "The positions of the elements that are not zero, as a vector for each axis.",
       {"x: An array. Its values decide the shape of the result, so it cannot be traced."}},
  };
}

}  // namespace tindra::python::docstrings
