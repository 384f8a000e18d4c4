#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/spawn.hpp"
#include "step/judge.hpp"

namespace cplab {

/// Where a step first went wrong, as far as that can be told.
struct Location {
  Site site;
  std::string tensor;                   ///< Empty if no tensor shows it.
  std::optional<int> rank;              ///< None for what is summed over all ranks.
  std::optional<int64_t> token;         ///< Counted through all of the step's documents.
  std::optional<int64_t> wrong_tokens;  ///< How many tokens of that tensor are past its tolerance.
  std::optional<Stall> stall;           ///< Of a hang: that rank's call, the first on which ranks disagree.

  // These follow from the above.
  std::optional<int> pipeline_stage;
  std::optional<int64_t> document;
  std::optional<int64_t> position;  ///< In that document.
  std::string text;
};

/// Of a run that was judged and did not pass.
Location locate(const Job& job, const Judgement& judgement, const std::vector<Observation>& seen);

/// Of a run in which some rank did not finish. `seen` has an entry for each of `ranks`.
Location locate(const Job& job, const std::vector<RankOutcome>& ranks, const std::vector<Observation>& seen);

}  // namespace cplab
