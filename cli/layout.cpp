#include "cli/command.hpp"
#include "cli/flags.hpp"
#include "step/layout_result.hpp"
#include "support/limits.hpp"

namespace cplab::cli {

Action layout_command(CLI::App& app, Common& /*common*/) {
  struct Flags {
    Topology topology;
    std::optional<int64_t> world_size;
    std::optional<int64_t> seq_len;
    std::vector<int64_t> documents;
    LayoutKind layout = LayoutKind::zigzag;
  };
  const auto flags = std::make_shared<Flags>();
  Topology& topology = flags->topology;
  app.option_defaults()->group("Shapes");
  add_number(app, "--cp", topology.cp, {1, limits::kThreadRanks}, "The CP size")->required();
  auto* seq_len = add_number(app, "--seq-len", flags->seq_len, {1, limits::kSequenceTokens},
                             "The length of one sequence in tokens (default: 4 x CP)");
  add_flag_list(app, "--cu-seqlens", "0,8,24", "Split a pack whose documents have these cumulative lengths",
                [flags](const std::string& text) {
                  flags->documents =
                      lengths_from_cu_seqlens("--cu-seqlens", parse_sizes("--cu-seqlens", text));
                })
      ->excludes(seq_len);
  add_choice(app, "--layout", flags->layout);
  add_number(app, "--world-size", flags->world_size, {1, limits::kWorldSize},
             "The total number of ranks (default: TP x CP x PP)");
  add_number(app, "--tp", topology.tp, {1, limits::kThreadRanks}, "The tensor-parallel size (default: 1)");
  add_number(app, "--pp", topology.pp, {1, limits::kThreadRanks}, "The pipeline-parallel size (default: 1)");
  add_choice(app, "--rank-order", topology.order);

  return [flags](Report& report) {
    Topology world = flags->topology;
    world.world_size = static_cast<int>(flags->world_size.value_or(int64_t{world.tp} * world.cp * world.pp));
    world.validate();
    if (flags->documents.empty()) flags->documents = {flags->seq_len.value_or(4 * int64_t{world.cp})};
    report.add(describe_layout(Layout::of_documents(flags->layout, world.cp, flags->documents), world));
  };
}

}  // namespace cplab::cli
