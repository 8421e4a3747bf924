#include <tuple>

#include "bindings/core.hpp"
#include "host/graph_observation.hpp"
#include "host/simulator/simulator.hpp"
#include "host/workload/synthetic.hpp"

namespace dagpool {
namespace {

using py::literals::operator""_a;

// A batch of one.
class Environment {
 public:
  explicit Environment(const EnvConfig& config) : simulator_(config, 1) {}

  void reset(uint64_t seed, std::optional<Time> time_limit,
             const std::optional<std::vector<std::pair<Time, TemplateId>>>& arrivals) {
    EpisodeSpec episode{seed, time_limit};
    if (arrivals) {
      episode.arrivals.emplace();
      for (const auto& [time, dag] : *arrivals) episode.arrivals->push_back({time, dag});
    }
    simulator_.reset(0, std::move(episode));
  }

  std::tuple<double, Time, bool, bool, bool> step(int32_t stage_idx, int32_t num_exec) {
    const Transition transition = simulator_.step(0, {stage_idx, num_exec});
    const bool stalled = transition.status == Status::kStalled;
    return {transition.reward, simulator_.now(0), transition.status == Status::kTerminated,
            transition.status == Status::kTruncated || stalled, stalled};
  }

  py::tuple observe() {
    packed_.resize(simulator_.observation_bytes(0));
    unpack(*simulator_.observe(0, packed_.data()), simulator_.config().workload->dags().view(),
           graph_);
    return py::make_tuple(array_of(graph_.nodes, GraphObservation::kNodeColumns),
                          array_of(graph_.edge_links, 2), array_of(graph_.dag_ptr),
                          array_of(graph_.exec_supplies), graph_.num_committable_execs,
                          graph_.source_job_idx);
  }

  [[nodiscard]] double job_time() const { return simulator_.job_time(0); }

 private:
  Simulator simulator_;
  std::vector<std::byte> packed_;
  GraphObservation graph_;
};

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
      .def_property_readonly("template_names", &Workload::template_names)
      .def_property_readonly(
          "num_stages", [](const Workload& workload) { return workload.dags().stages().size(); });
  module.def("synthetic_workload", [] { return std::make_shared<Workload>(synthetic_workload()); });
}

}  // namespace

void bind_environment(py::module_& module) {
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

  py::class_<Environment>(module, "Environment")
      .def(py::init<EnvConfig>())
      .def("reset", &Environment::reset, "seed"_a, "time_limit"_a, "arrivals"_a)
      .def("step", &Environment::step, "stage_idx"_a, "num_exec"_a)
      .def("observe", &Environment::observe)
      .def_property_readonly("job_time", &Environment::job_time);
}

}  // namespace dagpool
