/* Whether a file is a program that a sandbox can start. */
#pragma once

#include "base/error.h"

/* ENOEXEC says why not. It reads only the file's start, and runs nothing. */
int runnable_check(int fd, struct error *err);
