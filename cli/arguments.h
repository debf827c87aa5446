/* The command line, read and checked. Options may come anywhere before a `--`. */
#pragma once

#include "cli/commands.h"

struct arguments {
    const struct command *command; /* NULL if none was named */
    struct invocation call;
    bool help, version; /* with either, the rest is not checked */
};

/* Any failure is wrong usage. The result points into `argv`, which is rearranged. */
int arguments_parse(int argc, char **argv, struct arguments *arguments, struct error *err);
