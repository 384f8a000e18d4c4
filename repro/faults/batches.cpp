// Faults in how a batch is collated and sharded.
#include "repro/faults/faults.hpp"

namespace cplab::faults {
namespace {

/// Views [rows, length] as [rows, chunks, length / chunks], rounding down, and picks this rank's chunks.
at::Tensor shard_by_view(const at::Tensor& rows, LayoutKind kind, const Group& cp) {
  const int64_t chunks = chunks_per_document(kind, cp.size());
  const int64_t size = rows.size(1) / chunks;
  if (kind == LayoutKind::striped) return rows.view({rows.size(0), size, chunks}).select(2, cp.rank());
  std::vector<int64_t> own{cp.rank()};
  if (chunks > cp.size()) own.push_back(chunks - 1 - cp.rank());
  return rows.view({rows.size(0), chunks, size}).index_select(1, index_tensor(own, rows)).flatten(1);
}

}  // namespace

/// The collator knows nothing of CP, and the sharder trusts each row or document to divide.
void view_shard_without_padding(Slots& slots) {
  slots.collate = [](std::span<const Document> documents, const Scenario& scenario, const Place& /*place*/) {
    return collate(documents, scenario, /*multiple=*/1);
  };
  slots.shard = [](Batch batch, const Scenario& scenario, const Place& place) {
    const std::vector<int64_t>& starts = batch.packing.cu_seqlens_padded;
    for (BatchField& field : batch.fields) {
      if (!field.sequence_axis) continue;
      Tensors pieces{field.value};
      if (batch.packed)
        pieces = field.value.tensor_split(at::IntArrayRef(starts).slice(1, starts.size() - 2), 1);
      for (at::Tensor& piece : pieces) piece = shard_by_view(piece, scenario.layout, place.cp);
      field.value = at::cat(pieces, 1);
    }
    return batch;
  };
}

/// Packing a pack again renumbers its positions. Boundaries are read from where positions return to zero, so
/// one document remains.
void erase_document_boundaries(Slots& slots) {
  slots.collate = [inner = slots.collate](std::span<const Document> documents, const Scenario& scenario,
                                          const Place& place) {
    Batch batch = inner(documents, scenario, place);
    if (batch.packed) batch.packing = Packing::of_documents({batch.packing.slots()}, /*multiple=*/1);
    return batch;
  };
}

/// The splitter takes axis 1 of every field for the sequence. Only middle pipeline stages are sent the mask.
void split_every_field(Slots& slots) {
  slots.shard = [inner = slots.shard](Batch batch, const Scenario& scenario, const Place& place) {
    if (place.first_stage() || place.last_stage()) {
      std::erase_if(batch.fields, [](const BatchField& field) { return field.name == "attention_mask"; });
    }
    if (place.cp.size() > 1) {
      for (BatchField& field : batch.fields) field.sequence_axis = 1;
    }
    return inner(batch, scenario, place);
  };
}

}  // namespace cplab::faults
