#pragma once

#include "runtime/serialization.hpp"
#include "step/judge.hpp"

/// Lets processes send each other what their ranks observed and what the judge found.
namespace cplab {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Topology, world_size, tp, cp, pp, ep, order)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Site, stage, layer, pass)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TensorRole, site, kind)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Fragment, name, values, token_ids, role)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NanSighting, tensor, role, token)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Observation, rank, topology, site, microbatches, held_slots, batch_slots,
                                   token_ids, fragments, nans)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TensorCheck, name, elements, tolerance, max_error, rank, token, rows_seen,
                                   first_wrong, wrong_rows, role)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BrokenInvariant, message, site, rank, token, tensor)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Score, name, tokens, sum, reference_sum)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Judgement, broken_invariant, checks, scores)

}  // namespace cplab
