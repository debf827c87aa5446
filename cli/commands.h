/* The table of commands and their options, and the help that is made from it. */
#pragma once

#include <stdio.h>

#include "cli/cli.h"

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
    const char *operands; /* a word for each; a last one that ends in "..." stands for any number */
    unsigned options;     /* its own: 1 << OPTION_... */
    const char *summary;
    const char *details;
};

/* EINVAL, with a "did you mean". */
int commands_find(const char *name, const struct command **command, struct error *err);
/* As its first operand, and with it the engine's options. */
bool command_takes_data(const struct command *command);
bool commands_accepts(const struct command *command, enum option_id option);
/* For the whole program if `command` is NULL. */
void commands_print_help(const struct command *command, FILE *out);
