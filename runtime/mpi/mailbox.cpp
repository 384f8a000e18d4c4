#include <list>
#include <set>

#include "runtime/mpi/links.hpp"

namespace cplab::mpi {
namespace {

/// A letter that is being sent or received.
struct Passage {
  processes::Letter letter;
  MPI_Request request = MPI_REQUEST_NULL;
};

/// An MPI error here costs only the letter that it concerns. When a process dies, the survivors must still
/// reach each other, because the roll call among them is what finds out which rank is gone.
class MpiMailbox final : public processes::Mailbox {
 public:
  explicit MpiMailbox(MPI_Comm world) : world_(world) { check(MPI_Comm_size(world, &size_)); }

  void send(int to, std::string bytes) override {
    Passage& out = outgoing_.emplace_back(Passage{{to, std::move(bytes)}});
    const std::string& data = out.letter.bytes;
    if (!succeeds(
            MPI_Isend(data.data(), static_cast<int>(data.size()), MPI_BYTE, to, 0, world_, &out.request)))
      outgoing_.pop_back();
  }

  std::optional<processes::Letter> receive() override {
    outgoing_.remove_if([&](Passage& out) { return outcome(out).has_value(); });
    if (!first_error_) accept_all_from(MPI_ANY_SOURCE);
    // Once any process has died, a fault-tolerant MPI fails every probe of MPI_ANY_SOURCE. A probe of one
    // living peer still works.
    for (int peer = 0; first_error_ && peer < size_; ++peer) accept_all_from(peer);

    std::set<int> held_up;  // Senders with an earlier letter that has not arrived whole.
    for (auto in = incoming_.begin(); in != incoming_.end(); ++in) {
      if (held_up.contains(in->letter.from)) continue;
      const std::optional<bool> arrived = outcome(*in);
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

  std::optional<std::string> peer_error() const override { return first_error_; }

  void close() override {
    // Late heartbeats are received until every process has seen its own letters delivered.
    while (!outgoing_.empty()) receive();
    Passage barrier;
    check(MPI_Ibarrier(world_, &barrier.request));
    while (!outcome(barrier)) receive();
    check(MPI_Finalize());
  }

 private:
  bool succeeds(int code) {
    if (code != MPI_SUCCESS && !first_error_) first_error_ = describe_error(code);
    return code == MPI_SUCCESS;
  }

  /// Returns nothing while the letter is on its way, and afterwards whether it got there.
  std::optional<bool> outcome(Passage& passage) {
    int done = 0;
    if (!succeeds(MPI_Test(&passage.request, &done, MPI_STATUS_IGNORE))) return false;
    return done != 0 ? std::optional(true) : std::nullopt;
  }

  /// Starts to receive every letter that is waiting from `source`.
  void accept_all_from(int source) {
    int found = 0;
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Status status;
    while (succeeds(MPI_Improbe(source, 0, world_, &found, &message, &status)) && found != 0) {
      int size = 0;
      check(MPI_Get_count(&status, MPI_BYTE, &size));
      Passage& in = incoming_.emplace_back(Passage{{status.MPI_SOURCE, std::string(size, '\0')}});
      if (!succeeds(MPI_Imrecv(in.letter.bytes.data(), size, MPI_BYTE, &message, &in.request)))
        incoming_.pop_back();
    }
  }

  MPI_Comm world_;
  int size_ = 0;
  std::optional<std::string> first_error_;
  std::list<Passage> outgoing_;
  std::list<Passage> incoming_;
};

}  // namespace

std::unique_ptr<processes::Mailbox> make_mailbox(MPI_Comm world) {
  return std::make_unique<MpiMailbox>(world);
}

}  // namespace cplab::mpi
