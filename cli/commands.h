/* The table of commands and their options, and the help that is made from it. */
#pragma once

#include <stdio.h>

#include "cli/cli.h"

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

struct option_info {
    const char *name;
    char letter;       /* or 0 */
    const char *value; /* what help calls it; NULL if it takes none */
    const char *help;
};

extern const struct option_info OPTIONS[OPTION_COUNT];

struct command {
    const char *name;
    int (*run)(const struct invocation *call, struct error *err);
    int (*validate)(const struct invocation *call, struct error *err); /* optional: finds misuse */
    const char *operands;
    size_t least, most; /* operands */
    bool takes_data;    /* as its first operand, and with it the engine's options */
    unsigned options;   /* its own: 1 << OPTION_... */
    const char *summary;
    const char *details;
};

/* EINVAL, with a "did you mean". */
int commands_find(const char *name, const struct command **command, struct error *err);
bool commands_accepts(const struct command *command, enum option_id option);
/* For the whole program if `command` is NULL. */
void commands_print_help(const struct command *command, FILE *out);
