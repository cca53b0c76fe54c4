// Three LTE small cells split their power between a licensed carrier each and one that they share with each other and
// with Wi-Fi. hetric sets the price and the splits over gRPC, or --fractions fixes them. Prints JSON: for each slot
// the price, Wi-Fi's throughput, and each cell's fraction, two rates and two readings.
#include <grpcpp/grpcpp.h>
#include <ns3/command-line.h>
#include <ns3/random-variable-stream.h>
#include <ns3/rng-seed-manager.h>
#include <ns3/simulator.h>

#include <cmath>
#include <deque>
#include <iostream>
#include <optional>
#include <sstream>

#include "carrier.h"
#include "hetric/v1/controller.grpc.pb.h"
#include "wifi_network.h"

namespace ns3 {
namespace {

namespace v1 = hetric::v1;

constexpr size_t kCells = 3;
constexpr Band kShared{0};
constexpr double kPowerDbm = 20;
constexpr int kAttachMs = 100, kSlotMs = 30;
// Link adaptation takes this long to follow a new power, so a slot's counters start after it.
constexpr int kGuardMs = 10;

struct Settings {
  std::string controller, network = "ns3-pricing", fractions;
  uint32_t seed = 1, slots = 300;
  bool readings = true;
};

struct Cell {
  Cell(Ptr<LteHelper> lte, const Vector& site, const Vector& user, uint32_t index)
      : name("cell-" + std::to_string(index + 1)),
        licensed(lte, Band{index + 1}, site, user, kPowerDbm),
        unlicensed(lte, kShared, site, user, kPowerDbm) {}

  const std::string name;
  Carrier licensed, unlicensed;
  double fraction = 0.5;
};

// A pricing lease on all the network's stations. The simulation stands still during a call.
class Market {
 public:
  explicit Market(const Settings& settings) {
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    stub_ = v1::ControllerService::NewStub(
        grpc::CreateCustomChannel(settings.controller, grpc::InsecureChannelCredentials(), arguments));
    v1::AcquireLeaseRequest request;
    request.set_network(settings.network);
    request.set_loop(v1::LOOP_PRICING);
    const auto response = Call(&Stub::AcquireLease, request);
    lease_ = response.lease();
    offer = response.offer();
  }

  void Report(uint64_t slot, v1::PricingFeedback feedback) {
    feedback.set_slot(slot);
    feedback.set_epoch(offer.price().epoch());
    v1::ReportFeedbackRequest request;
    request.set_lease(lease_);
    *request.mutable_pricing() = std::move(feedback);
    offer = Call(&Stub::ReportFeedback, request).offer();
  }

  void Release() {
    v1::ReleaseLeaseRequest request;
    request.set_lease(lease_);
    Call(&Stub::ReleaseLease, request);
  }

  double Fraction(const std::string& station) const {
    const auto found = offer.licensed_fraction().find(station);
    if (found == offer.licensed_fraction().end()) throw std::runtime_error("the network has no station " + station);
    return found->second;
  }

  v1::Offer offer;

 private:
  using Stub = v1::ControllerService::Stub;

  template <typename Request, typename Response>
  Response Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*), const Request& request) {
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(60));
    Response response;
    const grpc::Status status = (*stub_.*method)(&context, request, &response);
    if (!status.ok()) throw std::runtime_error("controller: " + status.error_message());
    return response;
  }

  std::unique_ptr<Stub> stub_;
  std::string lease_;
};

void RunFor(int milliseconds) {
  Simulator::Stop(MilliSeconds(milliseconds));
  Simulator::Run();
}

// The cells stand around the Wi-Fi network, each with its user on the side towards it.
void PlaceCells(Ptr<LteHelper> lte, std::deque<Cell>& cells) {
  const auto random = CreateObject<UniformRandomVariable>();
  random->SetStream(0);
  for (size_t index = 0; index < kCells; ++index) {
    const double bearing = 2 * M_PI * (index + random->GetValue(-0.15, 0.15)) / kCells;
    const double radius_m = random->GetValue(90, 130), reach_m = random->GetValue(45, 80);
    const double towards = bearing + M_PI + random->GetValue(-1.2, 1.2);
    const Vector site(radius_m * std::cos(bearing), radius_m * std::sin(bearing), 0);
    cells.emplace_back(lte, site, site + Vector(reach_m * std::cos(towards), reach_m * std::sin(towards), 0), index);
  }
}

void FixFractions(const std::string& text, std::deque<Cell>& cells) {
  std::istringstream stream(text + ",");
  for (Cell& cell : cells) {
    if (!(stream >> cell.fraction) || stream.get() != ',' || cell.fraction < 0 || cell.fraction > 1) {
      throw std::invalid_argument("--fractions takes three numbers from 0 to 1, with commas between them");
    }
  }
}

v1::PricingFeedback PlaySlot(const Settings& settings, std::deque<Cell>& cells) {
  for (Cell& cell : cells) {
    cell.licensed.SetShare(cell.fraction);
    cell.unlicensed.SetShare(1 - cell.fraction);
  }
  RunFor(kGuardMs);
  for (Cell& cell : cells) {
    cell.licensed.ClearCounters();
    cell.unlicensed.ClearCounters();
  }
  RunFor(kSlotMs - kGuardMs);
  const double hertz_seconds = Band::kWidthHz * (kSlotMs - kGuardMs) / 1e3;
  v1::PricingFeedback feedback;
  for (const Cell& cell : cells) {
    v1::StationReport& report = *feedback.add_reports();
    report.set_station(cell.name);
    report.set_licensed_fraction(cell.fraction);
    report.set_licensed_rate(cell.licensed.bits() / hertz_seconds);
    report.set_unlicensed_rate(cell.unlicensed.bits() / hertz_seconds);
    if (settings.readings) {
      report.set_licensed_snr_db(cell.licensed.full_power_sinr_db());
      report.set_unlicensed_sinr_db(cell.unlicensed.full_power_sinr_db());
    }
  }
  return feedback;
}

void Simulate(const Settings& settings) {
  if (settings.controller.empty() == settings.fractions.empty()) {
    throw std::invalid_argument("give --controller or --fractions");
  }
  RngSeedManager::SetRun(settings.seed);
  const Ptr<LteHelper> lte = MakeLte();
  std::deque<Cell> cells;
  PlaceCells(lte, cells);
  const WifiNetwork wifi(lte->GetDownlinkSpectrumChannel(), kShared, {0, 0, 0}, {15, 0, 0}, MilliSeconds(kAttachMs));
  std::optional<Market> market;
  settings.controller.empty() ? FixFractions(settings.fractions, cells) : (void)market.emplace(settings);
  RunFor(kAttachMs);
  for (Cell& cell : cells) {
    cell.licensed.StartCounting();
    cell.unlicensed.StartCounting();
  }

  std::cout << "{\"slots\": [";
  for (uint32_t slot = 0; slot < settings.slots; ++slot) {
    for (Cell& cell : cells) cell.fraction = market ? market->Fraction(cell.name) : cell.fraction;
    const double wifi_bits = wifi.received_bits();
    const v1::PricingFeedback feedback = PlaySlot(settings, cells);
    std::cout << (slot ? ",\n" : "\n") << "{\"price\": " << (market ? market->offer.price().value() : 0)
              << ", \"wifi_mbps\": " << (wifi.received_bits() - wifi_bits) / kSlotMs / 1e3 << ", \"cells\": [";
    for (const v1::StationReport& report : feedback.reports()) {
      std::cout << (report.station() == cells[0].name ? "[" : ", [") << report.licensed_fraction() << ", "
                << report.licensed_rate() << ", " << report.unlicensed_rate() << ", " << report.licensed_snr_db() << ", "
                << report.unlicensed_sinr_db() << "]";
    }
    std::cout << "]}";
    if (market) market->Report(slot, feedback);
  }
  std::cout << "]}" << std::endl;
  if (market) market->Release();
  Simulator::Destroy();
}

}  // namespace
}  // namespace ns3

int main(int argc, char** argv) {
  ns3::Settings settings;
  ns3::CommandLine command;
  command.AddValue("controller", "host:port or unix:PATH", settings.controller);
  command.AddValue("network", "The controller's network, with stations cell-1 to cell-3", settings.network);
  command.AddValue("fractions", "Fixed licensed fractions, such as 0.5,0.5,0.5", settings.fractions);
  command.AddValue("readings", "Report SNR and SINR beside the rates", settings.readings);
  command.AddValue("seed", "Of the places and of Wi-Fi's traffic", settings.seed);
  command.AddValue("slots", "Of 30 ms each", settings.slots);
  command.Parse(argc, argv);
  try {
    ns3::Simulate(settings);
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << std::endl;
    std::_Exit(2);
  }
}
