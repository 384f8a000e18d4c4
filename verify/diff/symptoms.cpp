#include "verify/diff/symptoms.hpp"

namespace cplab::diff {
namespace {

/// In the order of `Symptom`.
const std::vector<SymptomFacts> kSymptoms{
    {"reference_nan",
     "has NaNs in the reference",
     "have NaNs in the reference",
     {false,
      "The CP 1 run is itself broken, so it cannot show what CP does.",
      {},
      "Dump the output of each layer at CP 1, find the first one with a NaN, and fix that before you compare "
      "again."}},
    {"layout",
     "is in {}",
     "are in {}",
     {true,
      "The values are right, but the tokens are not in the order that was declared. Either two parts of the "
      "job disagree on the layout, or diff was given the wrong one.",
      {"slime-allgather-layout", "evo2-zigzag-scores"},
      "If the job is meant to use that layout, give it with --layout. Otherwise dump the position ids beside "
      "{} on every rank."}},
    {"shift",
     "is shifted by {}",
     "are shifted by {}",
     {true,
      "One run shifts the tokens and the other does not, as when labels are shifted in two places or in "
      "none.",
      {"transformers-label-shift"},
      "Dump the input ids and the labels just before the loss, beside {}."}},
    {"order",
     "has the right values in the wrong places",
     "have the right values in the wrong places",
     {true,
      "The shards were given or gathered in another order than the one in which they were cut.",
      {"evo2-zigzag-scores", "evo2-gather-wrong-group", "deepspeed-sequence-first"},
      "Check that the files are in the order of the CP ranks, and dump the position ids beside {} on every "
      "rank."}},
    {"dropped_tokens",
     "lacks some tokens",
     "lack some tokens",
     {true,
      "Tokens are lost, as happens when a length that does not divide is cut without padding, or real tokens "
      "are taken for padding.",
      {"te-dropped-tokens", "te-tail-padding"},
      "Dump the input ids, cu_seqlens and cu_seqlens_padded on every rank, beside {}."}},
    {"chunk_edges",
     "is wrong only next to the edges of chunks",
     "are wrong only next to the edges of chunks",
     {true,
      "A convolution's halo or a recurrent state does not cross from one chunk to the next.",
      {"prime-rl-missing-halo"},
      "Dump the input and the output of each convolution and scan that leads up to {}. The first whose input "
      "matches and whose output does not is at fault."}},
    {"before_edges",
     "is wrong only just before the edges of chunks or documents",
     "are wrong only just before the edges of chunks or documents",
     {true,
      "Either labels are shifted after the sequence is cut, or the gradient of a halo or of a state is not "
      "sent back across the edge.",
      {"transformers-label-shift", "fla-state-gradient"},
      "Dump the labels on every rank. If they match, dump the gradients of the input and the output of each "
      "convolution and scan near {}."}},
    {"document_edges",
     "is wrong only next to the edges of documents",
     "are wrong only next to the edges of documents",
     {true,
      "A convolution or a recurrent state reaches from one packed document into the next.",
      {"prime-rl-mamba-leak", "swift-erased-boundaries"},
      "Dump the cu_seqlens that reach each convolution and scan that leads up to {}, with that layer's input "
      "and output."}},
    {"nan",
     "has NaNs or infinities",
     "have NaNs or infinities",
     {false,
      "Under CP these often come from a shard with no labels, a block with no keys, or padding that is "
      "multiplied by a mask.",
      {"axolotl-masked-shard-nan", "flash-attention-empty-lse", "bridge-nan-at-padding", "te-lse-overflow"},
      "Dump the loss mask, and the output and attention's log-sum-exp of each layer that leads up to {}, to "
      "find the first that is not finite."}},
    {"missing_under_cp",
     "is missing under CP",
     "are missing under CP",
     {true,
      "The CP run does not compute what the CP 1 run does. A gradient goes missing when the graph is cut, as "
      "by a collective that autograd does not know, or a detach.",
      {"slime-gather-gradient"},
      "Follow the path from {} to the loss, and dump the gradient on each side of every CP collective on it. "
      "The first that is None is where the graph is cut."}},
    {"missing_in_reference",
     "is missing from the reference",
     "are missing from the reference",
     {true,
      "The CP run computes something that the CP 1 run does not, so the two runs take different paths "
      "through the model or train different parameters.",
      {},
      "Check that {} is used, and is not frozen, in both runs. Then dump the output of its layer in both."}},
    {"unreduced",
     "differs between the ranks, whose {} matches",
     "differ between the ranks, whose {} matches",
     {true,
      "Each rank has only its own term: the reduction over the CP ranks had not happened when the dump was "
      "written.",
      {"slime-gather-gradient"},
      "Dump {} again just before the optimizer's step. If the ranks still differ, the reduction leaves out "
      "the CP group. If you dumped early on purpose, pass --reduce."}},
    {"times_cp",
     "is {} times the reference",
     "are {} times the reference",
     {true,
      "The factor is the CP size. Something is summed over the CP ranks where a mean is due, or the loss is "
      "multiplied by the CP size and the gradients are never divided by it.",
      {"megatron-loss-times-cp"},
      "Dump the value that backward() is called on, and {} before and after its reduction over the ranks. "
      "That shows which of the two brings the factor."}},
    {"over_cp",
     "is 1/{} of the reference",
     "are 1/{} of the reference",
     {true,
      "The factor is one over the CP size. Something is averaged over the CP ranks where a sum is due, as "
      "when each rank's share of the loss is already divided by the number of all tokens.",
      {"megatron-loss-times-cp"},
      "Dump the value that backward() is called on, and {} before and after its reduction over the ranks. "
      "That shows which of the two brings the factor."}},
    {"rank_factors",
     "is off by a different factor on each rank",
     "are off by a different factor on each rank",
     {true,
      "Each rank divides by the number of its own tokens, and not by that of the whole batch.",
      {"megatron-shard-means"},
      "Dump the loss mask, and the count that the loss is divided by, on every rank beside {}."}},
    {"factor",
     "is {}",
     "are {}",
     {false,
      "The values are scaled and otherwise right, which points to a normaliser: the number of tokens, of "
      "microbatches or of ranks. If the dump is from one of several ranks, give --cp.",
      {"megatron-shard-means", "verl-moe-aux-gradients"},
      "Dump the loss mask, the count that the loss is divided by, and each term of the loss, on every rank "
      "beside {}."}},
    {"zeros",
     "is all zeros under CP",
     "are all zeros under CP",
     {false,
      "Nothing flows into it under CP, or it was cleared before it was dumped.",
      {"slime-gather-gradient"},
      "Dump {} straight after it is computed, with the gradient of its layer's output."}},
    {"from_document",
     "goes wrong at the start of a document",
     "go wrong at the start of a document",
     {false,
      "Attention may cross from one packed document into the next, or positions may not restart.",
      {"axolotl-ring-ignores-documents", "swift-erased-boundaries", "megatron-packed-rope"},
      "Dump the position ids and the cu_seqlens that reach attention, and the input and the output of the "
      "first attention layer before {}."}},
    {"from_chunk",
     "goes wrong at the start of a chunk",
     "go wrong at the start of a chunk",
     {false,
      "A rank may lack the other ranks' keys or state, or may number its tokens from 0.",
      {"pytorch-sdpa-not-patched", "torchtitan-unsharded-rope"},
      "Dump the position ids, and the queries after RoPE and the output of the first attention layer before "
      "{}."}},
    {"ranks_differ",
     "differs between the ranks, and neither their sum nor their mean matches",
     "differ between the ranks, and neither their sum nor their mean matches",
     {false,
      "The ranks should agree. Either they reduce over the wrong group, or the values are not reduced and "
      "each rank's term is wrong or weighted by its own tokens.",
      {"megatron-shard-means", "axolotl-cp-as-replicas"},
      "Dump {} after its reduction over the ranks, with the input ids and the loss mask of every rank."}},
    {"unknown",
     "is wrong in no pattern that cplab knows",
     "are wrong in no pattern that cplab knows",
     {false,
      "The fault may lie anywhere before it. Errors lose their pattern as they pass through attention.",
      {"pytorch-sdpa-not-patched", "torchtitan-unsharded-rope", "accelerate-window-dropped"},
      "Dump the input ids, the position ids and the output of each layer that leads up to {}, in float32. "
      "The first that mismatches usually has a pattern."}},
    {"rounding",
     "differs by what may be only rounding error",
     "differ by what may be only rounding error",
     {false,
      "Rounding can grow this large in a deep or 16-bit model, but a small bug could hide in it.",
      {},
      "Repeat the CP 1 run in a wider type, dump {} and the rest again, and give that file to --control."}},
};

/// In the order of `Context`.
const std::vector<Meaning> kMeaningsInContext{
    {false,
     "The gradients are right, so training is unharmed. The loss that is reported is reduced or normalised "
     "differently from the one that backward() is called on.",
     {"megatron-loss-times-cp", "megatron-shard-means"},
     "Dump {} before and after its reduction over the ranks, with the count that it is divided by."},
    {true,
     "Each rank dumped its own term of the loss, and together the terms are right. That is a fault only if "
     "the job reports one rank's term as the loss.",
     {},
     "Dump {} after its reduction over the CP ranks, or pass --reduce."},
    {false,
     "The forward pass or the loss's normaliser differs. One number cannot show which.",
     {"transformers-label-shift", "megatron-shard-means", "pytorch-sdpa-not-patched"},
     "Beside {}, dump the labels, the loss of each token and the last hidden states. If they all match, the "
     "normaliser is at fault."},
    {false,
     "The backward pass probably goes wrong in one layer, and spoils the gradients of the layers before it.",
     {"diffusers-stale-keys", "slime-gather-gradient", "fla-state-gradient"},
     "The last gradient that is wrong is {}. Dump the gradients of the input and the output of its layer, "
     "and of that layer's queries, keys and values."},
    {false,
     "Either the tokens are weighted differently in the loss, or the forward pass is wrong. A loss that "
     "matches does not rule that out: wrong positions can barely move it.",
     {"megatron-shard-means", "transformers-label-shift", "torchtitan-unsharded-rope"},
     "Beside {}, dump the last hidden states, the loss of each token and the gradient of the logits. The "
     "first of these that mismatches shows which it is."},
};

}  // namespace

const SymptomFacts& facts_of(Symptom symptom) {
  return kSymptoms.at(static_cast<size_t>(symptom));
}

const Meaning& meaning_in(Context context) {
  return kMeaningsInContext.at(static_cast<size_t>(context));
}

}  // namespace cplab::diff
