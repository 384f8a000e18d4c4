#include "support/progress_bar.hpp"

namespace cplab {

std::unique_ptr<ProgressBar> make_progress_bar() {
  return nullptr;
}

}  // namespace cplab
