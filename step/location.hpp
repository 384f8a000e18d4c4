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
  std::optional<int> rank;              ///< Absent for a tensor that is summed over all ranks.
  std::optional<int64_t> token;         ///< Counted through all of the step's documents.
  std::optional<int64_t> wrong_tokens;  ///< How many tokens of that tensor are past its tolerance.
  std::optional<Stall> stall;           ///< For a hang, the rank's call on which the ranks first disagree.

  // The remaining fields are derived from those above.
  std::optional<int> pipeline_stage;
  std::optional<int64_t> document;
  std::optional<int64_t> position;  ///< The token's position in its document.
  std::string text;                 ///< The location as a sentence for the report.
};

/// Locates the failure of a run that finished on every rank, but did not pass the judge.
Location locate(const Job& job, const Judgement& judgement, const std::vector<Observation>& seen);

/// Locates the failure of a run in which some rank did not finish. `seen` has an entry for each of `ranks`.
Location locate(const Job& job, const std::vector<RankOutcome>& ranks, const std::vector<Observation>& seen);

}  // namespace cplab
