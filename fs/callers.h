/* What /proc tells of the thread behind a request. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Whether a signal that ends it is pending. True if it cannot be seen: else nothing could kill it.
 */
bool caller_is_told_to_stop(pid_t thread);
/* Whether it is closing its files because a signal has killed it. False if it cannot be seen. */
bool caller_is_killed(pid_t thread);
