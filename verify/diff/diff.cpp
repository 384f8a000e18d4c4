#include "verify/diff/diff.hpp"

#include <ATen/ATen.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "runtime/memory.hpp"
#include "runtime/parallel.hpp"
#include "support/error.hpp"
#include "support/progress.hpp"
#include "verify/diff/comparison.hpp"
#include "verify/diff/conclusion.hpp"
#include "verify/diff/run_precision.hpp"

namespace cplab::diff {
namespace {

/// A profile takes ten times the memory of the rest of a result, so only this many matches and this many
/// mismatches keep theirs.
constexpr int64_t kMostProfiles = 1000;

Json result_of(const std::string& name, const std::vector<int64_t>& shape, Precision precision,
               const Judgement& judgement) {
  const auto& [found, tolerance, may_be_rounding, hint] = judgement;
  const std::optional<Pattern>& pattern = found.pattern;
  Json result{{"type", "difference"},
              {"tensor", name},
              {"verdict", pattern ? "mismatch" : "match"},
              {"diagnosis", pattern ? Json(name_of(pattern->diagnosis)) : Json()},
              {"rank", or_null(found.rank)},
              {"token", or_null(found.token)},
              {"max_error", found.max_error},
              {"share_of_tolerance", found.share_of_tolerance},
              {"relative_tolerance", tolerance},
              {"relative_norm", found.spread.norm},
              {"precision", name_of(precision)},
              {"shape", shape},
              {"seq_dim", nullptr}};
  if (pattern)
    result.update(
        {{"message", pattern->text}, {"pattern", pattern->details}, {"may_be_rounding", may_be_rounding}});
  if (found.ranks_differ) result["ranks_differ"] = true;
  return result;
}

Json compared_result(const Entry& entry, const Arrangement& arrangement, Precision precision,
                     const Judgement& judgement) {
  const Explanation& found = judgement.found;
  Json result = result_of(entry.name, entry.reference.tensor->shape, precision, judgement);
  if (arrangement.parameter) result["parameter_shards"] = true;
  if (!arrangement.axis) return result;
  result["seq_dim"] = *arrangement.axis;
  if (!found.profile.is_null())
    result.update({{"wrong_tokens", found.wrong_tokens}, {"profile", found.profile}});
  if (found.token) result["place"] = describe_token(arrangement.documents, *found.token);
  return result;
}

bool is_all_zeros(const Source& source) {
  const Matrix values = matrix_of(source, 0);
  const at::Tensor zeros = at::zeros({1, 1}, at::kDouble).expand({values.rows(), values.columns()});
  return values.size() == 0 || agrees(values, zeros, zeros);
}

/// Frameworks differ in whether an unused parameter's gradient is None or zeros, so those two match.
Json absent_result(const Entry& entry, Precision precision) {
  const std::vector<Source> values = entry.values();
  const bool reference_has_it = entry.reference.tensor != nullptr;
  std::vector<int> odd_ranks;
  for (int rank = 0; rank < std::ssize(entry.shards); ++rank) {
    if ((entry.shards[rank].tensor != nullptr) != reference_has_it) odd_ranks.push_back(rank);
  }
  Explanation found;
  if (!std::ranges::all_of(values, is_all_zeros)) {
    const std::string ranks = odd_ranks.size() == entry.shards.size() ? "every rank"
                              : odd_ranks.size() == 1
                                  ? fmt::format("rank {}", odd_ranks.front())
                                  : fmt::format("{} of {} ranks", odd_ranks.size(), entry.shards.size());
    found = {.pattern =
                 Pattern{Diagnosis::dropped,
                         reference_has_it
                             ? fmt::format("It is missing under CP, on {}, and the reference has it.", ranks)
                             : fmt::format("It is missing from the reference, and {} of the CP run has it.",
                                           odd_ranks.size() == entry.shards.size()
                                               ? ranks
                                               : fmt::format("rank {}", odd_ranks.front()))},
             .rank = odd_ranks.front(),
             .max_error = NAN,
             .share_of_tolerance = NAN,
             .spread = {NAN}};
  }
  Json result = result_of(entry.name, values.empty() ? std::vector<int64_t>() : values.front().tensor->shape,
                          precision, {found, relative_tolerance(precision)});
  result["missing"] = values.empty() ? "both" : reference_has_it ? "cp" : "reference";
  return result;
}

/// One name to compare.
struct Task {
  const std::string* name;
  Precision precision;
  Json result;
  std::string hint;
  bool is_small = false;
};

/// Checks that every tensor's shapes belong together, before any is compared.
std::vector<Task> tasks_of(const DumpSet& files, const Arranger& arranger,
                           std::vector<std::string>& passed_over) {
  std::vector<Task> tasks;
  for (const std::string& name : files.names()) {
    if (arranger.arrange(files.entry(name))) {
      tasks.push_back({&name});
    } else {
      passed_over.push_back(name);
    }
  }
  if (passed_over.empty()) return tasks;
  if (tasks.empty()) {
    throw InputError(
        fmt::format("the ranks' {} does not make up the reference's.", quote(passed_over.back())),
        "Dump tensors, and not lists.");
  }
  note(
      fmt::format("plain numbers such as {} are not compared, because they describe the run or the two runs "
                  "do not both have them.",
                  quote(passed_over.front())));
  return tasks;
}

void judge_all(const DumpSet& files, const Arranger& arranger, std::vector<Task>& tasks) {
  const Request& request = files.request();
  const ThreadCount one_thread(1);  // A tile is too small to share.
  RunPrecision run(files.reference());
  std::vector<Task*> order;
  for (Task& task : tasks) {
    const Entry entry = files.entry(*task.name);
    task.precision = precision_of(entry);
    run.note(entry, task.precision);
    order.push_back(&task);
    release_cached_memory();
  }
  // A loss is judged last, when the large tensors have shown how noisy the run is.
  std::ranges::stable_partition(order, [&](const Task* task) {
    const dumps::StoredTensor* reference = files.entry(*task->name).reference.tensor;
    return reference == nullptr || !has_few_values(*reference);
  });
  const Precision shown = run.value();
  Progress progress(std::ssize(tasks), request.quiet);
  std::map<Json, int64_t> profiles;
  for (Task* task : order) {
    progress.next_of_many(*task->name);
    const Entry entry = files.entry(*task->name);
    Arrangement arrangement = arranger.arrange(entry).value();
    Precision precision = run.of(entry, task->precision);
    if (precision != Precision::exact) precision = std::max(precision, request.precision.value_or(precision));
    if (arrangement.is_absent) {
      task->result = absent_result(entry, precision);
    } else {
      Comparison comparison(files, entry, std::move(arrangement), precision);
      const bool is_small = has_few_values(*entry.reference.tensor);
      if (comparison.control()) run.note_control(entry, comparison.control()->spread.norm);
      const Judgement judgement = comparison.judge(is_small ? run.value() : shown, run.loss_noise());
      task->result = compared_result(entry, comparison.arrangement(), precision, judgement);
      task->hint = judgement.hint;
      task->is_small = is_small;
    }
    if (task->result.contains("profile") && ++profiles[task->result.at("verdict")] > kMostProfiles)
      task->result.erase("profile");
    task->result.get_ref<Json::object_t&>().shrink_to_fit();
    release_cached_memory();
  }
}

/// A coarser --dtype would make a small bug pass. So it is not suggested if some large tensor has errors that
/// no rounding makes, or has only the rounding errors of float32.
void add_hints(std::vector<Task>& tasks) {
  const auto speaks_against = [](const Task& task) {
    if (task.is_small || !task.hint.empty()) return false;
    if (task.result.at("verdict") == "mismatch") return task.result.at("may_be_rounding") == false;
    return task.result.at("precision") == "float32" && task.result.at("max_error") > 0;
  };
  if (std::ranges::any_of(tasks, speaks_against)) return;
  for (Task& task : tasks) {
    if (!task.hint.empty()) task.result["message"] = text_of(task.result, "message") + task.hint;
  }
}

}  // namespace

void compare_dumps(const Request& request, Report& report) {
  const DumpSet files(request);
  const Arranger arranger(files);
  std::vector<std::string> passed_over = files.passed_over();
  std::vector<Task> tasks = tasks_of(files, arranger, passed_over);
  Json shards = Json::array();
  for (const dumps::TensorFile& shard : files.shards()) shards.push_back(shard.label());
  report.annotate("dumps", {{"reference", request.reference},
                            {"shards", shards},
                            {"control", or_null(request.control)},
                            {"cp", files.cp()},
                            {"layout", name_of(request.scheme.kind)},
                            {"whole_pack", request.scheme.cuts_whole_pack}});
  judge_all(files, arranger, tasks);
  add_hints(tasks);

  Results results;
  for (const Task& task : tasks) results.push_back(&task.result);
  Json conclusion = conclude(results, files.cp());
  if (!passed_over.empty()) conclusion["not_compared"] = passed_over;
  report.annotate("conclusion", std::move(conclusion));
  for (Task& task : tasks) {
    const bool is_mismatch = task.result.at("verdict") == "mismatch";
    report.add(std::move(task.result), is_mismatch);
  }
}

}  // namespace cplab::diff
