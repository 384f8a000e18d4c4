#include "kernels/layout/layout.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>

namespace cplab {
namespace {

void require_below(const char* what, int64_t index, int64_t count) {
  if (index >= 0 && index < count) return;
  throw std::out_of_range("there is no " + (what + (" " + std::to_string(index))) + " among " +
                          std::to_string(count));
}

}  // namespace

int64_t chunks_per_document(LayoutKind kind, int cp) {
  if (cp < 1) throw std::invalid_argument("a CP size cannot be " + std::to_string(cp));
  return kind == LayoutKind::zigzag && cp > 1 ? 2 * int64_t{cp} : cp;
}

Layout::Layout(LayoutKind kind, int cp, Packing packing)
    : kind_(kind), cp_(cp), packing_(std::move(packing)) {
  for (int64_t document = 0; document < packing_.documents(); ++document) {
    if (packing_.slots_of(document) % chunks_per_document() == 0) continue;
    throw std::invalid_argument("document " + std::to_string(document) + " has " +
                                std::to_string(packing_.slots_of(document)) + " slots; the " + name_of(kind) +
                                " layout at CP " + std::to_string(cp) + " needs a multiple of " +
                                std::to_string(chunks_per_document()));
  }
}

Layout Layout::of_documents(LayoutKind kind, int cp, const std::vector<int64_t>& lengths) {
  return {kind, cp, Packing::of_documents(lengths, cplab::chunks_per_document(kind, cp))};
}

Chunk Layout::chunk(int64_t document, int64_t index) const {
  require_below("document", document, packing_.documents());
  require_below("chunk", index, chunks_per_document());
  const int64_t slots = packing_.slots_of(document) / chunks_per_document();
  const bool late = index >= cp_;  // Only zigzag has these.
  const bool striped = kind_ == LayoutKind::striped;
  const int64_t position = striped ? index : index * slots;
  const int64_t stride = striped ? cp_ : 1;
  const int64_t remaining = std::max<int64_t>(packing_.tokens_of(document) - position, 0);
  return {.document = document,
          .index = index,
          .rank = static_cast<int>(late ? chunks_per_document() - 1 - index : index),
          .offset = packing_.cu_seqlens_padded[document] / cp_ + (late ? slots : 0),
          .position = position,
          .stride = stride,
          .slots = slots,
          .tokens = std::min(ceil_div(remaining, stride), slots)};
}

std::vector<Chunk> Layout::chunks(int rank, int64_t document) const {
  require_below("rank", rank, cp_);
  if (chunks_per_rank() == 1) return {chunk(document, rank)};
  return {chunk(document, rank), chunk(document, chunks_per_document() - 1 - rank)};
}

std::vector<Chunk> Layout::chunks(int rank) const {
  std::vector<Chunk> all;
  for (int64_t document = 0; document < packing_.documents(); ++document) {
    for (const Chunk& piece : chunks(rank, document)) all.push_back(piece);
  }
  return all;
}

std::vector<int64_t> Layout::indices(int rank) const {
  std::vector<int64_t> all;
  all.reserve(local_slots());
  for (const Run& run : runs(rank)) {
    for (int64_t i = 0; i < run.count; ++i) all.push_back(run.whole + i * run.stride);
  }
  return all;
}

std::vector<int64_t> Layout::positions(int rank) const {
  std::vector<int64_t> all;
  all.reserve(local_slots());
  for (const Chunk& piece : chunks(rank)) {
    for (int64_t i = 0; i < piece.slots; ++i) all.push_back(piece.position + i * piece.stride);
  }
  return all;
}

std::vector<Run> Layout::runs(int rank) const {
  return runs_within(rank, 1);
}

Layout Layout::coarsened(int cp) const {
  if (cp < 1 || cp_ % cp != 0)
    throw std::invalid_argument(std::to_string(cp) + " does not divide CP " + std::to_string(cp_));
  return {kind_, cp, packing_};
}

int Layout::coarse_rank(int rank, int coarse_cp) const {
  return kind_ == LayoutKind::striped ? rank % coarse_cp : rank / (cp_ / coarse_cp);
}

std::vector<Run> Layout::runs_within(int rank, int coarse_cp) const {
  const Layout coarse = coarsened(coarse_cp);
  std::vector<Run> all;
  for (const Chunk& piece : chunks(rank)) {
    if (piece.slots == 0) continue;
    const std::vector<Chunk> hosts = coarse.chunks(coarse_rank(rank, coarse_cp), piece.document);
    const Chunk& host = piece.position >= hosts.back().position ? hosts.back() : hosts.front();
    all.push_back({.part = piece.offset,
                   .whole = host.offset + (piece.position - host.position) / host.stride,
                   .stride = piece.stride / host.stride,
                   .count = piece.slots});
  }
  return all;
}

}  // namespace cplab
