#include "compiler/grouped_heads.h"

#include "compiler/index.h"
#include "ir/attention.h"
#include "ir/builder.h"
#include "ir/graph.h"

namespace tindra::compiler {
namespace {

using namespace ir;

// `x`, of (batch, keys, heads, width), with one head for each run of equal ones; or null.
Value distinct_heads(const Value& x) {
  const Value& spread = x->op == Op::Reshape ? x->inputs[0] : x;
  if (spread->op != Op::Broadcast) return nullptr;
  const Value& source = spread->inputs[0];
  Shape shape = x->shape();
  const int64_t copies = x->size() / source->size(), width = shape[3];
  const View given = coalesce(view_of(*spread)),
             wanted = coalesce({{source->size() / width, copies, width}, {width, 0, 1}});
  if (shape[2] % copies != 0 || given.shape != wanted.shape || given.strides != wanted.strides)
    return nullptr;
  shape[2] /= copies;
  return reshape(source, shape);
}

}  // namespace

Values with_grouped_heads(const Values& results) {
  return rewrite(results, [](const Value&, const Value& node) -> Values {
    if (node->op != Op::Attention) return {};
    Values operands = node->inputs;
    const Value &key = operands[kKey] = distinct_heads(operands[kKey]),
                &value = operands[kValue] = distinct_heads(operands[kValue]);
    if (!key || !value || key->shape()[2] != value->shape()[2]) return {};
    return attention(operands, node->as<AttentionOptions>());
  });
}

}  // namespace tindra::compiler
