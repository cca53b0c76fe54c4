#include "carrier.h"

#include <ns3/boolean.h>
#include <ns3/config.h>
#include <ns3/constant-position-mobility-model.h>
#include <ns3/double.h>
#include <ns3/lte-enb-net-device.h>
#include <ns3/lte-enb-phy.h>
#include <ns3/lte-ue-net-device.h>
#include <ns3/lte-ue-phy.h>
#include <ns3/string.h>
#include <ns3/uinteger.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace ns3 {

Ptr<Node> NodeAt(const Vector& position) {
  const auto mobility = CreateObject<ConstantPositionMobilityModel>();
  mobility->SetPosition(position);
  const auto node = CreateObject<Node>();
  node->AggregateObject(mobility);
  return node;
}

Ptr<LteHelper> MakeLte() {
  // A user must stay attached while its cell puts nearly all its power on the other band.
  Config::SetDefault("ns3::LteUePhy::EnableRlfDetection", BooleanValue(false));
  Config::SetDefault("ns3::LteSpectrumPhy::CtrlErrorModelEnabled", BooleanValue(false));
  Config::SetDefault("ns3::LteUePhy::EnableUplinkPowerControl", BooleanValue(false));
  Config::SetDefault("ns3::LteUePhy::TxPower", DoubleValue(23));
  Config::SetDefault("ns3::LteUePhy::DownlinkCqiPeriodicity", TimeValue(MilliSeconds(2)));
  const auto lte = CreateObject<LteHelper>();
  lte->SetAttribute("PathlossModel", StringValue("ns3::LogDistancePropagationLossModel"));
  lte->SetPathlossModelAttribute("Exponent", DoubleValue(kLossExponent));
  lte->SetPathlossModelAttribute("ReferenceLoss", DoubleValue(kLossAtOneMetreDb));
  lte->SetSchedulerType("ns3::RrFfMacScheduler");
  lte->SetEnbDeviceAttribute("DlBandwidth", UintegerValue(Band::kResourceBlocks));
  lte->SetEnbDeviceAttribute("UlBandwidth", UintegerValue(6));
  lte->Initialize();
  return lte;
}

Carrier::Carrier(Ptr<LteHelper> lte, Band band, const Vector& cell, const Vector& user, double full_power_dbm)
    : full_power_dbm_(full_power_dbm) {
  lte->SetEnbDeviceAttribute("DlEarfcn", UintegerValue(band.earfcn()));
  lte->SetEnbDeviceAttribute("UlEarfcn", UintegerValue(band.earfcn() + 18000));
  lte->SetUeDeviceAttribute("DlEarfcn", UintegerValue(band.earfcn()));
  cell_ = lte->InstallEnbDevice(NodeAt(cell)).Get(0);
  user_ = lte->InstallUeDevice(NodeAt(user)).Get(0);
  lte->Attach(user_, cell_);
  // Without a core network, ns-3 keeps a bearer's buffer full.
  lte->ActivateDataRadioBearer(user_, EpsBearer(EpsBearer::NGBR_VIDEO_TCP_DEFAULT));
  SetShare(0.5);
}

void Carrier::StartCounting() {
  const std::string path = "/NodeList/" + std::to_string(user_->GetNode()->GetId()) +
                           "/DeviceList/0/LteUeRrc/DataRadioBearerMap/*/LteRlc/RxPDU";
  if (!Config::ConnectWithoutContextFailSafe(path, MakeCallback(&Carrier::Received, this))) {
    throw std::runtime_error("a user did not attach to its cell");
  }
  DynamicCast<LteUeNetDevice>(user_)->GetPhy()->TraceConnectWithoutContext("ReportCurrentCellRsrpSinr",
                                                                           MakeCallback(&Carrier::Measured, this));
}

void Carrier::SetShare(double share) {
  share_db_ = 10 * std::log10(std::max(share, 1e-8));
  DynamicCast<LteEnbNetDevice>(cell_)->GetPhy()->SetTxPower(full_power_dbm_ + share_db_);
}

void Carrier::ClearCounters() { bits_ = sinr_sum_db_ = sinr_count_ = 0; }

double Carrier::full_power_sinr_db() const { return sinr_sum_db_ / sinr_count_ - share_db_; }

void Carrier::Received(uint16_t, uint8_t, uint32_t bytes, uint64_t) { bits_ += 8.0 * bytes; }

void Carrier::Measured(uint16_t, uint16_t, double, double sinr, uint8_t) {
  sinr_sum_db_ += 10 * std::log10(sinr);
  ++sinr_count_;
}

}  // namespace ns3
