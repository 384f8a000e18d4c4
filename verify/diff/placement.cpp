#include "verify/diff/placement.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "verify/diff/cut.hpp"

namespace cplab::diff {

std::string Scheme::describe(size_t documents) const {
  const char* scope = cuts_whole_pack ? " of the whole pack" : " of each document";
  return fmt::format("the {} layout{}", name_of(kind), documents > 1 ? scope : "");
}

std::vector<Scheme> other_schemes(const Scheme& declared, size_t documents) {
  std::vector<Scheme> schemes;
  for (const bool whole : {declared.cuts_whole_pack, !declared.cuts_whole_pack}) {
    for (const LayoutKind kind : {LayoutKind::zigzag, LayoutKind::contiguous, LayoutKind::striped})
      schemes.push_back({kind, whole});
    if (documents == 1) break;
  }
  std::erase(schemes, declared);
  return schemes;
}

Documents documents_of(const Packing& packing, bool counts_padding) {
  Documents documents;
  const std::vector<int64_t>& starts = counts_padding ? packing.cu_seqlens_padded : packing.cu_seqlens;
  for (int64_t i = 0; i < packing.documents(); ++i)
    documents.push_back({starts[i], packing.tokens_of(i), packing.slots_of(i)});
  return documents;
}

std::string describe_token(const Documents& documents, int64_t token) {
  if (documents.size() == 1) return "token " + with_commas(token);
  const auto own = std::ranges::upper_bound(documents, token, {}, &Document::first) - 1;
  return fmt::format("token {} (document {}, position {})", with_commas(token), own - documents.begin(),
                     with_commas(token - own->first));
}

std::vector<int64_t> Placement::sizes() const {
  std::vector<int64_t> counts;
  for (const std::vector<int64_t>& own : tokens) counts.push_back(std::ssize(own));
  return counts;
}

Placement place(const Scheme& scheme, int cp, const Documents& documents) {
  return even_cut(scheme, cp, documents).listed();
}

std::optional<Placement> fit(const Scheme& scheme, const Documents& documents,
                             const std::vector<int64_t>& sizes, bool pads_freely) {
  const std::optional<Cut> found = fitting_cut(scheme, documents, sizes, pads_freely);
  return found ? std::optional(found->listed()) : std::nullopt;
}

}  // namespace cplab::diff
