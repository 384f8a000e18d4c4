#include "repro/faults/faults.hpp"

#include <array>

namespace cplab {
namespace {

struct Fault {
  std::string_view name;
  void (*apply)(Slots&);
};

constexpr auto kFaults = std::to_array<Fault>({
    {"drop-cp-setting", faults::drop_cp_setting},
    {"erase-document-boundaries", faults::erase_document_boundaries},
    {"gather-logits-in-rank-order", faults::gather_logits_in_rank_order},
    {"read-other-calculator", faults::read_other_calculator},
    {"refuse-ep-with-cp", faults::refuse_ep_with_cp},
    {"split-every-field", faults::split_every_field},
    {"unsliced-padded-lse", faults::unsliced_padded_lse},
    {"view-shard-without-padding", faults::view_shard_without_padding},
});

}  // namespace

Names fault_names() {
  Names names;
  for (const Fault& fault : kFaults) names.push_back(fault.name);
  return names;
}

Slots slots_with(const std::vector<std::string>& faults) {
  Slots slots;
  for (const std::string& name : faults) kFaults.at(parse_choice("faults", name, fault_names())).apply(slots);
  return slots;
}

}  // namespace cplab
