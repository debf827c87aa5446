/* What a reader did with a view, for the audit log. */
#pragma once

#include "filters/view.h"

struct access {
    enum audit_event event;
    uid_t uid;
    bool is_assumed; /* as in struct audit_record */
    const char *folder, *name;
    const struct view *view; /* if it was found; else the purpose is taken from the name */
    int code;
};

/* As audit_add(). */
void access_log(struct engine *engine, const struct access *access, struct audit_waiter *waiter);
/* Returns once the line is on disk, and lets go of the job's core meanwhile. */
int access_log_now(struct engine *engine, const struct access *access, struct job *job,
                   struct error *err);
