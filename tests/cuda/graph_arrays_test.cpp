// The arrays that a GPU builds from packed observations, against the host's, byte for byte.
#include <gtest/gtest.h>

#include <deque>
#include <valarray>

#include "cuda/frame_sender.hpp"
#include "host/batch/env_batch.hpp"
#include "host/network/architecture.hpp"
#include "tests/support/workloads.hpp"

#ifdef DAGPOOL_EMULATED
#include <cuda_runtime.h>
#endif

namespace dagpool::testing {
namespace {

// One observation's arrays on both sides, each of exactly its size and full of rubbish at first.
class BothArrays {
 public:
  BothArrays(const EnvBatch& batch, const GraphSize& size) {
    const auto& padding = batch.options().padding;
    const int64_t executors = batch.cluster().num_executors;
    const int64_t jobs = padding ? size.envs * padding->max_jobs : size.jobs;
    const int64_t rows = padding ? size.envs * padding->max_rows : size.rows;
    const int64_t edges = padding ? size.envs * padding->max_edges : size.edges;
    add("x", &GraphArrays::x,
        rows * (batch.options().extended ? Features::Extended::kWidth : Features::Decima::kWidth));
    add("edge_index", &GraphArrays::edge_index, 2 * edges);
    add("job_ptr", &GraphArrays::job_ptr, jobs + (padding ? size.envs : 1));
    add("stage_mask", &GraphArrays::stage_mask, rows);
    add("supply", &GraphArrays::supply, jobs);
    add("committable", &GraphArrays::committable, size.envs);
    add("source_job", &GraphArrays::source_job, size.envs);
    if (padding) {
      add("action_mask", &GraphArrays::action_mask, size.envs * batch.actions().num_flat());
    } else {
      add("env_ptr", &GraphArrays::env_ptr, size.envs + 1);
      add("exec_mask", &GraphArrays::exec_mask, jobs * executors);
    }
    if (const int64_t classes = batch.cluster().num_classes; classes > 0) {
      add("class_mask", &GraphArrays::class_mask, rows * classes);
      add("class_factor", &GraphArrays::class_factor, rows * classes);
      add("stage_memory", &GraphArrays::stage_memory, rows);
      add("stage_wait", &GraphArrays::stage_wait, rows);
      add("class_size", &GraphArrays::class_size, size.envs * classes);
      add("class_committable", &GraphArrays::class_committable, size.envs * classes);
      add("class_wait", &GraphArrays::class_wait, size.envs * classes);
      add("class_queue", &GraphArrays::class_queue, size.envs * classes);
      add("class_work", &GraphArrays::class_work, size.envs * classes);
    }
    if (batch.cluster().has_signal()) {
      add("signal_forecast", &GraphArrays::signal_forecast, size.envs * kForecastHours);
      for (const auto array :
           {&GraphArrays::signal, &GraphArrays::signal_change, &GraphArrays::signal_scale,
            &GraphArrays::signal_weight, &GraphArrays::signal_hour, &GraphArrays::signal_hour_left,
            &GraphArrays::wait_left, &GraphArrays::engaged}) {
        add("a number of the signal", array, size.envs);
      }
    }
    if (!batch.options().job_info) return;
    add("job_id", &GraphArrays::job_id, jobs);
    add("job_template", &GraphArrays::job_template, jobs);
    add("job_arrival", &GraphArrays::job_arrival, jobs);
    add("job_work", &GraphArrays::job_work, jobs);
    add("stage_estimate", &GraphArrays::stage_estimate, rows);
    if (!batch.options().extended) return;
    add("time", &GraphArrays::time, size.envs);
    add("num_executors", &GraphArrays::num_executors, size.envs);
    add("job_age", &GraphArrays::job_age, jobs);
    add("job_importance", &GraphArrays::job_importance, jobs);
    add("job_deadline", &GraphArrays::job_deadline, jobs);
    add("stage_remaining", &GraphArrays::stage_remaining, rows);
    add("stage_latest", &GraphArrays::stage_latest, rows);
    add("stage_height", &GraphArrays::stage_height, rows);
  }

  void expect_equal(cuda::Stream& stream) {
    for (Pair& pair : pairs_) {
      pair.got.resize(pair.host.size());
      stream.download(pair.got.data(), pair.device.data(), pair.got.size());
    }
    stream.synchronize();
    for (const Pair& pair : pairs_) {
      if (!host.extended() || pair.host.data() != reinterpret_cast<std::byte*>(host.x)) {
        EXPECT_TRUE(pair.got == pair.host) << pair.name;
        continue;
      }
      // A GPU fuses the multiplications and additions of the extended features.
      const auto* got = reinterpret_cast<const float*>(pair.got.data());
      for (size_t at = 0; at < pair.got.size() / sizeof(float); ++at) {
        ASSERT_NEAR(got[at], host.x[at], 1e-5) << "x, at " << at;
      }
    }
  }

  GraphArrays host;
  GraphArrays device;

 private:
  struct Pair {
    const char* name;
    std::vector<std::byte> host;
    cuda::DeviceArray<std::byte> device;
    std::vector<std::byte> got;
  };

  // An empty array has no address, as in torch.
  template <class T>
  void add(const char* name, T* GraphArrays::*array, int64_t count) {
    if (count == 0) return;
    const size_t bytes = count * sizeof(T);
    pairs_.push_back(
        {name, std::vector(bytes, std::byte{0x55}), cuda::DeviceArray<std::byte>(bytes)});
    host.*array = reinterpret_cast<T*>(pairs_.back().host.data());
    device.*array = reinterpret_cast<T*>(pairs_.back().device.data());
  }

  std::deque<Pair> pairs_;
};

// Random environments, and the observations of theirs that the GPU has been asked for.
class Trial {
 public:
  static constexpr EnvBatch::Range kAll{0, 7};

  Trial(const EnvConfig& config, const EnvBatchOptions& options)
      : batch(config, options, pool, 0), sender_(shown_workload(config), 0) {
    const std::valarray<bool> all(true, kAll.size());
    batch.reset({&all[0], all.size()}, std::vector<std::optional<uint64_t>>(all.size()), {});
  }

  void step() {
    const std::vector<Decision> decisions = batch.act(kAll, player_, 0);
    for (int env = 0; env < kAll.size(); ++env) {
      const Action action = batch.action(env, decisions[env]);
      batch.accept(env, action.stage_idx, action.num_exec, action.class_idx);
    }
    batch.step(kAll);
  }

  void send(EnvBatch::Range range) {
    std::vector<Frame> frames;
    for (int32_t env = range.begin; env < range.end; ++env) frames.push_back(batch.frame(env));
    BothArrays& arrays = sent_.emplace_back(batch, batch.size_of(range));
    batch.write(range, arrays.host);
    queue(frames, arrays);
  }

  void send(const Frame& frame) {
    BothArrays& arrays = sent_.emplace_back(batch, GraphSize::of(frame));
    batch.write(frame, arrays.host);
    queue({&frame, 1}, arrays);
  }

  void expect_equal() {
    for (BothArrays& arrays : sent_) arrays.expect_equal(stream_);
    sent_.clear();
  }

  ThreadPool pool{1};
  EnvBatch batch;

 private:
  void queue(std::span<const Frame> frames, const BothArrays& arrays) {
    sender_.send(frames, batch.cluster(), batch.options().padding, batch.actions(), arrays.device,
                 stream_.handle());
  }

  AnyAction player_;
  cuda::FrameSender sender_;
  std::deque<BothArrays> sent_;
  cuda::Stream stream_;
};

// The host runs ahead of the GPU throughout, so each observation must have been kept until then.
TEST(CudaGraphArrays, EqualTheHostsOnRandomWorkloads) {
  int num_final = 0;
  int num_overflows = 0;
  for (int seed = 0; seed < 18; ++seed) {
    const bool is_crowded = seed % 6 < 2;  // with more jobs than a warp has lanes
    const int stages = 4 + 3 * (seed % 12);
    const EnvConfig config{.workload = random_workload(seed, stages),
                           .num_executors = 1 + seed * 7 % 40,
                           .job_arrival_rate = 2e-4,
                           .job_arrival_cap = is_crowded ? 80 : 4,
                           .num_initial_jobs = is_crowded ? 70 : 1,
                           .mean_time_limit = 1e5,
                           .min_executors = seed < 6 ? std::nullopt : std::optional(1),
                           .deadline_factor = 2,
                           .estimate_noise = seed % 4 == 0 ? 0.5 : 0,
                           .hide_estimates = seed % 4 == 1,
                           .rules = seed < 12 ? Rules::kDecima : Rules::kSpark,
                           .knowledge = static_cast<Knowledge>(seed < 12 ? 0 : seed / 2 % 3)};
    EnvBatchOptions options{.part_sizes = {2, 5},
                            .autoreset = Autoreset::kSameStep,
                            .allow_decline = seed % 4 == 1,
                            .clip = true,
                            .job_info = seed % 3 != 1,
                            .extended = seed % 3 == 2};
    if (seed % 2 == 1) {
      options.padding = Padding::for_workload(*config.workload, is_crowded ? 80 : 3,
                                              stages * (is_crowded ? 80 : 1));
    }
    Trial trial(config, options);
    for (int step = 0; step < 60; ++step) {
      if (step % 6 == 0) trial.send(step % 12 == 0 ? Trial::kAll : EnvBatch::Range{2, 7});
      trial.step();
      for (int env = 0; env < Trial::kAll.size(); ++env) {
        const Report report = trial.batch.reports(Trial::kAll)[env];
        if (!report.terminated && !report.truncated) continue;
        trial.send(trial.batch.final_frame(env));
        ++num_final;
        num_overflows += report.overflow ? 1 : 0;
      }
    }
    SCOPED_TRACE(seed);
    trial.expect_equal();
  }
  EXPECT_GT(num_overflows, 0);
  EXPECT_GT(num_final, num_overflows);
}

TEST(CudaGraphArrays, EqualTheHostsWithClassesAndSignals) {
  for (int seed = 0; seed < 10; ++seed) {
    EnvConfig config =
        with_classes({.job_arrival_rate = 2e-4, .job_arrival_cap = 5, .num_initial_jobs = 3},
                     kAllRules.at(seed % 3), seed, 16);
    if (seed >= 6) config = with_signal(config);
    EnvBatchOptions options{
        .part_sizes = {2, 5}, .autoreset = Autoreset::kSameStep, .allow_decline = true};
    if (seed % 2 == 1) options.padding = Padding::for_workload(*config.workload, 5, 80);
    Trial trial(config, options);
    for (int step = 0; step < 40; ++step) {
      if (step % 8 == 0) trial.send(Trial::kAll);
      trial.step();
    }
    SCOPED_TRACE(seed);
    trial.expect_equal();
  }
}

#ifdef DAGPOOL_EMULATED
TEST(CudaGraphArrays, TakeOnePinnedCopyAndOneLaunchAndNoWait) {
  Trial trial({.workload = synthetic(), .num_initial_jobs = 3}, {.part_sizes = {7}});
  emulator::calls = {};
  for (int count = 0; count < 4; ++count) trial.send(Trial::kAll);
  EXPECT_EQ(emulator::calls.launches_and_copies, 4 * 2);
  EXPECT_EQ(emulator::calls.waits, 0);
  EXPECT_EQ(emulator::calls.pageable_bytes, 0);
  trial.expect_equal();
}
#endif

}  // namespace
}  // namespace dagpool::testing
