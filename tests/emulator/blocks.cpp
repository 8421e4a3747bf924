// Plays a kernel's blocks one after another, with a fibre for each thread.
#include <cuda_runtime.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <random>
#include <vector>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif

namespace emulator {
namespace {

constexpr int kWarpSize = 32;
constexpr size_t kStackBytes = size_t{64} << 10;

[[noreturn]] void fail(const char* message) {
  std::fprintf(stderr, "emulated GPU, block %u: %s\n", blockIdx.x, message);
  std::abort();
}

struct Fibre {
  ucontext_t context{};
  const void* stack = nullptr;
  size_t stack_bytes = 0;
};

// Threads that wait for each other: a block's at a barrier, or a warp's at a shuffle.
struct Meeting {
  std::vector<int> waiting;
  int line = 0;
  // A fast lane may write its next value before a slow one has read the last.
  std::array<Lanes, 2> values{};
  int turn = 0;
};

struct Block {
  const std::function<void()>* kernel = nullptr;
  int num_threads = 0;
  int num_returned = 0;
  std::vector<int> runnable;
  Meeting barrier;
  std::array<Meeting, 32> warps;
  std::vector<std::byte> shared;

  Fibre scheduler;
  std::array<Fibre, 1024> threads;
  std::array<std::vector<std::byte>, 1024> stacks;
  std::minstd_rand random{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): failures must repeat
} block;

// AddressSanitizer must be told of every change of stack.
void note_arrival([[maybe_unused]] void* saved, [[maybe_unused]] Fibre* came_from) {
#ifdef __SANITIZE_ADDRESS__
  __sanitizer_finish_switch_fiber(saved, &came_from->stack, &came_from->stack_bytes);
#endif
}

void switch_fibre(Fibre& from, Fibre& to, [[maybe_unused]] bool for_good = false) {
  void* saved = nullptr;
#ifdef __SANITIZE_ADDRESS__
  __sanitizer_start_switch_fiber(for_good ? nullptr : &saved, to.stack, to.stack_bytes);
#endif
  swapcontext(&from.context, &to.context);
  note_arrival(saved, &to);
}

void thread_main() {
  note_arrival(nullptr, &block.scheduler);
  (*block.kernel)();
  ++block.num_returned;
  switch_fibre(block.threads.at(threadIdx.x), block.scheduler, /*for_good=*/true);
}

void meet(Meeting& meeting, int expected, int line) {
  if (!meeting.waiting.empty() && meeting.line != line) fail("threads wait at different places");
  meeting.line = line;
  meeting.waiting.push_back(static_cast<int>(threadIdx.x));
  if (std::ssize(meeting.waiting) == expected) {
    block.runnable.insert(block.runnable.end(), meeting.waiting.begin(), meeting.waiting.end());
    meeting.waiting.clear();
    meeting.turn ^= 1;
  }
  switch_fibre(block.threads.at(threadIdx.x), block.scheduler);
}

void start_thread(int thread) {
  Fibre& fibre = block.threads.at(thread);
  std::vector<std::byte>& stack = block.stacks.at(thread);
  stack.resize(kStackBytes);
  getcontext(&fibre.context);
  fibre.stack = fibre.context.uc_stack.ss_sp = stack.data();
  fibre.stack_bytes = fibre.context.uc_stack.ss_size = stack.size();
  makecontext(&fibre.context, thread_main, 0);
  block.runnable.push_back(thread);
}

void run_block(size_t shared_bytes) {
  block.shared = std::vector<std::byte>(shared_bytes);  // exactly, for AddressSanitizer
  poison(block.shared.data(), shared_bytes);
  block.num_returned = 0;
  for (int thread = 0; thread < block.num_threads; ++thread) start_thread(thread);

  while (!block.runnable.empty()) {
    std::swap(block.runnable[block.random() % block.runnable.size()], block.runnable.back());
    threadIdx.x = block.runnable.back();
    block.runnable.pop_back();
    switch_fibre(block.scheduler, block.threads.at(threadIdx.x));
  }
  if (block.num_returned < block.num_threads) fail("threads wait for others that never come");
}

}  // namespace

void run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& kernel) {
  block.kernel = &kernel;
  block.num_threads = static_cast<int>(config.blockDim.x);
  gridDim = config.gridDim;
  std::vector<unsigned> order(gridDim.x);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), block.random);
  for (const unsigned index : order) {
    blockIdx.x = index;
    run_block(config.dynamicSmemBytes);
  }
}

void* shared_memory() {
  return block.shared.data();
}

int lane() {
  return static_cast<int>(threadIdx.x) % kWarpSize;
}

void barrier(int line) {
  meet(block.barrier, block.num_threads, line);
}

const Lanes& exchange(unsigned mask, uint64_t value, int line) {
  if (mask != ~0U) fail("only whole warps are emulated");
  Meeting& warp = block.warps.at(threadIdx.x / kWarpSize);
  Lanes& values = warp.values.at(warp.turn);
  values.at(lane()) = value;
  meet(warp, kWarpSize, line);
  return values;
}

}  // namespace emulator
