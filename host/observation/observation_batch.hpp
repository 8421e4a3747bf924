// Some packed observations, for a scheduler outside the engine. It reads them as the arrays of
// fields.hpp, and answers with scores or with actions, which are checked here.
#pragma once

#include <span>
#include <vector>

#include "host/observation/arrays.hpp"

namespace dagpool {

// Rows and jobs are numbered through the whole batch. It does not own the observations.
class ObservationBatch {
 public:
  // Without `draws`, it may only be read.
  ObservationBatch(const ClusterView& cluster, std::span<const Observation* const> observations,
                   std::span<const uint64_t> draws = {});

  [[nodiscard]] const ClusterView& cluster() const { return cluster_; }
  [[nodiscard]] std::span<const Frame> frames() const { return frames_; }
  [[nodiscard]] const GraphSize& size() const { return size_; }
  void write(const GraphArrays& arrays) const;

  // These two sample as Network::decide says, one after the other. The first takes `width` scores
  // for each row, one or one for each class. The second takes `width` scores for each observation.
  void choose_stages(std::span<const float> scores, int64_t width, bool greedy);
  void choose_counts(std::span<const float> scores, int64_t width, bool greedy);
  void set_values(std::span<const float> values);
  // Or the scheduler chooses by itself. `class_idx` may be empty.
  void set_actions(std::span<const int64_t> stage_idx, std::span<const int64_t> num_exec,
                   std::span<const int64_t> class_idx);

  // Fills one of the observations' columns, from a value for each row or one for each job.
  void set_column(int32_t column, std::span<const float> values);

  // The row of each observation's decision, or kNone where that has no stage.
  [[nodiscard]] std::vector<int64_t> chosen_rows() const;
  // For a scheduler to write its decision into.
  Observation& awaiting(size_t index);

 private:
  ClusterView cluster_;
  std::vector<Frame> frames_;
  std::span<const uint64_t> draws_;
  GraphSize size_;
};

}  // namespace dagpool
