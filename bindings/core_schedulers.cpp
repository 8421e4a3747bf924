#include <tuple>

#include "bindings/core.hpp"
#include "host/batch/rollouts.hpp"
#include "host/errors.hpp"
#include "host/graph_observation.hpp"
#include "host/heuristics.hpp"
#include "host/simd/simd_network.hpp"

namespace dagpool {
namespace {

using namespace py::literals;

// An observation that came from Python, ready for a scheduler.
class Query {
 public:
  Query(const Array<float>& nodes, const Array<int64_t>& edge_links, const Array<int64_t>& dag_ptr,
        const Array<int64_t>& exec_supplies, int32_t committable, int32_t source_job,
        int32_t num_executors)
      : packed_({rows_of(nodes, GraphObservation::kNodeColumns, "nodes"),
                 rows_of(edge_links, 2, "edge_links"), vector_of(dag_ptr), vector_of(exec_supplies),
                 committable, source_job}),
        cluster_{packed_.dags().view(), num_executors} {
    const Observation& observation = packed_.observation();
    if (observation.num_schedulable == 0) {
      reject("no stage is schedulable in this observation: its episode has ended");
    }
    require_range(committable, 1, num_executors, "num_committable_execs, given num_executors,");
    const PackedStage* stage = observation.stages();
    for (int32_t job = 0; job < observation.num_jobs; ++job) {
      const PackedStage* end = stage + cluster_.dags.of(observation.jobs()[job]).num_stages;
      const bool schedulable = std::any_of(stage, end, std::mem_fn(&PackedStage::schedulable));
      if (schedulable && observation.cap(job, num_executors) == 0) {
        reject("job ", job, " is schedulable though its supply is num_executors (", num_executors,
               ") or more: was the scheduler loaded for a smaller cluster?");
      }
      stage = end;
    }
  }

  // What an environment with job_info adds.
  void set_work(const Array<double>& stage_estimate, const Array<double>& job_work) {
    const Observation& observation = packed_.observation();
    if (stage_estimate.size() != observation.num_stages ||
        job_work.size() != observation.num_jobs) {
      reject("stage_estimate must have an entry for each row, and job_work for each job");
    }
    stage_estimate_ = vector_of(stage_estimate);
    job_work_ = vector_of(job_work);
    for (const auto* values : {&stage_estimate_, &job_work_}) {
      for (const double value : *values) require_range(value, 0, 1e30, "an estimate of work");
    }
    work_below_ = packed_.dags().heaviest_paths_below([&](int32_t stage) {
      return observation.stages()[stage].remaining() * stage_estimate_[stage];
    });
    cluster_.work = {stage_estimate_.data(), job_work_.data(), packed_.dags().leaves_first().data(),
                     work_below_.data()};
  }

  std::tuple<int32_t, int32_t, float> decide(Scheduler& scheduler, uint64_t bits) {
    Observation* observation = &packed_.observation();
    scheduler.decide(cluster_, {&observation, 1}, {&bits, 1}, 0);
    return {observation->action.stage_idx, observation->action.num_exec, observation->log_prob};
  }

  py::tuple scores(Network& network, int32_t stage_idx) {
    Observation& observation = packed_.observation();
    require_range(stage_idx, 0, observation.num_schedulable - 1, "stage_idx");
    observation.action.stage_idx = stage_idx;
    const Scores scores = network.scores(cluster_, observation);
    return py::make_tuple(array_of(scores.stages), array_of(scores.counts));
  }

 private:
  template <class T>
  static std::vector<T> rows_of(const Array<T>& array, py::ssize_t columns, const char* name) {
    if (array.size() > 0 && (array.ndim() != 2 || array.shape(1) != columns)) {
      reject(name, " must be a matrix of ", columns, " columns");
    }
    return vector_of(array);
  }

  RepackedObservation packed_;
  ClusterView cluster_;
  std::vector<double> stage_estimate_;
  std::vector<double> job_work_;
  std::vector<double> work_below_;
};

// Lets Ctrl-C through while the engine works without the GIL.
void check_signals() {
  const py::gil_scoped_acquire acquire;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

void bind_networks(py::module_& module) {
  py::enum_<ActivationKind>(module, "ActivationKind")
      .value("LeakyReLU", ActivationKind::kLeakyRelu)
      .value("ReLU", ActivationKind::kRelu)
      .value("Tanh", ActivationKind::kTanh)
      .value("ELU", ActivationKind::kElu)
      .value("GELU", ActivationKind::kGelu)
      .value("GELUTanh", ActivationKind::kGeluTanh)
      .value("SiLU", ActivationKind::kSilu)
      .value("Sigmoid", ActivationKind::kSigmoid);
  py::enum_<Variant>(module, "Variant")
      .value("decima", Variant::kDecima)
      .value("extended", Variant::kExtended);
  py::class_<MlpSpec>(module, "MlpSpec")
      .def(py::init<std::vector<int32_t>, ActivationKind, float>(), "hidden"_a, "activation"_a,
           "parameter"_a);

  py::class_<FeatureScales>(module, "FeatureScales")
      .def(py::init<double, double>(), "tasks"_a, "work"_a);

  module.attr("MAX_WIDTH") = Architecture::kMaxWidth;
  module.attr("MAX_HIDDEN_LAYERS") = Architecture::kMaxHiddenLayers;
  py::class_<Architecture>(module, "Architecture")
      .def(py::init<int32_t, MlpSpec, MlpSpec, Variant, FeatureScales>(), "embed_dim"_a, "graph"_a,
           "head"_a, "variant"_a, "scales"_a = FeatureScales())
      .def_property_readonly("kernel_obstacle", &kernel_obstacle)
      .def("initial_weights", [](const Architecture& self,
                                 uint64_t seed) { return array_of(self.initial_weights(seed)); })
      .def("tensor_shapes", [](const Architecture& self) {
        py::dict shapes;  // in the order of the flat weights
        for (int block = 0; block < kNumBlocks; ++block) {
          for (const LinearSpec& layer : self.layers(static_cast<Block>(block))) {
            shapes[py::str(layer.name + ".weight")] = py::make_tuple(layer.outputs, layer.inputs);
            shapes[py::str(layer.name + ".bias")] = py::make_tuple(layer.outputs);
          }
        }
        return shapes;
      });

  py::class_<Network, Scheduler>(module, "Network")
      .def_property_readonly("description", &Network::description)
      .def("set_greedy", &Network::set_greedy)
      .def("set_weights",
           [](Network& self, const Array<float>& weights) { self.set_weights(span_of(weights)); });
  module.def("simd_name", [] { return default_simd_kernels().name; });
  module.def(
      "simd_network",
      [](const Architecture& architecture, ThreadPool& pool) -> std::unique_ptr<Network> {
        return std::make_unique<SimdNetwork>(architecture, pool);
      },
      py::keep_alive<0, 2>());
}

void bind_rollouts(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(Outcome, decisions, observation_bytes, elapsed, job_time, busy_time,
                       jobs_arrived, jobs_completed, stalls, truncations);
  PYBIND11_NUMPY_DTYPE(JobRecord, arrival, completion, dag);
  py::enum_<Recording>(module, "Recording")
      .value("NOTHING", Recording::kNothing)
      .value("JOBS", Recording::kJobs)
      .value("EXECUTORS", Recording::kExecutors);
  module.attr("OUTCOME_DTYPE") = py::dtype::of<Outcome>();
  module.attr("BYTES_PER_STEP") = kBytesPerStep;
  module.def("episode_seed", &episode_seed, "seed"_a, "sequence"_a, "episode"_a);
  module.def("draw", [](uint64_t key, uint64_t index) { return draw(key, index); });
  module.def("training_seed", [](uint64_t seed) { return stream(seed, Use::kTraining); });
  module.def("tuning_seed", [](uint64_t seed) { return stream(seed, Use::kTuning); });
  module.def("validation_seed", [](uint64_t seed) { return stream(seed, Use::kValidation); });

  py::class_<RolloutPlan>(module, "RolloutPlan")
      .def(py::init<int32_t, int32_t, uint64_t, std::optional<Time>, int64_t, Recording>(),
           "num_sequences"_a, "num_rollouts"_a, "seed"_a, "duration"_a = py::none(),
           "first_sequence"_a = 0, "recording"_a = Recording::kNothing);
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
             WordWriter out;
             self.save(out);
             return array_of(out.words());
           })
      .def("load",
           [](Rollouts& self, const Array<int64_t>& words) {
             WordReader in(span_of(words));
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
      .def("outcomes", [](const Rollouts& self) { return array_of(self.outcomes()); });
  module.def("play_once", [](const EnvConfig& config, const RolloutPlan& plan, Scheduler& scheduler,
                             ThreadPool& pool) {
    return array_from([&] { return play_once(config, plan, scheduler, pool); });
  });
}

}  // namespace

void bind_schedulers(py::module_& module) {
  py::class_<ThreadPool>(module, "ThreadPool")
      .def(py::init([](int threads, bool interruptible) {
             return std::make_unique<ThreadPool>(threads, interruptible ? check_signals : nullptr);
           }),
           "threads"_a, "interruptible"_a = true);
  py::class_<Scheduler>(module, "Scheduler")
      .def_property_readonly("may_decline", &Scheduler::may_decline)
      .def_property_readonly("preferred_batch", &Scheduler::preferred_batch);
  module.attr("HEURISTICS") = py::dict(py::cast(list_heuristics()));
  module.def("make_heuristic", &make_heuristic, "name"_a, "parameters"_a = Parameters());
  bind_networks(module);
  bind_rollouts(module);

  py::class_<Query>(module, "Query")
      .def(py::init<Array<float>, Array<int64_t>, Array<int64_t>, Array<int64_t>, int32_t, int32_t,
                    int32_t>())
      .def("set_work", &Query::set_work)
      .def("decide", &Query::decide)
      .def("scores", &Query::scores);
}

}  // namespace dagpool
