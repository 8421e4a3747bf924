#include "host/plugin/live_round.hpp"

#include <algorithm>

#include "host/cluster/rule_set.hpp"
#include "host/observation/graph_observation.hpp"
#include "host/support/random.hpp"

namespace dagpool {
namespace {

// Spark waits for a round, so it shows no more than this, and always the first query.
constexpr size_t kMostQueriesInRound = 32;
constexpr size_t kMostRowsInRound = 320;

// The parts of an observation, gathered one query at a time.
struct View {
  struct Row {
    LiveStage* stage;  // null if it has not been submitted
    int32_t job;
  };

  void add(LiveQuery& query, const QueryHistory& history) {
    if (query.past != nullptr) add_past_stages(query);
    for (LiveStage& stage : query.stages) {
      if (stage.place == kNone) add_row(&stage, stage.remaining(), history.mean_task());
    }
    double work = query.past == nullptr ? history.mean_work() : 0;
    for (size_t place = 0; query.past != nullptr && place < query.past->size(); ++place) {
      work += (*query.past)[place].num_tasks * (*query.past)[place].task;
    }
    job_work.push_back(work);
    facts.push_back({.arrival = query.arrival, .id = static_cast<int32_t>(facts.size())});
    graph.dag_ptr.push_back(graph.num_rows());
    graph.exec_supplies.push_back(0);
  }

  void add_past_stages(LiveQuery& query) {
    const PastQuery& past = *query.past;
    std::vector<LiveStage*> submitted(past.size());
    for (LiveStage& stage : query.stages) {
      if (stage.place != kNone) submitted[stage.place] = &stage;
    }
    const double growth = query.growth();
    std::vector<int64_t> row_of(past.size(), kNone);
    for (int32_t place = 0; place < std::ssize(past); ++place) {
      if (query.phases[place] == LiveQuery::Phase::kDone) continue;
      row_of[place] = graph.num_rows();
      LiveStage* stage = submitted[place];
      if (stage == nullptr) {
        add_row(nullptr, past[place].num_tasks, past[place].task * growth);
      } else {
        add_row(stage, stage->remaining(), past[place].task);
      }
      // A submitted stage waits for nothing, whatever it did in the past.
      for (const int32_t parent : past[place].parents) {
        if (stage != nullptr || row_of[parent] == kNone) continue;
        graph.edge_links.insert(graph.edge_links.end(), {row_of[parent], row_of[place]});
      }
    }
  }

  void add_row(LiveStage* stage, int32_t remaining, double estimate) {
    const double latest = stage == nullptr ? estimate : stage->latest(estimate);
    graph.nodes.insert(graph.nodes.end(),
                       {static_cast<float>(remaining), static_cast<float>(latest),
                        stage != nullptr && remaining > 0 ? 1.0F : 0.0F});
    estimates.push_back(estimate);
    rows.push_back({stage, static_cast<int32_t>(facts.size())});
  }

  GraphObservation graph{.nodes = {}, .edge_links = {}, .dag_ptr = {0}, .exec_supplies = {}};
  std::vector<Row> rows;
  std::vector<double> estimates;  // [rows]
  std::vector<double> job_work;
  std::vector<JobFacts> facts;
};

// In order of arrival, but with the known ones first, as WorkView::first_unknown needs.
std::vector<LiveQuery*> choose_shown(std::span<LiveQuery* const> queries) {
  std::vector<LiveQuery*> shown;
  size_t num_rows = 0;
  for (LiveQuery* query : queries.first(std::min(queries.size(), kMostQueriesInRound))) {
    const size_t own =
        query->stages.size() + std::ranges::count(query->phases, LiveQuery::Phase::kEarly);
    if (own == 0 || (!shown.empty() && num_rows + own > kMostRowsInRound)) continue;
    num_rows += own;
    shown.push_back(query);
  }
  std::ranges::sort(shown, {}, [](const LiveQuery* query) {
    return std::pair(query->past == nullptr, query->serial);
  });
  return shown;
}

// Carries out the observation's decision, as Spark's rules do.
void promise(Observation& observation, const View& view, int32_t turn) {
  const int32_t row = row_of_candidate(observation, observation.decision.stage);
  LiveStage& stage = *view.rows[row].stage;
  stage.promised = std::min<int32_t>(observation.decision.count, stage.running + stage.remaining());
  stage.turn = turn;
  observation.stages()[row].bits &= ~PackedStage::kSchedulable;
  --observation.num_schedulable;
  observation.jobs()[view.rows[row].job].supply += stage.promised;
  observation.committable -= stage.promised;
}

}  // namespace

Order hold_round(Scheduler& policy, std::span<LiveQuery* const> queries,
                 const QueryHistory& history, Time now, int32_t slots, uint64_t key) {
  const std::vector<LiveQuery*> shown = choose_shown(queries);
  View view;
  for (LiveQuery* query : shown) view.add(*query, history);
  view.graph.num_committable_execs = slots;
  view.graph.source_job_idx = static_cast<int32_t>(shown.size());

  RepackedObservation packed(view.graph, slots, Detail::kFacts);
  packed.set_work(view.estimates, view.job_work);
  Observation* observation = &packed.observation();
  observation->cluster_facts() = {now};
  std::ranges::copy(view.facts, observation->facts());
  std::ranges::transform(view.rows, observation->stage_facts(), [](View::Row row) {
    return row.stage == nullptr ? StageFacts{} : StageFacts{row.stage->running, row.stage->ended()};
  });
  ClusterView cluster{packed.dags().view(), slots, packed.work(), actions_of(Rules::kSpark)};
  cluster.work.first_unknown = static_cast<TemplateId>(
      std::ranges::count_if(shown, [](const LiveQuery* query) { return query->past != nullptr; }));

  for (int32_t turn = 0; turn < kPicksInRound; ++turn) {
    if (observation->committable == 0 || observation->num_schedulable == 0) break;
    const uint64_t bits = draw(key, turn);
    policy.decide(cluster, {&observation, 1}, {&bits, 1}, 0);
    if (observation->decision.kind != Decision::kAssign) return observation->decision.order;
    require_range(observation->decision.stage, 0, observation->num_schedulable - 1,
                  "the policy's stage");
    promise(*observation, view, turn);
  }
  return Order::kFair;
}

}  // namespace dagpool
