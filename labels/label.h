/* Access expressions, such as `sales&(eu|audit)`. Judging one allocates nothing. */
#pragma once

#include "labels/auths.h"

enum label_verdict { LABEL_HIDES, LABEL_SHOWS, LABEL_IS_MALFORMED };

enum label_verdict label_judge(struct text label, const struct auths *auths);
/* EINVAL, saying what is wrong with it. The message quotes the label. */
int label_check(struct text label, struct error *err);
