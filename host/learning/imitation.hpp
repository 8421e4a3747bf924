// Turns the steps that a network has played into a teacher's lessons.
#pragma once

#include "host/learning/experience.hpp"
#include "host/observation/scheduler.hpp"
#include "host/support/thread_pool.hpp"

namespace dagpool {

// Replaces each step's decision by the teacher's, with no more executors than a network may give.
// Steps with a choice that the pupil lacks, such as declining, are dropped. The observations
// must be in a store on the host, and `key` fixes the teacher's draws. One that plans has left its
// lessons there already. Returns the number of steps at which the pupil had the teacher's stage.
int64_t label_steps(Experience& experience, const ClusterView& cluster, Scheduler& teacher,
                    bool pupil_waits, uint64_t key, ThreadPool& pool);

}  // namespace dagpool
