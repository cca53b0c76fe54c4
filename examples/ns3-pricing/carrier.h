// One LTE downlink, from a small cell to its user, that always has data to send.
#pragma once

#include <ns3/lte-helper.h>
#include <ns3/vector.h>

namespace ns3 {

constexpr double kLossAtOneMetreDb = 38, kLossExponent = 3.76;

Ptr<Node> NodeAt(const Vector& position);

// Installs all cells and users, since ns-3 needs their ids to differ.
Ptr<LteHelper> MakeLte();

// Carriers on one band interfere, and those on two do not.
struct Band {
  static constexpr uint16_t kResourceBlocks = 6;
  static constexpr double kWidthHz = 180e3 * kResourceBlocks;

  // Band 0 lies 40 MHz below the others, so that Wi-Fi on it leaks into none of them.
  uint32_t earfcn() const { return number ? 400 + 50 * number : 50; }
  double centre_hz() const { return 2110e6 + 1e5 * earfcn(); }

  uint32_t number;
};

class Carrier {
 public:
  Carrier(Ptr<LteHelper> lte, Band band, const Vector& cell, const Vector& user, double full_power_dbm);
  Carrier(const Carrier&) = delete;

  // Call once the user has attached.
  void StartCounting();
  // Between 0 and 1, of the full power.
  void SetShare(double share);
  void ClearCounters();

  // Since the counters were cleared: what the user's RLC received, and its mean SINR had the cell used its full power.
  double bits() const { return bits_; }
  double full_power_sinr_db() const;

 private:
  void Received(uint16_t rnti, uint8_t channel, uint32_t bytes, uint64_t delay_ns);
  void Measured(uint16_t cell, uint16_t rnti, double rsrp, double sinr, uint8_t carrier);

  const double full_power_dbm_;
  Ptr<NetDevice> cell_, user_;
  double share_db_ = 0, bits_ = 0, sinr_sum_db_ = 0, sinr_count_ = 0;
};

}  // namespace ns3
