#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace cplab {

/// These format numbers for people to read. Each has an example beside it.
std::string with_commas(int64_t value);                     ///< "83,626"
std::string counted(int64_t count, std::string_view noun);  ///< "1 token", "2,048 tokens"
std::string format_bytes(double bytes);                     ///< "1.50 MiB"
std::string format_seconds(double seconds);                 ///< "12.3 ms"
std::string format_rate(double per_second);                 ///< "4.20 M"

std::string format_error(double error);  ///< "3.6e-06"
std::string format_size(int64_t value);  ///< "4k", "1m" or "83,626"

/// Returns `text` with control characters and invalid UTF-8 written as \xNN, so that it cannot send commands
/// to a terminal. Line feeds are kept.
std::string printable(std::string_view text);

/// Returns `printable(text)` with each line feed replaced by a space.
std::string printable_line(std::string_view text);

/// Returns `text` in double quotes, cut short if it is long. Use it to quote a user's input in an error.
std::string quote(std::string_view text);

/// Tells the user, on stderr, of input that was taken in a way that they may not have meant.
void note(std::string_view text);

/// Turns `note` off. A worker process calls this, because its parent has already printed the same notes.
void mute_notes();

/// Writes "error: " and the message to stderr, in one piece, with its later lines indented.
void print_error(std::string_view message);

std::string_view trim(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);

/// Throws an InputError that names `field` unless low <= value <= high.
int64_t check_range(std::string_view field, int64_t value, int64_t low, int64_t high);

/// Throws an InputError that names both fields unless `divisor` divides `value`.
void require_multiple(std::string_view field, int64_t value, std::string_view divisor_field, int64_t divisor);

/// Parses a whole number with an optional suffix: k for 2^10, m for 2^20 or g for 2^30. Errors name `field`.
int64_t parse_size(std::string_view field, std::string_view text);

/// Parses a list such as "4k,1m" or "[4096, 1048576]", where "4k..1m" stands for 4k, 8k and so on up to 1m. A
/// comma that may be a thousands separator ("83,626") gets a note, and one that must be ("500,000") is an
/// InputError.
std::vector<int64_t> parse_sizes(std::string_view field, std::string_view text);

/// Splits "12.5GB/s" into 12.5 and "gb/s". Returns nothing unless `text` starts with a finite number.
std::optional<std::pair<double, std::string>> number_and_unit(std::string_view text);

/// Returns `text` in lower case with each _ replaced by -. Names that users type are compared in this form.
std::string folded(std::string_view text);

/// Joins words into one line, quoted so that a POSIX shell splits it into the same words.
std::string shell_line(const std::vector<std::string>& words);

/// Returns the index of `text` among `choices`, comparing them as `folded` does. Throws an InputError that
/// names `field` if it is none of them.
size_t parse_choice(std::string_view field, std::string_view text,
                    const std::vector<std::string_view>& choices);

/// Returns the remedy for an unknown name: the list of `choices`, after "Did you mean" if one is close to
/// `text`.
std::string suggest(std::string_view text, const std::vector<std::string_view>& choices);

}  // namespace cplab
