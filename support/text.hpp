#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace cplab {

std::string with_commas(int64_t value);                     ///< "83,626"
std::string counted(int64_t count, std::string_view noun);  ///< "1 token", "2,048 tokens"
std::string format_bytes(double bytes);                     ///< "1.50 MiB"
std::string format_seconds(double seconds);                 ///< "12.3 ms"
std::string format_rate(double per_second);                 ///< "4.20 M"

std::string format_error(double error);  ///< "3.6e-06"
std::string format_size(int64_t value);  ///< "4k", "1m" or "83,626"

/// `text` as valid UTF-8 with control characters escaped, so that a terminal shows it and obeys none
/// of it. Line feeds stay.
std::string printable(std::string_view text);

/// The same with spaces for line feeds.
std::string printable_line(std::string_view text);

/// `text` in double quotes, cut short if it is long: for quoting input back in an error.
std::string quote(std::string_view text);

/// Tells the user, on stderr, of input that was taken in a way that they may not have meant.
void note(std::string_view text);

/// For a process whose parent has already given them.
void mute_notes();

/// Writes "error: " and the message to stderr, in one piece, with its later lines indented.
void print_error(std::string_view message);

std::string_view trim(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);

/// Throws an InputError that names `field` unless low <= value <= high.
int64_t check_range(std::string_view field, int64_t value, int64_t low, int64_t high);

/// Throws an InputError that names both fields unless `divisor` divides `value`.
void require_multiple(std::string_view field, int64_t value, std::string_view divisor_field, int64_t divisor);

/// A whole number, with an optional k (1,024), m (1,048,576) or g.
int64_t parse_size(std::string_view field, std::string_view text);

/// "4k,1m", "[4096, 1048576]" or "4k..1m", which doubles. Commas that may be those of one number get a note
/// ("83,626") or, where they can be nothing else, an InputError ("500,000").
std::vector<int64_t> parse_sizes(std::string_view field, std::string_view text);

/// The number that `text` starts with, if it is finite, and the rest in lower case: "12.5" and "gb/s".
std::optional<std::pair<double, std::string>> number_and_unit(std::string_view text);

/// In lower case, with - for _: how names that users type are compared.
std::string folded(std::string_view text);

/// The words as one line that a POSIX shell takes back as the same words.
std::string shell_line(const std::vector<std::string>& words);

/// The index of `text` among `choices`, ignoring letter case and taking _ for -.
size_t parse_choice(std::string_view field, std::string_view text,
                    const std::vector<std::string_view>& choices);

/// A remedy for the unknown `text`: the nearest of `choices` if one is near, and the whole list.
std::string suggest(std::string_view text, const std::vector<std::string_view>& choices);

}  // namespace cplab
