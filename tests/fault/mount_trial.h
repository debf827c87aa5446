/* Trials through a real mount, whose daemon is this process. Only the daemon's calls fail. */
#pragma once

#include "fs/fs.h"
#include "tests/fault/trial.h"

/* As expect_to_survive(), for the mount's owner. `work` is a client: it runs on a thread whose
 * working folder is the mount. Each round starts with no view in the cache, and must leave no pin,
 * handle or held node behind. */
const char *expect_mount_to_survive(struct trial trial);

/* For `prepare`, `work` and `check`. */
struct fs *mount_trial_fs(void);
