/* Access expressions, such as `sales&(eu|audit)`. Judging one allocates nothing. */
#pragma once

#include "base/buf.h"
#include "labels/auths.h"

enum label_verdict { LABEL_HIDES, LABEL_SHOWS, LABEL_IS_MALFORMED };

enum label_verdict label_judge(struct text label, const struct auths *auths);
/* What is wrong with it, or NULL. */
const char *label_fault(struct text label);
/* EINVAL, saying what is wrong with it. The message quotes the label. */
int label_check(struct text label, struct error *err);

/* Appends a token that is raw, in quotes if it needs them. */
void label_add_token(struct buf *label, struct text token);
/* Takes the next token off a label, without its quotes but with any escapes. False at the end. */
bool label_next_token(struct text *rest, struct text *token);

struct cell;
/* Judges a column of labels, where a few distinct ones recur. Sets `shows[row]` to 1 or 0 for each
 * of `rows`. A malformed label shows nothing. */
void labels_judge_column(const struct cell *labels, const uint32_t *rows, uint32_t count,
                         const struct auths *auths, uint8_t *shows);
