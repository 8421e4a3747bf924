// What kernels need to know of a workload: its DAGs and their work, copied to the device once.
#pragma once

#include <memory>

#include "cuda/runtime.hpp"
#include "host/observation/scheduler.hpp"
#include "host/workload/workload.hpp"

namespace dagpool::cuda {

class DeviceWorkload {
 public:
  // Waits for the copies.
  explicit DeviceWorkload(std::shared_ptr<const Workload> workload)
      : workload_(std::move(workload)) {
    const DagTable& dags = workload_->dags();
    Stream stream;
    stream.assign(tails_, dags.tails());
    stream.assign(stages_, dags.stages());
    stream.assign(links_, dags.links());
    stream.assign(leaves_first_, dags.leaves_first());
    for (const bool hidden : {false, true}) {
      const WorkView work = workload_->work(hidden);
      Work& own = hidden ? hidden_work_ : work_;
      stream.assign(own.tasks, std::span(work.initial_estimates, dags.stages().size()));
      stream.assign(own.jobs, std::span(work.total_work, workload_->num_templates()));
      stream.assign(own.below, std::span(work.work_below, dags.stages().size()));
      stream.assign(own.after, std::span(work.work_after, dags.stages().size()));
    }
    stream.synchronize();
  }

  [[nodiscard]] bool holds(DagView dags) const {
    return dags.tails == workload_->dags().view().tails;
  }

  // The same cluster, with the device's pointers.
  [[nodiscard]] ClusterView view_of(const ClusterView& cluster) const {
    if (!holds(cluster.dags)) reject("the GPU holds the DAGs of another workload");
    const bool hidden = cluster.work.total_work == workload_->work(/*hidden=*/true).total_work;
    const Work& work = hidden ? hidden_work_ : work_;
    return {{tails_.data(), stages_.data(), links_.data()},
            cluster.num_executors,
            {work.tasks.data(), work.jobs.data(), leaves_first_.data(), work.below.data(),
             work.after.data(), cluster.work.first_unknown},
            {},
            cluster.num_classes};
  }

  [[nodiscard]] size_t bytes() const {
    const auto total = [](const auto&... arrays) { return (arrays.bytes() + ...); };
    return total(tails_, stages_, links_, leaves_first_) +
           2 * total(work_.tasks, work_.jobs, work_.below, work_.after);
  }

 private:
  // The arrays of a WorkView.
  struct Work {
    DeviceArray<double> tasks;
    DeviceArray<double> jobs;
    DeviceArray<double> below;
    DeviceArray<double> after;
  };

  std::shared_ptr<const Workload> workload_;
  DeviceArray<DagShape> tails_;
  DeviceArray<StageShape> stages_;
  DeviceArray<int32_t> links_;
  DeviceArray<int32_t> leaves_first_;
  Work work_;
  Work hidden_work_;
};

}  // namespace dagpool::cuda
