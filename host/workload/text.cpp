#include "host/workload/text.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <iomanip>
#include <span>

#include "host/support/errors.hpp"

namespace dagpool {
namespace {

constexpr char32_t kInvalid = 0x110000;  // one past Unicode's last code point

struct Characters {
  char32_t first;
  char32_t last;
};

// Unicode's controls, format characters, separators and private use, without the plain space.
constexpr auto kUnprintable = std::to_array<Characters>(
    {{0, 0x1f},          {0x7f, 0xa0},       {0xad, 0xad},       {0x600, 0x605},
     {0x61c, 0x61c},     {0x6dd, 0x6dd},     {0x70f, 0x70f},     {0x890, 0x891},
     {0x8e2, 0x8e2},     {0x1680, 0x1680},   {0x180e, 0x180e},   {0x2000, 0x200f},
     {0x2028, 0x202f},   {0x205f, 0x206f},   {0x3000, 0x3000},   {0xd800, 0xf8ff},
     {0xfeff, 0xfeff},   {0xfff0, 0xfffb},   {0xfffe, 0xffff},   {0x110bd, 0x110bd},
     {0x110cd, 0x110cd}, {0x13430, 0x1343f}, {0x1bca0, 0x1bca3}, {0x1d173, 0x1d17a},
     {0xe0000, 0xe00ff}, {0xe01f0, kInvalid}});

// Controls, line breaks, overrides of the writing direction, and what is no character. Any other
// space or format character is a part of some language's spelling.
constexpr auto kNotInNames = std::to_array<Characters>({{0, 0x1f},
                                                        {0x7f, 0x9f},
                                                        {0x2028, 0x202e},
                                                        {0x2066, 0x2069},
                                                        {0xd800, 0xdfff},
                                                        {0xfffe, 0xffff},
                                                        {kInvalid, kInvalid}});

constexpr std::u32string_view kSpaces =
    U" \t\n\v\f\r\x1c\x1d\x1e\x1f\x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007"
    U"\u2008\u2009\u200a\u2028\u2029\u202f\u205f\u3000";

// Each script's zero, which its other nine digits follow.
constexpr auto kZeros = std::to_array<char32_t>(
    {0x30,    0x660,   0x6f0,   0x7c0,   0x966,   0x9e6,   0xa66,   0xae6,   0xb66,   0xbe6,
     0xc66,   0xce6,   0xd66,   0xde6,   0xe50,   0xed0,   0xf20,   0x1040,  0x1090,  0x17e0,
     0x1810,  0x1946,  0x19d0,  0x1a80,  0x1a90,  0x1b50,  0x1bb0,  0x1c40,  0x1c50,  0xa620,
     0xa8d0,  0xa900,  0xa9d0,  0xa9f0,  0xaa50,  0xabf0,  0xff10,  0x104a0, 0x10d30, 0x11066,
     0x110f0, 0x11136, 0x111d0, 0x112f0, 0x11450, 0x114d0, 0x11650, 0x116c0, 0x11730, 0x118e0,
     0x11950, 0x11c50, 0x11d50, 0x11da0, 0x16a60, 0x16ac0, 0x16b50, 0x1d7ce, 0x1d7d8, 0x1d7e2,
     0x1d7ec, 0x1d7f6, 0x1e140, 0x1e2f0, 0x1e950, 0x1fbf0});

// Removes the first character from a text that is not empty, and returns it.
char32_t take_character(std::string_view& text) {
  const auto lead = static_cast<unsigned char>(text.front());
  text.remove_prefix(1);
  if (lead < 0x80) return lead;
  const int length = std::countl_one(lead);
  if (length < 2 || length > 4) return kInvalid;
  char32_t character = lead & (0x7f >> length);
  for (int byte = 1; byte < length; ++byte) {
    if (text.empty() || (text.front() & 0xc0) != 0x80) return kInvalid;
    character = character << 6 | (text.front() & 0x3f);
    text.remove_prefix(1);
  }
  return std::min(character, kInvalid);
}

// The last of the ranges ends at kInvalid.
bool is_among(std::span<const Characters> ranges, char32_t character) {
  return character >= std::ranges::lower_bound(ranges, character, {}, &Characters::last)->first;
}

char lower_letter(char letter) {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

std::string escape(char32_t character) {
  if (character == '\n') return "\\n";
  if (character == '\r') return "\\r";
  if (character == '\t') return "\\t";
  const int digits = character <= 0xff ? 2 : character <= 0xffff ? 4 : 8;
  const char* prefix = digits == 2 ? "\\x" : digits == 4 ? "\\u" : "\\U";
  return concat(prefix, std::hex, std::setfill('0'), std::setw(digits), uint32_t{character});
}

// The bytes of the text's first `count` characters.
size_t bytes_of(std::string_view text, size_t count) {
  std::string_view rest = text;
  for (; count > 0 && !rest.empty(); --count) take_character(rest);
  return text.size() - rest.size();
}

// Ratcliff and Obershelp's count: the longest common run, and then the same on either side of it.
size_t common_letters(std::string_view a, std::string_view b) {
  size_t longest = 0;
  size_t in_a = 0;
  size_t in_b = 0;
  for (size_t i = 0; i + longest < a.size(); ++i) {
    for (size_t j = 0; j + longest < b.size(); ++j) {
      size_t run = 0;
      while (i + run < a.size() && j + run < b.size() && a[i + run] == b[j + run]) ++run;
      if (run <= longest) continue;
      longest = run;
      in_a = i;
      in_b = j;
    }
  }
  if (longest == 0) return 0;
  return longest + common_letters(a.substr(0, in_a), b.substr(0, in_b)) +
         common_letters(a.substr(in_a + longest), b.substr(in_b + longest));
}

}  // namespace

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    if (take_character(text) == kInvalid) return false;
  }
  return true;
}

size_t count_characters(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

bool suits_a_name(std::string_view text) {
  while (!text.empty()) {
    if (is_among(kNotInNames, take_character(text))) return false;
  }
  return true;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = lower_letter(letter);
  return lower;
}

bool equals_in_any_case(std::string_view text, std::string_view lower) {
  return std::ranges::equal(text, lower, [](char a, char b) { return lower_letter(a) == b; });
}

std::optional<double> number_in(std::string_view text) {
  std::string ascii;
  bool has_ended = false;
  while (!text.empty()) {
    const char32_t character = take_character(text);
    if (kSpaces.find(character) != std::u32string_view::npos) {
      has_ended = !ascii.empty();
    } else if (has_ended) {
      return std::nullopt;
    } else if (character >= 0x80) {
      const char32_t digit = character - *(std::ranges::upper_bound(kZeros, character) - 1);
      if (digit > 9) return std::nullopt;
      ascii += static_cast<char>('0' + digit);
    } else if (character != '_') {
      ascii += static_cast<char>(character);
    }
  }
  const bool has_plus = ascii.starts_with('+') && !ascii.starts_with("+-");
  const char* end = ascii.data() + ascii.size();
  double number = 0;
  const auto [stop, error] = std::from_chars(ascii.data() + (has_plus ? 1 : 0), end, number);
  if (error != std::errc() || stop != end || !std::isfinite(number)) return std::nullopt;
  return number;
}

std::string in_quotes(std::string_view text, size_t longest) {
  const auto has = [&](char letter) { return text.find(letter) != std::string_view::npos; };
  const char quote = has('\'') && !has('"') ? '"' : '\'';
  std::string shown(1, quote);
  while (!text.empty()) {
    const char* start = text.data();
    const char32_t character = take_character(text);
    if (*start == quote || *start == '\\') shown += '\\';
    shown +=
        is_among(kUnprintable, character) ? escape(character) : std::string(start, text.data());
  }
  shown += quote;

  const size_t length = count_characters(shown);
  if (length <= longest) return shown;
  const size_t head = (longest - 3) / 2;
  const size_t tail = longest - 3 - head;
  return concat(shown.substr(0, bytes_of(shown, head)), "...",
                shown.substr(bytes_of(shown, length - tail)));
}

std::string with_commas(size_t count) {
  if (count < 1000) return concat(count);
  return concat(with_commas(count / 1000), ',', std::setfill('0'), std::setw(3), count % 1000);
}

std::string suggestion(std::string_view word, const std::vector<std::string>& known) {
  constexpr size_t kMostListed = 40;
  const std::string wanted = lower_case(word.substr(0, 200));
  // A long word among very many long names would take minutes, so the search has a budget.
  auto pairs_of_letters_left = int64_t{300'000'000};

  const std::string* nearest = nullptr;
  double best = 0.6;  // the least share of common letters that is worth a suggestion
  for (const std::string& name : known) {
    pairs_of_letters_left -= std::ssize(name) * std::ssize(wanted);
    if (pairs_of_letters_left < 0) break;
    const std::string lower = lower_case(name);
    const double share = 2 * static_cast<double>(common_letters(lower, wanted)) /
                         static_cast<double>(lower.size() + wanted.size());
    if (share > best || (share == best && (!nearest || lower > lower_case(*nearest)))) {
      best = share;
      nearest = &name;
    }
  }
  if (nearest) return concat("did you mean ", *nearest, "?");

  std::string choices = "the choices are ";
  for (size_t index = 0; index < std::min(known.size(), kMostListed); ++index) {
    choices += concat(index > 0 ? ", " : "", known[index]);
  }
  return known.size() > kMostListed ? choices + ", ..." : choices;
}

}  // namespace dagpool
