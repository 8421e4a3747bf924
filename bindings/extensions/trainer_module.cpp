// The extension dagpool._trainer. Its arguments are types of dagpool._core, which must be imported
// first.
#include "bindings/extensions/python_network.hpp"
#include "bindings/extensions/settings.hpp"
#include "trainers/device.hpp"
#include "trainers/trainer.hpp"
#include "trainers/validation.hpp"

namespace dagpool {
namespace {

using namespace py::literals;

py::list arrays_of(const std::vector<std::vector<Totals>>& scenarios) {
  py::list arrays;
  for (const std::vector<Totals>& outcomes : scenarios) arrays.append(array_of(outcomes));
  return arrays;
}

// Imports torch, which takes seconds.
std::unique_ptr<Network> torch_network(const Architecture& architecture, ThreadPool& pool,
                                       const std::string& device, bool in_doubles) {
  const py::gil_scoped_acquire gil;
  const py::capsule make = py::module_::import("dagpool._base.libtorch").attr("MAKE_NETWORK");
  return reinterpret_cast<decltype(&torch_network)>(make.get_pointer())(architecture, pool, device,
                                                                        in_doubles);
}

void bind_devices(py::module_& module) {
  py::class_<cuda::Driver>(module, "CudaDriver")
      .def_readonly("version", &cuda::Driver::version)
      .def_readonly("runtime_version", &cuda::Driver::runtime_version)
      .def_readonly("num_gpus", &cuda::Driver::num_gpus)
      .def_readonly("error", &cuda::Driver::error)
      .def_readonly("is_faulty", &cuda::Driver::is_faulty);
  py::class_<cuda::DeviceInfo>(module, "GpuInfo")
      .def_readonly("name", &cuda::DeviceInfo::name)
      .def_readonly("compute_capability", &cuda::DeviceInfo::compute_capability)
      .def_readonly("num_multiprocessors", &cuda::DeviceInfo::num_multiprocessors)
      .def_readonly("total_bytes", &cuda::DeviceInfo::total_bytes)
      .def_readonly("free_bytes", &cuda::DeviceInfo::free_bytes);
  module.attr("WITH_CUDA") = DAGPOOL_WITH_CUDA != 0;
  module.def("find_driver", &find_driver);
  module.def("gpu_info", &gpu_info);
  module.def("check_kernels",
             [](std::optional<int> gpu, const Architecture& architecture,
                const Array<float>& weights, const EnvConfig& env, ThreadPool& pool) {
               const py::gil_scoped_release release;
               return check_kernels(gpu, architecture, span_of(weights), env, pool, torch_network);
             });
}

void bind_learners(py::module_& module) {
  module.def(
      "cpu_network",
      [](const Architecture& architecture, ThreadPool& pool) {
        return make_cpu_network(architecture, pool, torch_network);
      },
      py::keep_alive<0, 2>());
  py::class_<DeviceRequest>(module, "DeviceRequest")
      .def(py::init<std::optional<int>, bool, bool>(), "gpu"_a, "torch_has_gpu"_a, "use_kernels"_a)
      .def_readonly("gpu", &DeviceRequest::gpu)
      .def_readonly("torch_has_gpu", &DeviceRequest::torch_has_gpu);
  py::class_<ChosenLearner>(module, "Learner")
      .def(py::init([](const DeviceRequest& request, const Architecture& architecture,
                       const Array<float>& weights, const EnvConfig& env, ThreadPool& pool) {
             const py::gil_scoped_release release;
             return choose_learner(request, architecture, span_of(weights), env, pool,
                                   torch_network);
           }),
           py::keep_alive<1, 6>())
      .def_static(
          "of_module",
          [](py::object policy, std::optional<int> gpu, ThreadPool& pool) {
            auto network = std::make_unique<PythonNetwork>(std::move(policy));
            return ChosenLearner{make_host_learner(std::move(network), pool, SIZE_MAX), {}, gpu};
          },
          py::keep_alive<0, 3>())
      .def(
          "sibling",
          [](ChosenLearner& self, size_t memory_budget) {
            return ChosenLearner{self.learner->sibling(memory_budget), self.warning, self.gpu,
                                 self.store_on_gpu};
          },
          py::keep_alive<0, 1>())
      .def_readonly("gpu", &ChosenLearner::gpu)
      .def_property_readonly(
          "gpu_working_bytes",
          [](const ChosenLearner& self) { return self.learner->gpu_working_bytes(); })
      .def_readonly("warning", &ChosenLearner::warning)
      .def_readonly("store_on_gpu", &ChosenLearner::store_on_gpu)
      .def_property_readonly(
          "network", [](ChosenLearner& self) -> Network& { return self.learner->network(); })
      .def(
          "play",
          [](ChosenLearner& self, Rollouts& rollouts, int64_t max_steps) {
            self.learner->play(rollouts, max_steps);
          },
          WithoutGil());
}

void bind_training(py::module_& module) {
  py::class_<LossTerms> terms(module, "LossTerms");
  for (const auto& [name, term] : kLossTerms) terms.def_readonly(name, term);
  py::class_<IterationReport>(module, "IterationReport")
      .def_property_readonly("outcomes",
                             [](const IterationReport& self) { return arrays_of(self.outcomes); })
      .def_readonly("loss", &IterationReport::loss)
      .def_readonly("lr", &IterationReport::lr)
      .def_readonly("gradient_norm", &IterationReport::gradient_norm)
      .def_readonly("explained_variance", &IterationReport::explained_variance)
      .def_readonly("agreement", &IterationReport::agreement)
      .def_readonly("collect_seconds", &IterationReport::collect_seconds)
      .def_readonly("update_seconds", &IterationReport::update_seconds);
  py::class_<TrainingScenario>(module, "Scenario")
      .def(py::init([](const EnvConfig& env, const RolloutPlan& plan, ChosenLearner& chosen,
                       double weight, std::optional<double> gae_lambda) {
             return TrainingScenario{env, plan, chosen.learner.get(), weight, gae_lambda};
           }),
           py::keep_alive<1, 4>());
  py::class_<Trainer>(module, "Trainer")
      .def(py::init([](const py::object& settings, const Array<float>& weights, TensorShapes shapes,
                       ThreadPool& pool, const std::vector<TrainingScenario>& scenarios) {
             const TrainerConfig config{
                 settings_from<AlgorithmSettings>(settings),
                 settings_from<OptimizerSettings>(settings.attr("opt_kwargs")), std::move(shapes)};
             return std::make_unique<Trainer>(config, vector_of(weights), scenarios, pool);
           }),
           py::keep_alive<1, 5>(), py::keep_alive<1, 6>())
      .def("rollouts", &Trainer::rollouts, py::return_value_policy::reference_internal)
      .def("join_ranks",
           [](Trainer& self, py::function sum) {
             self.join_ranks([sum = std::move(sum)](std::span<double> values) {
               const py::gil_scoped_acquire acquire;
               sum(py::array_t<double>(std::ssize(values), values.data(), py::none()));  // a view
             });
           })
      .def("save", [](Trainer& self) { return array_of(self.save()); })
      .def("load", [](Trainer& self, const Array<int64_t>& words) { self.load(span_of(words)); })
      .def(
          "iterate",
          [](Trainer& self, double lr_share, double entropy_share,
             std::optional<Scheduler*> teacher) {
            return self.iterate(lr_share, entropy_share, teacher.value_or(nullptr));
          },
          "lr_share"_a = 1, "entropy_share"_a = 1, "teacher"_a = py::none(), WithoutGil())
      .def_property_readonly("weights",
                             [](const Trainer& self) { return array_of(self.weights()); });
}

void bind_validation(py::module_& module) {
  py::class_<Candidate>(module, "Candidate")
      .def_readonly("iteration", &Candidate::iteration)
      .def_property_readonly("weights",
                             [](const Candidate& self) { return array_of(self.weights); })
      .def_property_readonly("outcomes",
                             [](const Candidate& self) { return arrays_of(self.outcomes); });
  py::class_<Validator>(module, "Validator")
      .def(py::init([](const std::vector<EnvConfig>& scenarios, const RolloutPlan& plan,
                       const Architecture& architecture, ThreadPool& pool) {
             return Validator(scenarios, plan, make_cpu_network(architecture, pool, torch_network),
                              pool);
           }),
           py::keep_alive<1, 5>())
      .def(py::init([](const std::vector<EnvConfig>& scenarios, const RolloutPlan& plan,
                       py::object policy, ThreadPool& pool) {
             return Validator(scenarios, plan, std::make_unique<PythonNetwork>(std::move(policy)),
                              pool);
           }),
           py::keep_alive<1, 5>())
      .def("play",
           [](Validator& self, Scheduler& scheduler) {
             return arrays_of([&] {
               const py::gil_scoped_release release;
               return self.play(scheduler);
             }());
           })
      .def("validate",
           [](Validator& self, int64_t iteration, const Array<float>& weights) {
             const py::gil_scoped_release release;
             return self.validate(iteration, span_of(weights));
           })
      .def("take_checkpoint", &Validator::take_checkpoint)
      .def("best_since_checkpoint", &Validator::best_since_checkpoint,
           py::return_value_policy::copy)
      .def("best_of_run", &Validator::best_of_run, py::return_value_policy::copy);
}

}  // namespace
}  // namespace dagpool

PYBIND11_MODULE(_trainer, module) {
  module.doc() = "dagpool's trainers. Private: use the dagpool package.";
  dagpool::bind_devices(module);
  dagpool::bind_learners(module);
  dagpool::bind_training(module);
  dagpool::bind_validation(module);
}
