#include "host/workload/needs.hpp"

#include <algorithm>
#include <bit>

#include "host/support/errors.hpp"
#include "host/support/random.hpp"
#include "host/support/text.hpp"

namespace dagpool {

void Needs::add(const NeedSpec& need) {
  memory_.push_back(need.memory);
  for (const auto& [name, factor] : need.classes) {
    const int32_t number = number_of(name);
    if (std::ranges::count(std::span(fits_).subspan(first_fit_.back()), number, &Fit::name) > 0) {
      reject("it names the class ", name, " twice");
    }
    fits_.push_back({number, factor});
  }
  first_fit_.push_back(static_cast<int32_t>(fits_.size()));
}

int32_t Needs::number_of(const std::string& name) {
  if (const int32_t known = find(name); known != kNone) return known;
  require_range(std::ssize(names_) + 1, 1, limits::kClasses, "the number of classes");
  names_.push_back(lower_case(name));
  return static_cast<int32_t>(names_.size()) - 1;
}

int32_t Needs::find(const std::string& name) const {
  const auto found = std::ranges::find(names_, lower_case(name));
  return found == names_.end() ? kNone : static_cast<int32_t>(found - names_.begin());
}

uint64_t Needs::added_to(uint64_t hash) const {
  for (const std::string& name : names_) {
    for (const char letter : name) hash = draw(hash, static_cast<unsigned char>(letter));
  }
  for (int32_t stage = 0; stage < std::ssize(memory_); ++stage) {
    if (memory(stage) > 0) hash = draw(draw(hash, stage), std::bit_cast<uint32_t>(memory(stage)));
    for (const Fit fit : fits(stage)) {
      hash = draw(draw(draw(hash, stage), fit.name), std::bit_cast<uint64_t>(fit.factor));
    }
  }
  return hash;
}

}  // namespace dagpool
