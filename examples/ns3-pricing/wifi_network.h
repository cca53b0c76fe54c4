// Two 802.11g devices that send in bursts on the small cells' shared band.
#pragma once

#include <ns3/packet-sink.h>
#include <ns3/spectrum-channel.h>

#include <map>

#include "carrier.h"

namespace ns3 {

// ns-3's LTE has no band where its Wi-Fi has a channel. So each keeps its own, and every signal on one is repeated on
// the other, moved by the difference in frequency. Each side then meets the other as interference, and Wi-Fi's carrier
// sense hears LTE.
class WifiNetwork {
 public:
  WifiNetwork(Ptr<SpectrumChannel> lte, Band shared, const Vector& sender, const Vector& receiver, Time start);
  WifiNetwork(const WifiNetwork&) = delete;

  double received_bits() const { return 8.0 * sink_->GetTotalRx(); }

 private:
  void Repeat(Ptr<SpectrumChannel> on, double shift_hz, Ptr<SpectrumSignalParameters> signal);

  Ptr<PacketSink> sink_;
  std::map<SpectrumModelUid_t, Ptr<SpectrumModel>> shifted_;
  bool repeating_ = false;
};

}  // namespace ns3
