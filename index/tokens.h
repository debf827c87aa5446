/* For a block with too many labels to list, such as one for each patient: a set of tokens, of which
 * whoever sees any of its rows holds at least one. Labels have no negation, so there is such a set
 * unless a row is public. It is kept as a hash table of 16-bit fingerprints. */
#pragma once

#include "base/batch.h"
#include "labels/auths.h"

/* For the labels of a batch's selected rows. `*set` is in its arena, and a whole number of words
 * long; or empty if there is none. */
int tokens_gather(const struct batch *batch, const struct cell *labels, struct text *set,
                  struct error *err);
/* False only if those authorisations satisfy none of the labels. */
bool tokens_may_admit(struct text set, const struct auths *auths);
