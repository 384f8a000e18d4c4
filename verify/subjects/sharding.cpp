// Every token of the batch has an id of its own, so the shards say where each has gone.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "kernels/layout/shard.hpp"
#include "step/random.hpp"
#include "verify/diff/pairing.hpp"
#include "verify/subjects/trial.hpp"

namespace cplab::subjects {
namespace {

using diff::Placement;
using dumps::TensorMap;

/// Above any vocabulary, so that whatever id a subject pads with is no token's.
constexpr int64_t kFirstId = 1'000'000;
constexpr int64_t kNoLabel = -100;

struct SequenceField {
  const char* name;
  Flaw flaw;
};
constexpr std::array kFields{SequenceField{"labels", Flaw::labels},
                             SequenceField{"position_ids", Flaw::positions},
                             SequenceField{"loss_mask", Flaw::masks}};

std::vector<int64_t> integers_of(const at::Tensor& tensor) {
  const at::Tensor flat = tensor.to(at::kLong).contiguous();
  return {flat.const_data_ptr<int64_t>(), flat.const_data_ptr<int64_t>() + flat.numel()};
}

class Sharding {
 public:
  explicit Sharding(const Trial& trial)
      : trial_(&trial),
        packing_(trial.spec.packing(trial.offer)),
        documents_(diff::documents_of(packing_)),
        rows_(trial.spec.packed ? 1 : packing_.documents()) {
    collate();
  }

  const TensorMap& batch() const { return batch_; }

  /// Takes the next rank's shard.
  void add(TensorMap shard) {
    const auto rank = static_cast<int>(shards_.size());
    const at::Tensor ids = field(shard, "tokens", rank);
    if (ids.dim() != 2 || ids.size(0) != rows_)
      fail_shape("tokens", ids, rank, fmt::format("[{}, its slots]", rows_));
    for (const SequenceField& one : kFields) {
      const at::Tensor values = field(shard, one.name, rank);
      if (values.sizes() == ids.sizes()) continue;
      for (const auto& [name, uncut] : {std::pair(one.name, values), {"tokens", ids}}) {
        if (uncut.sizes() != batch_.at(name).sizes()) continue;
        fail(Flaw::shapes, name, rank, {},
             fmt::format("rank {}'s {} is still whole, where other fields are cut", rank, name));
      }
      fail_shape(one.name, values, rank, fmt::format("{}, as its tokens are", ids.sizes().vec()));
    }
    const at::Tensor tokens = ids.to(at::kLong) - kFirstId;
    held_.tokens.push_back(
        integers_of(tokens.masked_fill((tokens < 0) | (tokens >= packing_.tokens()), Placement::kPadding)));
    shards_.push_back(std::move(shard));
  }

  std::string judge() const {
    require_each_token_once();
    for (int rank = 0; rank < std::ssize(shards_); ++rank) {
      for (const SequenceField& one : kFields) require_with_its_tokens(one, rank);
      require_no_loss_on_padding(rank);
      if (trial_->spec.packed) require_whole_boundaries(rank);
      if (shards_[rank].contains("attention_mask") && batch_.contains("attention_mask"))
        require_sound_mask(rank);
    }
    require_layout();
    const std::vector<int64_t> sizes = held_.sizes();
    const auto [least, most] = std::ranges::minmax(sizes);
    return fmt::format(
        "each of {} is in its place{}", counted(packing_.tokens(), "token"),
        least == most ? "" : fmt::format(", though ranks hold from {} to {} slots", least, most));
  }

 private:
  void collate() {
    const at::Tensor ids = at::arange(packing_.tokens()) + kFirstId;
    const at::Tensor lengths = index_tensor(trial_->spec.lengths);
    const auto of_each_token = [&](const at::Tensor& by_document) {
      return by_document.repeat_interleave(lengths);
    };
    const at::Tensor positions = ids - kFirstId - of_each_token(lengths.cumsum(0) - lengths);
    const at::Tensor is_last = positions + 1 == of_each_token(lengths);
    // Some targets carry no loss, so that a mask in the wrong place shows.
    const at::Tensor counts = (Random(trial_->seed).integers(ids.sizes(), 4) > 0) & ~is_last;
    real_ = {{"tokens", ids},
             {"labels", (ids + 1).masked_fill(is_last, kNoLabel)},
             {"position_ids", positions},
             {"loss_mask", counts.to(at::kFloat)}};
    for (const auto& [name, values] : real_)
      batch_[name] = pad(values, 0, packing_, name == "labels" ? kNoLabel : 0).view({rows_, -1});

    // Padding goes on counting: some frameworks take each position 0 for the start of a document.
    const at::Tensor slots = index_tensor(packing_.cu_seqlens_padded).diff();
    batch_["position_ids"] =
        (at::arange(packing_.slots()) - (slots.cumsum(0) - slots).repeat_interleave(slots)).view({rows_, -1});
    if (trial_->spec.packed) {
      batch_.merge(boundaries_of(packing_));
      batch_["max_seqlen"] = slots.max().view({1}).to(at::kInt);
    }
    const int64_t width = packing_.slots() / rows_;
    if (trial_->spec.mask_field == MaskField::placeholder)
      batch_["attention_mask"] = at::ones({rows_}, at::kLong);
    if (trial_->spec.mask_field == MaskField::dense)
      batch_["attention_mask"] = at::ones({rows_, 1, width, width}, at::kBool).triu(1);
  }

  [[noreturn]] static void fail(Flaw flaw, const std::string& tensor, std::optional<int> rank,
                                std::optional<int64_t> token, const std::string& message) {
    throw Failed({Verdict::wrong, message, flaw, rank, token, tensor});
  }

  [[noreturn]] static void fail_shape(const std::string& name, const at::Tensor& given, int rank,
                                      const std::string& wanted) {
    fail(Flaw::shapes, name, rank, {},
         fmt::format("rank {}'s {} is {}, and should be {}", rank, name, given.sizes().vec(), wanted));
  }

  static at::Tensor field(const TensorMap& shard, const std::string& name, int rank) {
    if (!shard.contains(name))
      fail(Flaw::shapes, name, rank, {}, fmt::format("rank {} has no {}", rank, name));
    return shard.at(name);
  }

  std::string token_text(int64_t token) const { return diff::describe_token(documents_, token); }

  void require_each_token_once() const {
    std::vector<std::vector<int>> holders(packing_.tokens());
    for (int rank = 0; rank < std::ssize(shards_); ++rank) {
      for (const int64_t token : held_.tokens[rank]) {
        if (token != Placement::kPadding) holders[token].push_back(rank);
      }
    }
    const auto is_off = [](const std::vector<int>& ranks) { return ranks.size() != 1; };
    const auto first = std::ranges::find_if(holders, is_off);
    if (first == holders.end()) return;
    const int64_t token = first - holders.begin();
    fail(Flaw::tokens, "tokens", first->empty() ? std::nullopt : std::optional(first->back()), token,
         fmt::format("{} of {} not held exactly once: {} is on {}",
                     with_commas(std::ranges::count_if(holders, is_off)), counted(packing_.tokens(), "token"),
                     token_text(token),
                     first->empty() ? "no rank" : fmt::format("ranks {}", fmt::join(*first, ", "))));
  }

  void require_with_its_tokens(const SequenceField& one, int rank) const {
    const at::Tensor tokens = index_tensor(held_.tokens[rank]);
    const at::Tensor given = shards_[rank].at(one.name).flatten().to(at::kDouble);
    const at::Tensor wanted = real_.at(one.name).take(tokens).to(at::kDouble);
    at::Tensor is_wrong = (given != wanted) & (tokens >= 0);
    // A label that carries no loss may be spelt in any way.
    if (one.flaw == Flaw::labels) is_wrong &= real_.at("loss_mask").take(tokens) > 0;
    const std::vector<int64_t> slots = diff::where_true(is_wrong);
    if (slots.empty()) return;
    const int64_t token = held_.tokens[rank][slots.front()];
    fail(one.flaw, one.name, rank, token,
         fmt::format("on rank {}, {} has {} {}, and should have {}", rank, token_text(token), one.name,
                     given[slots.front()].item<double>(), wanted[slots.front()].item<double>()));
  }

  void require_no_loss_on_padding(int rank) const {
    // Even without a label it would count, in the mask's sum that the loss is divided by.
    const at::Tensor counts = shards_[rank].at("loss_mask") != 0;
    const std::vector<int64_t> slots =
        diff::where_true(counts.flatten() & (index_tensor(held_.tokens[rank]) < 0));
    if (!slots.empty())
      fail(Flaw::masks, "loss_mask", rank, {},
           fmt::format("on rank {}, slot {} is padding, and loss_mask counts it", rank, slots.front()));
  }

  /// A subject that pads may move the padded boundaries, if it tells every rank the same.
  Packing padded_by_subject() const {
    if (!trial_->spec.packed) return packing_;
    const Packing own{packing_.cu_seqlens, integers_of(field(shards_.front(), "cu_seqlens_padded", 0))};
    const std::vector<int64_t> sizes = held_.sizes();
    bool is_sound = own.cu_seqlens_padded.size() == own.cu_seqlens.size() &&
                    own.cu_seqlens_padded.front() == 0 && std::ranges::is_sorted(own.cu_seqlens_padded) &&
                    own.slots() == std::reduce(sizes.begin(), sizes.end());
    for (int64_t i = 0; is_sound && i < own.documents(); ++i) is_sound = own.slots_of(i) >= own.tokens_of(i);
    return is_sound ? own : packing_;
  }

  void require_whole_boundaries(int rank) const {
    const Packing own = padded_by_subject();
    const TensorMap theirs = boundaries_of(own);
    for (const std::string name : {"cu_seqlens", "cu_seqlens_padded", "max_seqlen"}) {
      const std::vector<int64_t> given = integers_of(field(shards_[rank], name, rank));
      const std::vector<int64_t> wanted =
          integers_of(theirs.contains(name) ? theirs.at(name) : batch_.at(name));
      if (given == wanted ||
          (name == "max_seqlen" && given == integers_of(theirs.at("cu_seqlens_padded").diff().max())))
        continue;
      fail(Flaw::metadata, name, rank, {},
           fmt::format("rank {}'s {} is {}, and should be left whole, as {}", rank, name,
                       quote(fmt::format("{}", given)), wanted));
    }
  }

  /// It may be left whole, or keep the rows of the rank's own queries.
  void require_sound_mask(int rank) const {
    const at::Tensor& whole = batch_.at("attention_mask");
    const at::Tensor given = shards_[rank].at("attention_mask").to(whole.scalar_type());
    if (given.equal(whole)) return;
    if (whole.dim() == 1)
      fail(Flaw::metadata, "attention_mask", rank, {},
           fmt::format("rank {}'s placeholder attention_mask is not left whole", rank));
    const int64_t slots = shards_[rank].at("tokens").size(1);
    if (given.dim() != 4 || given.size(0) != rows_ || given.size(1) != 1 || given.size(2) != slots ||
        given.size(3) < whole.size(3))
      fail_shape("attention_mask", given, rank, fmt::format("[{}, 1, {}, {}]", rows_, slots, whole.size(3)));
    const at::Tensor tokens = index_tensor(held_.tokens[rank]);
    const at::Tensor places =
        pad(at::arange(packing_.tokens()), 0, packing_, -1).ge(0).nonzero().flatten().take(tokens);
    const at::Tensor differs =
        given.flatten(0, 2).narrow(1, 0, whole.size(3)) != whole.flatten(0, 2).index_select(0, places);
    const std::vector<int64_t> wrong = diff::where_true(differs.any(1) & (tokens >= 0));
    if (wrong.empty()) return;
    const int64_t token = held_.tokens[rank][wrong.front()];
    fail(Flaw::masks, "attention_mask", rank, token,
         fmt::format("on rank {}, {} has another token's row of attention_mask", rank, token_text(token)));
  }

  void require_layout() const {
    const diff::Documents documents = diff::documents_of(padded_by_subject());
    const auto under = [&](const diff::Scheme& scheme) {
      return diff::fit(scheme, documents, held_.sizes(), /*pads_freely=*/true);
    };
    const diff::Scheme declared = trial_->spec.scheme(trial_->offer);
    const Placement wanted = under(declared).value_or(diff::place(declared, trial_->spec.cp, documents));
    if (wanted.tokens == held_.tokens) return;

    const auto places_in = [&](const Placement& placement) {
      std::vector<std::pair<int, int64_t>> places(packing_.tokens(), {-1, -1});
      for (int rank = 0; rank < std::ssize(placement.tokens); ++rank) {
        for (int64_t slot = 0; slot < std::ssize(placement.tokens[rank]); ++slot) {
          if (const int64_t token = placement.tokens[rank][slot]; token >= 0) places[token] = {rank, slot};
        }
      }
      return places;
    };
    const auto given = places_in(held_);
    const auto due = places_in(wanted);
    const int64_t token = std::ranges::mismatch(given, due).in1 - given.begin();
    if (token == packing_.tokens()) return;  // Only the padding at the ends differs.
    std::string message =
        fmt::format("{} is in slot {} of rank {}, and {} puts it in slot {} of rank {}", token_text(token),
                    given[token].second, given[token].first, declared.describe(documents.size()),
                    due[token].second, due[token].first);
    for (const diff::Scheme& other : diff::other_schemes(declared, documents.size())) {
      if (const auto placement = under(other); !placement || placement->tokens != held_.tokens) continue;
      message += ". The shards are in " + other.describe(documents.size());
      break;
    }
    fail(Flaw::layout, "tokens", given[token].first, token, message);
  }

  const Trial* trial_;
  Packing packing_;
  diff::Documents documents_;
  int64_t rows_;
  TensorMap real_;  // The batch's sequence fields, by real token.
  TensorMap batch_;
  std::vector<TensorMap> shards_;
  Placement held_;
};

}  // namespace

TrialOutcome run_sharding(const Trial& trial) {
  Sharding sharding(trial);
  const std::string input = "batch.safetensors";
  dumps::write_safetensors(trial.subject.workspace().file(input), sharding.batch());
  for (int rank = 0; rank < trial.spec.cp; ++rank) {
    try {
      trial.subject.ask(trial.offer.name, {trial.request(rank, input)}, trial.timeout_seconds);
    } catch (Failed& failed) {
      failed.outcome.rank = rank;  // One process plays them all in turn.
      throw;
    }
    sharding.add(trial.output_of(rank));
  }
  return {Verdict::pass, sharding.judge()};
}

}  // namespace cplab::subjects
