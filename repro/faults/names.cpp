#include "repro/faults/faults.hpp"

namespace cplab {

Names fault_names() {
  return {
#define CPLAB_FAULT(name, function) name,
#include "repro/faults/table.inc"
#undef CPLAB_FAULT
  };
}

}  // namespace cplab
