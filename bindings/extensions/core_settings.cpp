#include "bindings/extensions/core.hpp"
#include "bindings/extensions/settings.hpp"
#include "host/cluster/config.hpp"
#include "host/learning/settings.hpp"
#include "host/observation/fields.hpp"
#include "host/workload/signal.hpp"

namespace dagpool {
namespace {

// Threads without the GIL copy, call and destroy the result.
CostFunction cost_function_of(py::function function) {
  const std::shared_ptr<py::function> shared(new py::function(std::move(function)),
                                             [](const py::function* own) {
                                               const py::gil_scoped_acquire gil;
                                               delete own;  // NOLINT(*-owning-memory)
                                             });
  return [shared](std::span<const JobRecord> jobs, Time end) {
    const py::gil_scoped_acquire gil;
    return (*shared)(array_of(jobs), end).cast<double>();
  };
}

}  // namespace

void bind_settings(py::module_& module) {
  module.attr("MAX_EXECUTORS") = limits::kExecutors;
  module.attr("MAX_SLOTS_SHARING_CORES") = limits::kSlotsSharingCores;
  module.attr("MAX_CLASSES") = limits::kClasses;
  module.attr("MAX_STAGES_IN_JOB") = limits::kStagesInJob;
  module.attr("MAX_TASKS_IN_STAGE") = limits::kTasksInStage;
  module.attr("MAX_JOBS") = limits::kJobsInEpisode;
  module.attr("MAX_DURATION") = limits::kDuration;
  module.attr("MAX_TIME") = limits::kTime;
  module.attr("MAX_SIGNAL_HOURS") = limits::kSignalHours;
  module.attr("MAX_SIGNAL_VALUE") = limits::kSignalValue;
  module.attr("WAIT") = kWait;
  module.attr("NEVER") = kNever;
  module.attr("NO_DEADLINE") = kLarge;
  module.attr("MAX_ROWS") = limits::kStagesInObservation;
  module.attr("MAX_ENVIRONMENTS") = limits::kEnvironments;
  module.attr("MAX_THREADS") = limits::kThreads;

  module.attr("ENV_SETTINGS") = rows_of<EnvConfig>();
  module.attr("ALGORITHM_SETTINGS") = rows_of<AlgorithmSettings>();
  module.attr("OPTIMIZER_SETTINGS") = rows_of<OptimizerSettings>();

  py::class_<Signal, std::shared_ptr<Signal>>(module, "Signal")
      .def(py::init([](const Array<Time>& times, const Array<double>& values, Time end) {
        return std::make_shared<Signal>(vector_of(times), vector_of(values), end);
      }))
      .def_property_readonly("fingerprint", &Signal::fingerprint);
  py::class_<EnvConfig>(module, "EnvConfig")
      .def(py::init([](std::shared_ptr<Workload> workload, const py::object& settings,
                       std::optional<py::function> cost,
                       const std::optional<std::shared_ptr<Signal>>& signal,
                       std::optional<Time> signal_start) {
        auto config = settings_from<EnvConfig>(settings);
        if (cost) config.cost_function = cost_function_of(std::move(*cost));
        config.workload = std::move(workload);
        config.signal = signal.value_or(nullptr);
        config.signal_start = signal_start;
        validate(config);
        return config;
      }))
      .def_property_readonly("shown_workload",
                             [](const EnvConfig& self) {
                               return std::const_pointer_cast<Workload>(shown_workload(self));
                             })
      .def_property_readonly("arrival_rate", &arrival_rate);
}

}  // namespace dagpool
