/* The terms on which a plan reads each table. One view has one version of each file of consents. */
#pragma once

#include "filters/plan.h"
#include "gate/gate.h"

/* Sets the entry's version of its consents, as far as it is known without reading them. */
int clearance_peek(struct site *site, const struct target *target, struct table_entry *entry,
                   struct error *err);
/* Reads them if need be, and sets that version. The clearance lasts as long as the plan. */
int clearance_get(struct plan *plan, const struct target *target, struct table_entry *entry,
                  struct job *job, struct clearance *clearance, struct error *err);
/* For a view that follows, between its batches: brings the consents up to date. EACCES if a joined
 * table's have changed, since its rows were read at the start. */
int clearance_renew(struct plan *plan, struct job *job, struct error *err);
