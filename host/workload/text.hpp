// Text as people write it in files, and as error messages show it to them. All of it is UTF-8.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace dagpool {

bool is_utf8(std::string_view text);
size_t count_characters(std::string_view text);

// False if it has a character that would garble a line of output, such as a control character.
bool suits_a_name(std::string_view text);

// These two know only ASCII's letters, of which the keys of our files are made.
std::string lower_case(std::string_view text);
bool equals_in_any_case(std::string_view text, std::string_view lower);

// The finite number in a text such as " 1_500.0 " or "15e2", whose digits may be of any script.
std::optional<double> number_in(std::string_view text);

// The text in quotes and with escapes. Its middle is left out beyond `longest` characters.
std::string in_quotes(std::string_view text, size_t longest = 30);

// A count with commas between its thousands.
std::string with_commas(size_t count);

// The end of a message about an unknown word: the nearest known one, or else a list of them.
std::string suggestion(std::string_view word, const std::vector<std::string>& known);

}  // namespace dagpool
