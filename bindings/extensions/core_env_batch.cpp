#include "bindings/extensions/array_set.hpp"
#include "bindings/extensions/arrivals.hpp"
#include "bindings/extensions/core.hpp"
#include "host/batch/env_batch.hpp"

namespace dagpool {
namespace {

using namespace py::literals;

py::dict observe_part(EnvBatch& batch, Part part, const py::object& allocate) {
  const ArraySet arrays(batch, batch.size_of({part.first, part.second}), allocate);
  {
    const py::gil_scoped_release release;
    batch.write({part.first, part.second}, arrays.pointers);
  }
  return arrays.named();
}

py::dict observe_final(const EnvBatch& batch, int32_t env, const py::object& allocate) {
  const ArraySet arrays(batch, GraphSize::of(batch.final_frame(env)), allocate);
  batch.write(batch.final_frame(env), arrays.pointers);
  return arrays.named();
}

// Without `num_exec`, the actions are flat.
void accept_all(EnvBatch& batch, int32_t first, const Array<int64_t>& actions,
                const std::optional<Array<int64_t>>& num_exec,
                const std::optional<Array<int64_t>>& class_idx) {
  for (int32_t index = 0; index < actions.size(); ++index) {
    const auto accept_one = [&] {
      if (!num_exec) return batch.accept_flat(first + index, actions.data()[index]);
      batch.accept(first + index, actions.data()[index], num_exec->data()[index],
                   class_idx ? class_idx->data()[index] : kNone);
    };
    within(accept_one, "environment ", first + index, ": ");
  }
}

// All of a single environment's step in one call.
py::tuple step_one(EnvBatch& batch, int64_t action, std::optional<int64_t> num_exec,
                   int64_t class_idx) {
  if (num_exec) {
    batch.accept(0, action, *num_exec, class_idx);
  } else {
    batch.accept_flat(0, action);
  }
  batch.step({0, 1});
  const Report report = batch.reports({0, 1}).front();
  return py::make_tuple(report.reward, report.wall_time, report.terminated, report.truncated,
                        report.stalled, report.overflow);
}

// [2 or 3, envs]: stage_idx, num_exec, and with classes class_idx. With a padding, [1, envs]: flat
// actions.
py::array act(EnvBatch& batch, Part part, Scheduler& scheduler, uint64_t seed) {
  const EnvBatch::Range range{part.first, part.second};
  const auto values = array_from([&] {
    const std::vector<Decision> decisions = batch.act(range, scheduler, seed);
    const bool flat = batch.actions().is_flat();
    const size_t height = flat ? 1 : batch.cluster().num_classes > 0 ? 3 : 2;
    std::vector<int64_t> rows(height * decisions.size());
    for (int32_t at = 0; at < range.size(); ++at) {
      const Action action = batch.action(range.begin + at, decisions[at]);
      rows[at] = flat ? batch.flat_action(range.begin + at, decisions[at]) : action.stage_idx;
      if (height > 1) rows[decisions.size() + at] = action.num_exec;
      if (height > 2) rows[2 * decisions.size() + at] = action.class_idx;
    }
    return rows;
  });
  return py::array(values).reshape({-1, range.size()});
}

void reset(EnvBatch& batch, const Array<bool>& mask,
           const std::vector<std::optional<uint64_t>>& seeds, std::optional<Time> time_limit,
           const std::optional<GivenArrivals>& arrivals) {
  EpisodeSpec episode{.time_limit = time_limit};
  if (arrivals) episode.arrivals = arrivals_of(*arrivals);
  const py::gil_scoped_release release;
  batch.reset(span_of(mask), seeds, episode);
}

// The arrays of an observation, for Gymnasium's spaces: each one's type, shape and bounds.
py::dict observation_fields(const Dimensions& dimensions, Form::Kind kind, bool job_info,
                            bool orders) {
  const Form form{kind, (job_info ? Form::kJobInfo : 0) |
                            (dimensions.extended ? Form::kExtended : 0) |
                            (orders ? Form::kOrders : 0)};
  py::dict fields;
  GraphArrays arrays;
  for_each_field(arrays, dimensions, [&]<class T>(T* /*array*/, const ObservationField& field) {
    if (!field.is_in(form_in(form, dimensions))) return;
    fields[field.name] =
        py::make_tuple(py::dtype::of<T>(), shape_of(field), field.bounds.low, field.bounds.high);
  });
  return fields;
}

void bind_options(py::module_& module) {
  py::class_<Dimensions>(module, "Dimensions")
      .def(py::init<int64_t, int64_t, int64_t, int64_t, int64_t, int64_t, bool, int64_t, int64_t,
                    bool>(),
           "envs"_a, "jobs"_a, "rows"_a, "edges"_a, "executors"_a, "actions"_a,
           "extended"_a = false, "classes"_a = 0, "pairs"_a = 0, "signal"_a = false);
  py::enum_<Form::Kind>(module, "Form")
      .value("packed", Form::kPacked)
      .value("padded", Form::kPadded)
      .value("graph", Form::kGraph);
  module.def("observation_fields", &observation_fields, "dimensions"_a, "form"_a, "job_info"_a,
             "orders"_a = false);
  py::class_<ActionSpace> actions(module, "ActionSpace");
  PYBIND11_NUMPY_DTYPE(Report, reward, wall_time, terminated, truncated, stalled, overflow,
                       unfit_start);
  PYBIND11_NUMPY_DTYPE(Mark, time, executor, activity, job, stage);
  module.attr("MOVING") = static_cast<int>(Mark::kMoving);
  module.attr("BUSY") = static_cast<int>(Mark::kBusy);
  py::enum_<Autoreset>(module, "Autoreset")
      .value("NEXT_STEP", Autoreset::kNextStep)
      .value("SAME_STEP", Autoreset::kSameStep)
      .value("DISABLED", Autoreset::kDisabled);
  py::class_<Padding>(module, "Padding")
      .def(py::init(&Padding::for_workload))
      .def("dimensions", &Padding::dimensions)
      .def_readonly("max_rows", &Padding::max_rows)
      .def_readonly("max_edges", &Padding::max_edges);
  py::class_<EnvBatchOptions>(module, "EnvBatchOptions")
      .def(py::init<std::vector<int32_t>, int32_t, Autoreset, bool, bool, bool,
                    std::optional<Padding>, Recording, std::optional<int64_t>, bool>(),
           "part_sizes"_a, "num_rollouts"_a, "autoreset"_a, "allow_decline"_a, "clip"_a,
           "job_info"_a, "padding"_a, "recording"_a, "max_episode_steps"_a, "extended"_a);
  actions.def(py::init(&action_space_of))
      .def_property_readonly("num_stageless", &ActionSpace::num_stageless)
      .def_property_readonly("is_flat", &ActionSpace::is_flat)
      .def_property_readonly("num_flat", &ActionSpace::num_flat);
}

}  // namespace

// The Python classes check the shapes and indices that reach these.
void bind_env_batch(py::module_& module) {
  bind_options(module);
  py::class_<EnvBatch>(module, "EnvBatch")
      .def(py::init<EnvConfig, EnvBatchOptions, ThreadPool&, uint64_t>(), py::keep_alive<1, 4>())
      .def("reset", &reset)
      .def("fork",
           [](EnvBatch& self, const EnvBatch& source, const Array<int32_t>& origins,
              const Array<uint64_t>& seeds) {
             const py::gil_scoped_release release;
             self.fork(source, span_of(origins), span_of(seeds));
           })
      .def("play",
           [](EnvBatch& self, Scheduler& scheduler, uint64_t seed, Time horizon, bool has_actions) {
             return array_from([&] { return self.play(scheduler, seed, horizon, has_actions); });
           })
      .def("accept", &accept_all, "first"_a, "actions"_a, "num_exec"_a = py::none(),
           "class_idx"_a = py::none())
      .def(
          "step",
          [](EnvBatch& self, Part part) {
            self.step({part.first, part.second});
          },
          WithoutGil())
      .def("step_one", &step_one, "action"_a, "num_exec"_a = py::none(), "class_idx"_a = kNone)
      .def("act", &act)
      .def("observe", &observe_part)
      .def("observe_final", &observe_final)
      .def("observe_graph",
           [](const EnvBatch& self) {
             return observe_graph(self.frame(0), self.cluster(), form_of(self.options()).extras);
           })
      .def("reports",
           [](const EnvBatch& self, Part part) {
             return array_of(self.reports({part.first, part.second}));
           })
      .def("totals",
           [](const EnvBatch& self, const Array<int32_t>& envs) {
             std::vector<Totals> totals;
             for (const int32_t env : span_of(envs)) totals.push_back(self.totals(env));
             return array_of(totals);
           })
      .def("ended_jobs",
           [](const EnvBatch& self, Part part) {
             return array_of(self.ended_jobs({part.first, part.second}));
           })
      .def("now", &EnvBatch::now)
      .def("signal_at",
           [](const EnvBatch& self, int32_t env, const Array<Time>& times) {
             return array_of(self.signal_at(env, span_of(times)));
           })
      .def("jobs",
           [](const EnvBatch& self, int32_t env) { return array_of(self.history(env).jobs); })
      .def("history", &EnvBatch::history)
      .def("save", [](const EnvBatch& self) { return array_of(self.save()); })
      .def("load", [](EnvBatch& self, const Array<int64_t>& words) { self.load(span_of(words)); });
}

}  // namespace dagpool
