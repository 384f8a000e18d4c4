#include "cli/flags.hpp"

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

}  // namespace cplab::cli
