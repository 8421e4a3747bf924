#include "host/plugin/deployment.hpp"

#include <unistd.h>

#include <chrono>
#include <fstream>
#include <limits>
#include <nlohmann/json.hpp>

#include "host/api/files.hpp"
#include "host/support/errors.hpp"

namespace dagpool {
namespace {

using nlohmann::json;

constexpr size_t kLargestFile = size_t{64} << 20;

// The JSON library would round any other number, and a rounded fingerprint matches no query.
int64_t whole_number(const json& value, std::string_view name) {
  constexpr uint64_t kLargest = std::numeric_limits<int64_t>::max();
  if (!value.is_number_integer() ||
      (value.is_number_unsigned() && value.get<uint64_t>() > kLargest))
    reject(name, " must be a signed 64-bit integer, without quotes or a decimal point");
  return value;
}

// Returns read(the file's content).
template <class Read>
auto from_file(const std::filesystem::path& path, const Read& read) {
  return parse_file(path, kLargestFile, [&](std::string_view text) {
    const json content = json::parse(text);
    if (whole_number(content.at("format"), "format") != kDeploymentFormat)
      reject("its format needs a newer plug-in");
    return read(content);
  });
}

PastQuery query_of(const json& stages) {
  require_range(stages.size(), size_t{1}, QueryHistory::kMostStagesInQuery, "a query's stages");
  PastQuery query;
  for (const json& stage : stages) {
    const int64_t num_tasks = whole_number(stage.at("tasks"), "a stage's tasks");
    require_range(num_tasks, 1, limits::kTasksInStage, "a stage's tasks");
    PastStage& own =
        query.emplace_back(PastStage{static_cast<int32_t>(num_tasks), stage.at("task_ms"), {}});
    require_range(own.task, 0, limits::kDuration, "a stage's task_ms");
    for (const json& listed : stage.at("parents")) {
      const int64_t parent = whole_number(listed, "a stage's parent");
      require_range(parent, 0, std::ssize(query) - 2, "a stage's parent");
      own.parents.push_back(static_cast<int32_t>(parent));
    }
  }
  return query;
}

QueryHistory history_of(const json& content) {
  QueryHistory history;
  if (const double count = content.at("num_queries"); count > 0) {
    const double num_tasks = content.at("mean_tasks");
    const double work = content.at("mean_work_ms");
    require_range(num_tasks, 1, 1e18, "mean_tasks");
    require_range(work, 0, 1e24, "mean_work_ms");
    history.weigh(num_tasks, work, count);
  }
  for (const json& entry : content.at("queries")) {
    const auto query = std::make_shared<const PastQuery>(query_of(entry.at("stages")));
    for (const json& fingerprint : entry.at("fingerprints")) {
      history.remember(whole_number(fingerprint, "a fingerprint"), query);
    }
  }
  return history;
}

// It goes a query at a time, because the whole as a JSON value would take ten times the memory.
void write_history(const QueryHistory& history, std::ostream& out) {
  out << R"({"format": )" << json(kDeploymentFormat) << R"(, "num_queries": )"
      << json(history.num_weighed()) << R"(, "mean_tasks": )" << json(history.mean_tasks())
      << R"(, "mean_work_ms": )" << json(history.mean_work()) << R"(, "queries": [)";
  const char* separator = "\n";
  history.for_each([&](int64_t fingerprint, const auto& query) {
    json stages;
    for (const PastStage& stage : *query) {
      stages.push_back(
          {{"tasks", stage.num_tasks}, {"task_ms", stage.task}, {"parents", stage.parents}});
    }
    out << std::exchange(separator, ",\n")
        << json{{"fingerprints", json::array({fingerprint})}, {"stages", stages}};
  });
  out << "]}\n";
}

}  // namespace

QueryHistory read_learnt(const std::filesystem::path& file) {
  return std::filesystem::exists(file) ? from_file(file, history_of) : QueryHistory();
}

void add_to_learnt(const std::filesystem::path& file, const QueryHistory& history) {
  QueryHistory both = read_learnt(file);  // Another driver may have added to it meanwhile.
  both.update(history);
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  const std::string partial = concat(file.string(), ".", now, ".partial");
  std::ofstream out(partial);
  write_history(both, out);
  out.close();
  if (out && std::rename(partial.c_str(), file.c_str()) == 0) return;
  unlink(partial.c_str());
  reject(file.string(), " cannot be written");
}

Deployment read_deployment(const std::filesystem::path& folder) {
  bool recognises = true;
  const auto policy_of = [&](const json& content) {
    recognises = content.value("recognises", true);
    if (content.contains("rule"))
      return Policy::heuristic(content.at("rule"), content.at("parameters"));
    return Policy::model(folder / "model.safetensors", content.at("greedy"));
  };
  return {from_file(folder / "policy.json", policy_of),
          from_file(folder / "history.json", history_of), recognises};
}

}  // namespace dagpool
