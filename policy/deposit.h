/* A new file in DATA, or a deployed program, which gets its name only once it is whole. */
#pragma once

#include "policy/site.h"

struct deposit;

/* On the disk of that folder. */
int deposit_open(const struct site *site, const char *folder, struct deposit **deposit,
                 struct error *err);
/* In a folder that is open, and which it takes over even on failure. */
int deposit_open_in(int folder_fd, struct deposit **deposit, struct error *err);
/* Nothing is left of it unless it was linked. */
void deposit_close(struct deposit *deposit);
int deposit_fd(const struct deposit *deposit);

/* A full disk is ENOSPC or EDQUOT, and any other trouble EIO. */
int deposit_append(struct deposit *deposit, const void *bytes, size_t len, struct error *err);
int deposit_sync(struct deposit *deposit, struct error *err);
/* Durably. EEXIST if the name is taken. */
int deposit_link(struct deposit *deposit, const char *name, struct error *err);

/* Likewise for one from deposit_open_in(), but it takes the place of any file of that name. */
int deposit_replace(struct deposit *deposit, const char *name, struct error *err);
/* Where a disk has no nameless files, a daemon that is killed leaves a dot file. This removes those
 * of a folder that are a day old. deposit_open() calls it on such a disk. */
void deposit_sweep(int folder_fd);
