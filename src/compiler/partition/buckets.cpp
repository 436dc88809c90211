#include "compiler/partition/buckets.h"

#include <algorithm>
#include <climits>
#include <map>

#include "core/text.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/graph.h"
#include "ir/ranks.h"

namespace tindra::compiler {
namespace {

using namespace ir;

// Large enough to use a link's bandwidth, and small enough to start early in the backward pass.
constexpr int64_t kBucketBytes = 4 << 20;

// A type that every library can add. Sums of integers wrap alike in any width and sign.
DType wire_type(DType dtype) {
  if (is_floating(dtype)) return working_type(dtype);
  return itemsize(dtype) == 8 ? DType::Int64 : DType::Int32;
}

struct Bucket {
  Values sums;
  Values vectors;
  int64_t bytes = 0;
  Value started;
};

// A sum that another depends on is urgent, as a batch's mean is: it waits only until that other is
// due. The rest, such as gradients, leave as their buckets fill, and are awaited at the end.
class Bucketer {
 public:
  Bucketed run(const Values& results, bool shares_fault) {
    const Values order = topological_order(results);
    Values sums = order;
    std::erase_if(sums, [](const Value& node) { return node->op != Op::AllReduce; });
    std::ranges::stable_sort(sums, {}, [](const Value& sum) {
      const auto& order = sum->as<CollectiveOrder>();
      return std::pair(order.depth, order.number);
    });
    NodeMap<int> position, latest_needed;
    for (const Value& sum : sums) position.emplace(sum.get(), position.size() + 1);
    for (const Value& node : order) {
      int latest = 0;
      for (const Value& input : node->inputs)
        latest = std::max({latest, latest_needed[input.get()], position[input.get()]});
      latest_needed[node.get()] = latest;
    }
    NodeMap<bool> is_urgent;
    for (auto node = order.rbegin(); node != order.rend(); ++node) {
      for (const Value& input : (*node)->inputs)
        is_urgent[input.get()] |= is_urgent[node->get()] || (*node)->op == Op::AllReduce;
    }

    int first_unsettled = INT_MAX;
    for (const Value& sum : sums) {
      if (latest_needed[sum.get()] >= first_unsettled) {
        settle(urgent_, false);
        first_unsettled = INT_MAX;
      }
      const bool urgent = is_urgent[sum.get()];
      if (urgent) first_unsettled = std::min(first_unsettled, position[sum.get()]);
      add(sum, urgent ? urgent_ : others_);
    }
    settle(others_, shares_fault);
    return {rebuilt(results), token_, std::move(schedule_)};
  }

 private:
  struct Line {
    std::map<DType, Bucket> filling;
    std::vector<Bucket> started;
  };

  // Every sum that they depend on has been awaited.
  Values rebuilt(const Values& values) {
    const auto is_done = [&](const Node& node) { return done_.contains(&node); };
    const auto of = [&](const Values& old) {
      Values all;
      for (const Value& value : old) all.push_back(done_.at(value.get()));
      return all;
    };
    for (const Value& node : topological_order(values, is_done)) {
      if (is_done(*node)) continue;
      const Values inputs = of(node->inputs);
      done_[node.get()] = inputs == node->inputs ? node : with_inputs(*node, inputs);
    }
    return of(values);
  }

  void add(const Value& sum, Line& line) {
    if (sum->size() > INT_MAX - kBucketBytes) {
      fail<UnsupportedError>("the ranks would have to exchange a ", sum->type,
                             ", expected at most ", INT_MAX - kBucketBytes, " elements");
    }
    const DType wire = wire_type(sum->dtype());
    Bucket& bucket = line.filling[wire];
    bucket.sums.push_back(sum);
    bucket.vectors.push_back(reshape(cast(rebuilt(sum->inputs)[0], wire), {sum->size()}));
    bucket.bytes += bucket.vectors.back()->type.bytes();
    if (bucket.bytes >= kBucketBytes) start(bucket, line);
  }

  void start(Bucket& bucket, Line& line) {
    if (bucket.sums.empty()) return;
    for (const Value& sum : bucket.sums)
      schedule_ += cat(sum->type, sum->as<CollectiveOrder>().purpose, ' ');
    schedule_ += "start ";
    const Values started = start_sum(concat(bucket.vectors, 0), token_);
    bucket.started = started[0];
    token_ = started[1];
    line.started.push_back(std::exchange(bucket, {}));
  }

  void settle(Line& line, bool shares_fault) {
    for (auto& [wire, bucket] : line.filling) start(bucket, line);
    for (const Bucket& bucket : line.started) {
      const bool shares = shares_fault && &bucket == &line.started.back();
      schedule_ += cat("await ", bucket.bytes, shares ? " and the fault " : " ");
      const Values awaited = await_sum(bucket.started, token_, shares);
      token_ = awaited[1];
      int64_t offset = 0;
      for (const Value& sum : bucket.sums) {
        const Value own = slice_axis(awaited[0], 0, offset, sum->size());
        done_[sum.get()] = cast(reshape(own, sum->shape()), sum->dtype());
        offset += sum->size();
      }
    }
    line.started.clear();
  }

  Line urgent_, others_;
  NodeMap<Value> done_;
  Value token_ = constant(DType::Int32, 0);
  std::string schedule_;
};

}  // namespace

Bucketed bucket_sums(const Values& results, bool shares_fault) {
  return Bucketer().run(results, shares_fault);
}

}  // namespace tindra::compiler
