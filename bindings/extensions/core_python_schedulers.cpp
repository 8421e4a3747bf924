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
      .def("observe",
           [](const ObservationBatch& self, FeatureScales scales, const py::function& allocate) {
             const ArraySet arrays(self, scales, allocate);
             self.write(arrays.pointers);
             return arrays.named;
           })
      .def("observe_graph",
           [](const ObservationBatch& self, size_t index) {
             require_range(index, size_t{0}, self.frames().size() - 1, "the observation");
             return graph_of(*self.frames()[index].observation, self.cluster());
           })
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
