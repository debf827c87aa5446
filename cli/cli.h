/* The commands. main() has checked the options and the number of operands. A command that fails
 * fills `err`; main() prints the message and exits with status 1. */
#pragma once

#include "engine/engine.h"

enum option_id {
    OPTION_FOREGROUND,
    OPTION_OPEN_DATA,
    OPTION_AS,
    OPTION_CONFIG,
    OPTION_INDEX,
    OPTION_THREADS,
    OPTION_MEMORY,
    OPTION_INDEX_SIZE,
    OPTION_AUTHS,
    OPTION_USER,
    OPTION_TABLE,
    OPTION_COLUMN,
    OPTION_PURPOSE,
    OPTION_SINCE,
    OPTION_UNTIL,
    OPTION_JSON,
    OPTION_HELP,
    OPTION_VERSION,
    OPTION_COUNT,
};

struct invocation {
    const char *const *args; /* the operands, after the command's name */
    size_t arg_count;
    struct engine_options engine;      /* `data` is args[0] for the commands that take DATA */
    const char *options[OPTION_COUNT]; /* NULL if absent, "" for one without a value */
};

int command_mount(const struct invocation *call, struct error *err);
int command_umount(const struct invocation *call, struct error *err);
int command_reload(const struct invocation *call, struct error *err);
int command_query(const struct invocation *call, struct error *err);
int command_query_validate(const struct invocation *call, struct error *err);
int command_index(const struct invocation *call, struct error *err);
int command_check(const struct invocation *call, struct error *err);
int command_init(const struct invocation *call, struct error *err);
int command_upgrade(const struct invocation *call, struct error *err);
int command_who(const struct invocation *call, struct error *err);
int command_diff(const struct invocation *call, struct error *err);
int command_audit(const struct invocation *call, struct error *err);
int command_audit_validate(const struct invocation *call, struct error *err);
int command_graph(const struct invocation *call, struct error *err);
int command_plan(const struct invocation *call, struct error *err);
int command_path(const struct invocation *call, struct error *err);
