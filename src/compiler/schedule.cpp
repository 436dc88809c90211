#include "compiler/schedule.h"

#include <algorithm>
#include <set>

#include "compiler/in_place/buffers.h"
#include "core/interrupts.h"
#include "core/vectors.h"
#include "ir/builder.h"

namespace tindra::compiler {
namespace {

using backend::kNone;

constexpr int kMostMergedWeight = 320;

// The groups that become one task.
struct Cluster {
  std::vector<int> groups;
  int stage = 0;
  int weight = 0;
  int big = kNone;  // The one group that is a big operation.
};

// A group goes in the first stage that has its inputs. It joins the producers that it reads
// element for element in their own stage, and anything else that it reads must come a stage
// earlier, so merging can never make a cycle.
class Scheduler {
 public:
  Scheduler(Groups groups, const Updates& updates, int most_buffers)
      : in_(std::move(groups)),
        most_buffers_(most_buffers),
        guarded_(updates.guarded),
        writers_(in_.bytes.size()),
        readers_(in_.bytes.size()),
        is_followed_(in_.groups.size()) {}

  Plan run() {
    for (int group = 0; group < std::ssize(in_.groups); ++group) place(group);
    Plan plan{.bytes = in_.bytes, .first_temporary = in_.first_temporary};
    delay_updates();
    std::vector<std::pair<int, backend::Task>> tasks = settle_updates();
    for (const Cluster& cluster : clusters_) {
      if (!cluster.groups.empty()) tasks.emplace_back(cluster.stage, make_task(cluster));
    }
    for (auto& [stage, task] : tasks) {
      if (stage >= std::ssize(plan.stages)) plan.stages.resize(stage + 1);
      plan.stages[stage].push_back(std::move(task));
    }
    std::erase_if(plan.stages, [](const backend::Stage& stage) { return stage.empty(); });
    // What reads a store that may be held back is as doubtful as what a check leads to.
    plan.checks_indices =
        !checkers_.empty() || std::ranges::any_of(in_.groups, [](const Group& group) {
          return group.scatters_into != kNone && group.root.guarded;
        });
    move_to_homes(plan, in_.homes);
    return plan;
  }

 private:
  [[nodiscard]] bool can_follow_in_place(const Group& producer) const {
    const backend::Task& task = producer.task;
    if (task.node) return task.implementation && task.implementation->takes_epilogue;
    return !producer.root.destination;
  }

  void place(int number) {
    check_for_interrupt();
    const Group& group = in_.groups[number];
    Cluster cluster{{number}, 0, group.weight + 1, group.task.node ? number : kNone};
    std::set<int> producers;
    for (const int earlier : group.follows) {
      cluster.stage = std::max(cluster.stage, stage_of(earlier) + 1);
      is_followed_[earlier] = true;
    }
    for (const auto& [buffer, aligned] : group.reads) {
      readers_[buffer].push_back({number, aligned});
      if (const int home = home_of(buffer); home != buffer && home < in_.first_result)
        readers_[home].push_back({number, aligned});
      for (const int writer : writers_[buffer]) {
        const bool fuses = aligned && can_follow_in_place(in_.groups[writer]);
        cluster.stage = std::max(cluster.stage, stage_of(writer) + !fuses);
        producers.insert(cluster_of_[writer]);
      }
    }
    std::erase_if(producers, [&](int other) { return clusters_[other].stage != cluster.stage; });
    int weight = cluster.weight;
    int big_operations = 0;
    for (const int other : producers) {
      weight += clusters_[other].weight;
      big_operations += clusters_[other].big != kNone;
    }
    if (!producers.empty() && (weight > kMostMergedWeight || big_operations > 1 ||
                               count_buffers(number, producers) + 4 > most_buffers_)) {
      ++cluster.stage;
    } else {
      cluster.weight = weight;
      for (const int other : producers) {
        cluster.big = std::max(cluster.big, clusters_[other].big);
        extend(cluster.groups, std::exchange(clusters_[other].groups, {}));
      }
      std::ranges::sort(cluster.groups);
    }
    cluster_of_.push_back(kNone);
    for (const int member : cluster.groups) cluster_of_[member] = number;
    clusters_.push_back(std::move(cluster));

    for (const int buffer : written_buffers(group)) writers_[buffer].push_back(number);
    if (group.checks_indices) checkers_.push_back(number);
  }

  // At most, of a task of that group and those clusters. A kernel may add a few of its own.
  [[nodiscard]] int count_buffers(int group, const std::set<int>& clusters) const {
    std::set<int> buffers;
    const auto add = [&](const Group& each) {
      for (const auto& read : each.reads) buffers.insert(read.buffer);
      buffers.insert(each.root.buffer);
    };
    add(in_.groups[group]);
    for (const int cluster : clusters)
      for (const int member : clusters_[cluster].groups) add(in_.groups[member]);
    return static_cast<int>(buffers.size());
  }

  [[nodiscard]] int home_of(int buffer) const {
    return in_.homes.empty() ? buffer : in_.homes[buffer];
  }

  [[nodiscard]] int stage_of(int group) const { return clusters_[cluster_of_[group]].stage; }

  [[nodiscard]] bool is_read_elsewhere(int group) const {
    return std::ranges::any_of(written_buffers(in_.groups[group]), [&](int buffer) {
      return std::ranges::any_of(readers_[buffer], [&](const Reader& reader) {
        return cluster_of_[reader.group] != cluster_of_[group];
      });
    });
  }

  // Latest first, so that an update need not look at them all.
  void sort_checkers() {
    std::ranges::sort(checkers_, std::greater(), [&](int group) { return stage_of(group); });
  }

  // The first stage in which `group` may overwrite its parameter: after the old value's readers,
  // and after the checks that guard it. Its own task counts only if it would race with itself.
  [[nodiscard]] int first_safe_stage(int group, bool count_own_task = true) const {
    int stage = 0;
    const auto after = [&](int other, bool harmless_in_own_task) {
      if (cluster_of_[other] == cluster_of_[group] && (harmless_in_own_task || !count_own_task))
        return;
      stage = std::max(stage, stage_of(other) + 1);
    };
    for (const Reader& reader : readers_[in_.groups[group].updates])
      after(reader.group, reader.aligned);
    for (std::size_t i = 0; guarded_ && i < checkers_.size(); ++i) {
      after(checkers_[i], false);
      if (cluster_of_[checkers_[i]] != cluster_of_[group]) break;
    }
    return stage;
  }

  // A task that nothing waits for, such as an optimizer's, can move to where its updates are safe.
  // One move may unsettle another, and two tasks may each read what the other updates.
  void delay_updates() {
    for (int round = 0; round < 2; ++round) {
      sort_checkers();
      for (Cluster& cluster : clusters_) {
        if (std::ranges::any_of(cluster.groups, [&](int group) {
              return is_followed_[group] || is_read_elsewhere(group);
            }))
          continue;
        for (const int group : cluster.groups) {
          if (in_.groups[group].updates == kNone) continue;
          cluster.stage = std::max(cluster.stage, first_safe_stage(group, false));
        }
      }
    }
  }

  // Safe updates write their parameter directly. Returns the later copies that the others need.
  std::vector<std::pair<int, backend::Task>> settle_updates() {
    sort_checkers();
    std::vector<std::pair<int, backend::Task>> copies;
    for (int number = 0; number < std::ssize(in_.groups); ++number) {
      Group& group = in_.groups[number];
      if (group.updates == kNone) continue;
      const int safe = first_safe_stage(number);
      if (safe <= stage_of(number)) {
        group.root.buffer = group.updates;
        group.root.guarded = guarded_;
        continue;
      }
      const Root copy{.value = ir::parameter(group.root.value->type),
                      .buffer = group.updates,
                      .guarded = guarded_};
      const auto source_of = [&](const ir::Node&) { return group.root.buffer; };
      copies.emplace_back(safe, backend::Task{.loop = lower({copy}, source_of)});
    }
    return copies;
  }

  [[nodiscard]] backend::Task make_task(const Cluster& cluster) const {
    backend::Task task = cluster.big == kNone ? backend::Task{} : in_.groups[cluster.big].task;
    std::set<int> local;  // Buffers whose values the task has at hand.
    std::vector<Root> roots;
    for (const int number : cluster.groups) {
      const Group& group = in_.groups[number];
      if (!group.root.destination && group.root.buffer >= in_.first_result)
        local.insert(group.root.buffer);
      const bool only_used_here = group.root.buffer >= in_.first_temporary &&
                                  group.updates == kNone && group.scatters_into == kNone &&
                                  !is_read_elsewhere(number);
      if (only_used_here) continue;
      roots.push_back(number == cluster.big ? Root{task.node, group.root.buffer} : group.root);
    }
    const auto source_of = [&](const ir::Node& node) {
      if (&node == task.node.get()) return kAccumulator;
      const auto found = in_.stored.find(&node);
      return found == in_.stored.end() || local.contains(found->second) ? kNone : found->second;
    };
    if (!task.node) {
      task.loop = lower(roots, source_of);
      return task;
    }
    if (const ir::Value& operand = in_.groups[cluster.big].root.value)
      task.loop = lower({Root{operand}}, source_of);
    if (can_follow_in_place(in_.groups[cluster.big])) {
      task.epilogue = lower(roots, source_of);
      task.results = {kNone};
    }
    return task;
  }

  struct Reader {
    int group;
    bool aligned;
  };

  Groups in_;
  int most_buffers_;
  bool guarded_;
  std::vector<std::vector<int>> writers_;
  std::vector<std::vector<Reader>> readers_;
  std::vector<bool> is_followed_;
  std::vector<int> checkers_;
  std::vector<Cluster> clusters_;  // Each has the number of its last group.
  std::vector<int> cluster_of_;
};

}  // namespace

Plan schedule(Groups groups, const Updates& updates, const backend::DeviceProperties& properties) {
  return Scheduler(std::move(groups), updates, properties.most_kernel_buffers).run();
}

}  // namespace tindra::compiler
