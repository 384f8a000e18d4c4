#include "bench/estimate.hpp"

#include "bench/operator.hpp"

namespace cplab::bench {

double least_peak_bytes(const Row& row) {
  return real(row.layout().local_slots()) * row.op->values_per_slot(row) * real(row.value_bytes()) *
         (row.backward() ? 2 : 1);
}

double estimated_peak_bytes(const Row& row) {
  return least_peak_bytes(row) + real(row.layout().local_slots()) * row.op->workspace_bytes_per_slot(row);
}

}  // namespace cplab::bench
