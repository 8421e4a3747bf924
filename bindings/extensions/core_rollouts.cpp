#include "bindings/extensions/core.hpp"
#include "host/batch/rollouts.hpp"

namespace dagpool {

using namespace py::literals;

void bind_rollouts(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(Totals, decisions, observation_bytes, elapsed, reward, job_time, busy_time,
                       jobs_arrived, jobs_completed, stalls, truncations, cost, num_executors,
                       counted_elapsed, counted_job_time, counted_busy_time, counted_cost,
                       signal_cost, counted_signal_cost, counted_slot_time);
  PYBIND11_NUMPY_DTYPE(JobRecord, arrival, completion, dag, importance, deadline, ideal, place,
                       driver_time, waiting_time);
  PYBIND11_NUMPY_DTYPE(EndedJob, env, id, record);
  PYBIND11_NUMPY_DTYPE(PaidSlots, time, slots);
  py::class_<History>(module, "History")
      .def("jobs", [](const History& self) { return array_of(self.jobs); })
      .def("marks", [](const History& self) { return array_of(self.marks); })
      .def("paid", [](const History& self) { return array_of(self.paid); });
  py::enum_<Recording>(module, "Recording")
      .value("NOTHING", Recording::kNothing)
      .value("JOBS", Recording::kJobs)
      .value("EXECUTORS", Recording::kExecutors);
  module.attr("BYTES_PER_STEP") = kBytesPerStep;
  module.def("episode_seed", &episode_seed, "seed"_a, "sequence"_a, "episode"_a);
  module.def("draw", [](uint64_t key, uint64_t index) { return draw(key, index); });
  module.def("training_seed", [](uint64_t seed) { return stream(seed, Use::kTraining); });
  module.def("tuning_seed", [](uint64_t seed) { return stream(seed, Use::kTuning); });
  module.def("validation_seed", [](uint64_t seed) { return stream(seed, Use::kValidation); });

  py::class_<RolloutPlan>(module, "RolloutPlan")
      .def(py::init<int32_t, int32_t, uint64_t, std::optional<Time>, int64_t, Recording>(),
           "num_sequences"_a, "num_rollouts"_a, "seed"_a, "duration"_a = py::none(),
           "first_sequence"_a = 0,
           py::arg_v("recording", Recording::kNothing, "Recording.NOTHING"));
  py::class_<Rollouts>(module, "Rollouts")
      .def(py::init<EnvConfig, RolloutPlan, ThreadPool&, int>(), "config"_a, "plan"_a, "pool"_a,
           "shard_size"_a, py::keep_alive<1, 4>())
      .def("begin", &Rollouts::begin, WithoutGil())
      .def(
          "play",
          [](Rollouts& self, Scheduler& scheduler, int64_t max_steps) {
            self.play(scheduler, nullptr, max_steps);
          },
          "scheduler"_a, "max_steps"_a = Rollouts::kToTheEnd, WithoutGil())
      .def(
          "play_observed",
          [](Rollouts& self, Scheduler& scheduler, int64_t max_steps) {
            self.play_observed(scheduler, nullptr, max_steps);
          },
          WithoutGil())
      .def("save",
           [](const Rollouts& self) {
             StateWriter out;
             self.save(out);
             return array_of(out.words());
           })
      .def("load",
           [](Rollouts& self, const Array<int64_t>& words) {
             StateReader in(span_of(words));
             self.load(in);
           })
      .def("start_timing", &Rollouts::start_timing)
      .def("stop_timing",
           [](Rollouts& self) {
             const PhaseTimes times = self.stop_timing();
             return py::dict("simulation"_a = times.simulation, "observation"_a = times.observation,
                             "transfer"_a = times.transfer, "policy"_a = times.policy);
           })
      .def("jobs", [](const Rollouts& self) { return array_of(self.jobs()); })
      .def("history", &Rollouts::history)
      .def("outcomes", [](const Rollouts& self) { return array_of(self.outcomes()); });
  module.def("play_once", [](const EnvConfig& config, const RolloutPlan& plan, Scheduler& scheduler,
                             ThreadPool& pool) {
    return array_from([&] { return play_once(config, plan, scheduler, pool); });
  });
}

}  // namespace dagpool
