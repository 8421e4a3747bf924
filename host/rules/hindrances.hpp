// Takes out of a workload's durations what hindered its tasks where they were recorded: new
// executors, and neighbours on their machine. A Fleet and SharedCores then put the new ones in.
#pragma once

#include <vector>

#include "host/cluster/config.hpp"

namespace dagpool {

// What a stage's tasks would be like on a warm executor and, with `machine_cores`, a core each.
struct Unhindered {
  double factor;  // on their durations
  double cpu;     // the share of that time in which they compute
};

// [workload's stage]
std::vector<Unhindered> unhindered_stages(const EnvConfig& config, double driver);

// A single machine holds the driver too, which is like one more task: it plans and compiles for a
// share of its time. This returns that share, going by the cores that the recorded tasks did not
// get.
double driver_cpu(const EnvConfig& config);

}  // namespace dagpool
