#include "host/support/saved_state.hpp"

#include <gmock/gmock.h>

namespace dagpool {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

std::vector<int64_t> saved(bool with_addition) {
  StateWriter out;
  out.section("outer", [&] {
    out.write(7, 0.5);
    if (with_addition) out.section("addition", [&] { out.write(9); });
  });
  return out.words();
}

// Returns the sum of what it reads.
double load(std::span<const int64_t> words, bool knows_addition) {
  StateReader in(words);
  double sum = 0;
  in.section("outer", [&] {
    sum += in.next<int>();
    sum += in.next<double>();
    if (knows_addition && in.has("addition"))
      in.section("addition", [&] { sum += in.next<int>(); });
  });
  return sum;
}

TEST(SavedState, ANewSectionIsOptional) {
  EXPECT_EQ(load(saved(true), true), 16.5);
  EXPECT_EQ(load(saved(false), true), 7.5);
}

TEST(SavedState, AnOlderReaderRefusesANewSection) {
  EXPECT_THAT([] { load(saved(true), false); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("needs a newer dagpool")));
}

TEST(SavedState, ReadsTheUntaggedFormat) {
  EXPECT_EQ(load(std::vector{int64_t{7}, std::bit_cast<int64_t>(0.5)}, true), 7.5);
}

TEST(SavedState, RefusesEveryShortenedState) {
  const std::vector<int64_t> words = saved(true);
  for (size_t size = 0; size < words.size(); ++size) {
    EXPECT_THROW(load(std::span(words).first(size), true), std::invalid_argument) << size;
  }
}

}  // namespace
}  // namespace dagpool
