/* The site that the trials share: t.csv, in which each cell that Ann may not see says SECRET. The
 * mount's owner sees what she does. */
#pragma once

#include "tests/fault/trial.h"

enum { ANN = 4001 };

#define HEADER "id,region,pay,zip,ssn,@label\n"
#define ROWS                                                                                       \
    "1,US,10,10115,SECRET,\n"                                                                      \
    "2,EU,20,SECRET,SECRET,\n"                                                                     \
    "3,US,5000,20095,SECRET,sales\n"                                                               \
    "4,SECRET,40,SECRET,SECRET,hr\n"                                                               \
    "5,\"A, B\",50,30159,SECRET,sales|hr\n"
#define SEEN_HEADER "id,region,pay,zip\n"
#define SEEN_ROWS "1,US,10,101\n3,US,,200\n5,\"A, B\",50,301\n"

void fault_site_setup(void);
/* The site's policy, which ends within `tables`, and then `more`. */
void set_policy(const char *more);
/* Ann's read of this view survives, and gives these bytes. */
void expect_read(enum trial_start start, const char *name, const char *bytes);
