#include "bindings/extensions/core.hpp"
#include "bindings/extensions/settings.hpp"
#include "host/workload/application_file.hpp"
#include "host/workload/workload_file.hpp"

namespace dagpool {
namespace {

using namespace py::literals;

struct ArrivalRow {
  Time time;
  TemplateId dag;
};

struct StageSummary {
  TemplateId dag;
  int32_t num_tasks;  // each counted once for each slot that it takes
  int32_t width;
  int32_t height;
  double estimate;
  double path;  // ms from its start to its job's end, with an executor for every task
  int32_t gang;
  Duration delay;
  int32_t spark_id;
  double cpu;  // see Usage
};

std::vector<StageSummary> summarise_stages(const Workload& workload) {
  const DagTable& table = workload.dags();
  std::vector<StageSummary> rows(table.stages().size());
  for (const DagShape dag : table.dags()) {
    for (int32_t turn = dag.first_stage; turn < dag.first_stage + dag.num_stages; ++turn) {
      const int32_t stage = dag.first_stage + table.leaves_first()[turn];
      const StageShape shape = table.stages()[stage];
      double below = 0;
      for (int32_t link = shape.children; link < shape.parents; ++link) {
        below = greater(below, rows[stage + table.links()[link]].path);
      }
      const double estimate = workload.initial_estimate(stage);
      const StageTiming& timing = workload.timings()[stage];
      rows[stage] = {dag.dag,         workload.num_tasks(stage), timing.width, shape.height,
                     estimate,        estimate + below,          timing.gang,  timing.delay,
                     timing.spark_id, workload.usage(stage).cpu};
    }
  }
  return rows;
}

// [edges, 2]: parent and child, numbered as the rows above, of the edges that pass data, or of all.
py::array edges(const Workload& workload, bool with_waits) {
  const DagTable& table = workload.dags();
  std::vector<int32_t> ends;
  for (int32_t stage = 0; stage < std::ssize(table.stages()); ++stage) {
    const StageShape shape = table.stages()[stage];
    for (int32_t link = shape.children; link < shape.parents; ++link) {
      const std::pair edge(stage, stage + table.links()[link]);
      if (with_waits || !std::ranges::binary_search(workload.waits(), edge)) {
        ends.insert(ends.end(), {edge.first, edge.second});
      }
    }
  }
  return array_of(ends, 2);
}

py::array recorded_durations(const Workload& workload, int32_t stage) {
  require_range(stage, 0, std::ssize(workload.dags().stages()) - 1, "the stage");
  const DurationList list = workload.timings()[stage].recorded;
  std::vector<Duration> durations(list.length);
  for (int32_t at = 0; at < list.length; ++at)
    durations[at] = workload.durations()[list.offset + at];
  return array_of(durations);
}

// Returns the workload, and the settings and the classes that it brings.
auto read_file_content(const py::bytes& json, const std::string& name) {
  const std::string_view text = json;
  WorkloadFile file = [&] {
    const py::gil_scoped_release release;
    return read_workload(text, name);
  }();
  return std::tuple(std::make_shared<Workload>(std::move(file.workload)), file.env.values,
                    dicts_of(file.env.classes));
}

}  // namespace

void bind_workload(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(StageSummary, dag, num_tasks, width, height, estimate, path, gang, delay,
                       spark_id, cpu);
  PYBIND11_NUMPY_DTYPE(ArrivalRow, time, dag);
  py::class_<Workload, std::shared_ptr<Workload>>(module, "Workload")
      .def_property_readonly(
          "is_traces", [](const Workload& self) { return self.level_rule() == LevelRule::kDecima; })
      .def_property_readonly("name", &Workload::name)
      .def_property_readonly("mean_work", &Workload::mean_work)
      .def_property_readonly("num_templates", &Workload::num_templates)
      .def_property_readonly("fingerprint", &Workload::fingerprint)
      .def("had_fingerprint", &Workload::had_fingerprint)
      .def_property_readonly("largest_gang", &Workload::largest_gang)
      .def_property_readonly("template_names", &Workload::template_names)
      .def_property_readonly("num_stages",
                             [](const Workload& self) { return self.dags().stages().size(); })
      .def("shares", [](const Workload& self) { return array_of(self.shares()); })
      .def("reweighed",
           [](const Workload& self, const Array<double>& weights) {
             return std::make_shared<Workload>(self.reweighed(vector_of(weights)));
           })
      .def("recorded_arrivals",
           [](const Workload& self) {
             std::vector<ArrivalRow> rows;
             for (const Arrival& arrival : self.recorded_arrivals())
               rows.push_back({arrival.time, arrival.dag});
             return array_of(rows);
           })
      .def("stages", [](const Workload& self) { return array_of(summarise_stages(self)); })
      .def("recorded_durations", &recorded_durations)
      .def("edges", &edges, "with_waits"_a = false);

  module.attr("WORKLOAD_FORMAT") = kWorkloadFormat;
  module.attr("MAX_IMPORTANCE") = kMostImportance;
  module.attr("LOAD_OF_FILES") = kLoadOfFiles;
  module.attr("MAX_WORKLOAD_BYTES") = limits::kWorkloadBytes;
  module.attr("MAX_POOLS") = limits::kPools;
  module.attr("MAX_TEMPLATES") = limits::kTemplatesInFile;
  module.attr("MAX_DURATIONS") = limits::kDurationsInFile;
  module.def("read_workload", &read_file_content, "json"_a, "name"_a);
  module.def("find_cycle", &find_cycle, "parents"_a);
}

}  // namespace dagpool
