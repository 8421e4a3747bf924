// What a scheduler that is written in Python needs from the engine.
#include "bindings/extensions/array_set.hpp"
#include "bindings/extensions/core.hpp"
#include "bindings/extensions/python_network.hpp"
#include "host/batch/rollouts.hpp"

namespace dagpool {
namespace {

using namespace py::literals;

template <class Read>
auto for_each_observation(const ObservationBatch& batch, const Read& read) {
  std::vector<std::invoke_result_t<Read, const Observation&>> values;
  for (const Frame& frame : batch.frames()) values.push_back(read(*frame.observation));
  return array_of(values);
}

constexpr uint64_t kAllArrays = UINT64_MAX;

// Calls row(pointer, field, its bit in a set of arrays) for each packed array with the extended
// features.
template <class Row>
void for_each_array(GraphArrays& arrays, const Dimensions& dimensions, const Row& row) {
  uint64_t bit = 1;
  for_each_field(arrays, dimensions, [&](auto*& pointer, const ObservationField& field) {
    if (field.is_in(false, true, true)) row(pointer, field, std::exchange(bit, bit << 1));
  });
}

// Making an array takes longer than filling it, so those that are not wanted go to a scratch, and
// the three that are slow to fill are skipped.
py::dict observe(const ObservationBatch& batch, FeatureScales scales, uint64_t wanted) {
  const GraphSize size = batch.size();
  thread_local std::vector<int64_t> scratch;
  scratch.resize(std::max<size_t>(scratch.size(), size.envs + size.rows + 1));
  GraphArrays arrays{.factors = factors_of(scales)};
  py::dict named;
  for_each_array(
      arrays, {size.envs, size.jobs, size.rows, size.edges, batch.cluster().num_executors, 0, true},
      [&]<class T>(T*& pointer, const ObservationField& field, uint64_t bit) {
        if ((wanted & bit) != 0) {
          py::array_t<T> array(shape_of(field));
          pointer = array.mutable_data();
          named[field.name] = std::move(array);
        } else if (field.shape.columns == ObservationField::kVector) {
          pointer = reinterpret_cast<T*>(scratch.data());
        }
      });
  batch.write(arrays);
  return named;
}

py::dict decisions_of(const ObservationBatch& batch) {
  using Seen = const Observation&;
  return py::dict("row"_a = array_of(batch.chosen_rows()),
                  "stage_idx"_a = for_each_observation(
                      batch, [](Seen at) -> int64_t { return at.action.stage_idx; }),
                  "num_exec"_a = for_each_observation(
                      batch, [](Seen at) -> int64_t { return at.action.num_exec; }),
                  "log_prob"_a = for_each_observation(batch, [](Seen at) { return at.log_prob; }));
}

// Plays rollouts that have begun, and calls take(observations, rewards, elapsed) for each in turn.
void play_and_record(Rollouts& rollouts, Scheduler& scheduler, ThreadPool& pool,
                     size_t memory_budget, const py::function& take) {
  HostStore store(pool.size(), memory_budget);
  Experience experience;
  {
    const py::gil_scoped_release release;
    for (RolloutShard& shard : rollouts.shards()) shard.show_facts();
    rollouts.play(scheduler, &store);
    rollouts.gather(experience);
  }
  for (int rollout = 0; rollout < experience.total_rollouts(); ++rollout) {
    std::vector<const Observation*> observations;
    std::vector<double> rewards;
    std::vector<Time> elapsed;
    for (int64_t k = experience.first_step[rollout]; k < experience.first_step[rollout + 1]; ++k) {
      observations.push_back(experience.steps[k].observation);
      rewards.push_back(experience.steps[k].reward);
      elapsed.push_back(experience.steps[k].elapsed);
    }
    ObservationBatch batch(rollouts.cluster(), observations);
    take(&batch, array_of(rewards), array_of(elapsed));
  }
}

}  // namespace

// An ObservationBatch holds only during the call that it is given to.
void bind_python_schedulers(py::module_& module) {
  py::class_<ObservationBatch>(module, "ObservationBatch")
      .def("observe", &observe, "scales"_a, "wanted"_a = kAllArrays)
      .def("set_column",
           [](ObservationBatch& self, int32_t column, const Array<float>& values) {
             if (values.ndim() != 1) reject("it has ", values.ndim(), " dimensions, not 1");
             self.set_column(column, span_of(values));
           })
      .def("is_of",
           [](const ObservationBatch& self, const Workload& workload) {
             return self.cluster().dags.tails == workload.dags().view().tails;
           })
      .def("observe_graph",
           [](const ObservationBatch& self, size_t index) {
             require_range(index, size_t{0}, self.frames().size() - 1, "the observation");
             return graph_of(*self.frames()[index].observation, self.cluster());
           })
      .def("progress",
           [](const ObservationBatch& self, size_t index) {
             require_range(index, size_t{0}, self.frames().size() - 1, "the observation");
             return progress_of(*self.frames()[index].observation);
           })
      .def_property_readonly(
          "hides_later_stages",
          [](const ObservationBatch& self) { return self.cluster().work.first_unknown == 0; })
      .def("choose_stages",
           [](ObservationBatch& self, const Array<float>& scores, bool greedy) {
             return array_of(self.choose_stages(span_of(scores), greedy));
           })
      .def("choose_counts",
           [](ObservationBatch& self, const Array<float>& scores, bool greedy) {
             self.choose_counts(span_of(scores), scores.shape(1), greedy);
           })
      .def("set_values", [](ObservationBatch& self,
                            const Array<float>& values) { self.set_values(span_of(values)); })
      .def("set_actions",
           [](ObservationBatch& self, const Array<int64_t>& stage_idx,
              const Array<int64_t>& num_exec) {
             self.set_actions(span_of(stage_idx), span_of(num_exec));
           })
      .def("decisions", &decisions_of);

  const py::dict bits;
  GraphArrays none;
  for_each_array(none, {}, [&](auto* /*pointer*/, const ObservationField& field, uint64_t bit) {
    bits[field.name] = bit;
  });
  module.attr("BATCH_ARRAYS") = bits;

  py::enum_<Algorithm>(module, "Algorithm")
      .value("PPO", Algorithm::kPpo)
      .value("VPG", Algorithm::kVpg)
      .value("imitation", Algorithm::kImitation);
  py::class_<LossSpec>(module, "LossSpec")
      .def_readonly("algorithm", &LossSpec::algorithm)
      .def_readonly("clip_range", &LossSpec::clip_range)
      .def_readonly("entropy_coeff", &LossSpec::entropy_coeff);
  module.def("python_network", [](py::object policy) -> std::unique_ptr<Network> {
    return std::make_unique<PythonNetwork>(std::move(policy));
  });
  module.def("play_and_record", &play_and_record);
}

}  // namespace dagpool
