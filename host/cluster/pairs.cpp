// Measures the pairs for an observation. docs/features.md says what each measure means.
#include "host/cluster/pairs.hpp"

#include <array>
#include <cmath>
#include <cstring>

namespace dagpool {
namespace {

constexpr int kLongestRoute = 20;  // stages

class PairSurvey {
 public:
  // NOLINTNEXTLINE(*-member-init): only the classes that there are get an entry.
  PairSurvey(const Cluster& cluster, const Env& env, Observation& observation)
      : cluster_(cluster),
        env_(env),
        offer_(cluster.offers[env.index]),
        observation_(observation),
        pairs_(observation.pairs(), offer_.pairs.size()),
        work_(cluster.config.workload->work(cluster.config.hide_estimates)),
        is_blind_(cluster.config.knowledge == Knowledge::kDriver) {}

  void run() {
    if (pairs_.size() * sizeof(Pair) % 8 != 0)
      std::memset(static_cast<void*>(pairs_.data() + pairs_.size()), 0, 4);  // the padding
    place_pairs();
    weigh_classes();
    for (size_t at = 0; at < pairs_.size(); ++at) {
      if (at == 0 || pairs_[at].job != pairs_[at - 1].job) weigh_job(offer_.pairs[at].stage);
      measure(offer_.pairs[at], pairs_[at]);
    }
    for (Pair& pair : pairs_) {
      const Load& load = loads_[pair.of_class];
      pair.measures.rivals = load.rivals;
      pair.measures.rival_path = load.rival_path;
      pair.measures.rival_end = load.rival_end;
    }
    if (observation_.has_facts()) show_classes();
  }

 private:
  // Of one class.
  struct Load {
    float queue;
    float work;
    float inbound;
    float inbound_path;
    float of_job;  // the ms in the present job's tasks that fit it
    float rivals;
    float rival_path;
    float rival_end;
  };

  // Finds each pair's stage among the observation's, by counting the schedulable ones.
  void place_pairs() {
    const DagView dags = shown_workload(cluster_.config)->dags().view();
    size_t next = 0;
    int32_t passed = 0;
    int32_t kept = 0;
    for (int32_t job = 0, first = 0; job < observation_.num_jobs; ++job) {
      const int32_t end = first + observation_.jobs()[job].dag(dags).num_stages;
      for (int32_t slot = std::exchange(first, end); slot < end; ++slot) {
        PackedStage& stage = observation_.stages()[slot];
        if (stage.schedulable()) {
          const size_t before = next;
          for (; next < pairs_.size() && offer_.pairs[next].stage_idx == passed; ++next) {
            pairs_[next] = {job, slot, kept, offer_.pairs[next].of_class, {}};
          }
          ++passed;
          kept += next > before ? 1 : 0;
          stage.bits -= next > before ? 0 : PackedStage::kSchedulable;
        }
        if (stage.ends_reach()) break;
      }
    }
    observation_.num_schedulable = static_cast<int32_t>(pairs_.size());
  }

  // A driver without history knows only of the submitted stages, and has one estimate for all.
  [[nodiscard]] double task_of(StageRow stage) const {
    return is_blind_ ? mean_task() : cluster_.estimate(stage);
  }
  [[nodiscard]] double mean_task() const {
    return cluster_.config.workload->unknown()->initial_estimate(0);
  }
  [[nodiscard]] double work_of(StageRow stage) const {
    const PackedStage packed = cluster_.stages.packed[stage];
    return is_blind_ && !packed.schedulable() ? 0 : packed.remaining() * task_of(stage);
  }
  [[nodiscard]] float path_of(StageRow stage) const {
    const Stage& own = cluster_.stages[stage];
    const double factor = is_blind_ ? 0 : cluster_.jobs.facts[own.job].estimate_factor;
    return static_cast<float>(work_of(stage) + work_.work_below[own.shape] * factor);
  }
  // How long its work would keep all the executors busy that it fits.
  [[nodiscard]] float span_of(StageRow stage) const {
    const int32_t shape = cluster_.stages[stage].shape;
    return static_cast<float>(work_of(stage) /
                              cluster_.classes.capacity(shape, cluster_.stages.memory[stage]));
  }
  [[nodiscard]] StageRow next_of(StageRow stage) const {
    const int32_t link = cluster_.heaviest_child[cluster_.stages[stage].shape];
    return is_blind_ || link == 0 ? kNone : stage + link;
  }

  void weigh_classes() {
    std::fill_n(loads_.begin(), cluster_.classes.size(), Load{0, 0, 0, 0, 0, 0, 0, INFINITY});
    for (const JobRow row : env_.active) {
      const Job& job = cluster_.jobs[row];
      for (StageRow stage = job.first_shown; stage <= job.last_reached; ++stage) {
        if (!cluster_.stages.packed[stage].runnable()) continue;
        most_path_ = std::max(most_path_, path_of(stage));
        if (cluster_.stages.remaining(stage) > 0) {
          const float span = span_of(stage);
          cluster_.for_each_fit(stage,
                                [&](ClassId id, double /*factor*/) { loads_[id].queue += span; });
        } else if (const StageRow next = next_of(stage); next != kNone) {
          const float span = span_of(next);
          cluster_.for_each_fit(next, [&](ClassId id, double /*factor*/) {
            loads_[id].inbound += span;
            loads_[id].inbound_path = std::max(loads_[id].inbound_path, path_of(next));
          });
        }
      }
    }
    for (ClassId id = 0; id < cluster_.classes.size(); ++id) {
      const int64_t later = is_blind_ ? 0 : offer_.classes[id].later_work;
      loads_[id].work = loads_[id].queue + static_cast<float>(later) / 1000;
      most_work_ = std::max(most_work_, loads_[id].work);
    }
  }

  // Of the job that the stage belongs to.
  void weigh_job(StageRow of_stage) {
    const Job& job = cluster_.jobs[cluster_.stages[of_stage].job];
    for (ClassId id = 0; id < cluster_.classes.size(); ++id) loads_[id].of_job = 0;
    job_span_ = 0;
    for (StageRow stage = job.first_shown; stage < job.pool; ++stage) {
      const auto work = static_cast<float>(work_of(stage));
      float capacity = 0;
      cluster_.for_each_fit(stage, [&](ClassId id, double factor) {
        loads_[id].of_job += work;
        capacity += static_cast<float>(cluster_.classes[id].size) / static_cast<float>(factor);
      });
      job_span_ += work / capacity;
    }
  }

  void measure(const OfferedPair& offered, Pair& pair) {
    const Classes& classes = cluster_.classes;
    const StageRow stage = offered.stage;
    const auto task = static_cast<float>(task_of(stage));
    const bool has_memory = std::isfinite(classes.most_memory());
    Load& load = loads_[offered.of_class];
    PairMeasures& out = pair.measures;
    out.cap = static_cast<float>(std::min(offered.cap, observation_.cap(pair.job)));
    out.factor = offered.factor;
    out.task = task * offered.factor;
    out.wait = offered.wait;
    out.fastest = out.soonest = INFINITY;
    cluster_.for_each_fit(stage, [&](ClassId id, double factor) {
      out.executors += static_cast<float>(classes[id].size);
      out.smaller_classes += classes[id].memory < classes[offered.of_class].memory ? 1 : 0;
      out.fastest = std::min(out.fastest, task * static_cast<float>(factor));
      out.soonest =
          std::min(out.soonest, offer_.classes[id].wait + task * static_cast<float>(factor));
    });
    out.memory = cluster_.stages.memory[stage] / classes.most_memory();
    out.class_memory = has_memory ? classes[offered.of_class].memory / classes.most_memory() : 1;
    out.class_queue = load.queue;
    out.class_work = load.work;
    out.class_inbound = load.inbound;
    out.inbound_path = load.inbound_path;
    out.job_fit = load.of_job;
    out.job_span = job_span_;
    out.unit = std::max(static_cast<float>(mean_task()), 1e-3F);
    out.most_work = most_work_;
    out.most_path = most_path_;
    out.draw = static_cast<float>(classes[offered.of_class].draw / classes.mean_draw());
    follow_route(stage, out);

    load.rivals += 1;
    load.rival_path = std::max(load.rival_path, path_of(stage));
    load.rival_end = std::min(load.rival_end, out.wait + out.task);
  }

  // Follows the heaviest path from the stage, as if nothing on it had to wait.
  void follow_route(StageRow stage, PairMeasures& out) const {
    const auto fading = [&](float time, float units) {
      const float ratio = time / (units * out.unit);
      return 1 / (1 + ratio * ratio);
    };
    PairMeasures::Route& route = out.route;
    float head = out.wait + out.task;
    for (int step = 0; step < kLongestRoute && (stage = next_of(stage)) != kNone; ++step) {
      const PairMeasures::Ahead own = on_soonest_class(stage);
      if (step < 2) (step == 0 ? out.next : out.later) = own;
      const float share = own.class_work / (most_work_ + 1);
      const float scarcity = fading(most_work_ - own.class_work, 2);
      const float urgency = scarcity * fading(head, 4);
      route.queues += std::max(own.backlog - head, 0.0F);
      route.load += share * share * out.unit;
      route.scarce_work += scarcity * own.task;
      route.scarce_soon += urgency * own.task;
      route.starved_soon +=
          urgency * fading(std::max(own.backlog + own.inbound - head, 0.0F), 2) * out.unit;
      route.scarce_tail = std::max(route.scarce_tail, scarcity * (path_of(stage) - own.task));
      head += own.task;
    }
  }

  [[nodiscard]] PairMeasures::Ahead on_soonest_class(StageRow stage) const {
    PairMeasures::Ahead best{.backlog = INFINITY};
    cluster_.for_each_fit(stage, [&](ClassId id, double factor) {
      const auto task = static_cast<float>(task_of(stage) * factor);
      const Load& load = loads_[id];
      const float backlog = offer_.classes[id].wait + load.queue;
      if (backlog + task < best.backlog + best.task)
        best = {task, backlog, load.inbound, load.work};
    });
    return best;
  }

  void show_classes() {
    for (ClassId id = 0; id < cluster_.classes.size(); ++id) {
      const Classes::Entry& entry = cluster_.classes[id];
      const ClassState& state = offer_.classes[id];
      observation_.class_facts()[id] = {entry.first, entry.size,       state.committable,
                                        state.wait,  loads_[id].queue, loads_[id].work};
    }
  }

  const Cluster& cluster_;
  const Env& env_;
  const Offer& offer_;
  Observation& observation_;
  std::span<Pair> pairs_;
  WorkView work_;
  bool is_blind_;
  std::array<Load, limits::kClasses> loads_;
  float most_work_ = 0;
  float most_path_ = 0;
  float job_span_ = 0;
};

}  // namespace

std::vector<int32_t> heaviest_children(const EnvConfig& config) {
  const Workload& workload = *config.workload;
  const DagView dags = workload.dags().view();
  const WorkView work = workload.work(config.hide_estimates);
  const auto path_of = [&](int32_t stage) {
    return workload.num_tasks(stage) * work.initial_estimates[stage] + work.work_below[stage];
  };
  std::vector<int32_t> links(workload.dags().stages().size());
  for (int32_t stage = 0; stage < std::ssize(links); ++stage) {
    const std::span children(dags.links + dags.stages[stage].children,
                             dags.links + dags.stages[stage].parents);
    if (children.empty()) continue;
    links[stage] =
        std::ranges::max(children, {}, [&](int32_t link) { return path_of(stage + link); });
  }
  return links;
}

void show_pairs(const Cluster& cluster, const Env& env, Observation& observation) {
  PairSurvey(cluster, env, observation).run();
}

}  // namespace dagpool
