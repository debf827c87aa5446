/* How commands reach a running daemon. */
#pragma once

#include <sys/ioctl.h>

#include "base/error.h"

#define STATUS_FOLDER ".cridfs"

/* An ioctl on that folder, for the mount's owner and root. It succeeds if the daemon has a verdict,
 * whose code is 0 if the new policy is in force. */
#define CONTROL_RELOAD _IOR(0xC7, 1, struct error)
