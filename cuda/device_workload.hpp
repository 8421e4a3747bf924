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
    const WorkView work = workload_->work();
    Stream stream;
    stream.assign(tails_, dags.tails());
    stream.assign(stages_, dags.stages());
    stream.assign(links_, dags.links());
    stream.assign(leaves_first_, dags.leaves_first());
    stream.assign(initial_estimates_, std::span(work.initial_estimates, dags.stages().size()));
    stream.assign(total_work_, std::span(work.total_work, workload_->num_templates()));
    stream.synchronize();
  }

  // The same cluster, with the device's pointers.
  [[nodiscard]] ClusterView view_of(const ClusterView& cluster) const {
    if (cluster.dags.tails != workload_->dags().view().tails) {
      reject("the GPU holds the DAGs of another workload");
    }
    return {{tails_.data(), stages_.data(), links_.data()},
            cluster.num_executors,
            {initial_estimates_.data(), total_work_.data(), leaves_first_.data()}};
  }

  [[nodiscard]] size_t bytes() const {
    const auto total = [](const auto&... arrays) { return (arrays.bytes() + ...); };
    return total(tails_, stages_, links_, leaves_first_, initial_estimates_, total_work_);
  }

 private:
  std::shared_ptr<const Workload> workload_;
  DeviceArray<DagShape> tails_;
  DeviceArray<StageShape> stages_;
  DeviceArray<int32_t> links_;
  DeviceArray<int32_t> leaves_first_;
  DeviceArray<double> initial_estimates_;
  DeviceArray<double> total_work_;
};

}  // namespace dagpool::cuda
