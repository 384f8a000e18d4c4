#include "reports/advice.hpp"

#include <algorithm>
#include <array>

namespace cplab {
namespace {

struct Provider {
  std::string_view op;
  std::string_view strategy;
  const char* who;
};

/// Rows time cplab's kernels, so advice has to say whether a user's framework can follow it.
constexpr auto kProviders = std::to_array<Provider>({
    {"attention", "ring", "TransformerEngine's p2p"},
    {"attention", "all-gather", "TransformerEngine's all_gather"},
    {"attention", "all-to-all", "TransformerEngine's a2a, and Ulysses"},
    {"attention", "hierarchical", "TransformerEngine's a2a+p2p"},
    {"hyena-short", "halo", "Evo2"},
    {"hyena-short", "all-to-all", "not in Evo2, which uses halo"},
    {"hyena-medium", "halo", "Evo2's optional fused kernel"},
    {"hyena-medium", "all-to-all", "Evo2"},
    {"hyena-long", "state", "not in Evo2, which uses all-to-all"},
    {"hyena-long", "all-to-all", "Evo2"},
    {"mamba2", "state", "not in Megatron, which uses all-to-all"},
    {"mamba2", "all-to-all", "Megatron"},
});

double seconds_of(const Json* row) {
  return row->at("seconds");
}

/// Describes the row `best`, with its lead over the next strategy at the same CP size. `rows` are sorted by
/// time.
Json pick(const Json& best, const Results& rows) {
  Json json{{"name", best.at("name")}};
  for (const char* key : {"strategy", "cp", "seconds", "timing", "peak_bytes"}) json[key] = best.at(key);
  for (const auto& [op, strategy, who] : kProviders) {
    // One rank exchanges nothing, so its strategies are all the same.
    if (text_of(best, "op") == op && text_of(best, "strategy") == strategy && best.at("cp") != 1)
      json["frameworks"] = who;
  }
  const auto next = std::ranges::find_if(rows, [&](const Json* row) {
    return row->at("cp") == best.at("cp") && row->at("strategy") != best.at("strategy");
  });
  if (next != rows.end() && best.at("cp") != 1) {
    json["runner_up"] = (*next)->at("strategy");
    json["lead"] = seconds_of(*next) / seconds_of(&best);
  }
  return json;
}

Json advise_on(Results rows) {
  const Json& any = *rows.front();
  Json json{{"workload", workload_of(any)}, {"op", any.at("op")},      {"kernel", any.at("kernel")},
            {"seq_len", any.at("seq_len")}, {"smallest_fit", nullptr}, {"fastest", nullptr}};
  if (any.at("shape").contains("preset")) json["preset"] = any.at("shape").at("preset");
  std::erase_if(rows, [](const Json* row) { return row->at("status") != "ok"; });
  if (rows.empty()) return json;
  std::ranges::stable_sort(rows, {}, seconds_of);
  json["smallest_fit"] = pick(
      **std::ranges::min_element(rows, {}, [](const Json* row) { return row->at("cp").get<int>(); }), rows);
  json["fastest"] = pick(*rows.front(), rows);
  return json;
}

}  // namespace

Json advise(const Results& rows) {
  Results tried;
  std::ranges::copy_if(rows, std::back_inserter(tried), [](const Json* row) {
    return row->at("status") != "skipped" && row->at("op") != "shard" && row->at("op") != "merge" &&
           !is_foreign(*row);
  });
  Json summary = Json::array();
  const auto key = [](const Json& row) {
    return workload_of(row) + one_line({row.at("kernel"), row.at("seq_len"), row.at("shape")});
  };
  for (const auto& [unused, alike] : group_by(tried, key)) {
    if (alike.size() > 1 || alike.front()->at("shape").contains("preset"))
      summary.push_back(advise_on(alike));
  }
  return summary;
}

}  // namespace cplab
