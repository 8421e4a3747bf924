#include "bindings/core.hpp"
#include "host/simulator/config.hpp"

namespace dagpool {

using namespace py::literals;

void bind_settings(py::module_& module) {
  module.attr("MAX_EXECUTORS") = limits::kExecutors;
  module.attr("MAX_STAGES_IN_JOB") = limits::kStagesInJob;
  module.attr("MAX_TASKS_IN_STAGE") = limits::kTasksInStage;
  module.attr("MAX_JOBS") = limits::kJobsInEpisode;
  module.attr("MAX_DURATION") = limits::kDuration;
  module.attr("MAX_TIME") = limits::kTime;
  module.attr("NEVER") = kNever;
  module.attr("MAX_ROWS") = limits::kStagesInObservation;
  module.attr("MAX_ENVIRONMENTS") = limits::kEnvironments;
  module.attr("MAX_THREADS") = limits::kThreads;

  py::class_<EnvConfig>(module, "EnvConfig")
      .def(py::init<std::shared_ptr<Workload>, int32_t, Duration, Duration, double, double,
                    std::optional<int32_t>, int32_t, std::optional<double>, bool>(),
           "workload"_a, "num_executors"_a, "moving_delay"_a, "warmup_delay"_a, "beta"_a,
           "job_arrival_rate"_a, "job_arrival_cap"_a, "num_initial_jobs"_a, "mean_time_limit"_a,
           "recorded_arrivals"_a = false);
}

}  // namespace dagpool
