// Observations kept until Python asks for them, in whichever form.
#pragma once

#include <vector>

#include "host/observation/arrays.hpp"
#include "host/simulator/simulator.hpp"

namespace dagpool {

class Frames {
 public:
  void clear() {
    entries_.clear();
    jobs_.clear();
    used_ = 0;
  }

  // Moves the earlier frames if it has to grow.
  void add(const Simulator& simulator, int env, bool with_jobs) {
    const size_t bytes = simulator.observation_bytes(env);
    if (bytes_.size() < used_ + bytes) bytes_.resize((used_ + bytes) * 3 / 2);
    entries_.push_back({used_, jobs_.size(), simulator.num_rows(env), simulator.num_edges(env)});
    const int32_t num_jobs = simulator.observe(env, &bytes_[used_])->num_jobs;
    used_ += bytes;
    for (int32_t job = 0; with_jobs && job < num_jobs; ++job) {
      jobs_.push_back(simulator.job_facts(env, job));
    }
  }

  [[nodiscard]] int size() const { return static_cast<int>(entries_.size()); }
  Frame operator[](int index) const {
    const Entry& entry = entries_[index];
    return {reinterpret_cast<const Observation*>(&bytes_[entry.first_byte]),
            jobs_.data() + entry.first_job, entry.num_rows, entry.num_edges};
  }
  // For a scheduler to write its decision into.
  Observation* observation(int index) {
    return reinterpret_cast<Observation*>(&bytes_[entries_[index].first_byte]);
  }

 private:
  struct Entry {
    size_t first_byte;
    size_t first_job;
    int32_t num_rows;
    int32_t num_edges;
  };

  std::vector<Entry> entries_;
  std::vector<std::byte> bytes_;
  size_t used_ = 0;
  std::vector<JobFacts> jobs_;
};

}  // namespace dagpool
