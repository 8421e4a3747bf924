// Measures the pairs for an observation. docs/features.md says what each measure means.
#include "host/cluster/pairs.hpp"

#include <array>
#include <cmath>

namespace dagpool {
namespace {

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
  [[nodiscard]] double capacity_of(StageRow stage) const {
    return cluster_.classes.capacity(cluster_.stages[stage].shape, cluster_.stages.memory[stage]);
  }

  void weigh_classes() {
    std::fill_n(loads_.begin(), cluster_.classes.size(), Load{0, 0, 0, 0, 0, INFINITY});
    for (const JobRow row : env_.active) {
      const Job& job = cluster_.jobs[row];
      for (StageRow stage = job.first_shown; stage <= job.last_reached; ++stage) {
        if (!cluster_.stages.packed[stage].runnable()) continue;
        most_path_ = std::max(most_path_, path_of(stage));
        if (cluster_.stages.remaining(stage) == 0) continue;
        const auto span = static_cast<float>(work_of(stage) / capacity_of(stage));
        cluster_.for_each_fit(stage, [&](ClassId id, double /*factor*/) { loads_[id].queue += span; });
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
      out.fastest = std::min(out.fastest, task * static_cast<float>(factor));
      out.soonest = std::min(out.soonest, offer_.classes[id].wait + task * static_cast<float>(factor));
    });
    out.memory = cluster_.stages.memory[stage] / classes.most_memory();
    out.class_memory = has_memory ? classes[offered.of_class].memory / classes.most_memory() : 1;
    out.class_queue = load.queue;
    out.class_work = load.work;
    out.job_fit = load.of_job;
    out.job_span = job_span_;
    out.unit = std::max(static_cast<float>(mean_task()), 1e-3F);
    out.most_work = most_work_;
    out.most_path = most_path_;
    if (!is_blind_) look_ahead(look_ahead(stage, out.next), out.later);

    load.rivals += 1;
    load.rival_path = std::max(load.rival_path, path_of(stage));
    load.rival_end = std::min(load.rival_end, out.wait + out.task);
  }

  // Measures the child with the heaviest path, on the class that would end it first. Returns it.
  StageRow look_ahead(StageRow parent, PairMeasures::Ahead& out) const {
    if (parent == kNone) return kNone;
    const StageShape shape = cluster_.dags.stages[cluster_.stages[parent].shape];
    StageRow next = kNone;
    for (int32_t link = shape.children; link < shape.parents; ++link) {
      const StageRow child = parent + cluster_.dags.links[link];
      if (next == kNone || path_of(child) > path_of(next)) next = child;
    }
    if (next == kNone) return kNone;
    float soonest = INFINITY;
    cluster_.for_each_fit(next, [&](ClassId id, double factor) {
      const auto task = static_cast<float>(task_of(next) * factor);
      const float backlog = offer_.classes[id].wait + loads_[id].queue;
      if (backlog + task < soonest) out = {task, backlog, loads_[id].work};
      soonest = std::min(soonest, backlog + task);
    });
    return next;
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

void show_pairs(const Cluster& cluster, const Env& env, Observation& observation) {
  PairSurvey(cluster, env, observation).run();
}

}  // namespace dagpool
