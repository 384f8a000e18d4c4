// Faults in how results come back together.
#include "kernels/collectives.hpp"
#include "kernels/layout/regroup.hpp"
#include "kernels/layout/shard.hpp"
#include "repro/faults/fault.hpp"

namespace cplab::faults {

/// Logits and tokens are gathered in rank order, and only then shifted by one to pair each logit with the
/// next token. Under the zigzag layout, rank order is not sequence order. The scores come out permuted, and
/// the last logit of a chunk can be paired with the wrong token.
void gather_logits_in_rank_order(Hooks& hooks) {
  hooks.gather = [](const Prediction& prediction) {
    const auto& [model, hidden, shard, plan, place] = prediction;
    if (hidden.numel() == 0) return at::empty({0}, hidden.device());
    const auto gathered = [&](const at::Tensor& rows) {
      return gather_parts(rows, prediction.place->cp).transpose(0, 1).flatten(1, 2);
    };
    const at::Tensor logits = gathered(model->logits(hidden).unflatten(0, shard->at("tokens").sizes()));
    const at::Tensor tokens = gathered(shard->at("tokens"));
    const at::Tensor labels = gathered(shard->at("labels"));

    // A document's last input has no token after it, and keeps its label.
    const at::Tensor ids = gathered(shard->at("token_ids"));
    const at::Tensor document_ends =
        index_tensor(shard->packing.cu_seqlens, ids) + ids.max() - shard->packing.tokens();
    const at::Tensor targets = at::where(at::isin(ids, document_ends), labels, tokens.roll(-1, 1));
    return trim(label_log_probs(logits.flatten(0, 1), targets.flatten()), 0, shard->packing);
  };
}

/// The gather along the sequence runs on the TP group in place of the CP group. Only one rank of a TP group
/// computes here, so each rank ends up with the scores of its own shard alone.
void gather_over_tp_group(Hooks& hooks) {
  hooks.gather = [](const Prediction& prediction) {
    const auto& [model, hidden, shard, plan, place] = prediction;
    const at::Tensor own = model->log_probs(hidden, shard->at("labels").flatten());
    const at::Tensor gathered = gather_parts(own, place->all.subgroup("tp", {place->rank()})).flatten();
    return gathered.masked_select(shard->at("token_ids").flatten() >= 0);
  };
}

/// Every rank gathers the [tokens, vocabulary] logits of the whole sequence, and only then picks each label's
/// log-probability. The numbers are right, but the memory for logits does not fall with the CP size.
void gather_dense_logits(Hooks& hooks) {
  hooks.gather = [](const Prediction& prediction) {
    const Layout& layout = prediction.plan->layout;
    const auto whole = [&](const at::Tensor& own) {
      return gather_sequence(own, 0, layout, prediction.place->cp);
    };
    const at::Tensor logits = whole(prediction.model->logits(prediction.hidden));
    return trim(label_log_probs(logits, whole(prediction.shard->at("labels").flatten())), 0,
                layout.packing());
  };
}

}  // namespace cplab::faults
