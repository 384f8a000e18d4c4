#include "cli/flags.hpp"

#include "support/error.hpp"

namespace cplab::cli {

CLI::Option* add_flag_value(CLI::App& app, const std::string& flag, const std::string& type,
                            const std::string& help, const std::function<void(const std::string&)>& take) {
  return app.add_option_function<std::string>(flag, take, help)->type_name(type);
}

CLI::Option* add_flag_list(CLI::App& app, const std::string& flag, const std::string& type,
                           const std::string& help, const std::function<void(const std::string&)>& take) {
  const auto join = [take](const std::vector<std::string>& words) {
    std::string text;
    for (const std::string& word : words) text += (text.empty() || text.ends_with(',') ? "" : ",") + word;
    take(text);
  };
  return app.add_option_function<std::vector<std::string>>(flag, join, help)->option_text(type);
}

void add_settings(CLI::App& app, std::vector<std::string>& settings, const std::string& help) {
  app.add_option("--set", settings, help)->option_text("KEY=VALUE")->allow_extra_args(false);
}

double parse_timeout(const std::string& text) {
  constexpr double kLongest = 30 * 24 * 3600;
  const auto number = number_and_unit(text);
  if (number && number->second.empty() && number->first > 0 && number->first <= kLongest)
    return number->first;
  throw InputError(fmt::format("--timeout cannot be {}.", quote(text)),
                   "Give seconds, such as 0.5 or 600, up to 30 days.");
}

}  // namespace cplab::cli
