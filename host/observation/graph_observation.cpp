#include "host/observation/graph_observation.hpp"

#include <algorithm>
#include <cfloat>
#include <cstring>
#include <utility>

#include "host/support/errors.hpp"

namespace dagpool {
namespace {

void check_jobs(const GraphObservation& graph) {
  const auto num_jobs = std::ssize(graph.exec_supplies);
  if (std::ssize(graph.dag_ptr) != num_jobs + 1) {
    reject("dag_ptr must have one entry more than exec_supplies");
  }
  if (graph.dag_ptr.front() != 0 || graph.dag_ptr.back() != graph.num_rows()) {
    reject("dag_ptr must run from 0 to the number of rows, ", graph.num_rows());
  }
  for (int64_t job = 0; job < num_jobs; ++job) {
    if (graph.dag_ptr[job] >= graph.dag_ptr[job + 1]) reject("dag_ptr must rise at index ", job);
    require_range(graph.exec_supplies[job], 0, INT32_MAX, "exec_supplies[", job, "]");
  }
  require_range(graph.num_rows(), 0, limits::kStagesInObservation, "the number of rows");
  require_range(graph.num_committable_execs, 0, limits::kExecutors, "num_committable_execs");
  require_range(graph.source_job_idx, 0, num_jobs, "source_job_idx");
}

// Each row's parents, as indices within its job.
std::vector<std::vector<int32_t>> parents_by_row(const GraphObservation& graph) {
  const auto first_row_of_job = [&](int64_t row) {
    return *(std::upper_bound(graph.dag_ptr.begin(), graph.dag_ptr.end(), row) - 1);
  };
  std::vector<std::vector<int32_t>> parents(graph.num_rows());
  for (size_t edge = 0; edge < graph.edge_links.size() / 2; ++edge) {
    const int64_t parent = graph.edge_links[2 * edge];
    const int64_t child = graph.edge_links[2 * edge + 1];
    for (const int64_t row : {parent, child}) {
      require_range(row, 0, graph.num_rows() - 1, "a row in edge_links[", edge, "]");
    }
    const int64_t first = first_row_of_job(parent);
    if (first != first_row_of_job(child)) reject("edge_links[", edge, "] joins two jobs");
    parents[child].push_back(static_cast<int32_t>(parent - first));
  }
  return parents;
}

}  // namespace

RepackedObservation::RepackedObservation(const GraphObservation& graph, int32_t num_executors,
                                         Detail detail) {
  check_jobs(graph);
  const auto parents = parents_by_row(graph);
  const auto num_jobs = static_cast<int32_t>(graph.exec_supplies.size());
  const auto num_rows = static_cast<int32_t>(graph.num_rows());

  bytes_.resize(Observation::bytes_for(num_jobs, num_rows, detail));
  Observation& packed = observation();
  packed.num_executors = num_executors;
  packed.detail = detail;
  packed.num_jobs = num_jobs;
  packed.num_stages = num_rows;
  packed.committable = graph.num_committable_execs;
  packed.source_job = graph.source_job_idx;

  for (int32_t job = 0; job < num_jobs; ++job) {
    const TemplateId dag =
        dags_.add({parents.begin() + graph.dag_ptr[job], parents.begin() + graph.dag_ptr[job + 1]},
                  concat("job ", job, " of the observation"));
    packed.jobs()[job] = {dags_.dags()[dag].first_stage,
                          static_cast<int32_t>(graph.exec_supplies[job])};
  }
  for (int32_t row = 0; row < num_rows; ++row) {
    const float* node = &graph.nodes[size_t{kNodeColumns} * row];
    require_range(node[0], 0.0, static_cast<double>(limits::kTasksInStage), "nodes[", row, ", 0]");
    require_range(node[1], 0.0F, FLT_MAX, "nodes[", row, ", 1]");
    auto bits = static_cast<uint32_t>(node[0]);
    if (parents[row].empty()) bits |= PackedStage::kRunnable;
    if (node[2] != 0) {
      bits |= PackedStage::kSchedulable;
      ++packed.num_schedulable;
    }
    packed.stages()[row] = {bits, node[1]};
  }
}

void RepackedObservation::set_work(std::vector<double> stage_estimate,
                                   std::vector<double> job_work) {
  const Observation& packed = observation();
  if (std::ssize(stage_estimate) != packed.num_stages || std::ssize(job_work) != packed.num_jobs) {
    reject("stage_estimate must have an entry for each row, and job_work for each job");
  }
  for (const auto* values : {&stage_estimate, &job_work}) {
    for (const double value : *values) require_range(value, 0, 1e30, "an estimate of work");
  }
  stage_estimate_ = std::move(stage_estimate);
  job_work_ = std::move(job_work);
  const auto work_of = [&](int32_t stage) {
    return packed.stages()[stage].remaining() * stage_estimate_[stage];
  };
  work_below_ = dags_.heaviest_paths_below(work_of);
  work_after_ = dags_.sums_after(work_of);
}

void RepackedObservation::set_classes(const GraphClasses& given) {
  const size_t classes = given.class_size.size();
  const size_t rows = observation().num_stages;
  const size_t pairs = std::ranges::count(given.class_mask, true);
  require_range(classes, size_t{1}, size_t{limits::kClasses}, "the length of class_size");
  const auto all_are = [](size_t size, const auto&... arrays) {
    return ((arrays.size() == size) && ...);
  };
  if (!all_are(rows * classes, given.class_mask, given.class_factor) ||
      !all_are(classes, given.class_committable, given.class_wait, given.class_queue,
               given.class_work) ||
      !all_are(rows, given.stage_memory) || !all_are(pairs * kPairMeasures, given.pair_measures)) {
    reject("the arrays class_..., stage_memory and pair_measures do not agree in their shapes");
  }
  observation().num_classes = static_cast<uint8_t>(classes);
  observation().num_schedulable = static_cast<int32_t>(pairs);
  bytes_.resize(observation().bytes());
  list_pairs(given);

  const Observation& packed = observation();
  if (!packed.has_facts()) return;
  for (int32_t id = 0, first = 0; std::cmp_less(id, packed.num_classes); ++id) {
    require_range(given.class_size[id], 1, packed.num_executors - first, "class_size[", id, "]");
    require_range(given.class_committable[id], 0, given.class_size[id], "class_committable[", id,
                  "]");
    const auto size = static_cast<int32_t>(given.class_size[id]);
    packed.class_facts()[id] = {std::exchange(first, first + size),
                                size,
                                static_cast<int32_t>(given.class_committable[id]),
                                given.class_wait[id],
                                given.class_queue[id],
                                given.class_work[id]};
  }
  for (int32_t row = 0; row < packed.num_stages; ++row) {
    *std::copy_n(&given.class_factor[row * classes], classes, packed.needs(row)) =
        given.stage_memory[row];
  }
}

void RepackedObservation::list_pairs(const GraphClasses& given) {
  for (const float value : given.pair_measures)
    require_range(value, 0, FLT_MAX, "a value of pair_measures");
  const Observation& packed = observation();
  const float* measures = given.pair_measures.data();
  Pair* pair = packed.pairs();
  for (int32_t row = 0, stage_idx = 0; row < packed.num_stages; ++row) {
    const Pair* first = pair;
    for (ClassId id = 0; std::cmp_less(id, packed.num_classes); ++id) {
      if (!given.class_mask[size_t{packed.num_classes} * row + id]) continue;
      *pair = {dags_.tails()[row].dag, row, stage_idx, id, {}};
      std::memcpy(static_cast<void*>(&pair->measures),
                  std::exchange(measures, measures + kPairMeasures), sizeof(PairMeasures));
      require_range((pair++)->measures.cap, 1.0, static_cast<double>(packed.committable),
                    "the cap in pair_measures");
    }
    if (packed.stages()[row].schedulable() != (pair > first)) {
      reject("class_mask and nodes disagree on whether row ", row, " is schedulable");
    }
    stage_idx += pair > first ? 1 : 0;
  }
  const auto can_start = [](const Pair& own) { return own.measures.wait == 0; };
  if (std::none_of(packed.pairs(), pair, can_start))
    reject("all pairs in pair_measures have a wait");
}

WorkView RepackedObservation::work() const {
  return {stage_estimate_.data(), job_work_.data(), dags_.leaves_first().data(), work_below_.data(),
          work_after_.data()};
}

}  // namespace dagpool
