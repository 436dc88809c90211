// RNN and StackedRNNCells.
#include "core/text.h"
#include "core/vectors.h"
#include "nn/config/config.h"
#include "nn/layers/recurrent.h"
#include "tindra/ops.h"

namespace tindra::nn {
namespace {

Sequencing& as_cell(const Layer& layer) {
  auto* cell = dynamic_cast<Sequencing*>(&Access::base(layer));
  if (!cell || !cell->is_cell()) {
    fail<UnsupportedError>("RNN: received the cell ", layer.class_name(),
                           ", expected LSTMCell, GRUCell, SimpleRNNCell or a stack of them");
  }
  return *cell;
}

// No cell reads a later one, so each can take the whole sequence in turn, as a fused recurrence.
class CellStack final : public Sequencing {
 public:
  CellStack(Settings& settings, const std::vector<Layer>& cells)
      : Sequencing(settings), cells_(cells) {
    if (cells.empty()) fail("StackedRNNCells: received no cells");
    LayerState& state = Access::state(*this);
    state.lists_parts = true;
    Shape widths;
    for (const Layer& cell : cells) {
      if (state_of(cell).lists_parts) fail<UnsupportedError>("a stack of stacks is not supported");
      extend(widths, as_cell(cell).state_widths());
      state.parts.emplace_back("cells", cell);
    }
    declare_states(widths);
  }

  void build(const Shapes& shapes) override {
    Shape shape = shapes[0];
    for (const Layer& cell : cells_) {
      cell.build({shape});
      shape.back() = as_cell(cell).state_widths()[0];
    }
  }

  RecurrentResult run(const Array& sequences, RecurrentOptions options, Pass& pass) override {
    const Arrays initial = options.initial_state;
    if (!initial.empty() && initial.size() != state_widths().size())
      fail("received ", initial.size(), " initial states, expected ", state_widths().size());
    RecurrentResult all{sequences, sequences, {}};
    for (const Layer& layer : cells_) {
      Sequencing& cell = as_cell(layer);
      if (!initial.empty())
        options.initial_state = part(initial, all.state.size(), cell.state_widths().size());
      const RecurrentResult result = cell.run(all.sequence, options, pass);
      all = {result.output, result.sequence, joined(all.state, result.state)};
      // The sequence is now in the order in which it was computed.
      if (std::exchange(options.go_backwards, false) && options.mask)
        options.mask = flip(*options.mask, 1);
    }
    return all;
  }

  [[nodiscard]] Json settings() const override {
    Json::List entries;
    for (const Layer& cell : cells_) entries.push_back(describe_layer(cell));
    return Builtin::settings().with("cells", entries);
  }

 private:
  std::vector<Layer> cells_;
};

class OverCell final : public Sequencing {
 public:
  OverCell(Settings& settings, const Layer& cell)
      : Sequencing(settings), cell_(add_layer("cell", cell)) {
    declare_states(as_cell(cell).state_widths());
  }

  void build(const Shapes& shapes) override { cell_.build({shapes[0]}); }

  RecurrentResult run(const Array& sequences, RecurrentOptions options, Pass& pass) override {
    for (const Layer& layer : pass.training ? all_layers(cell_) : std::vector<Layer>{})
      check_trainable(layer);
    return as_cell(cell_).run(sequences, options, pass);
  }

  [[nodiscard]] Json settings() const override {
    return Builtin::settings().with("cell", describe_layer(cell_));
  }

 private:
  Layer cell_;
};

}  // namespace

Layer make_stack(Settings& settings, const std::vector<Layer>& cells) {
  return make_layer<CellStack>(settings, cells);
}

Layer make_rnn(Settings& settings, const Layer& cell) {
  return make_layer<OverCell>(settings, cell);
}

}  // namespace tindra::nn
