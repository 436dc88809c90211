// The Sweep operation: one pass of a recurrence over time, forwards or backwards.
//
// Its operands are the input arrays, the mask, a matrix, the constants and the state arrays. Its
// results are the output arrays and the final state arrays. Inputs and outputs are (batch, steps,
// n * units), and the rest (batch, n * units), for n values of a unit. Its body, a graph of
// scalars, takes the inputs, what the products give, the constants and the states. It returns the
// new states, the outputs, and what the products read. Only unmasked steps are visited.
#pragma once

#include "backends/gpu/codegen/loop_code.h"

namespace tindra::gpu {

// Products of one shape, each of `reads` values for every unit to `gives` values.
struct SweepStage {
  int64_t products, reads, gives;
  // In the matrix: the first product's start, the way to the next one's, and from row to row.
  int64_t offset, product_stride, row_stride;
  bool is_sum = false;  // Whether the weights are all ones, so that every unit is given the same.
};

// What an array means at a masked step. A held output repeats the last unmasked step's, and a held
// input is added to that step's.
enum class Masked : std::uint8_t { Ignored, Zeros, Held };

struct SweepForm {
  int64_t units = 0;
  bool reverse = false;         // Of the recurrence.
  bool backward = false;        // Whether it goes against the recurrence.
  std::optional<DType> narrow;  // The 16-bit type to which products may round their operands.
  std::vector<SweepStage> stages;
  std::vector<Masked> inputs, outputs;

  void describe(ir::Fields& fields) const;
};

ir::Values make_sweep(const SweepForm& form, ir::Graph body, ir::Values operands,
                      std::vector<ir::Type> results);

// A Sweep as a plain loop.
backend::ReferenceResults reference_of_sweep(const ir::Node& node, const ir::Values& operands);

using Names = std::vector<std::string>;

// A Sweep as a kernel template sees it. The code that it writes expects
//   row, unit, nth   a row of the batch, a unit, and a step counted in the recurrence's order
// and works on the arrays `in`, `given`, `fixed`, `state`, `next` and `out`. `upcoming` is for the
// next step's inputs.
class Sweep : public SweepForm {
 public:
  explicit Sweep(const ir::Node& node);

  DType dtype;
  int64_t size;  // Of an element.
  int64_t batch, steps;
  // How many values of each kind a unit has.
  int64_t input_count = 0, given_count = 0, constant_count = 0, state_count = 0, output_count = 0;

  // The phase of a step, from 0 to the number of stages, in which a result of the body is first
  // known.
  std::vector<int> phases;
  // The position among the body's results of the first value that a stage reads.
  [[nodiscard]] int64_t first_read(std::size_t stage) const;
  // The position in `given` of the first value that a stage gives.
  [[nodiscard]] int64_t first_given(std::size_t stage) const;

  // For people.
  [[nodiscard]] std::string describe() const;

  // Declares H, `steps`, the macro STEP and the arrays. `kEnd` undoes it.
  // If it `unhoists`, the count of steps takes a vector register on AMD's cards.
  std::string begin(KernelSource& kernel, bool unhoists = false) const;
  static constexpr std::string_view kEnd = "#undef STEP\n";
  // The names of the body's parameters.
  [[nodiscard]] Names arguments() const;
  // Assigns those of the body's results that have a name in `to`.
  [[nodiscard]] std::string compute(const Names& to) const;
  // Which of the body's parameters those results need.
  [[nodiscard]] std::vector<bool> needs(const Names& to) const;

 private:
  const ir::Graph& body_;
};

// A Sweep's places in its buffers. The name of one that is not stored is "".
class SweepPlaces {
 public:
  SweepPlaces(const Sweep& sweep, const backend::Task& task, KernelSource& kernel)
      : s_(sweep), task_(task), k_(kernel) {}

  Names inputs(std::string_view nth = "nth");
  Names outputs(std::string_view nth = "nth");
  Names constants();
  Names initial_states();
  Names final_states();
  std::string matrix();

  // The inputs at the step `held`, or "" for those that are not held.
  Names held_inputs();
  // Adds to `array`, which holds a step's inputs, the held ones of the masked steps before `later`.
  std::string add_held_inputs(std::string_view array, const std::vector<bool>& needed);
  // Has a whole block count the row's unmasked steps in `live` and list them in `order`, followed
  // by the masked ones. `lists` has two words for each step of each row. It needs five bytes of
  // shared memory for each thread.
  std::string list_steps(int lists);
  // Declares `order` alone.
  std::string find_list(int lists);
  // Has a whole block write the row's outputs at its masked steps.
  std::string fill_masked_steps();

 private:
  Names values(int buffer, const ir::Type& type, bool written, std::string_view nth);
  Names operands(std::size_t first, std::size_t count, std::string_view nth = "");
  Names results(std::size_t first, std::size_t count, std::string_view nth = "");

  const Sweep& s_;
  const backend::Task& task_;
  KernelSource& k_;
};

// name[0], name[1], and so on.
Names elements_of(std::string_view name, int64_t count);
// Assigns each pair of which neither is "".
std::string assign(const Names& to, const Names& from);
// A sum as a tree, which a step waits less for.
std::string sum_of(const Names& terms);

}  // namespace tindra::gpu
