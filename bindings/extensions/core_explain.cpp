// What `dagpool explain` needs from the engine: observations as a built-in network reads them, as a
// list of candidates.
#include "bindings/extensions/core.hpp"
#include "host/network/simd_network.hpp"
#include "host/observation/observation_batch.hpp"

namespace dagpool {
namespace {

using namespace py::literals;

std::vector<const Observation*> observations_of(const ObservationBatch& batch) {
  std::vector<const Observation*> observations;
  for (const Frame& frame : batch.frames()) observations.push_back(frame.observation);
  return observations;
}

// Observations at even distances, with about so many candidates. It leaves out forced decisions,
// unless there are no others.
ObservationBatch sample_of(const ObservationBatch& batch, int64_t num_candidates) {
  std::vector<const Observation*> observations = observations_of(batch);
  const auto is_forced = [](const Observation* seen) { return seen->forced(); };
  if (!std::ranges::all_of(observations, is_forced)) std::erase_if(observations, is_forced);
  int64_t total = 0;
  for (const Observation* seen : observations) total += seen->num_schedulable;
  const int64_t stride = total / num_candidates + 1;
  int64_t place = 0;
  std::erase_if(observations, [&](const Observation* /*seen*/) { return place++ % stride != 0; });
  return {batch.cluster(), observations};
}

// Each candidate's features `x` and its cap, and where each observation's candidates begin.
py::dict candidates_of(const ObservationBatch& batch, Network& network) {
  const std::vector<const Observation*> observations = observations_of(batch);
  std::vector<int64_t> first{0};
  std::vector<int32_t> caps;
  for (const Observation* seen : observations) {
    const PackedStage* stage = seen->stages();
    for (int32_t job = 0; !seen->has_classes() && job < seen->num_jobs; ++job) {
      for (int32_t left = seen->jobs()[job].dag(batch.cluster().dags).num_stages; left > 0;
           --left) {
        if ((stage++)->schedulable()) caps.push_back(seen->cap(job));
      }
    }
    for (int32_t at = 0; seen->has_classes() && at < seen->num_schedulable; ++at) {
      caps.push_back(seen->pairs()[at].cap());
    }
    if (network.may_wait()) caps.push_back(seen->wait_cap());
    first.push_back(std::ssize(caps));
  }
  const std::vector<float> x =
      dynamic_cast<SimdNetwork&>(network).features(batch.cluster(), observations);
  return py::dict("x"_a = array_of(x, std::ssize(x) / std::ssize(caps)), "cap"_a = array_of(caps),
                  "first"_a = array_of(first));
}

// [observations, 2]: the candidate and the count that the network would choose in each.
py::array choices_in(const ObservationBatch& batch, Network& network) {
  const WidenedCopies copies(observations_of(batch), 0);
  network.decide(batch.cluster(), copies.all(), std::vector<uint64_t>(copies.all().size()), 0);
  std::vector<int64_t> choices;
  for (const Observation* seen : copies.all()) {
    choices.insert(choices.end(), {seen->chosen_candidate(), seen->chosen_count()});
  }
  return array_of(choices, 2);
}

}  // namespace

void bind_explain(py::module_& module) {
  module.def("sample_of", &sample_of);
  module.def("candidates_of", &candidates_of);
  module.def("choices_in", &choices_in);
  module.def("set_choices", [](ObservationBatch& batch, const Array<int64_t>& candidates,
                               const Array<int64_t>& counts) {
    for (size_t at = 0; at < batch.frames().size(); ++at) {
      batch.awaiting(at).choose(static_cast<int32_t>(candidates.at(at)),
                                static_cast<int32_t>(counts.at(at)));
    }
  });
}

}  // namespace dagpool
