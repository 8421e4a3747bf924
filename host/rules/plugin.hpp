// What a Spark driver shows to a plug-in, be the driver real or simulated.
#pragma once

#include <span>

#include "host/support/types.hpp"

namespace dagpool {

struct PoolTerms {
  double weight = 1;
  int32_t min_share = 0;
};

// A submitted stage, as Spark's scheduler has it at an offer.
struct TaskSet {
  [[nodiscard]] int32_t pending() const { return greater(num_tasks - launched, 0); }

  int64_t query;  // any key that its query's stages share
  int64_t stage;  // Spark's id
  int32_t num_tasks;
  int32_t launched;  // attempts, so retries and speculative copies count too
  int32_t running;
  int64_t pool = 0;  // any key that the stages of a pool share
  bool is_broadcast = false;
  PoolTerms pool_terms = {};
};

class Plugin {
 public:
  virtual ~Plugin() = default;

  virtual void on_arrival(int64_t query, TemplateId dag, Time now) = 0;
  virtual void on_completion(int64_t query, Time now) = 0;
  // Takes all submitted stages, the waiting ones in Spark's order, and returns their positions in
  // its own.
  virtual std::span<const int32_t> offer(std::span<const TaskSet> task_sets, int32_t slots,
                                         Time now) = 0;
};

}  // namespace dagpool
