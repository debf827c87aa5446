/* What the index keeps of a block with too many labels to list, such as one for each patient.
 *
 * A few tokens are common to many of the labels, and the rest are rare. With each rare token made
 * alike, the labels fall into a few shapes, such as `(RARE|audit)&clinic`. A summary has those, and
 * a hash table of the rare tokens' 16-bit fingerprints. Labels have no negation, so the shapes tell
 * the least and the most that a reader can see. */
#pragma once

#include "base/batch.h"
#include "labels/auths.h"

/* For the labels of a batch's selected rows. `*summary` is in its arena, and a whole number of
 * words long; or empty if they are too unlike. */
int tokens_summarise(const struct batch *batch, const struct cell *labels, struct text *summary,
                     struct error *err);

/* How many of the labels a reader satisfies. An empty summary gives ADMITS_SOME. */
enum admission { ADMITS_NONE, ADMITS_SOME, ADMITS_ALL };
enum admission tokens_admit(struct text summary, const struct auths *auths);
