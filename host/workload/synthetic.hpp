// The built-in workload. Nothing in it was measured: it is generated to resemble TPC-H on Spark.
#pragma once

#include "host/workload/workload.hpp"

namespace dagpool {

// 22 made-up queries at 7 input sizes, named like "20g/7". The same on every platform.
Workload synthetic_workload(uint64_t seed = 0);

}  // namespace dagpool
