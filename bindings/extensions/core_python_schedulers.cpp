// What a scheduler that is written in Python needs from the engine.
#include "bindings/extensions/array_set.hpp"
#include "bindings/extensions/core.hpp"
#include "bindings/extensions/python_network.hpp"
#include "host/batch/rollouts.hpp"

namespace dagpool {
namespace {

using namespace py::literals;

py::dict observe_batch(const ObservationBatch& batch, FeatureScales scales, uint64_t wanted) {
  const ArraySet arrays(kFullyPacked, batch.size(), batch.cluster(), scales, py::none(), wanted);
  batch.write(arrays.pointers);
  return arrays.named();
}

Form packed_form(const ObservationBatch& batch) {
  Dimensions dimensions{};
  dimensions.classes = batch.cluster().num_classes;
  dimensions.signal = batch.cluster().has_signal();
  return form_in(kFullyPacked, dimensions);
}

// The bit of each of its arrays, by name, in the set that `observe` takes.
py::dict array_bits(const ObservationBatch& batch) {
  py::dict bits;
  GraphArrays none;
  for_each_field(none, {}, [&](auto* /*pointer*/, const ObservationField& field) {
    if (!field.is_in(packed_form(batch))) return;
    const uint64_t bit = uint64_t{1} << bits.size();
    bits[field.name] = bit;
  });
  return bits;
}

// With classes, `candidate` counts an observation's pairs, and `cap` bounds the decision's count.
py::dict decisions_of(const ObservationBatch& batch) {
  std::vector<int64_t> stage_idx, num_exec, class_idx, candidate,
      cap;  // NOLINT(*-isolate-declaration)
  std::vector<float> log_prob;
  for (const Frame& frame : batch.frames()) {
    const Observation& seen = *frame.observation;
    const Action action = batch.cluster().actions.to_action(seen, seen.decision);
    stage_idx.push_back(action.stage_idx);
    num_exec.push_back(action.num_exec);
    log_prob.push_back(seen.log_prob);
    if (!seen.has_classes()) continue;
    const bool has_stage = seen.decision.kind == Decision::kAssign;
    class_idx.push_back(action.class_idx);
    candidate.push_back(has_stage ? seen.decision.stage : kNone);
    cap.push_back(has_stage ? cap_of_decision(seen, batch.cluster().dags) : 0);
  }
  py::dict arrays("row"_a = array_of(batch.chosen_rows()), "stage_idx"_a = array_of(stage_idx),
                  "num_exec"_a = array_of(num_exec), "log_prob"_a = array_of(log_prob));
  if (batch.cluster().num_classes == 0) return arrays;
  return py::dict(**arrays, "class_idx"_a = array_of(class_idx),
                  "candidate"_a = array_of(candidate), "cap"_a = array_of(cap));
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
void bind_observation_batch(py::module_& module) {
  py::class_<FeatureScales>(module, "FeatureScales")
      .def(py::init<double, double>(), "tasks"_a, "work"_a);

  py::class_<ObservationBatch>(module, "ObservationBatch")
      .def("observe", &observe_batch, "scales"_a, "wanted"_a = kAllArrays)
      .def("set_column",
           [](ObservationBatch& self, int32_t column, const Array<float>& values) {
             if (values.ndim() != 1) reject("it has ", values.ndim(), " dimensions, not 1");
             self.set_column(column, span_of(values));
           })
      .def("is_of",
           [](const ObservationBatch& self, const Workload& workload) {
             return self.cluster().dags.tails == workload.dags().view().tails;
           })
      .def("observe_graphs",
           [](const ObservationBatch& self) {
             std::vector<py::dict> graphs;
             for (const Frame& frame : self.frames()) {
               graphs.push_back(observe_graph(frame, self.cluster(), kFullyPacked.extras));
             }
             return graphs;
           })
      .def("choose_stages",
           [](ObservationBatch& self, const Array<float>& scores, bool greedy) {
             self.choose_stages(span_of(scores), scores.ndim() > 1 ? scores.shape(1) : 1, greedy);
             return array_of(self.chosen_rows());
           })
      .def("choose_counts",
           [](ObservationBatch& self, const Array<float>& scores, bool greedy) {
             self.choose_counts(span_of(scores), scores.shape(1), greedy);
           })
      .def("set_values", [](ObservationBatch& self,
                            const Array<float>& values) { self.set_values(span_of(values)); })
      .def(
          "set_actions",
          [](ObservationBatch& self, const Array<int64_t>& stage_idx,
             const Array<int64_t>& num_exec, const std::optional<Array<int64_t>>& class_idx) {
            self.set_actions(span_of(stage_idx), span_of(num_exec),
                             class_idx ? span_of(*class_idx) : std::span<const int64_t>());
          },
          "stage_idx"_a, "num_exec"_a, "class_idx"_a = py::none())
      .def_property_readonly(
          "has_classes",
          [](const ObservationBatch& self) { return self.cluster().num_classes > 0; })
      .def_property_readonly("extras",
                             [](const ObservationBatch& self) { return packed_form(self).extras; })
      .def("array_bits", &array_bits)
      .def("decisions", &decisions_of);
}

void bind_python_schedulers(py::module_& module) {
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
