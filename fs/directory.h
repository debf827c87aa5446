/* The mount's way to the user directory, which may take any time to answer. A uid is looked up on a
 * thread of its own, and its requests are put off meanwhile. Any thread may use it. */
#pragma once

#include "fs/fs.h"

int directory_open(struct fs *fs, struct error *err);
/* Fails the calls that wait. A look-up that is under way is one of the mount's tasks. */
void directory_stop(struct fs *fs);
/* After all tasks have ended. */
void directory_close(struct fs *fs);

/* Has `resume` called once the node's reader is known, or is known to fail: most often at once. It
 * is not for a request during which the kernel holds a folder's lock. */
void directory_await(struct fs *fs, const struct call *call, struct node *node,
                     call_handler *resume);
/* As site_reader(), but EAGAIN if the directory does not answer promptly. */
int directory_reader(struct fs *fs, uid_t uid, struct reader **reader, struct error *err);
/* After a reload, every uid gets another try. */
void directory_forget_failures(struct fs *fs);
