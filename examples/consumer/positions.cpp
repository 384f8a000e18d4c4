// Prints the slots of a padded pack that each rank holds.
#include <cplab/layout.hpp>

#include <iostream>

int main() {
  const auto layout = cplab::Layout::of_documents(cplab::LayoutKind::zigzag, /*cp=*/2, /*lengths=*/{5, 3});
  for (int rank = 0; rank < layout.cp(); ++rank) {
    std::cout << "rank " << rank << ':';
    for (const int64_t index : layout.indices(rank)) std::cout << ' ' << index;
    std::cout << '\n';
  }
}
