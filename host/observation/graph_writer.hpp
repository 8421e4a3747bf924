// Expands a packed observation into the arrays of fields.hpp. The same source runs on a host thread
// (arrays.cpp) and on a warp of a GPU (cuda/graph_arrays.cu). Each is a Team, which provides:
//
//   for_each(count, body)              calls body(index) for each index below count
//   fill(values, count, value)
//   for_each_job(observation, count, dags, body)
//                                      calls body(position, before) for the first `count` jobs, and
//                                      returns their JobsSize; `before` is that of the earlier
//                                      ones, and body returns the job's own
//   write_prefix(mask, size, num_true) for one member alone, from within a body
//
// When one of the first three returns, the whole team sees what it wrote.
#pragma once

#include <cmath>

#include "host/observation/arrays.hpp"
#include "host/observation/features.hpp"

namespace dagpool {

inline constexpr FeatureFactors kDecimaFactors = factors_of({});

// A frame, and where its part of the arrays begins.
struct PlacedFrame {
  const Observation* observation;
  GraphSize at;
};

// Of one job or several, within one frame.
struct JobsSize {
  int32_t stages = 0;
  int32_t rows = 0;
  int32_t edges = 0;

  [[nodiscard]] DAGPOOL_SHARED JobsSize plus(const JobsSize& other) const {
    return {stages + other.stages, rows + other.rows, edges + other.edges};
  }
  DAGPOOL_SHARED static JobsSize of(const PackedStage* stages, DagShape dag, DagView dags) {
    JobsSize size{dag.num_stages, 0, 0};
    for (int32_t index = 0; index < dag.num_stages; ++index) {
      if (stages[index].finished()) continue;
      const StageShape shape = dags.stages[dag.first_stage + index];
      ++size.rows;
      size.edges += shape.parents - shape.children;
    }
    return size;
  }
};

template <class Team>
class GraphWriter {
 public:
  // `scratch` has room for a number for each of the frame's stages.
  DAGPOOL_KERNEL GraphWriter(const PlacedFrame& frame, const ClusterView& cluster, int32_t* scratch)
      : frame_(frame), observation_(*frame.observation), cluster_(cluster), scratch_(scratch) {}

  // As write_packed.
  DAGPOOL_KERNEL void packed(const GraphArrays& arrays, int64_t total_edges) const {
    const GraphSize& at = frame_.at;
    write_jobs(observation_.num_jobs, arrays, total_edges, at);
    Team::for_each(1, [&](int32_t /*index*/) {
      const bool has_source = observation_.source_job < observation_.num_jobs;
      write_clock(arrays, at.envs);
      arrays.committable[at.envs] = observation_.committable;
      arrays.source_job[at.envs] = has_source ? at.jobs + observation_.source_job : kNone;
      arrays.env_ptr[at.envs + 1] = at.jobs + observation_.num_jobs;
    });
  }

  // As write_padded.
  DAGPOOL_KERNEL void padded(const GraphArrays& arrays, const Padding& padding,
                             const ActionSpace& actions) const {
    const GraphArrays own =
        blank_entries(arrays, padding.dimensions(cluster_.num_executors, cluster_.num_classes,
                                                 actions, arrays.extended()));
    const int32_t num_jobs = jobs_that_fit(padding);
    const int32_t num_rows = write_jobs(num_jobs, own, padding.max_edges, {}).rows;
    Team::fill(own.job_ptr + num_jobs + 1, padding.max_jobs - num_jobs, int64_t{num_rows});

    actions.write_mask<Team>(observation_, own.stage_mask, own.class_mask, num_rows,
                             own.action_mask);
    Team::for_each(1, [&](int32_t /*index*/) {
      const int32_t source = observation_.source_job;
      write_clock(own, 0);
      *own.committable = observation_.committable;
      *own.source_job = source < num_jobs ? source : kNone;
    });
  }

 private:
  DAGPOOL_KERNEL JobsSize write_jobs(int32_t count, const GraphArrays& out, int64_t total_edges,
                                     const GraphSize& at) const {
    const Backlog backlog = out.extended() && out.x != nullptr ? weigh_backlog() : Backlog{};
    const auto write_job = [&](int32_t position, JobsSize before) {
      const DagShape dag = observation_.jobs()[position].dag(cluster_.dags);
      const PackedStage* stages = observation_.stages() + before.stages;
      int32_t* row_of = scratch_ + before.stages;
      const int64_t first_row = at.rows + before.rows;

      const int32_t rows = write_rows(position, dag, stages, out, first_row, row_of);
      if (out.extended()) write_extended(position, dag, stages, backlog, out, first_row);
      int32_t edges = 0;
      if (out.edge_index != nullptr) {
        int64_t* parents = out.edge_index + at.edges + before.edges;
        for_each_edge(stages, dag, cluster_.dags, [&](int32_t parent, int32_t child) {
          parents[edges] = first_row + row_of[parent];
          parents[total_edges + edges++] = first_row + row_of[child];
        });
      }
      if (observation_.has_classes()) write_needs(before, dag.num_stages, out, first_row);
      out.job_ptr[at.jobs + position + 1] = first_row + rows;
      write_facts(position, dag, out, at.jobs + position);
      return JobsSize{dag.num_stages, rows, edges};
    };
    const JobsSize size = Team::for_each_job(observation_, count, cluster_.dags, write_job);
    if (observation_.has_classes()) write_classes(count, out, at);
    if (observation_.has_signal()) write_signal(out, at.envs);
    return size;
  }

  DAGPOOL_KERNEL void write_signal(const GraphArrays& out, int64_t env) const {
    const SignalFacts& signal = observation_.signal();
    Team::for_each(kForecastHours, [&](int32_t hour) {
      if (out.signal_forecast != nullptr) {
        out.signal_forecast[env * kForecastHours + hour] = signal.forecast[hour];
      }
      if (hour > 0) return;
      out.signal[env] = signal.value;
      out.signal_change[env] = signal.until_change;
      out.signal_scale[env] = signal.scale;
      out.signal_weight[env] = signal.weight;
      out.signal_hour[env] = signal.hour;
      out.signal_hour_left[env] = signal.hour_left;
      out.wait_left[env] = signal.wait_left;
      out.engaged[env] = signal.engaged;
    });
  }

  // Of one job's rows, with no pair on offer as yet. It leaves their rows within the frame in the
  // scratch, because an array that nobody wants cannot be read back.
  DAGPOOL_KERNEL void write_needs(JobsSize before, int32_t num_slots, const GraphArrays& out,
                                  int64_t row) const {
    const int32_t classes = observation_.num_classes;
    for (int32_t slot = before.stages; slot < before.stages + num_slots; ++slot) {
      if (observation_.stages()[slot].finished()) continue;
      scratch_[slot] += before.rows;
      const float* needs = observation_.needs(slot);
      for (ClassId id = 0; out.class_mask != nullptr && id < classes; ++id) {
        out.class_mask[row * classes + id] = false;
      }
      for (ClassId id = 0; out.class_factor != nullptr && id < classes; ++id) {
        out.class_factor[row * classes + id] = needs[id];
      }
      out.stage_memory[row] = needs[classes];
      out.stage_wait[row++] = 0;
    }
  }

  // It follows the rows of the first `num_jobs` jobs.
  DAGPOOL_KERNEL void write_classes(int32_t num_jobs, const GraphArrays& out,
                                    const GraphSize& at) const {
    const int32_t classes = observation_.num_classes;
    Team::for_each(observation_.num_schedulable, [&](int32_t index) {
      const Pair* pair = observation_.pairs() + index;
      if (pair->job >= num_jobs) return;
      const int64_t row = at.rows + scratch_[pair->slot];
      if (out.class_mask != nullptr) out.class_mask[row * classes + pair->of_class] = true;
      // The pairs of a stage that is not runnable all wait alike, so its first one writes that.
      const bool is_first = index == 0 || pair[-1].slot != pair->slot;
      if (is_first && !observation_.stages()[pair->slot].runnable())
        out.stage_wait[row] = pair->measures.wait;
    });
    Team::for_each(classes, [&](ClassId id) {
      const ClassFacts facts = observation_.class_facts()[id];
      const auto write = [&](auto* array, auto value) {
        if (array != nullptr) array[at.envs * classes + id] = value;
      };
      write(out.class_size, facts.size);
      write(out.class_committable, facts.committable);
      write(out.class_wait, facts.wait);
      write(out.class_queue, facts.queue);
      write(out.class_work, facts.work);
    });
  }

  // Returns how many, and notes each stage's row within the job. Which stages are finished cannot
  // be predicted, so each is written and then overwritten by the next; only the last must not be.
  DAGPOOL_KERNEL int32_t write_rows(int32_t position, DagShape dag, const PackedStage* stages,
                                    const GraphArrays& out, int64_t first_row,
                                    int32_t* row_of) const {
    constexpr FeatureFactors kFactors = kDecimaFactors;  // a host constant has no address on a GPU
    RowWriter<Features::Decima> writer(Features(observation_, position, kFactors));
    int32_t end = dag.num_stages;
    while (end > 0 && stages[end - 1].finished()) --end;

    float* x =
        out.extended() || out.x == nullptr ? nullptr : out.x + first_row * Features::Decima::kWidth;
    bool* mask = out.stage_mask + first_row;
    int32_t row = 0;
    for (int32_t index = 0; index < end; ++index) {
      const PackedStage stage = stages[index];
      if (x != nullptr) {
        writer.write(Features::Stage::of(stage), x + ptrdiff_t{row} * Features::Decima::kWidth);
      }
      mask[row] = stage.schedulable();
      row_of[index] = row;
      row += stage.finished() ? 0 : 1;
    }
    for (int32_t index = 0; out.stage_estimate != nullptr && index < end; ++index) {
      out.stage_estimate[first_row + row_of[index]] =
          cluster_.work.initial_estimates[dag.first_stage + index] *
          observation_.estimate_factor(position);
    }
    return row;
  }

  DAGPOOL_KERNEL void write_clock(const GraphArrays& out, int64_t env) const {
    if (!out.extended()) return;
    out.time[env] = observation_.cluster_facts().now;
    out.num_executors[env] = observation_.num_executors;
  }

  [[nodiscard]] DAGPOOL_KERNEL float work_left(int32_t position, DagShape dag,
                                               const PackedStage* stages) const {
    return static_cast<float>(unlaunched_work(stages, dag, cluster_.work) *
                              observation_.estimate_factor(position));
  }

  // Every member of the team works this out for itself.
  [[nodiscard]] DAGPOOL_KERNEL Backlog weigh_backlog() const {
    Backlog backlog{0, INFINITY};
    const PackedStage* stage = observation_.stages();
    for (int32_t position = 0; position < observation_.num_jobs; ++position) {
      const DagShape dag = observation_.jobs()[position].dag(cluster_.dags);
      const float work = work_left(position, dag, stage);
      backlog.total += work;
      for (const PackedStage* end = stage + dag.num_stages; stage < end; ++stage) {
        if (stage->schedulable()) backlog.least = lesser(backlog.least, work);
      }
    }
    // No stage is schedulable at an episode's end.
    return {backlog.total, observation_.num_schedulable > 0 ? backlog.least : 0};
  }

  DAGPOOL_KERNEL void write_extended(int32_t position, DagShape dag, const PackedStage* stages,
                                     Backlog backlog, const GraphArrays& out, int64_t row) const {
    const WorkView& work = cluster_.work;
    const double factor = observation_.estimate_factor(position);
    Features features(observation_, position, out.factors, backlog);
    features.job.work = out.x == nullptr ? 0 : work_left(position, dag, stages);
    features.job.total_work = static_cast<float>(work.total_work[dag.dag] * factor);
    RowWriter<Features::Extended> writer(features);
    for (int32_t index = 0; index < dag.num_stages; ++index) {
      const PackedStage stage = stages[index];
      if (stage.finished()) continue;
      const int32_t shape = dag.first_stage + index;
      if (out.x != nullptr) {
        const double task = work.initial_estimates[shape] * factor;
        const double path = stage.remaining() * task + work.work_below[shape] * factor;
        writer.write(Features::Stage::of(stage, static_cast<float>(task), static_cast<float>(path)),
                     out.x + row * Features::Extended::kWidth);
      }
      out.stage_remaining[row] = stage.remaining();
      out.stage_latest[row] = stage.latest;
      out.stage_height[row++] = cluster_.dags.stages[shape].height;
    }
  }

  DAGPOOL_KERNEL void write_facts(int32_t position, DagShape dag, const GraphArrays& out,
                                  int64_t job) const {
    const int32_t executors = cluster_.num_executors;
    out.supply[job] = observation_.jobs()[position].supply;
    if (out.exec_mask != nullptr) {
      Team::write_prefix(out.exec_mask + job * executors, executors, observation_.cap(position));
    }
    if (out.job_id == nullptr) return;
    const JobFacts& facts = observation_.facts()[position];
    out.job_id[job] = facts.id;
    out.job_template[job] = dag.dag;
    out.job_arrival[job] = facts.arrival;
    out.job_work[job] = cluster_.work.total_work[dag.dag] * facts.estimate_factor;
    if (!out.extended()) return;
    out.job_age[job] = observation_.cluster_facts().now - facts.arrival;
    out.job_importance[job] = facts.importance;
    out.job_deadline[job] = lesser(facts.deadline, int64_t{kLarge});
  }

  [[nodiscard]] DAGPOOL_KERNEL int32_t jobs_that_fit(const Padding& padding) const {
    if (padding.holds(observation_.num_jobs, observation_.num_stages)) return observation_.num_jobs;
    JobsSize size;
    for (int32_t job = 0; job < observation_.num_jobs; ++job) {
      const DagShape dag = observation_.jobs()[job].dag(cluster_.dags);
      size = size.plus(JobsSize::of(observation_.stages() + size.stages, dag, cluster_.dags));
      if (!padding.holds(job + 1, size.rows)) return job;
    }
    return observation_.num_jobs;
  }

  // The frame's own entry of each padded array, filled with what pads it.
  [[nodiscard]] DAGPOOL_KERNEL GraphArrays blank_entries(GraphArrays arrays,
                                                         const Dimensions& dimensions) const {
    for_each_field(arrays, dimensions, [&]<class T>(T*& array, const ObservationField& field) {
      if (array == nullptr || (field.forms & Form::kPadded) == 0) return;
      array += frame_.at.envs * field.size();
      Team::fill(array, field.size(), static_cast<T>(field.padding));
    });
    return arrays;
  }

  const PlacedFrame& frame_;
  const Observation& observation_;
  const ClusterView& cluster_;
  int32_t* scratch_;
};

}  // namespace dagpool
