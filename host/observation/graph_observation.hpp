// Packs an observation that comes from outside the engine, as rows of unfinished stages and the
// edges between them.
#pragma once

#include <span>
#include <vector>

#include "host/observation/fields.hpp"
#include "host/observation/scheduler.hpp"

namespace dagpool {

struct GraphObservation {
  std::vector<float> nodes;         // [rows, kNodeColumns]
  std::vector<int64_t> edge_links;  // [edges, 2]: parent row, child row
  std::vector<int64_t> dag_ptr;     // [jobs + 1]
  std::vector<int64_t> exec_supplies;
  int32_t num_committable_execs = 0;
  int32_t source_job_idx = 0;

  [[nodiscard]] int64_t num_rows() const { return std::ssize(nodes) / kNodeColumns; }
};

// What an observation with classes adds: the arrays of these names.
struct GraphClasses {
  std::span<const bool> class_mask;
  std::span<const float> class_factor;
  std::span<const float> stage_memory;
  std::span<const int64_t> class_size;
  std::span<const int64_t> class_committable;
  std::span<const float> class_wait;
  std::span<const float> class_queue;
  std::span<const float> class_work;
  std::span<const float> pair_measures;
};

// A graph from outside the engine, checked and packed. Each job is given a template of its own.
class RepackedObservation {
 public:
  // The caller fills in any facts.
  RepackedObservation(const GraphObservation& graph, int32_t num_executors,
                      Detail detail = Detail::kPlain);

  Observation& observation() { return *reinterpret_cast<Observation*>(bytes_.data()); }
  [[nodiscard]] const DagTable& dags() const { return dags_; }

  // The ms of a task of each row, and of all of each job's.
  void set_work(std::vector<double> stage_estimate, std::vector<double> job_work);
  // It is empty until then.
  [[nodiscard]] WorkView work() const;

  // It moves the observation.
  void set_classes(const GraphClasses& given);

 private:
  void list_pairs(const GraphClasses& given);

  DagTable dags_;
  std::vector<std::byte> bytes_;
  std::vector<double> stage_estimate_;
  std::vector<double> job_work_;
  std::vector<double> work_below_;
  std::vector<double> work_after_;
};

}  // namespace dagpool
