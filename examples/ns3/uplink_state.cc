#include "uplink_state.h"

#include <ns3/lte-common.h>

#include <algorithm>
#include <cmath>

namespace ns3 {
namespace {

// A grant's HARQ feedback comes this many subframes later. A buffer report is blind to just as many: it takes five
// subframes to reach the scheduler, and was made before the UE heard the grants of the two before that.
constexpr uint64_t kRoundTripSlots = HARQ_PERIOD;
constexpr int kMaxRetries = 3;
constexpr uint32_t kRlcHeaderBytes = 2;
// The SINR gap that ns-3's schedulers allow for a bit error rate of 5e-5.
const double kSinrGap = -std::log(5 * 5e-5) / 1.5;

UlDciListElement_s NewData(uint16_t rnti, uint32_t first_block, uint32_t blocks, int mcs, uint32_t bytes) {
  UlDciListElement_s dci{};
  dci.m_rnti = rnti;
  dci.m_rbStart = first_block;
  dci.m_rbLen = blocks;
  dci.m_mcs = mcs;
  dci.m_tbSize = bytes;
  dci.m_ndi = 1;
  return dci;
}

}  // namespace

std::optional<hetric::v1::UplinkFeedback> UplinkState::BeginSubframe() {
  ++slot_;
  next_block_ = 0;
  std::optional<hetric::v1::UplinkFeedback> outcome;
  if (!in_flight_.empty() && in_flight_.front().slot() + kRoundTripSlots < slot_) {
    outcome = std::move(in_flight_.front());
    in_flight_.pop_front();
  }
  // An ns-3 UE reports when data arrives, and never that its queue has drained. So silence means no arrivals, and the
  // last report can be carried forward exactly: the backlog here is always one round trip old.
  for (auto& [rnti, ue] : ues_) {
    const auto oldest = ue.sent.begin();
    if (oldest == ue.sent.end() || oldest->first + kRoundTripSlots >= slot_) continue;
    // Data leaves the UE's queue with its first transmission, and HARQ answers for it from then on.
    const uint32_t taken_bytes = std::min(ue.backlog_bytes, oldest->second.new_bytes);
    if (outcome && taken_bytes) {
      outcome->add_ue_id(rnti);
      outcome->add_delivered_bytes(taken_bytes);
    }
    ue.backlog_bytes -= taken_bytes;
    ue.sent.erase(oldest);
  }
  return outcome;
}

void UplinkState::Reserve(const UlGrant_s& grant) {
  next_block_ = std::max<uint32_t>(next_block_, grant.m_rbStart + grant.m_rbLen);
  // The random-access response carries this grant, but a retransmission of it is ours to send.
  ues_[grant.m_rnti].sent[slot_] = {NewData(grant.m_rnti, grant.m_rbStart, grant.m_rbLen, grant.m_mcs, grant.m_tbSize),
                                    0, 0};
}

void UplinkState::OnSounding(uint16_t rnti, const UlCqi_s& sounding) {
  const auto found = ues_.find(rnti);
  if (found == ues_.end()) return;
  Ue& ue = found->second;
  ue.sinr_db.clear();
  for (const uint16_t sinr : sounding.m_sinr) ue.sinr_db.push_back(LteFfConverter::fpS11dot3toDouble(sinr));
  ue.sounded_slot = slot_ - 1;
}

void UplinkState::OnBufferReport(const MacCeListElement_s& report) {
  const auto found = ues_.find(report.m_rnti);
  if (found == ues_.end()) return;
  uint32_t& backlog_bytes = found->second.backlog_bytes = 0;
  for (const uint8_t level : report.m_macCeValue.m_bufferStatus) {
    backlog_bytes += BufferSizeLevelBsr::BsrId2BufferSize(level);
  }
}

void UplinkState::Retransmit(uint16_t rnti, std::vector<UlDciListElement_s>& dcis) {
  const auto ue = ues_.find(rnti);
  if (ue == ues_.end()) return;
  auto& sent = ue->second.sent;
  const auto failed = sent.find(slot_ - kRoundTripSlots);
  if (failed == sent.end() || failed->second.retries == kMaxRetries) return;
  UlDciListElement_s dci = failed->second.dci;
  if (next_block_ + dci.m_rbLen > band_blocks_) return;
  // An adaptive retransmission: the same size and MCS, moved down so that the free blocks stay in one piece.
  dci.m_rbStart = next_block_;
  dci.m_ndi = 0;
  next_block_ += dci.m_rbLen;
  sent[slot_] = {dci, failed->second.retries + 1, 0};
  dcis.push_back(dci);
  ++retransmissions_;
}

hetric::v1::ScheduleRequest UplinkState::Request() const {
  hetric::v1::ScheduleRequest request;
  request.set_slot(slot_);
  auto& reports = *request.mutable_ues();
  for (const auto& [rnti, ue] : ues_) {
    reports.add_ue_id(rnti);
    reports.add_backlog_bytes(ue.backlog_bytes);
    reports.add_backlog_age_slots(kRoundTripSlots);
    // A sounding covers the whole band at the power that a whole-band grant would get, which is what snr_db means.
    // That is the UE's top power, or with ns-3's power control on, the power that this sets.
    // The worst block stands for the band, because it is the one that sets the MCS of a whole-band grant.
    const bool sounded = !ue.sinr_db.empty();
    reports.add_snr_db(sounded ? *std::min_element(ue.sinr_db.begin(), ue.sinr_db.end()) : NAN);
    reports.add_snr_age_slots(sounded ? slot_ - ue.sounded_slot : 0);
  }
  return request;
}

// The controller shares out the whole band. When random access or HARQ has taken part of it, the grants shrink in
// proportion; and a UE that is already sending in this subframe cannot take another.
std::vector<UplinkState::Share> UplinkState::Fit(const hetric::v1::Grants& grants) const {
  std::vector<Share> wanted, fitted;
  uint32_t wanted_blocks = 0, free_blocks = band_blocks_ - next_block_;
  for (int grant = 0; grant < grants.ue_id_size(); ++grant) {
    const auto ue = ues_.find(grants.ue_id(grant));
    if (ue == ues_.end() || ue->second.sent.count(slot_)) continue;
    wanted.push_back({ue->first, std::max(grants.resource_blocks(grant), kMinGrantBlocks)});
    wanted_blocks += wanted.back().blocks;
  }
  for (const auto [rnti, asked] : wanted) {
    const uint32_t blocks = std::clamp(asked * free_blocks / wanted_blocks, kMinGrantBlocks, asked);
    if (blocks > free_blocks) break;
    fitted.push_back({rnti, blocks});
    wanted_blocks -= asked;
    free_blocks -= blocks;
  }
  return fitted;
}

// The rule of ns-3's own schedulers, so that a comparison shows scheduling alone: the CQI of the worst granted block
// in the last sounding, or the lowest MCS before the first. Negative if the UE is out of range.
int UplinkState::Mcs(const Ue& ue, uint32_t first_block, uint32_t blocks) const {
  if (ue.sinr_db.empty()) return 0;
  const auto first = ue.sinr_db.begin() + first_block;
  const double worst = std::pow(10, *std::min_element(first, first + blocks) / 10);
  const int cqi = amc_->GetCqiFromSpectralEfficiency(std::log2(1 + worst / kSinrGap));
  return cqi == 0 ? -1 : amc_->GetMcsFromCqi(cqi);
}

void UplinkState::Apply(const hetric::v1::Grants& grants, std::vector<UlDciListElement_s>& dcis) {
  hetric::v1::UplinkFeedback& feedback = in_flight_.emplace_back();
  hetric::v1::Grants applied;
  feedback.set_slot(slot_);
  for (const auto [rnti, blocks] : Fit(grants)) {
    Ue& ue = ues_.at(rnti);
    const int mcs = Mcs(ue, next_block_, blocks);
    applied.add_ue_id(rnti);
    applied.add_resource_blocks(blocks);
    if (mcs < 0) continue;
    const uint32_t bytes = amc_->GetUlTbSizeFromMcs(mcs, blocks) / 8;
    dcis.push_back(NewData(rnti, next_block_, blocks, mcs, bytes));
    next_block_ += blocks;
    ue.sent[slot_] = {dcis.back(), 0, bytes - kRlcHeaderBytes};
  }
  const auto& asked = grants.resource_blocks();
  if (!std::equal(asked.begin(), asked.end(), applied.resource_blocks().begin(), applied.resource_blocks().end())) {
    *feedback.mutable_applied() = applied;
  }
}

}  // namespace ns3
