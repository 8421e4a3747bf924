// The plug-in's reader of the folder that `dagpool deploy` writes.
#include "host/plugin/deployment.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>

#include "host/support/errors.hpp"

namespace dagpool::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

// The whole numbers of a history of one query, as they are spelled in the file.
struct Spelling {
  std::string format = "1";
  std::string fingerprint = "-9007199254740993";  // which no double holds
  std::string tasks = "7";
  std::string parent = "0";
};

class DeploymentFiles : public ::testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(folder_); }

  Deployment read(const Spelling& spelling) {
    std::filesystem::create_directories(folder_);
    std::ofstream(folder_ / "policy.json") << R"({"format": 1, "rule": "fair", "parameters": {}})";
    std::ofstream(folder_ / "history.json")
        << R"({"num_queries": 0, "format": )" << spelling.format
        << R"(, "queries": [{"fingerprints": [)" << spelling.fingerprint
        << R"(], "stages": [{"tasks": 2, "task_ms": 5, "parents": []}, {"task_ms": 9, "tasks": )"
        << spelling.tasks << R"(, "parents": [)" << spelling.parent << "]}]}]}";
    return read_deployment(folder_);
  }

  void expect_refusal(const Spelling& spelling, const std::string& message) {
    EXPECT_THAT([&] { read(spelling); },
                ThrowsMessage<std::invalid_argument>(HasSubstr("history.json: " + message)));
  }

 private:
  std::filesystem::path folder_ =
      std::filesystem::path(::testing::TempDir()) / concat("deployment", getpid());
};

TEST_F(DeploymentFiles, WholeNumbersAreReadExactly) {
  const auto match = read({}).history.find({-9'007'199'254'740'993, 0});
  ASSERT_TRUE(match.is_exact);
  EXPECT_EQ(match.query->back().num_tasks, 7);
  EXPECT_THAT(match.query->back().parents, ElementsAre(0));
}

TEST_F(DeploymentFiles, NoWholeNumberIsRoundedOrWrapped) {
  expect_refusal({.fingerprint = "-9007199254740993.0"}, "a fingerprint must be");
  expect_refusal({.fingerprint = "9223372036854775808"}, "a fingerprint must be");
  expect_refusal({.tasks = "7.5"}, "a stage's tasks must be");
  expect_refusal({.parent = "0.5"}, "a stage's parent must be");
  expect_refusal({.parent = "4294967296"}, "a stage's parent must be from 0 to 0");
}

TEST_F(DeploymentFiles, AFormatInQuotesIsNotTakenForANewerOne) {
  expect_refusal({.format = R"("1")"}, "format must be");
  expect_refusal({.format = "2"}, "its format needs a newer plug-in");
}

}  // namespace
}  // namespace dagpool::testing
