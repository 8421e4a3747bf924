// dagpool.learning checks the arguments. Steps come rollout by rollout, as in an Experience.
#include "bindings/extensions/core.hpp"
#include "host/learning/advantages.hpp"

namespace dagpool {
namespace {

Experience experience_of(const Array<int64_t>& lengths, const Array<Time>& elapsed,
                         const Array<double>& rewards, int32_t num_rollouts) {
  Experience experience{num_rollouts, {0}, {}};
  experience.steps.reserve(elapsed.size());
  for (const int64_t length : span_of(lengths)) {
    const int64_t begin = experience.first_step.back();
    Time time = 0;
    for (int64_t step = begin; step < begin + length; ++step) {
      experience.steps.push_back({nullptr, time, elapsed.at(step), rewards.at(step)});
      time += elapsed.at(step);
    }
    experience.first_step.push_back(begin + length);
  }
  return experience;
}

}  // namespace

void bind_learning(py::module_& module) {
  module.def("returns",
             [](const Array<int64_t>& lengths, const Array<Time>& elapsed,
                const Array<double>& rewards, double beta, double avg_num_jobs, ThreadPool& pool) {
               const Experience experience = experience_of(lengths, elapsed, rewards, 1);
               return array_from([&] {
                 Estimates estimates;
                 compute_returns(experience, {beta, avg_num_jobs}, pool, estimates);
                 return estimates.returns;
               });
             });
  module.def("advantages",
             [](const Array<int64_t>& lengths, const Array<Time>& elapsed,
                const Array<double>& returns, int32_t num_rollouts, ThreadPool& pool) {
               const Experience experience = experience_of(lengths, elapsed, returns, num_rollouts);
               Estimates estimates{vector_of(returns), {}};
               return array_from([&] {
                 subtract_baselines(experience, pool, estimates);
                 return estimates.advantages;
               });
             });
}

}  // namespace dagpool
