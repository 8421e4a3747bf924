// The network's input features, for the kernels and for the observations that Python gets.
#pragma once

#include "host/network/architecture.hpp"
#include "host/observation.hpp"

namespace dagpool {

class JobFeatures {
 public:
  DAGPOOL_SHARED JobFeatures(const Observation& observation, int32_t job, int32_t num_executors)
      : cap_(share(observation.cap(job, num_executors), num_executors)),
        is_source_(job == observation.source_job ? 1.0F : -1.0F),
        supply_(share(observation.jobs()[job].supply, num_executors)) {}

  // The kNodeFeatures values of one of the job's stages.
  DAGPOOL_SHARED void write_row(PackedStage stage, float* x) const {
    const auto remaining = static_cast<float>(stage.remaining());
    x[0] = cap_;
    x[1] = is_source_;
    x[2] = supply_;
    x[3] = remaining * (1 / kTaskScale);
    x[4] = remaining * stage.latest * (1 / kWorkScale);
  }

 private:
  DAGPOOL_SHARED static float share(int32_t executors, int32_t of) {
    return static_cast<float>(executors) / static_cast<float>(of);
  }

  float cap_;
  float is_source_;
  float supply_;
};

}  // namespace dagpool
