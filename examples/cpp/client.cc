#include "client.h"

#include <grpcpp/grpcpp.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <set>
#include <sstream>
#include <stdexcept>
#include <utility>

#include "hetric/v1/controller.grpc.pb.h"

namespace hetric {
namespace {

// The controller's default feedback window: it has no use for anything older.
constexpr size_t kRememberedSlots = 32;
constexpr int kRememberedReceptions = 4096;

std::string ReadFile(const std::string& path) {
  if (path.empty()) return "";
  std::ifstream file(path);
  std::ostringstream text;
  if (!(text << file.rdbuf())) throw std::invalid_argument(path + ": is unreadable or empty");
  return text.str();
}

// gRPC aborts the process on a header that is not printable.
std::string ReadToken(const std::string& path) {
  std::string token, more;
  std::istringstream(ReadFile(path)) >> token >> more;
  const bool printable = std::all_of(token.begin(), token.end(), [](char c) { return c >= '!' && c <= '~'; });
  if (!path.empty() && (token.empty() || !more.empty() || !printable)) {
    throw std::invalid_argument(path + ": a token file holds one word of printable ASCII");
  }
  return token;
}

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

bool IsLocal(const std::string& address) {
  const std::string host = address.substr(0, address.rfind(':'));
  return address.rfind("unix:", 0) == 0 || host == "localhost" || host == "127.0.0.1" || host == "[::1]";
}

bool LostLease(const v1::SlotError& error) {
  static const std::set<std::string> reasons = {"LEASE_BEFORE_RESTART", "LEASE_FENCED",    "LEASE_RELEASED",
                                                "UNKNOWN_LEASE",        "NETWORK_CHANGED", "NETWORK_DELETED"};
  return reasons.count(error.reason());
}

}  // namespace

Credentials Credentials::FromEnvironment() {
  return {Variable("HETRIC_CA_FILE"), Variable("HETRIC_CERT_FILE"), Variable("HETRIC_KEY_FILE"),
          Variable("HETRIC_TOKEN_FILE")};
}

std::string Counts::Json() const {
  std::ostringstream json;
  json << "{\"slots\": " << slots << ", \"applied\": " << applied << ", \"late\": " << late
       << ", \"unavailable\": " << unavailable << ", \"refused\": " << refused << ", \"discarded\": " << discarded
       << ", \"reconnects\": " << reconnects << "}";
  return json.str();
}

// One attempt to reach the controller. The files are read each time, so rotated credentials take effect.
struct UplinkClient::Connection {
  explicit Connection(const Options& options) {
    const Credentials& files = options.credentials;
    const bool tls = !files.ca_file.empty();
    if (files.cert_file.empty() != files.key_file.empty() || (!tls && !files.cert_file.empty())) {
      throw std::invalid_argument("a client certificate needs its key and a CA file");
    }
    if (!tls && !files.token_file.empty() && !IsLocal(options.address)) {
      throw std::invalid_argument("a token would travel in the clear to " + options.address + ": give a CA file");
    }
    token = ReadToken(files.token_file);
    auto credentials =
        tls ? grpc::SslCredentials({ReadFile(files.ca_file), ReadFile(files.key_file), ReadFile(files.cert_file)})
            : grpc::InsecureChannelCredentials();
    grpc::ChannelArguments arguments;
    // A shared pool would hand back the dead socket, with its back-off of up to two minutes.
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    stub = v1::ControllerService::NewStub(grpc::CreateCustomChannel(options.address, credentials, arguments));
  }

  void Sign(grpc::ClientContext& context) const {
    if (!token.empty()) context.AddMetadata("authorization", "Bearer " + token);
  }

  std::string token;
  std::unique_ptr<v1::ControllerService::Stub> stub;
};

// The I/O thread's current call, which other threads may cancel for as long as it exists.
class UplinkClient::Call {
 public:
  Call(UplinkClient& client, const Connection& connection) : client_(client) {
    connection.Sign(context);
    Lock lock(client_.mutex_);
    client_.call_ = &context;
    if (client_.stopping_) context.TryCancel();
  }
  ~Call() {
    Lock lock(client_.mutex_);
    client_.call_ = nullptr;
  }

  grpc::ClientContext context;

 private:
  UplinkClient& client_;
};

UplinkClient::UplinkClient(Options options, Fallback fallback)
    : options_(std::move(options)), fallback_(std::move(fallback)), take_over_(options_.take_over) {
  Connection checks_the_credentials(options_);
  io_thread_ = std::thread(&UplinkClient::Run, this);
}

UplinkClient::~UplinkClient() {
  {
    Lock lock(mutex_);
    stopping_ = true;
    if (call_) call_->TryCancel();
  }
  wake_io_.notify_one();
  io_thread_.join();
}

// The slot's thread.

v1::Grants UplinkClient::Schedule(v1::ScheduleRequest request) {
  Lock lock(mutex_);
  ++counts_.slots;
  if (request.has_received()) KeepReceptions(request.received());
  if (auto grants = Ask(request, lock)) {
    ++counts_.applied;
    return std::move(*grants);
  }
  lock.unlock();
  v1::Grants grants = fallback_(request.ues());
  lock.lock();
  ++unreported_fallbacks_;
  fallback_grants_[request.slot()] = grants;
  if (fallback_grants_.size() > kRememberedSlots) fallback_grants_.erase(fallback_grants_.begin());
  lock.unlock();
  // A caller that gives receptions sends no feedback, in which these grants would otherwise be reported.
  if (gives_receptions_) {
    v1::UplinkFeedback feedback;
    feedback.set_slot(request.slot());
    Report(std::move(feedback));
  }
  return grants;
}

void UplinkClient::KeepReceptions(const v1::Receptions& received) {
  gives_receptions_ = true;
  if (receptions_.ue_id_size() > kRememberedReceptions) {
    counts_.lost_receptions += receptions_.ue_id_size();
    receptions_.Clear();
  }
  receptions_.MergeFrom(received);
}

std::optional<v1::Grants> UplinkClient::Ask(const v1::ScheduleRequest& request, Lock& lock) {
  const auto deadline = Clock::now() + options_.deadline;
  const auto idle = [this] { return !in_flight_; };
  const auto miss = [](uint64_t& count) {
    ++count;
    return std::nullopt;
  };

  if (!wake_slot_.wait_until(lock, deadline, idle)) {
    if (call_ && Clock::now() > reply_due_ + options_.silence) std::exchange(call_, nullptr)->TryCancel();
    return miss(counts_.late);
  }
  if (!connected_) return miss(counts_.unavailable);

  v1::ScheduleRequest& outgoing = *outbox_.emplace().mutable_request() = request;
  outgoing.set_fallback_slots(std::exchange(unreported_fallbacks_, 0));
  if (gives_receptions_) *outgoing.mutable_received() = std::exchange(receptions_, {});
  for (; !feedback_.empty(); feedback_.pop_front()) *outgoing.add_feedback() = std::move(feedback_.front());
  in_flight_ = true;
  abandoned_ = false;
  reply_due_ = deadline;
  wake_io_.notify_one();

  if (!wake_slot_.wait_until(lock, deadline, idle)) {
    abandoned_ = true;
    return miss(counts_.late);
  }
  auto reply = std::exchange(inbox_, std::nullopt);
  if (!reply) return miss(counts_.unavailable);
  if (!reply->has_response() || reply->response().slot() != request.slot()) return miss(counts_.refused);
  return std::move(*reply->mutable_response()->mutable_grants());
}

void UplinkClient::Report(v1::UplinkFeedback feedback) {
  Lock lock(mutex_);
  const auto served = fallback_grants_.find(feedback.slot());
  if (served != fallback_grants_.end() && !feedback.has_applied()) *feedback.mutable_applied() = served->second;
  feedback_.push_back(std::move(feedback));
  if (feedback_.size() > kRememberedSlots) feedback_.pop_front();
}

bool UplinkClient::WaitUntilConnected(Clock::duration timeout) {
  Lock lock(mutex_);
  return wake_slot_.wait_for(lock, timeout, [this] { return connected_; });
}

Counts UplinkClient::counts() const {
  Lock lock(mutex_);
  return counts_;
}

std::string UplinkClient::last_error() const {
  Lock lock(mutex_);
  return last_error_;
}

// The I/O thread.

void UplinkClient::Run() {
  while (true) {
    try {
      Connection connection(options_);
      if (Acquire(connection)) Stream(connection);
    } catch (const std::invalid_argument& error) {
      SetError(error.what());
    }
    Lock lock(mutex_);
    if (wake_io_.wait_for(lock, options_.retry, [this] { return stopping_; })) return;
  }
}

// True once the controller answers and we have a lease to show it.
bool UplinkClient::Acquire(Connection& connection) {
  Call call(*this, connection);
  call.context.set_deadline(std::chrono::system_clock::now() +
                            std::chrono::duration_cast<std::chrono::milliseconds>(options_.silence));
  grpc::Status status;
  if (lease_.empty()) {
    v1::AcquireLeaseRequest request;
    request.set_network(options_.network);
    request.set_loop(v1::LOOP_UPLINK);
    request.set_take_over(take_over_);
    v1::AcquireLeaseResponse response;
    status = connection.stub->AcquireLease(&call.context, request, &response);
    lease_ = response.lease();
    take_over_ = take_over_ && !status.ok();
  } else {
    // A stream opens without a word from the server, so ask it something first.
    v1::GetNetworkRequest request;
    request.set_name(options_.network);
    v1::GetNetworkResponse response;
    status = connection.stub->GetNetwork(&call.context, request, &response);
  }
  if (!status.ok()) SetError(status.error_message());
  return status.ok();
}

// Carries slots until the stream breaks, the lease is lost or the client is destroyed.
void UplinkClient::Stream(Connection& connection) {
  Call call(*this, connection);
  const auto stream = connection.stub->ScheduleStream(&call.context);
  Lock lock(mutex_);
  connected_ = true;
  counts_.reconnects += std::exchange(ever_connected_, true);
  wake_slot_.notify_all();

  while (connected_) {
    wake_io_.wait(lock, [this] { return stopping_ || outbox_; });
    if (stopping_) break;
    v1::ScheduleStreamRequest request = *std::exchange(outbox_, std::nullopt);
    lock.unlock();
    request.mutable_request()->set_lease(lease_);
    v1::ScheduleStreamResponse reply;
    const bool answered = stream->Write(request) && stream->Read(&reply);
    lock.lock();

    if (reply.has_error()) last_error_ = reply.error().reason() + ": " + reply.error().message();
    if (LostLease(reply.error())) lease_.clear();
    connected_ = answered && !lease_.empty();
    if (answered && abandoned_) ++counts_.discarded;
    if (answered && !abandoned_) inbox_ = std::move(reply);
    in_flight_ = false;
    wake_slot_.notify_all();
  }
  const bool stopping = stopping_;
  lock.unlock();

  call.context.TryCancel();
  const grpc::Status status = stream->Finish();
  if (lease_.empty()) return;
  stopping ? Release(connection) : SetError("the stream ended: " + status.error_message());
}

// A courtesy to the next writer, who would otherwise wait a few seconds.
void UplinkClient::Release(Connection& connection) {
  grpc::ClientContext context;
  connection.Sign(context);
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::milliseconds(500));
  v1::ReleaseLeaseRequest request;
  request.set_lease(lease_);
  v1::ReleaseLeaseResponse response;
  connection.stub->ReleaseLease(&context, request, &response);
}

void UplinkClient::SetError(std::string message) {
  Lock lock(mutex_);
  last_error_ = std::move(message);
}

}  // namespace hetric
