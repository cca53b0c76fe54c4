// Seeded multipath fading, in place of the trace files that Debian's ns-3 leaves out.
#pragma once

#include <ns3/random-variable-stream.h>
#include <ns3/spectrum-propagation-loss-model.h>

#include <complex>
#include <map>
#include <vector>

namespace ns3 {

// The Extended Pedestrian A profile of 3GPP TS 36.104, annex B.2. Each tap is a sum of rays with random directions and
// phases, so the gain on a block is close to Rayleigh with unit mean. It is a function of time alone: whenever a
// scheduler lets a UE send, every scheduler meets the same channel.
class PedestrianFading : public SpectrumPropagationLossModel {
 public:
  explicit PedestrianFading(double doppler_hz) : doppler_hz_(doppler_hz) {}

  void AddTransmitter(Ptr<const MobilityModel> transmitter, Ptr<UniformRandomVariable> random);

 private:
  struct Ray {
    double rad_per_s, phase_rad;
  };
  struct Tap {
    double delay_s, ray_amplitude;
    std::vector<Ray> rays;
  };

  Ptr<SpectrumValue> DoCalcRxPowerSpectralDensity(Ptr<const SpectrumSignalParameters> signal,
                                                  Ptr<const MobilityModel> transmitter,
                                                  Ptr<const MobilityModel> receiver) const override;

  // All draws are made in AddTransmitter. ns-3 asks for this from 3.41 on, so before that it overrides nothing.
  int64_t DoAssignStreams(int64_t) { return 0; }

  double doppler_hz_;
  std::map<Ptr<const MobilityModel>, std::vector<Tap>> taps_;
};

}  // namespace ns3
