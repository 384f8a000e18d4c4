#include <list>
#include <set>

#include "runtime/mpi/links.hpp"

namespace cplab::mpi {
namespace {

/// A letter on its way in or out.
struct Passage {
  processes::Letter letter;
  MPI_Request request = MPI_REQUEST_NULL;

  /// Nothing if it is still on its way, and else whether it got there.
  std::optional<bool> outcome() {
    int done = 0;
    if (MPI_Test(&request, &done, MPI_STATUS_IGNORE) != MPI_SUCCESS) return false;
    return done != 0 ? std::optional(true) : std::nullopt;
  }
};

/// A letter to or from a dead process is dropped: the watchdog notices the silence, and must still be able to
/// reach the others.
class MpiMailbox final : public processes::Mailbox {
 public:
  explicit MpiMailbox(MPI_Comm world) : world_(world) {}

  void send(int to, std::string bytes) override {
    Passage& out = outgoing_.emplace_back(Passage{{to, std::move(bytes)}});
    const std::string& data = out.letter.bytes;
    if (MPI_Isend(data.data(), static_cast<int>(data.size()), MPI_BYTE, to, 0, world_, &out.request) !=
        MPI_SUCCESS)
      outgoing_.pop_back();
  }

  std::optional<processes::Letter> receive() override {
    outgoing_.remove_if([](Passage& out) { return out.outcome().has_value(); });
    while (accept_one()) {
    }
    std::set<int> held_up;  // Senders with an earlier letter that has not arrived whole.
    for (auto in = incoming_.begin(); in != incoming_.end(); ++in) {
      if (held_up.contains(in->letter.from)) continue;
      const std::optional<bool> arrived = in->outcome();
      if (!arrived) {
        held_up.insert(in->letter.from);
        continue;
      }
      processes::Letter letter = std::move(in->letter);
      incoming_.erase(in);
      return *arrived ? std::optional(std::move(letter)) : std::nullopt;
    }
    return std::nullopt;
  }

  void close() override {
    // Late heartbeats are taken in until every process has seen its own leave.
    while (!outgoing_.empty()) receive();
    Passage barrier;
    check(MPI_Ibarrier(world_, &barrier.request));
    while (!barrier.outcome()) receive();
    check(MPI_Finalize());
  }

 private:
  bool accept_one() {
    int found = 0;
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Status status;
    check(MPI_Improbe(MPI_ANY_SOURCE, 0, world_, &found, &message, &status));
    if (found == 0) return false;
    int size = 0;
    check(MPI_Get_count(&status, MPI_BYTE, &size));
    Passage& in = incoming_.emplace_back(Passage{{status.MPI_SOURCE, std::string(size, '\0')}});
    check(MPI_Imrecv(in.letter.bytes.data(), size, MPI_BYTE, &message, &in.request));
    return true;
  }

  MPI_Comm world_;
  std::list<Passage> outgoing_;
  std::list<Passage> incoming_;
};

}  // namespace

std::unique_ptr<processes::Mailbox> make_mailbox(MPI_Comm world) {
  return std::make_unique<MpiMailbox>(world);
}

}  // namespace cplab::mpi
