#include <algorithm>
#include <cmath>

#include "reports/formats.hpp"
#include "reports/results.hpp"

namespace cplab {
namespace {

class Events {
 public:
  void add_row(const Json& row) {
    ++process_;
    const std::string timing = text_of(row, "timing");
    const char* caveat =
        row.contains("solo_rank") ? " (run alone, with simulated messages)" : " (ranks take turns)";
    std::string name = text_of(row, "name");
    if (timing != "wall") name += timing == "compute" ? caveat : " (modelled)";
    if (is_disturbed(row)) name += " (disturbed)";
    add("M", "process_name", 0, {{"args", {{"name", name}}}});
    for (const Json& timeline : row.at("timelines")) add_rank(timeline);
  }

  std::string text() const { return R"({"displayTimeUnit":"ms","traceEvents":[)" + text_ + "\n]}\n"; }

 private:
  void add(const char* phase, const std::string& name, int64_t thread, const Json& more) {
    Json event{{"ph", phase}, {"name", name}, {"pid", process_}, {"tid", thread}};
    event.update(more);
    text_ += (text_.empty() ? "\n" : ",\n") + one_line(event);
  }

  /// Times are rounded to whole nanoseconds, as Perfetto keeps them, so that its rounding makes no spans
  /// overlap.
  void add_span(const std::string& name, const char* category, int64_t thread, double from, double to,
                const Json& args) {
    const double start = std::round(from * 1e9);
    const double length = std::max(std::round(to * 1e9) - start - 1, 0.0);
    add("X", name, thread, {{"cat", category}, {"ts", start / 1e3}, {"dur", length / 1e3}, {"args", args}});
  }

  int64_t add_thread(const std::string& name) {
    ++thread_;
    add("M", "thread_name", thread_, {{"args", {{"name", name}}}});
    add("M", "thread_sort_index", thread_, {{"args", {{"sort_index", thread_}}}});
    return thread_;
  }

  void add_rank(const Json& timeline) {
    const std::string rank = "rank " + plain(timeline.at("rank"));
    const int64_t own = add_thread(rank);
    Results calls;
    std::vector<std::pair<int64_t, double>> lanes;  // Calls may overlap, and spans on one thread may not.
    for (const Json& call : timeline.at("calls")) {
      calls.push_back(&call);
      auto lane = std::ranges::find_if(
          lanes, [&](const auto& one) { return one.second <= call.at("started").get<double>(); });
      if (lane == lanes.end()) lane = lanes.emplace(lane, add_thread(rank + " in flight"), 0);
      lane->second = call.at("finished");
      add_span(text_of(call, "name"), "exchange", lane->first, call.at("started"), lane->second,
               {{"bytes", call.at("bytes")}});
    }

    std::ranges::sort(calls, {}, [](const Json* call) { return call->at("awaited").get<double>(); });
    double since = timeline.at("begin");
    for (const Json* call : calls) {
      add_span("compute", "compute", own, since, call->at("awaited"), Json::object());
      since = call->at("finished");
      add_span("wait", "wait", own, call->at("awaited"), since, {{"for", call->at("name")}});
    }
    add_span("compute", "compute", own, since, timeline.at("end"), Json::object());
  }

  std::string text_;
  int64_t process_ = 0;
  int64_t thread_ = 1'000'000;  // Above any process id, which a viewer takes for a main thread's id.
};

}  // namespace

std::string to_trace(const Json& report) {
  Events events;
  for (const Json* row : results_of(report, "bench")) {
    if (row->contains("timelines")) events.add_row(*row);
  }
  return events.text();
}

}  // namespace cplab
