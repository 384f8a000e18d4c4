#include "runtime/nccl/socket.hpp"

#include <fmt/format.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <memory>
#include <system_error>

#include "support/error.hpp"

namespace cplab::nccl {
namespace {

/// Returns how many bytes a `send` or `recv` with this result has moved.
size_t bytes_transferred(ssize_t result) {
  if (result == 0) throw MachineError("the connection was closed");
  if (result < 0 && errno != EAGAIN && errno != EINTR)
    throw MachineError(std::generic_category().message(errno));
  return std::max<ssize_t>(result, 0);
}

}  // namespace

Socket::Socket(const std::string& host, int port) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &first))
    throw MachineError(gai_strerror(error));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> addresses(first, freeaddrinfo);

  int error = 0;
  for (const addrinfo* address = first; address != nullptr; address = address->ai_next) {
    descriptor_ = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    // Without a limit, an address that drops packets would hold up the next one for two minutes.
    const timeval limit{.tv_sec = 5};
    const int on = 1;
    if (descriptor_ >= 0 && setsockopt(descriptor_, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) == 0 &&
        setsockopt(descriptor_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0 &&
        ::connect(descriptor_, address->ai_addr, address->ai_addrlen) == 0)
      return;
    error = errno == EINPROGRESS ? ETIMEDOUT : errno;
    if (descriptor_ >= 0) close(descriptor_);
  }
  throw MachineError(std::generic_category().message(error));
}

Socket::~Socket() {
  close(descriptor_);
}

void Socket::send(std::span<const uint8_t> bytes, Patience patience) const {
  while (!bytes.empty()) {
    await(POLLOUT, patience);
    bytes = bytes.subspan(
        bytes_transferred(::send(descriptor_, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL)));
  }
}

void Socket::receive(std::span<uint8_t> bytes, Patience patience) const {
  while (!bytes.empty()) {
    await(POLLIN, patience);
    bytes = bytes.subspan(bytes_transferred(recv(descriptor_, bytes.data(), bytes.size(), MSG_DONTWAIT)));
  }
}

bool Socket::has_input(Patience patience) const {
  return becomes_ready(POLLIN, patience);
}

bool Socket::becomes_ready(short event, Patience patience) const {
  pollfd watched{.fd = descriptor_, .events = event};
  return poll(&watched, 1, static_cast<int>(std::clamp<int64_t>(patience.count(), 0, INT_MAX))) > 0;
}

void Socket::await(short event, Patience patience) const {
  using Clock = std::chrono::steady_clock;
  const auto end = Clock::now() + patience;
  while (!becomes_ready(event, std::chrono::ceil<Patience>(end - Clock::now()))) {
    if (Clock::now() >= end)
      throw MachineError(
          fmt::format("it was silent for {} s", std::chrono::duration<double>(patience).count()));
  }
}

}  // namespace cplab::nccl
