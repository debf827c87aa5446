/* What a reader did with a view, for the audit log. */
#pragma once

#include "engine/view.h"

struct plan;

struct access {
    enum audit_event event;
    uid_t uid;
    bool is_assumed; /* as in struct audit_record */
    const char *folder, *name;
    const struct view *view;   /* if it was found; else the purpose is taken from the name */
    struct audit_reads *reads; /* for a read, if they are at hand */
    int code;
    const char *program; /* as in struct audit_record */
};

/* As audit_add(). */
void access_log(struct engine *engine, const struct access *access, struct audit_waiter *waiter);
/* Returns once the line is on disk, and lets go of the job's core meanwhile. If need be, it
 * finds out what the view reads. */
int access_log_now(struct engine *engine, const struct access *access, struct job *job,
                   struct error *err);
/* Likewise, for what a view that follows comes to read after it was opened. */
int access_log_more(const struct plan *plan, struct audit_reads *reads, struct job *job,
                    struct error *err);
