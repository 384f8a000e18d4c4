#include "bench/harness.hpp"
#include "bench/sweep.hpp"
#include "cli/command.hpp"
#include "cli/flags.hpp"
#include "support/error.hpp"
#include "support/limits.hpp"

namespace cplab::cli {
namespace {

using bench::Strategy;

struct Flags {
  bench::Sweep sweep;
  bench::BenchOptions options;
  std::optional<int64_t> window;
};

void declare_axes(CLI::App& app, bench::Sweep& sweep) {
  app.option_defaults()->group("Axes: every combination is a row");
  add_choices(app, "--op", sweep.ops);
  add_flag_list(
      app, "--strategy", "NAME,...",
      fmt::format("{}, or all (default: each operation's first)", fmt::join(names_of(Strategy{}), ", ")),
      [&sweep](const std::string& text) {
        sweep.all_strategies = text == "all";
        if (!sweep.all_strategies) sweep.strategies = parse_names<Strategy>("--strategy", text);
      });
  add_choices(app, "--kernel", sweep.kernels);
  add_numbers(app, "--cp", sweep.cps, {1, limits::kThreadRanks}, "CP sizes");
  add_numbers(app, "--seq-len", sweep.seq_lens, {1, limits::kSequenceTokens}, "Lengths, such as 4k,1m");
  add_choices(app, "--pass", sweep.passes);
  add_choices(app, "--dtype", sweep.dtypes);
}

void declare_shape(CLI::App& app, Flags& flags) {
  constexpr Bounds kWidth{1, limits::kWidth};
  bench::Shape& shape = flags.sweep.shape;
  app.option_defaults()->group("Shapes");
  add_number(app, "--batch", shape.batch, {1, limits::kSamples}, "Sequences or packs at once (default: 1)");
  add_flag_list(app, "--doc-lengths", "N,...", "The documents of one pack, in place of --seq-len",
                [&shape](const std::string& text) {
                  shape.doc_lengths = parse_sizes("--doc-lengths", text);
                  validate_lengths("--doc-lengths", shape.doc_lengths, /*packed=*/true);
                })
      ->excludes("--seq-len");
  add_choice(app, "--layout", shape.layout);
  add_number(app, "--heads", shape.heads, kWidth, "Of attention, merge and mamba2 (default: 2)");
  add_number(app, "--kv-heads", shape.kv_heads, kWidth, "Of attention (default: --heads)");
  add_number(app, "--head-dim", shape.head_dim, kWidth, "Values in a head (default: 128)");
  add_choice(app, "--mask", shape.mask.kind);
  add_number(app, "--window", flags.window, {1, limits::kSequenceTokens},
             "Keys that a query sees, its own among them");
  add_choice(app, "--attention-kernel", shape.attention_kernel);
  add_number(app, "--tp", flags.sweep.tp, {1, limits::kThreadRanks},
             "Puts CP peers this many processes apart, as Megatron does (default: 1)");
  add_number(app, "--inner-cp", shape.inner_cp, {1, limits::kThreadRanks},
             "Ranks in each all-to-all of hierarchical (default: near the root of CP)");
  add_number(app, "--channels", shape.channels, kWidth, "Of shard and Hyena (default: 256)");
  add_number(app, "--groups", shape.groups, kWidth,
             "Hyena's filter groups (default: Evo2's ratio), or mamba2's (default: --heads)");
  add_number(app, "--state-size", shape.state_size, kWidth, "Of mamba2 (default: 16)");
  add_choice(app, "--model", shape.model);
}

void note_unused_shapes(const CLI::App& app, const std::vector<bench::Row>& rows) {
  for (const std::string flag : {"--heads", "--kv-heads", "--head-dim", "--mask", "--window", "--channels",
                                 "--groups", "--state-size", "--model"}) {
    std::string key = flag.substr(2);
    std::ranges::replace(key, '-', '_');
    const auto uses_it = [&](const bench::Row& row) { return row.shape_json().contains(key); };
    if (app.count(flag) > 0 && std::ranges::none_of(rows, uses_it))
      note(flag + " applies to none of these operations.");
  }
}

}  // namespace

Action bench_command(CLI::App& app, Common& common) {
  const auto flags = std::make_shared<Flags>();
  add_number(app, "--rounds", flags->options.rounds, {1, 10'000}, "Samples of each row (default: 9)");
  add_number(app, "--memory-limit", common.ranks.launch.memory_budget, {1, INT64_MAX},
             "Bytes for each rank, such as 512m; a row past it is over_budget");
  declare_axes(app, flags->sweep);
  declare_shape(app, *flags);

  app.footer("Google Benchmark's flags pass through, as in --benchmark_filter=ring or --benchmark_out=FILE.");

  return [flags, &app, &ranks = common.ranks, &output = common.output](Report& report) {
    bench::Shape& shape = flags->sweep.shape;
    shape.mask = make_mask(app.count("--mask") > 0 ? std::optional(shape.mask.kind) : std::nullopt,
                           flags->window, "--");
    bench::BenchOptions& options = flags->options;
    options.benchmark_flags = app.remaining();
    std::erase(options.benchmark_flags, "--");
    if (output.is_silenced()) {
      std::erase_if(options.benchmark_flags, [](const std::string& flag) {
        return flag.starts_with("--benchmark_out") || flag.starts_with("--benchmark_format");
      });
    }
    options.launch = ranks.launch;
    options.seed = ranks.seed.value_or(0);
    options.fail_on_skip = ranks.fail_on_skip;
    options.quiet = output.quiet;
    if (options.only_lists()) {
      if (output.is_silenced()) return;
      options.launch = options.launch.on_threads();
    }
    output.shows_tables = !options.google_benchmark_prints();
    if (!output.shows_tables && output.json_to_stdout()) {
      throw InputError("--json - needs stdout, and so do --benchmark_format and --benchmark_list_tests.",
                       "Give --json a file, or use --benchmark_out=FILE.");
    }
    const std::vector<bench::Row> rows = bench::rows_of(flags->sweep);
    if (!output.is_silenced()) note_unused_shapes(app, rows);
    if (flags->sweep.tp > 1 && ranks.launch.cluster == nullptr)
      note("--tp places ranks on processes, and changes nothing under --transport threads.");
    if (!options.only_lists()) ranks.describe(report);
    bench::run_benchmarks(rows, options, report);
  };
}

}  // namespace cplab::cli
