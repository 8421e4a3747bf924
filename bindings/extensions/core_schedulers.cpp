#include <tuple>

#include "bindings/extensions/core.hpp"
#include "host/batch/search.hpp"
#include "host/cluster/rule_set.hpp"
#include "host/heuristics/wrappers.hpp"
#include "host/network/network.hpp"
#include "host/observation/fields.hpp"
#include "host/observation/graph_observation.hpp"
#include "host/support/errors.hpp"
#include "host/support/thread_pool.hpp"
#include "host/workload/workload.hpp"

namespace dagpool {
namespace {

using namespace py::literals;

// An observation that came from Python, ready for a scheduler.
class GivenObservation {
 public:
  GivenObservation(const Array<float>& nodes, const Array<int64_t>& edge_links,
                   const Array<int64_t>& dag_ptr, const Array<int64_t>& exec_supplies,
                   int32_t committable, int32_t source_job, int32_t num_executors, bool has_facts,
                   bool follows_spark, bool has_signal)
      : packed_({matrix_of(nodes, kNodeColumns, "nodes"), matrix_of(edge_links, 2, "edge_links"),
                 vector_of(dag_ptr), vector_of(exec_supplies), committable, source_job},
                num_executors,
                has_signal  ? Detail::kSignal
                : has_facts ? Detail::kFacts
                            : Detail::kPlain),
        has_facts_(has_facts),
        cluster_{packed_.dags().view(),
                 num_executors,
                 {},
                 actions_of(follows_spark ? Rules::kSpark : Rules::kDecima, has_signal)} {
    const Observation& observation = packed_.observation();
    if (observation.num_schedulable == 0) {
      reject("no stage is schedulable in this observation: its episode has ended");
    }
    require_range(committable, 1, num_executors, "num_committable_execs, given num_executors,");
    const PackedStage* stage = observation.stages();
    for (int32_t job = 0; job < observation.num_jobs; ++job) {
      const PackedStage* end = stage + observation.jobs()[job].dag(cluster_.dags).num_stages;
      const bool schedulable = std::any_of(stage, end, std::mem_fn(&PackedStage::schedulable));
      if (schedulable && observation.cap(job) == 0) {
        reject("job ", job, " is schedulable though its supply is num_executors (", num_executors,
               ") or more: was the scheduler loaded for a smaller cluster?");
      }
      stage = end;
    }
  }

  // What an environment with job_info adds.
  void set_work(const Array<double>& stage_estimate, const Array<double>& job_work) {
    packed_.set_work(vector_of(stage_estimate), vector_of(job_work));
    cluster_.work = packed_.work();
  }

  // What the extended features add. The estimates above already have their noise.
  void set_facts(Time now, const Array<int64_t>& id, const Array<Time>& arrival,
                 const Array<double>& importance, const Array<Time>& deadline) {
    Observation& observation = packed_.observation();
    for (const py::ssize_t size : {id.size(), arrival.size(), importance.size(), deadline.size()}) {
      if (size != observation.num_jobs)
        reject("the arrays job_... must have an entry for each job");
    }
    require_range(now, 0, kLarge, "time");
    observation.cluster_facts() = {now};
    for (int32_t job = 0; job < observation.num_jobs; ++job) {
      require_range(arrival.at(job), 0, now, "job_arrival[", job, "]");
      require_range(deadline.at(job), 0, kNever, "job_deadline[", job, "]");
      require_range(importance.at(job), 0, kMostImportance, "job_importance[", job, "]");
      observation.facts()[job] = {arrival.at(job),
                                  deadline.at(job) >= kLarge ? kNever : deadline.at(job),
                                  importance.at(job), 1, static_cast<int32_t>(id.at(job))};
    }
  }

  // What they add to a graph alone.
  void set_progress(const Array<int64_t>& running, const Array<int64_t>& ended) {
    Observation& observation = packed_.observation();
    if (running.size() != observation.num_stages || ended.size() != observation.num_stages) {
      reject("stage_running and stage_ended must have an entry for each row");
    }
    for (int32_t row = 0; row < observation.num_stages; ++row) {
      require_range(running.at(row), 0, limits::kExecutors, "stage_running[", row, "]");
      require_range(ended.at(row), 0, limits::kTasksInStage, "stage_ended[", row, "]");
      observation.stage_facts()[row] = {static_cast<int32_t>(running.at(row)),
                                        static_cast<int32_t>(ended.at(row))};
    }
  }
  void hide_later_stages() { cluster_.work.first_unknown = 0; }

  // What a signal adds. `numbers` are those of SignalFacts, in its order.
  void set_signal(const std::array<float, 8>& numbers, const Array<float>& forecast) {
    if (forecast.size() != kForecastHours)
      reject("signal_forecast must have ", kForecastHours, " hours");
    const auto [value, scale, weight, change, wait_left, engaged, hour, hour_left] = numbers;
    SignalFacts& signal = packed_.observation().signal();
    signal = {value,   scale, weight,    change, wait_left,
              engaged, hour,  hour_left, {},     cluster_.actions.has(Decision::kOrder) ? 1 : 0,
              1};
    std::ranges::copy(span_of(forecast), &signal.forecast[0]);
    const auto is_finite = [](float own) { return std::isfinite(own); };
    if (!std::ranges::all_of(numbers, is_finite) ||
        !std::ranges::all_of(signal.forecast, is_finite) || scale <= 0 || hour <= 0 || weight < 0) {
      reject("the arrays of the signal must be finite, with a positive scale and hour");
    }
    require_range(engaged, 0, static_cast<double>(cluster_.num_executors), "engaged");
  }

  // What classes add. It comes last.
  void set_classes(const Array<bool>& mask, const Array<float>& factor, const Array<float>& memory,
                   const Array<int64_t>& size, const Array<int64_t>& committable,
                   const Array<float>& wait, const Array<float>& queue, const Array<float>& work,
                   const Array<float>& measures) {
    packed_.set_classes({span_of(mask), span_of(factor), span_of(memory), span_of(size),
                         span_of(committable), span_of(wait), span_of(queue), span_of(work),
                         span_of(measures)});
    cluster_.num_classes = packed_.observation().num_classes;
  }

  std::tuple<int32_t, int32_t, int32_t, float> decide(Scheduler& scheduler, uint64_t bits) {
    check_for(scheduler);
    Observation* observation = &packed_.observation();
    scheduler.decide(cluster_, {&observation, 1}, {&bits, 1}, 0);
    const Action action = cluster_.actions.to_action(*observation, observation->decision);
    return {action.stage_idx, action.num_exec, action.class_idx, observation->log_prob};
  }

  std::pair<py::array_t<float>, py::array_t<float>> scores(Network& network, int32_t stage_idx) {
    check_for(network);
    Observation& observation = packed_.observation();
    require_range(stage_idx, 0, observation.num_schedulable - 1, "stage_idx");
    observation.decision = {stage_idx, 1};
    const Scores scores = network.scores(cluster_, observation);
    return {array_of(scores.stages), array_of(scores.counts)};
  }

 private:
  void check_for(const Scheduler& scheduler) {
    if (scheduler.needs_facts() && !has_facts_) {
      reject(
          "this scheduler needs more of each job: make the environment with features='extended'");
    }
  }

  template <class T>
  static std::vector<T> matrix_of(const Array<T>& array, py::ssize_t columns, const char* name) {
    if (array.size() > 0 && (array.ndim() != 2 || array.shape(1) != columns)) {
      reject(name, " must be a matrix of ", columns, " columns");
    }
    return vector_of(array);
  }

  RepackedObservation packed_;
  bool has_facts_;  // a signal makes room for them even if they are not given
  ClusterView cluster_;
};

// Each one's parameters, with their defaults.
py::dict defaults_of(const std::vector<HeuristicKind>& kinds) {
  py::dict all;
  for (const HeuristicKind& kind : kinds) {
    const py::dict defaults;
    for (const auto& parameter : kind.parameters)
      defaults[py::str(parameter.name)] = parameter.value;
    all[py::str(kind.name)] = defaults;
  }
  return all;
}

// Lets Ctrl-C through while the engine works without the GIL.
void check_signals() {
  const py::gil_scoped_acquire acquire;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

}  // namespace

void bind_schedulers(py::module_& module) {
  py::class_<ThreadPool>(module, "ThreadPool")
      .def(py::init([](int threads, bool interruptible) {
             return std::make_unique<ThreadPool>(threads, interruptible ? check_signals : nullptr);
           }),
           "threads"_a, "interruptible"_a = true)
      .def_property_readonly("size", &ThreadPool::size)
      .def("start_timing", &ThreadPool::start_timing)
      .def("stop_timing", &ThreadPool::stop_timing);
  py::class_<Scheduler>(module, "Scheduler")
      .def_property_readonly("may_decline", &Scheduler::may_decline)
      .def_property_readonly("may_wait", &Scheduler::may_wait)
      .def_property_readonly("preferred_batch", &Scheduler::preferred_batch);
  py::class_<Network, Scheduler>(module, "Network")
      .def_property_readonly("description", &Network::description)
      .def("set_greedy", &Network::set_greedy)
      .def("set_weights",
           [](Network& self, const Array<float>& weights) { self.set_weights(span_of(weights)); });
  py::list orders;  // the heuristics that under Spark's rules need no look at the jobs
  for (const HeuristicKind& kind : heuristic_kinds()) {
    const auto made = make_heuristic(kind.name);
    if (made->as_heuristic() != nullptr && made->as_heuristic()->order()) orders.append(kind.name);
  }
  module.attr("HEURISTICS") = defaults_of(heuristic_kinds());
  module.attr("WRAPPERS") = defaults_of(wrapper_kinds());
  module.attr("ORDERS") = orders;
  module.def("tuning_grid", [](const std::string& name, const EnvConfig& config) {
    const auto grid = find_kind(heuristic_kinds(), name).grid;
    return grid == nullptr ? std::vector<Parameters>() : grid(config);
  });
  module.def("wrapper_grid", [](const std::string& name, const EnvConfig& config) {
    return find_kind(wrapper_kinds(), name).grid(config);
  });
  module.def("make_wrapper", &make_wrapper, py::keep_alive<0, 3>());
  module.attr("SEARCH") = defaults_of({search_kind()})["search"];
  module.def("make_search", &make_search, py::keep_alive<0, 2>());
  module.def("make_heuristic", &make_heuristic, "name"_a, "parameters"_a = Parameters());

  py::class_<GivenObservation>(module, "GivenObservation")
      .def(py::init<Array<float>, Array<int64_t>, Array<int64_t>, Array<int64_t>, int32_t, int32_t,
                    int32_t, bool, bool, bool>())
      .def("set_work", &GivenObservation::set_work)
      .def("set_facts", &GivenObservation::set_facts)
      .def("hide_later_stages", &GivenObservation::hide_later_stages)
      .def("set_progress", &GivenObservation::set_progress)
      .def("set_signal", &GivenObservation::set_signal)
      .def("set_classes", &GivenObservation::set_classes)
      .def("decide", &GivenObservation::decide)
      .def("scores", &GivenObservation::scores);
}

}  // namespace dagpool
