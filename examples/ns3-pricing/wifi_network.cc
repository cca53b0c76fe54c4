#include "wifi_network.h"

#include <ns3/double.h>
#include <ns3/multi-model-spectrum-channel.h>
#include <ns3/on-off-helper.h>
#include <ns3/packet-sink-helper.h>
#include <ns3/packet-socket-address.h>
#include <ns3/packet-socket-helper.h>
#include <ns3/propagation-loss-model.h>
#include <ns3/spectrum-wifi-helper.h>
#include <ns3/string.h>

#include <algorithm>
#include <cmath>

namespace ns3 {
namespace {

constexpr double kWifiCentreHz = 2412e6;  // channel 1
constexpr double kWifiPowerDbm = 23;
constexpr int64_t kTrafficStream = 100, kWifiStreams = 200;

Ptr<SpectrumChannel> MakeChannel() {
  const auto loss = CreateObject<LogDistancePropagationLossModel>();
  loss->SetPathLossExponent(kLossExponent);
  loss->SetReference(1, kLossAtOneMetreDb);
  const auto channel = CreateObject<MultiModelSpectrumChannel>();
  channel->AddPropagationLossModel(loss);
  return channel;
}

NetDeviceContainer InstallDevices(const NodeContainer& nodes, Ptr<SpectrumChannel> channel) {
  SpectrumWifiPhyHelper phy;
  phy.SetChannel(channel);
  phy.Set("ChannelSettings", StringValue("{1, 20, BAND_2_4GHZ, 0}"));
  phy.Set("TxPowerStart", DoubleValue(kWifiPowerDbm));
  phy.Set("TxPowerEnd", DoubleValue(kWifiPowerDbm));
  WifiMacHelper mac;
  mac.SetType("ns3::AdhocWifiMac");
  WifiHelper wifi;
  wifi.SetStandard(WIFI_STANDARD_80211g);
  wifi.SetRemoteStationManager("ns3::ConstantRateWifiManager", "DataMode", StringValue("ErpOfdmRate12Mbps"),
                               "ControlMode", StringValue("ErpOfdmRate6Mbps"));
  const NetDeviceContainer devices = wifi.Install(phy, mac, nodes);
  wifi.AssignStreams(devices, kWifiStreams);
  return devices;
}

}  // namespace

WifiNetwork::WifiNetwork(Ptr<SpectrumChannel> lte, Band shared, const Vector& sender, const Vector& receiver, Time start) {
  const NodeContainer nodes(NodeAt(sender), NodeAt(receiver));
  const Ptr<SpectrumChannel> channel = MakeChannel();
  const NetDeviceContainer devices = InstallDevices(nodes, channel);
  auto repeat = MakeCallback(&WifiNetwork::Repeat, this);
  channel->TraceConnectWithoutContext("TxSigParams", repeat.Bind(lte, shared.centre_hz() - kWifiCentreHz));
  lte->TraceConnectWithoutContext("TxSigParams", repeat.Bind(channel, kWifiCentreHz - shared.centre_hz()));

  PacketSocketHelper().Install(nodes);
  PacketSocketAddress address;
  address.SetSingleDevice(0);
  address.SetPhysicalAddress(devices.Get(1)->GetAddress());
  address.SetProtocol(1);
  // While it is on, it fills the channel.
  OnOffHelper source("ns3::PacketSocketFactory", address);
  source.SetConstantRate(DataRate("9Mbps"), 1400);
  source.SetAttribute("OnTime", StringValue("ns3::ExponentialRandomVariable[Mean=0.01]"));
  source.SetAttribute("OffTime", StringValue("ns3::ExponentialRandomVariable[Mean=0.02]"));
  source.Install(nodes.Get(0)).Start(start);
  source.AssignStreams(nodes.Get(0), kTrafficStream);
  sink_ = DynamicCast<PacketSink>(PacketSinkHelper("ns3::PacketSocketFactory", address).Install(nodes.Get(1)).Get(0));
}

void WifiNetwork::Repeat(Ptr<SpectrumChannel> on, double shift_hz, Ptr<SpectrumSignalParameters> signal) {
  if (repeating_) return;
  const Ptr<const SpectrumModel> model = signal->psd->GetSpectrumModel();
  const double centre_hz = (model->Begin()->fl + (model->End() - 1)->fh) / 2;
  if (shift_hz > 0 && std::abs(centre_hz + shift_hz - kWifiCentreHz) > Band::kWidthHz) return;  // a licensed carrier
  Ptr<SpectrumModel>& shifted = shifted_[model->GetUid()];
  if (!shifted) {
    Bands bands(model->Begin(), model->End());
    for (BandInfo& band : bands) band = {band.fl + shift_hz, band.fc + shift_hz, band.fh + shift_hz};
    shifted = Create<SpectrumModel>(bands);
  }
  const auto copy = Create<SpectrumSignalParameters>();
  copy->duration = signal->duration;
  copy->txPhy = signal->txPhy;
  copy->psd = Create<SpectrumValue>(shifted);
  std::copy(signal->psd->ConstValuesBegin(), signal->psd->ConstValuesEnd(), copy->psd->ValuesBegin());
  repeating_ = true;
  on->StartTx(copy);
  repeating_ = false;
}

}  // namespace ns3
