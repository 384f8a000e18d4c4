#include "diagnose/logs/reading.hpp"

#include <algorithm>
#include <ranges>

namespace cplab::triage {
namespace {

/// The values of a signature's names. It notes the lines that they came from.
class Scope {
 public:
  Scope(const Log& log, const Hit* hit) : log_(&log), hit_(hit) {
    if (hit == nullptr) return;
    evidence.push_back(hit->line);
    for (const auto& [name, number] : hit->numbers) defined[name] = {number};
  }

  Quantity operator()(std::string_view name) {
    if (const auto found = defined.find(name); found != defined.end()) return found->second;
    if (name == "has_traceback") return {hit_ != nullptr && hit_->has_traceback};
    if (name == "in_cp") return mention(&Hit::cp);
    if (name == "in_packing") return mention(&Hit::packing);
    if (name == "in_context") return mention(&Hit::context);
    const std::string_view key = name.substr(name.find('.') + 1);
    if (name.starts_with("asked.")) return logged(log_->asked, key);
    if (name.starts_with("used.")) return logged(log_->used, key);
    if (!name.starts_with("job.")) return {};
    return logged(log_->used.contains(key) ? log_->used : log_->asked, key);
  }

  std::map<std::string, Quantity, std::less<>> defined;
  std::vector<Line> evidence;

 private:
  void cite(const Line& line) {
    if (std::ranges::count(evidence, line) == 0) evidence.push_back(line);
  }

  Quantity mention(std::optional<Line> Hit::* kind) {
    if (hit_ == nullptr || !(hit_->*kind)) return {0};
    if ((hit_->*kind)->number != hit_->line.number) cite(*(hit_->*kind));
    return {1};
  }

  Quantity logged(const LoggedValues& values, std::string_view key) {
    const auto found = values.find(key);
    if (found == values.end()) return {};
    cite(found->second.line);
    return {found->second.number};
  }

  const Log* log_;
  const Hit* hit_;
};

std::optional<Reading> read(const Log& log, const Signature& signature, size_t index, const Hit* hit) {
  Scope scope(log, hit);
  const Lookup lookup = std::ref(scope);
  for (const auto& [name, expression] : signature.let) scope.defined[name] = evaluate(expression, lookup);
  if (evaluate(signature.fits, lookup).is_false()) return std::nullopt;
  const bool stopped_the_job = hit == nullptr || hit->weight > Weight::handled;
  Reading reading{index,
                  signature.confirms && stopped_the_job && evaluate(*signature.confirms, lookup).is_true()};
  for (const auto& [key, expression] : signature.set)
    reading.keys.emplace_back(key, evaluate(expression, lookup));
  reading.shows = fill(signature.shows, lookup);
  reading.text = fill(signature.reading, lookup);
  reading.remedy = fill(signature.remedy, lookup);
  reading.workaround = fill(signature.workaround, lookup);
  reading.evidence = std::move(scope.evidence);
  std::ranges::stable_sort(reading.evidence | std::views::drop(hit != nullptr ? 1 : 0), {}, &Line::number);
  return reading;
}

}  // namespace

std::vector<Reading> readings_of(const Log& log, const std::vector<Signature>& signatures) {
  const bool is_explained = log.root && log.root->weight == Weight::primary;
  std::vector<Reading> readings;
  for (const Hit& hit : log.hits) {
    if (is_explained && hit.weight == Weight::secondary) continue;
    if (auto reading = read(log, signatures[hit.signature], hit.signature, &hit))
      readings.push_back(std::move(*reading));
  }
  for (size_t index = 0; index < signatures.size(); ++index) {
    if (signatures[index].line) continue;
    if (auto reading = read(log, signatures[index], index, nullptr)) readings.push_back(std::move(*reading));
  }
  std::ranges::stable_partition(readings, &Reading::is_confirmed);

  // The same failure with other numbers is more evidence for the first.
  std::vector<Reading> distinct;
  for (Reading& reading : readings) {
    const auto first = std::ranges::find(distinct, reading.signature, &Reading::signature);
    if (first == distinct.end()) {
      distinct.push_back(std::move(reading));
    } else {
      first->evidence.push_back(reading.evidence.front());
    }
  }
  return distinct;
}

}  // namespace cplab::triage
