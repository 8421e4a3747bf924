#include <numeric>

#include "bindings/core.hpp"
#include "host/simulator/config.hpp"
#include "host/workload/synthetic.hpp"

namespace dagpool {
namespace {

using namespace py::literals;

void bind_workload(py::module_& module) {
  using Durations = std::vector<Duration>;
  py::class_<Measurement>(module, "Measurement")
      .def(py::init<Durations, Durations, Durations>(), "fresh"_a, "first"_a, "rest"_a);
  py::class_<StageSpec>(module, "StageSpec")
      .def(py::init<std::vector<int32_t>, int32_t, std::map<int32_t, Measurement>>(), "parents"_a,
           "num_tasks"_a, "levels"_a);
  py::class_<TemplateSpec>(module, "TemplateSpec")
      .def(py::init<std::string, std::vector<StageSpec>>(), "name"_a, "stages"_a);

  py::class_<Workload, std::shared_ptr<Workload>>(module, "Workload")
      .def(py::init<std::string, std::vector<int32_t>, std::vector<TemplateSpec>>(), "name"_a,
           "ladder"_a, "templates"_a)
      .def_property_readonly("name", &Workload::name)
      .def_property_readonly("mean_work",
                             [](const Workload& workload) {
                               const double* work = workload.work().total_work;
                               return std::accumulate(work, work + workload.num_templates(), 0.0) /
                                      workload.num_templates();
                             })
      .def_property_readonly("num_templates", &Workload::num_templates)
      .def_property_readonly("fingerprint", &Workload::fingerprint)
      .def_property_readonly("template_names", &Workload::template_names)
      .def_property_readonly(
          "num_stages", [](const Workload& workload) { return workload.dags().stages().size(); });
  module.def("synthetic_workload", [] { return std::make_shared<Workload>(synthetic_workload()); });
}

}  // namespace

void bind_settings(py::module_& module) {
  module.attr("MAX_EXECUTORS") = limits::kExecutors;
  module.attr("MAX_STAGES_IN_JOB") = limits::kStagesInJob;
  module.attr("MAX_JOBS") = limits::kJobsInEpisode;
  module.attr("MAX_DURATION") = limits::kDuration;
  module.attr("MAX_TIME") = limits::kTime;
  module.attr("NEVER") = kNever;
  module.attr("MAX_ROWS") = limits::kStagesInObservation;
  module.attr("MAX_ENVIRONMENTS") = limits::kEnvironments;
  module.attr("MAX_THREADS") = limits::kThreads;
  bind_workload(module);

  py::class_<EnvConfig>(module, "EnvConfig")
      .def(py::init<std::shared_ptr<Workload>, int32_t, Duration, Duration, double, double,
                    std::optional<int32_t>, int32_t, std::optional<double>>(),
           "workload"_a, "num_executors"_a, "moving_delay"_a, "warmup_delay"_a, "beta"_a,
           "job_arrival_rate"_a, "job_arrival_cap"_a, "num_initial_jobs"_a, "mean_time_limit"_a);
}

}  // namespace dagpool
