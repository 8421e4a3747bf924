// The native methods of Engine.java. They take and return nothing but numbers, so this builds
// without a JDK's headers. Text goes either way a byte at a time, outside the scheduler's lock.
#include <memory>
#include <string>
#include <string_view>

#include "host/plugin/live_scheduler.hpp"

namespace {

using dagpool::LiveScheduler;
using dagpool::QueryHistory;

constexpr size_t kLongestMessage = 8192;

struct Engine {
  std::string text;  // a path on the way in, an error's message on the way out
  std::unique_ptr<LiveScheduler> driver;
  std::vector<dagpool::TaskSet> task_sets;
  std::span<const int32_t> positions;
  // One without a driver reads or writes the file of what is learnt, outside the scheduler's lock.
  std::optional<QueryHistory> to_save;
};

// No exception may pass into the JVM. Java reads the message if this returns false.
template <class Work>
bool attempt(Engine* engine, const Work& work) noexcept {
  try {
    if (engine->text.capacity() < kLongestMessage) engine->text.reserve(kLongestMessage);
    work();
    return true;
  } catch (const std::exception& error) {
    const std::string_view message = error.what();
    engine->text.assign(message.substr(0, engine->text.capacity()));  // which cannot throw
    return false;
  }
}

}  // namespace

// The first two parameters are JNI's own. An Engine* is a long in Java.
static_assert(sizeof(Engine*) == sizeof(int64_t));
#define DAGPOOL_NATIVE(Result, name, ...)           \
  extern "C" __attribute__((visibility("default"))) \
  Result Java_org_dagpool_spark_Engine_##name(void*, void* __VA_OPT__(, ) __VA_ARGS__)

DAGPOOL_NATIVE(Engine*, create) {
  return new (std::nothrow) Engine;
}

DAGPOOL_NATIVE(void, destroy, Engine* engine) {
  delete engine;
}

DAGPOOL_NATIVE(bool, putText, Engine* engine, int8_t byte) {
  return attempt(engine, [&] { engine->text.push_back(static_cast<char>(byte)); });
}

// It returns -1 past the end.
DAGPOOL_NATIVE(int32_t, textAt, Engine* engine, int32_t index) {
  return index < std::ssize(engine->text) ? static_cast<uint8_t>(engine->text[index]) : -1;
}

// A negative max_wait means none.
DAGPOOL_NATIVE(bool, load, Engine* engine, int64_t max_wait, int64_t share_window) {
  return attempt(engine, [&] {
    engine->driver = std::make_unique<LiveScheduler>(
        dagpool::read_deployment(engine->text),
        max_wait < 0 ? std::nullopt : std::optional(max_wait), share_window);
  });
}

DAGPOOL_NATIVE(bool, recall, Engine* reader, Engine* engine) {
  return attempt(reader,
                 [&] { engine->driver->history().update(dagpool::read_learnt(reader->text)); });
}

DAGPOOL_NATIVE(bool, copyHistory, Engine* writer, Engine* engine) {
  return attempt(writer, [&] { writer->to_save.emplace(engine->driver->history()); });
}

DAGPOOL_NATIVE(bool, saveHistory, Engine* writer) {
  return attempt(writer, [&] {
    if (writer->to_save) dagpool::add_to_learnt(writer->text, *writer->to_save);
  });
}

DAGPOOL_NATIVE(bool, beginQuery, Engine* engine, int64_t key, int64_t exact, int64_t loose,
               int64_t now) {
  return attempt(engine, [&] { engine->driver->begin_query(key, {exact, loose}, now); });
}

DAGPOOL_NATIVE(bool, endQuery, Engine* engine, int64_t key, bool has_succeeded, int64_t now) {
  return attempt(engine, [&] { engine->driver->end_query(key, has_succeeded, now); });
}

DAGPOOL_NATIVE(bool, addTaskSet, Engine* engine, int64_t query, int32_t stage, int32_t num_tasks,
               int32_t launched, int32_t running, int64_t pool, int32_t weight, int32_t min_share,
               bool is_broadcast) {
  return attempt(engine, [&] {
    engine->task_sets.push_back({query,
                                 stage,
                                 num_tasks,
                                 launched,
                                 running,
                                 pool,
                                 is_broadcast,
                                 {static_cast<double>(weight), min_share}});
  });
}

DAGPOOL_NATIVE(bool, offer, Engine* engine, int32_t slots, int64_t now) {
  return attempt(engine, [&] {
    engine->positions = engine->driver->offer(engine->task_sets, slots, now);
    engine->task_sets.clear();
  });
}

DAGPOOL_NATIVE(int32_t, positionAt, Engine* engine, int32_t rank) {
  return rank < std::ssize(engine->positions) ? engine->positions[rank] : -1;
}

DAGPOOL_NATIVE(int64_t, count, Engine* engine, int32_t counter) {
  if (counter < 0 || counter >= LiveScheduler::kNumCounters) return -1;
  return engine->driver->count(static_cast<LiveScheduler::Counter>(counter));
}
