#include "verify/diff/roles.hpp"

#include <algorithm>
#include <cctype>

#include "support/names.hpp"

namespace cplab::diff {
namespace {

/// Splits a name at everything that is not a letter, and puts it in lower case.
std::vector<std::string> words_in(std::string_view name) {
  std::vector<std::string> words(1);
  for (const unsigned char c : name) {
    if (std::isalpha(c) != 0) {
      words.back() += static_cast<char>(std::tolower(c));
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

bool has_word(const std::vector<std::string>& words, const Names& wanted) {
  return std::ranges::find_first_of(words, wanted) != words.end();
}

}  // namespace

bool names_gradient(std::string_view name) {
  return has_word(words_in(name),
                  {"grad", "grads", "gradient", "gradients", "wgrad", "dgrad", "dw", "dx", "dq", "dk", "dv"});
}

bool names_loss(std::string_view name) {
  return has_word(words_in(name), {"loss", "losses"}) && !names_gradient(name);
}

bool names_parameter(std::string_view name) {
  const std::vector<std::string_view> path = split(name, '.');
  return std::ranges::any_of(path, [](std::string_view part) {
    return part == "weight" || part == "bias" || part.find("flat_param") != std::string_view::npos;
  });
}

bool names_activation(std::string_view name) {
  std::vector<std::string> words = words_in(name);
  std::erase_if(words, [](const std::string& word) { return word.starts_with("grad"); });
  return !words.empty() && !names_parameter(name) &&
         has_word({words.back()},
                  {"input", "inputs", "output", "outputs", "out",    "hidden",     "states",
                   "h",     "x",      "y",      "q",       "k",      "v",          "dx",
                   "dq",    "dk",     "dv",     "logits",  "embeds", "activation", "activations"});
}

bool names_setting(std::string_view name) {
  return !names_loss(name) && !names_gradient(name) &&
         has_word(words_in(name),
                  {"rank",     "ranks",      "cp",     "sp",        "dp",      "tp",  "pp",   "world",
                   "parallel", "local",      "device", "pid",       "seed",    "gpu", "node", "tflops",
                   "mfu",      "port",       "time",   "timestamp", "seconds", "sec", "ms",   "elapsed",
                   "duration", "throughput", "memory", "mem",       "config",  "cfg", "args", "shape",
                   "size",     "len",        "length", "offset",    "start",   "end"});
}

}  // namespace cplab::diff
