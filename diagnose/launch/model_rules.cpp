// Rules on heads, groups and the ways in which attention crosses ranks.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "diagnose/launch/rules.hpp"
#include "support/digits.hpp"

namespace cplab::preflight {
namespace {

struct Evo2Shape {
  int64_t heads;
  int64_t groups;  ///< Of the medium filter. The long one has a multiple of them.
};

Evo2Shape evo2_shape(const Launch& job) {
  const std::string size = job.has(Key::model_size) ? job.list(Key::model_size).front() : "7b";
  if (size.starts_with("7b")) return {32, 256};
  if (size.starts_with("40b")) return {64, 512};
  throw Unknown(fmt::format("cplab does not know the shape of Evo2 {}", quote(size)),
                "Only the 7b and 40b models can be checked.");
}

int64_t heads(const Launch& job) {
  return job.is(Framework::evo2) ? evo2_shape(job).heads : job.number(Key::heads);
}

int64_t kv_heads(const Launch& job) {
  // Megatron-LM's flag counts only together with another.
  const bool is_ignored = job.is(Framework::megatron) && job.name(Key::kv_heads).starts_with("--") &&
                          !job.is_on(Key::groups_queries);
  return job.has(Key::kv_heads) && !is_ignored ? job.number(Key::kv_heads) : heads(job);
}

bool nests(int64_t a, int64_t b) {
  return a % b == 0 || b % a == 0;
}

bool uses(const Launch& job, std::string_view type) {
  if (job.cp() == 1) return false;
  return job.has(Key::cp_comm_type) ? std::ranges::count(job.list(Key::cp_comm_type), type) > 0
                                    : type == "p2p";
}

bool tp_heads(const Launch& job, Findings& findings) {
  if (job.tp() == 1) return false;
  if (heads(job) % job.tp() != 0 || !nests(kv_heads(job), job.tp())) {
    findings.push_back(
        {Severity::error,
         fmt::format("TP {} must divide the {} heads, and divide or be a multiple of the {} KV heads.",
                     job.tp(), heads(job), kv_heads(job)),
         fmt::format("Set {} to {}.", job.name(Key::tp),
                     std::gcd(job.tp(), std::gcd(heads(job), kv_heads(job))))});
  }
  return true;
}

void require_heads_divide(const Launch& job, int64_t group, Findings& findings) {
  const int64_t queries = heads(job) / job.tp();
  const int64_t keys = std::max<int64_t>(kv_heads(job) / job.tp(), 1);
  if (queries % group == 0 && keys % group == 0) return;
  findings.push_back(
      {Severity::error,
       fmt::format("An all-to-all over {} ranks must divide the {} and {} of each TP rank.", group,
                   counted(queries, "query head"), counted(keys, "KV head")),
       fmt::format("Use p2p, or a2a+p2p with a first size that divides {}.", std::gcd(queries, keys))});
}

bool all_to_all_heads(const Launch& job, Findings& findings) {
  if (!job.has(Key::cp_comm_type) || !uses(job, "a2a")) return false;
  require_heads_divide(job, job.cp(), findings);
  return true;
}

bool hierarchy(const Launch& job, Findings& findings) {
  if (!job.has(Key::cp_comm_type) || !uses(job, "a2a+p2p")) return false;
  std::vector<int64_t> sizes;
  for (const std::string& item :
       job.has(Key::hierarchy) ? job.list(Key::hierarchy) : std::vector<std::string>{})
    sizes.push_back(std::clamp<int64_t>(whole_number(item).value_or(0), 0, INT32_MAX));
  if (sizes.size() == 2 && sizes[0] * sizes[1] == job.cp()) {
    require_heads_divide(job, sizes[0], findings);
  } else {
    findings.push_back({Severity::error,
                        fmt::format("a2a+p2p needs two hierarchical sizes whose product is CP {}.", job.cp()),
                        "Set hierarchical_context_parallel_sizes to the size of the all-to-all, followed by "
                        "the size of the ring."});
  }
  return true;
}

bool comm_type(const Launch& job, Findings& findings) {
  if (!job.has(Key::cp_comm_type) || job.cp() == 1) return false;
  const std::vector<std::string> types = job.list(Key::cp_comm_type);
  const Names known{"p2p", "a2a", "a2a+p2p", "all-gather", "allgather"};
  const auto odd = std::ranges::find_if(
      types, [&](const std::string& type) { return std::ranges::count(known, type) == 0; });
  if (odd != types.end())
    findings.push_back({Severity::error, fmt::format("{} is not a CP communication type.", quote(*odd)),
                        "Use p2p, all_gather, a2a or a2a+p2p."});
  if (types.size() > 1 && std::ssize(types) != job.number(Key::layers)) {
    findings.push_back({Severity::error,
                        fmt::format("{} has {} entries for {}.", job.name(Key::cp_comm_type), types.size(),
                                    counted(job.number(Key::layers), "layer")),
                        "Give one type, or one for each layer."});
  }
  if (job.is_packed() && (uses(job, "a2a") || uses(job, "all-gather") || uses(job, "allgather"))) {
    findings.push_back({Severity::warning,
                        "TransformerEngine 2.3 refuses packed sequences under all_gather and a2a; later "
                        "source accepts them.",
                        "On an older version, use p2p."});
  }
  return true;
}

bool sliding_window(const Launch& job, Findings& findings) {
  if (!job.has(Key::window) || job.cp() == 1 || job.list(Key::window).front() == "-1") return false;
  // With a type for each layer, the windowed ones may have their own.
  const bool is_mixed = job.has(Key::cp_comm_type) && job.list(Key::cp_comm_type).size() > 1;
  if (uses(job, "p2p") || uses(job, "a2a+p2p")) {
    findings.push_back({is_mixed ? Severity::warning : Severity::error,
                        "TransformerEngine's ring, p2p or a2a+p2p, has no sliding window.",
                        "Set cp_comm_type to all_gather or a2a for the windowed layers."});
  }
  return true;
}

bool local_attention(const Launch& job, Findings& findings) {
  if (!job.has(Key::transformer_impl) || job.cp() == 1) return false;
  if (job.list(Key::transformer_impl).front() == "local")
    findings.push_back({Severity::error, "Megatron's local attention refuses CP.",
                        fmt::format("Set {} to transformer_engine.", job.name(Key::transformer_impl))});
  return true;
}

bool ulysses_heads(const Launch& job, Findings& findings) {
  const int64_t size = job.number_or(Key::ulysses, 1);
  if (size == 1) return false;
  if (heads(job) % size != 0 || !nests(kv_heads(job), size)) {
    findings.push_back(
        {Severity::error,
         fmt::format(
             "A Ulysses size of {} must divide the {} heads, and divide or be a multiple of the {} KV heads.",
             size, heads(job), kv_heads(job)),
         fmt::format("Set {} to {}, or to {}.", job.name(Key::ulysses),
                     std::gcd(size, std::gcd(heads(job), kv_heads(job))), heads(job)),
         "verl-ulysses-head-limit"});
  }
  return true;
}

bool hyena_groups(const Launch& job, Findings& findings) {
  if (!job.is(Framework::evo2)) return false;
  if (job.pp() > 1)
    findings.push_back({Severity::error, "predict_evo2 has no pipeline parallelism.",
                        fmt::format("Set {} to 1.", job.name(Key::pp))});
  if (job.cp() == 1) return false;
  if (const int64_t groups = evo2_shape(job).groups; groups % (job.tp() * job.cp()) != 0) {
    findings.push_back({Severity::error,
                        fmt::format("TP x CP = {} does not divide the medium filter's {} groups, which Evo2 "
                                    "splits among the ranks without checking.",
                                    job.tp() * job.cp(), groups),
                        fmt::format("Make TP x CP a power of two, of at most {}.", groups)});
  }
  return true;
}

bool mamba_heads(const Launch& job, Findings& findings) {
  const bool has_pattern =
      job.has(Key::layer_pattern) && job.list(Key::layer_pattern).front().find('m') != std::string::npos;
  const bool is_mamba =
      has_pattern || job.has(Key::mamba_heads) || job.runs("pretrain-mamba") || job.runs("megatron-mamba");
  if (!is_mamba || job.cp() == 1) return false;
  const int64_t count = job.has(Key::mamba_heads)
                            ? job.number(Key::mamba_heads)
                            : 2 * job.number(Key::hidden) / job.number_or(Key::mamba_head_dim, 64);
  if (count % (job.tp() * job.cp()) != 0) {
    findings.push_back(
        {Severity::error,
         fmt::format("TP x CP = {} does not divide Mamba's {} heads.", job.tp() * job.cp(), count),
         fmt::format("Make TP x CP a divisor of {}.", count)});
  }
  const int64_t groups = job.number_or(Key::mamba_groups, 8);
  if (groups % job.tp() != 0 || !nests(groups / job.tp(), job.cp())) {
    findings.push_back({Severity::error,
                        fmt::format("TP {} must divide Mamba's {} groups, and CP {} must divide or be a "
                                    "multiple of the groups on each TP rank.",
                                    job.tp(), groups, job.cp()),
                        fmt::format("Change {} or {}.", job.name(Key::cp), job.name(Key::tp))});
  }
  return true;
}

}  // namespace

std::vector<Rule> model_rules() {
  return {{"tp-heads", tp_heads},
          {"all-to-all-heads", all_to_all_heads},
          {"hierarchy", hierarchy},
          {"comm-type", comm_type},
          {"sliding-window", sliding_window},
          {"local-attention", local_attention},
          {"ulysses-heads", ulysses_heads},
          {"hyena-groups", hyena_groups},
          {"mamba-heads", mamba_heads}};
}

}  // namespace cplab::preflight
