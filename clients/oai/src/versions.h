/* All that differs between the versions of OAI. `mac` and `cell` are variables of oai.c. */
#ifndef HETRIC_OAI_VERSIONS_H
#define HETRIC_OAI_VERSIONS_H

#include "LAYER2/NR_MAC_gNB/mac_proto.h"

#ifdef NR_MAX_CELLS /* The OAI of 2026, whose cells have a struct of their own. */

typedef nr_cell_sched_t oai_cell;
#define FIRST_CELL (&mac->cells[0])
#define CELL_PARAMETER oai_cell *scheduled,
#define CELL_ARGUMENT(name) name,
#define IS_FIRST_CELL (scheduled == FIRST_CELL)
#define IS_ACTIVE(ue) ((ue)->pcell == cell && !(ue)->UE_sched_ctrl.ul_failure)
#define COMMON (cell->common_channels.ServingCellConfigCommon)
#define UPLINK_REQUESTS (cell->UL_tti_req_ahead)
#define REQUESTS sr_cnt
#define MAX_GRANTS(blocks) 4
#define DMRS(bwp, tda, layers) get_ul_dmrs_params(COMMON, bwp, tda, layers, (1 << (layers)) - 1, (layers) > 2 ? 2 : 1)

#else /* 2025.w36 */

typedef gNB_MAC_INST oai_cell;
#define FIRST_CELL mac
#define CELL_PARAMETER
#define CELL_ARGUMENT(name)
#define IS_FIRST_CELL true
#define IS_ACTIVE(ue) (!(ue)->UE_sched_ctrl.ul_failure)
#define COMMON (cell->common_channels[0].ServingCellConfigCommon)
#define UPLINK_REQUESTS (cell->UL_tti_req_ahead[0])
#define REQUESTS SR
#define MAX_GRANTS(blocks) min((blocks) / 24, MAX_DCI_CORESET)
#define DMRS(bwp, tda, layers) get_ul_dmrs_params(COMMON, bwp, tda, layers)

#endif
#endif
