// A streaming client for a base station's uplink scheduler. Every slot gets an answer by its deadline.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "hetric/v1/controller.pb.h"

namespace grpc {
class ClientContext;
}

namespace hetric {

using Clock = std::chrono::steady_clock;

// Paths of PEM files, and of a file that holds a bearer token. A CA file turns TLS on.
struct Credentials {
  std::string ca_file, cert_file, key_file, token_file;

  // Reads HETRIC_CA_FILE, HETRIC_CERT_FILE, HETRIC_KEY_FILE and HETRIC_TOKEN_FILE, as the Python client does.
  static Credentials FromEnvironment();
};

struct Options {
  std::string address;  // host:port or unix:PATH
  std::string network;
  Credentials credentials;
  // How long a slot waits for the controller before the fallback serves it.
  Clock::duration deadline = std::chrono::microseconds(800);
  // A connection that owes a reply for this long past its deadline is replaced.
  Clock::duration silence = std::chrono::seconds(2);
  Clock::duration retry = std::chrono::milliseconds(100);
  // Applies to the first lease only, so that two clients never take a cell from each other in turn.
  bool take_over = false;
};

// slots = applied + late + unavailable + refused. The fallback served the last three.
struct Counts {
  uint64_t slots = 0, applied = 0, late = 0, unavailable = 0, refused = 0;
  uint64_t discarded = 0;  // replies that came after their deadline
  uint64_t reconnects = 0;
  uint64_t lost_receptions = 0;  // dropped in a long outage

  std::string Json() const;
};

// The local scheduler. It runs on the caller's thread, after the deadline.
using Fallback = std::function<v1::Grants(const v1::UeReports&)>;

// All network I/O happens on a thread of the client's own. gRPC's deadlines are rounded up to a millisecond, which is
// a whole slot, and a handshake takes several; a condition variable has neither fault.
class UplinkClient {
 public:
  // Connects in the background. Throws std::invalid_argument if the credentials are unreadable or unsafe.
  UplinkClient(Options options, Fallback fallback);
  ~UplinkClient();

  // The grants for this slot: the controller's if they come in time, or else the fallback's. Call it from one thread,
  // with slot numbers that rise and never wrap. The lease, feedback and fallback count are filled in here.
  v1::Grants Schedule(v1::ScheduleRequest request);

  // Sends an earlier slot's outcome with the next request. If the fallback served that slot, `applied` says so.
  void Report(v1::UplinkFeedback feedback);

  // For start-up only: Schedule needs no connection.
  bool WaitUntilConnected(Clock::duration timeout);

  Counts counts() const;
  // Why the controller last refused a slot or could not be reached.
  std::string last_error() const;

 private:
  using Lock = std::unique_lock<std::mutex>;
  class Call;
  struct Connection;

  std::optional<v1::Grants> Ask(const v1::ScheduleRequest& request, Lock& lock);
  void KeepReceptions(const v1::Receptions& received);
  void Run();
  bool Acquire(Connection& connection);
  void Stream(Connection& connection);
  void Release(Connection& connection);
  void SetError(std::string message);

  const Options options_;
  const Fallback fallback_;
  // Only the I/O thread touches these two. The lease outlives a connection: the server may still hold it for us.
  std::string lease_;
  bool take_over_;

  mutable std::mutex mutex_;  // guards the rest; never held during I/O
  std::condition_variable wake_io_, wake_slot_;
  bool stopping_ = false, connected_ = false, ever_connected_ = false;
  grpc::ClientContext* call_ = nullptr;
  // At most one request is in flight, so a slow controller never has a queue of dead slots to work through.
  bool in_flight_ = false, abandoned_ = false;
  Clock::time_point reply_due_;
  std::optional<v1::ScheduleStreamRequest> outbox_;
  std::optional<v1::ScheduleStreamResponse> inbox_;
  std::deque<v1::UplinkFeedback> feedback_;
  v1::Receptions receptions_;  // not sent yet
  bool gives_receptions_ = false;
  std::map<uint64_t, v1::Grants> fallback_grants_;  // by slot
  uint64_t unreported_fallbacks_ = 0;
  Counts counts_;
  std::string last_error_;

  std::thread io_thread_;
};

}  // namespace hetric
