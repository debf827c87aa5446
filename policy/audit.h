/* The audit log that the policy in force names. Any thread may use it.
 *
 * One thread writes all the lines that are waiting, and syncs them together. */
#pragma once

#include "policy/audit_line.h"
#include "policy/site.h"

struct audit;

struct audit_waiter {
    /* Called once, on any thread: with NULL when the line is on disk or there is no log, else with
     * why it cannot be written. That is EIO, in words fit for a reader. */
    void (*done)(struct audit_waiter *waiter, const struct error *failure);
};

int audit_open(struct site *site, struct audit **audit, struct error *err);
/* Writes what is waiting first. */
void audit_close(struct audit *audit);
bool audit_is_on(struct audit *audit);

/* Never waits. With no `waiter`, a line that cannot be written is counted in the next that can. */
void audit_add(struct audit *audit, const struct audit_record *record, struct audit_waiter *waiter);
/* For a line that there is no memory to describe. */
void audit_lose(struct audit *audit, struct audit_waiter *waiter);

/* Logs a reload, also to the log of the policy `before` if that is another. Releases `before`,
 * which audit_before_reload() gave. */
struct policy *audit_before_reload(struct audit *audit);
void audit_after_reload(struct audit *audit, struct policy *before, uid_t uid, int code);
