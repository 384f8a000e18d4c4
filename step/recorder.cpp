#include "step/recorder.hpp"

#include "runtime/memory.hpp"

namespace cplab {
namespace {

at::Tensor copy_on_cpu(const at::Tensor& values) {
  return values.detach().to(at::Device(at::kCPU), values.scalar_type(), /*non_blocking=*/false,
                            /*copy=*/true);
}

bool has_nan(const at::Tensor& values) {
  return values.isnan().any().item<bool>();
}

}  // namespace

void Recorder::start(int rank, const Topology& in_effect) const {
  if (observation_ != nullptr) *observation_ = {.rank = rank, .topology = in_effect};
}

void Recorder::enter(const Site& site) const {
  if (observation_ != nullptr) observation_->site = site;
}

void Recorder::microbatch(const at::Tensor& ids, const Packing& packing) const {
  if (observation_ == nullptr) return;
  const Unmetered unmetered;
  if (observation_->microbatches++ == 0) {
    observation_->held_slots = ids.size(0);
    observation_->batch_slots = packing.slots();
  }
  observation_->token_ids.push_back(ids.masked_select(ids >= 0).cpu());
}

void Recorder::rows(const std::string& name, const TensorRole& role, const at::Tensor& values,
                    const at::Tensor& ids) const {
  if (observation_ == nullptr) return;
  const Unmetered unmetered;
  const at::Tensor real = (ids >= 0).nonzero().squeeze(1);
  // A tensor with the wrong number of rows is kept whole, so that the judge can report that.
  const bool fits = values.size(0) == ids.size(0);
  const Fragment& kept = observation_->fragments.emplace_back(Fragment{
      name, fits ? values.detach().index_select(0, real.to(values.device())).cpu() : copy_on_cpu(values),
      ids.index_select(0, real).cpu(), role});
  if (!fits || !has_nan(values)) return;
  const at::Tensor row_has_nan = kept.values.isnan().unsqueeze(-1).flatten(1).any(1);
  const at::Tensor tokens = kept.token_ids.masked_select(row_has_nan);
  observation_->nans.push_back(
      {name, role, tokens.numel() > 0 ? std::optional(tokens.min().item<int64_t>()) : std::nullopt});
}

void Recorder::term(const std::string& name, const TensorRole& role, const at::Tensor& values) const {
  if (observation_ == nullptr) return;
  const Unmetered unmetered;
  if (has_nan(values)) observation_->nans.push_back({name, role, std::nullopt});
}

void Recorder::sum(const std::string& name, const TensorRole& role, const at::Tensor& values) const {
  if (observation_ == nullptr) return;
  const Unmetered unmetered;
  observation_->fragments.push_back({.name = name, .values = copy_on_cpu(values), .role = role});
}

Taps Recorder::taps(const at::Tensor& ids) const {
  if (observation_ == nullptr) return {};
  return {.see = [*this, ids](const std::string& name, const TensorRole& role,
                              const at::Tensor& values) { rows(name, role, values, ids); },
          .enter = [*this](const Site& site) { enter(site); }};
}

}  // namespace cplab
