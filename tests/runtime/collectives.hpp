#pragma once

#include "tests/helpers.hpp"

namespace cplab {

inline at::Tensor filled(const Rank& rank, int64_t count, int64_t value, at::ScalarType dtype = at::kFloat) {
  return at::full({count}, value, at::device(rank.device->torch()).dtype(dtype));
}

/// Makes every kind of call on `group`, with `count` values, and checks what arrives.
inline void check_collectives(const Rank& rank, const Group& group, int64_t count,
                              at::ScalarType dtype = at::kFloat) {
  const int64_t size = group.size();
  const int own = group.rank();
  const auto all = [&](int64_t value, int64_t times = 1) {
    return filled(rank, count * times, value, dtype);
  };
  const at::Tensor ranks = at::arange(size, all(0).options()).unsqueeze(1).expand({size, count});

  const at::Tensor gathered = all(-1, size).view({size, count});
  const at::Tensor scattered = all(-1);
  const at::Tensor sum = all(own);
  const at::Tensor largest = all(own);
  // All four are in flight at once, and are waited for out of order.
  std::array works{group.all_gather(gathered, all(own)),
                   group.reduce_scatter(scattered, (ranks + own).contiguous()), group.all_reduce(sum),
                   group.all_reduce_max(largest)};
  for (size_t i = works.size(); i-- > 0;) works[i].wait();
  EXPECT_TRUE(gathered.equal(ranks));
  EXPECT_TRUE(scattered.equal(all(size * own + size * (size - 1) / 2)));
  EXPECT_TRUE(sum.equal(all(size * (size - 1) / 2)));
  EXPECT_TRUE(largest.equal(all(size - 1)));

  Tensors sent;
  Tensors received;
  for (int peer = 0; peer < size; ++peer) {
    sent.push_back(all(10 * own + peer, peer));
    received.push_back(all(-1, own));
  }
  group.all_to_all(received, sent).wait();
  for (int peer = 0; peer < size; ++peer) EXPECT_TRUE(received[peer].equal(all(10 * peer + own, own)));

  const int ahead = (own + 1) % group.size();
  const int behind = (own + group.size() - 1) % group.size();
  const Tensors inbox{all(-1), all(-1)};
  group.exchange({{ahead, all(own)}, {ahead, all(-own)}}, {{behind, inbox[0]}, {behind, inbox[1]}}).wait();
  EXPECT_TRUE(inbox[0].equal(all(behind)));
  EXPECT_TRUE(inbox[1].equal(all(-behind)));
  group.barrier();
}

/// What the tests' --transport flag has set up: by default, threads.
inline SpawnOptions transport_under_test;

}  // namespace cplab
