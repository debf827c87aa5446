/* The commands. main() has checked the options and the number of operands. A command that fails
 * fills `err`; main() prints the message and exits with status 1. */
#pragma once

#include "engine/engine.h"

/* The options of `audit show`; NULL where absent. */
struct audit_choice {
    const char *user, *table, *column, *purpose, *since, *until;
};

struct invocation {
    const char *const *args; /* the operands, after the command's name */
    size_t arg_count;
    struct engine_options engine; /* `data` is args[0] for the commands that take DATA */
    bool foreground;              /* -f */
    bool open_data;               /* --open-data */
    bool json;                    /* --json */
    const char *as_user;          /* --as, or NULL */
    struct audit_choice choice;
};

int command_mount(const struct invocation *call, struct error *err);
int command_umount(const struct invocation *call, struct error *err);
int command_reload(const struct invocation *call, struct error *err);
int command_query(const struct invocation *call, struct error *err);
int command_index(const struct invocation *call, struct error *err);
int command_check(const struct invocation *call, struct error *err);
int command_init(const struct invocation *call, struct error *err);
int command_upgrade(const struct invocation *call, struct error *err);
int command_audit(const struct invocation *call, struct error *err);
int command_audit_validate(const struct invocation *call, struct error *err);
int command_plan(const struct invocation *call, struct error *err);
int command_path(const struct invocation *call, struct error *err);
