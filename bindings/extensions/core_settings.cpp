#include "bindings/extensions/core.hpp"
#include "bindings/extensions/settings.hpp"
#include "host/learning/settings.hpp"
#include "host/simulator/config.hpp"

namespace dagpool {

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

  module.attr("ENV_SETTINGS") = rows_of<EnvConfig>();
  module.attr("ALGORITHM_SETTINGS") = rows_of<AlgorithmSettings>();
  module.attr("OPTIMIZER_SETTINGS") = rows_of<OptimizerSettings>();

  py::class_<EnvConfig>(module, "EnvConfig")
      .def(py::init([](std::shared_ptr<Workload> workload, const py::object& settings) {
        auto config = settings_from<EnvConfig>(settings);
        config.workload = std::move(workload);
        validate(config);
        return config;
      }))
      .def_property_readonly("arrival_rate", &arrival_rate);
}

}  // namespace dagpool
