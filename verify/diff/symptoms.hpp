#pragma once

#include "support/names.hpp"

/// What each way of being wrong usually means, which cases of the catalogue show it, and what to look at
/// next.
namespace cplab::diff {

/// Among tensors of one pass, an earlier symptom is likelier to be the cause of a later one than its effect.
enum class Symptom {
  reference_nan,
  layout,
  shift,
  order,
  dropped_tokens,
  chunk_edges,
  before_edges,
  document_edges,
  nan,
  missing_under_cp,
  missing_in_reference,
  unreduced,
  times_cp,
  over_cp,
  rank_factors,
  factor,
  zeros,
  from_document,
  from_chunk,
  ranks_differ,
  unknown,
  rounding
};

struct Meaning {
  bool is_diagnosis;  ///< Whether the pattern shows what went wrong. Otherwise it is a lead.
  const char* cause;
  Names cases;
  const char* next;  ///< In this, {} stands for the name of the tensor to start from.
};

struct SymptomFacts {
  const char* name;
  const char* singular;  ///< The rest of a sentence about one tensor. In it, {} stands for a detail.
  const char* plural;
  Meaning meaning;
};

const SymptomFacts& facts_of(Symptom symptom);

/// Some symptoms mean more once it is known what else matches.
enum class Context {
  loss_alone,      ///< The loss mismatches, and the gradients match.
  loss_unreduced,  ///< Each rank has its own term of the loss, and nothing else is wrong.
  loss_first,      ///< The loss is off by no telling factor, and no tensor before it shows why.
  some_gradients,  ///< The forward pass and some gradients match, and the others have no pattern.
  every_gradient   ///< No gradient matches, they have no pattern, and nothing shows the forward pass to be
                   ///< wrong.
};

const Meaning& meaning_in(Context context);

}  // namespace cplab::diff
