/* Advice for a message that only a look at the table can give. */
#pragma once

#include "base/batch.h"

/* Whether `bad=null` would get past the fault and leave something: some cell of its column, among
 * the first rows that the reader sees, can be read. So no hidden row or block boundary has a say.
 */
bool advice_offers_null(const struct batch *batch, const struct fault *fault);
