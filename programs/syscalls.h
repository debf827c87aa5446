/* The seccomp filter of every sandbox. */
#pragma once

#include "base/error.h"

/* Gives a descriptor from which bubblewrap can read it once. The caller closes it. */
int syscalls_open_filter(int *fd, struct error *err);
