/* cridfs: runs one command, and turns its outcome into a message and an exit status. */
#include <sodium.h>
#include <stdlib.h>

#include "cli/arguments.h"

#define VERSION "0.1.0"

enum { EXIT_USAGE = 2 };

static int run(const struct arguments *arguments, struct error *err)
{
    if (arguments->help) {
        commands_print_help(arguments->command, stdout);
        return 0;
    }
    if (arguments->version) {
        puts("cridfs " VERSION);
        return 0;
    }
    if (sodium_init() < 0)
        return fail(err, EIO, "cannot start libsodium");
    return arguments->command->run(&arguments->call, err);
}

int main(int argc, char **argv)
{
    struct arguments arguments;
    struct error err = {0};
    if (arguments_parse(argc, argv, &arguments, &err)) {
        const struct command *command = arguments.command;
        fprintf(stderr, "cridfs: %s\nSee 'cridfs %s%s--help'.\n", err.message,
                command ? command->name : "", command ? " " : "");
        return EXIT_USAGE;
    }
    if (!arguments.command && !arguments.help && !arguments.version) {
        commands_print_help(NULL, stderr);
        return EXIT_USAGE;
    }
    int rc = run(&arguments, &err);
    if ((fflush(stdout) || ferror(stdout)) && !rc)
        rc = fail_system(&err, "cannot write to standard output");
    if (rc)
        fprintf(stderr, "cridfs: %s\n", err.message);
    return rc ? EXIT_FAILURE : EXIT_SUCCESS;
}
