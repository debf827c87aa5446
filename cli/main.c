/* cridfs: reads the command line, runs one command, and turns its outcome into a message and an
 * exit status. Options may come anywhere before a `--`. */
#include <getopt.h>
#include <sodium.h>
#include <stdlib.h>

#include "base/suggest.h"
#include "base/units.h"
#include "cli/commands.h"

#define VERSION "0.2.0"

enum {
    EXIT_USAGE = 2,
    OPERAND = 1,      /* what getopt_long() returns for one */
    FIRST_LONG = 256, /* and for OPTIONS[0] */
    MAX_THREADS = 1024,
    LEAST_MEMORY = 1 << 20,
};

static enum option_id option_of(int code)
{
    enum option_id id = 0;
    while (id < OPTION_COUNT && code != FIRST_LONG + (int)id &&
           !(code && code == OPTIONS[id].letter))
        id++;
    return id;
}

static int fail_option(const char *word, struct error *err)
{
    enum option_id id = option_of(optopt);
    if (id < OPTION_COUNT)
        return fail(err, EINVAL, "--%s %s", OPTIONS[id].name,
                    OPTIONS[id].value ? "needs a value" : "takes no value");
    if (optopt)
        return fail(err, EINVAL, "unknown option '-%s'",
                    text_shown((struct text){&(char){(char)optopt}, 1}).string);
    struct text typed = {word, strcspn(word, "=")};
    struct suggestion suggestion = suggestion_for(typed);
    for (id = 0; id < OPTION_COUNT; id++) {
        char spelled[32];
        snprintf(spelled, sizeof spelled, "--%s", OPTIONS[id].name);
        suggestion_offer(&suggestion, spelled);
    }
    return fail(err, EINVAL, "unknown option '%s'%s", text_shown(typed).string, suggestion.hint);
}

/* Operands move to the front of `argv`, over words that have been read. */
static int gather(int argc, char **argv, struct invocation *call, struct error *err)
{
    struct option known[OPTION_COUNT + 1] = {0};
    char letters[OPTION_COUNT + 3] = "-:";
    for (int id = 0; id < OPTION_COUNT; id++) {
        known[id] =
            (struct option){OPTIONS[id].name, OPTIONS[id].value != NULL, NULL, FIRST_LONG + id};
        letters[strlen(letters)] = OPTIONS[id].letter;
    }
    char **operands = argv + 1;
    call->args = (const char *const *)operands;
    for (int code; (code = getopt_long(argc, argv, letters, known, NULL)) != -1;) {
        enum option_id id = option_of(code);
        if (code == OPERAND)
            operands[call->arg_count++] = optarg;
        else if (id == OPTION_COUNT)
            return fail_option(argv[optind - 1], err);
        else if (OPTIONS[id].value && call->options[id])
            return fail(err, EINVAL, "--%s is given twice", OPTIONS[id].name);
        else
            call->options[id] = OPTIONS[id].value ? optarg : "";
    }
    while (optind < argc)
        operands[call->arg_count++] = argv[optind++];
    return 0;
}

static int check_options(const struct invocation *call, const struct command *command,
                         struct error *err)
{
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        const char *value = call->options[id];
        if (value && !commands_accepts(command, id))
            return fail(err, EINVAL, "%s does not take --%s", command->name, OPTIONS[id].name);
        if (value && !*value && OPTIONS[id].value && id != OPTION_AUTHS)
            return fail(err, EINVAL, "--%s needs a value", OPTIONS[id].name);
    }
    return 0;
}

static int fail_value(const struct invocation *call, enum option_id id, const char *wanted,
                      struct error *err)
{
    return fail(err, EINVAL, "--%s must be %s, not '%s'", OPTIONS[id].name, wanted,
                text_shown(text_of(call->options[id])).string);
}

static int read_engine_options(struct invocation *call, struct error *err)
{
    struct engine_options *engine = &call->engine;
    engine->data = call->args[0];
    engine->config = call->options[OPTION_CONFIG];

    const char *value = call->options[OPTION_THREADS];
    uint64_t threads = 0;
    if (value && (!text_to_count(text_of(value), &threads) || !threads || threads > MAX_THREADS))
        return fail_value(call, OPTION_THREADS, "a number from 1 to 1024", err);
    engine->threads = (unsigned)threads;

    value = call->options[OPTION_MEMORY];
    if (value && (!size_parse(value, &engine->memory) || engine->memory < LEAST_MEMORY))
        return fail_value(call, OPTION_MEMORY, "a size such as 512MiB, at least 1MiB", err);

    value = call->options[OPTION_INDEX_SIZE];
    if (value && (!size_parse(value, &engine->index_size) || !engine->index_size))
        return fail_value(call, OPTION_INDEX_SIZE, "a size such as 10GiB, above 0", err);
    return 0;
}

static int check_call(const struct command *command, struct invocation *call, struct error *err)
{
    size_t words = 1;
    for (const char *at = command->operands; *at; at++)
        words += *at == ' ';
    bool takes_more = text_ends_with(text_of(command->operands), "...");
    if (call->arg_count < words - takes_more)
        return fail(err, EINVAL, "%s needs %s", command->name, command->operands);
    if (call->arg_count > words && !takes_more)
        return fail(err, EINVAL, "%s takes only %s, but '%s' follows", command->name,
                    command->operands, text_shown(text_of(call->args[words])).string);
    call->engine.index = call->options[OPTION_INDEX];
    call->engine.auths = call->options[OPTION_AUTHS];
    call->engine.may_pose = command->run == command_query;
    int rc = check_options(call, command, err);
    if (!rc && command_takes_data(command))
        rc = read_engine_options(call, err);
    return rc || !command->validate ? rc : command->validate(call, err);
}

/* Any failure is wrong usage. `*command` stays NULL if none is named. With --help or --version, the
 * rest is not checked. */
static int parse(int argc, char **argv, const struct command **command, struct invocation *call,
                 struct error *err)
{
    int rc = gather(argc, argv, call, err);
    if (!rc && call->arg_count && strcmp(call->args[0], "help") == 0) {
        call->options[OPTION_HELP] = "";
        call->args++;
        call->arg_count--;
    }
    if (rc || !call->arg_count || (rc = commands_find(call->args[0], command, err)))
        return rc;
    call->args++;
    call->arg_count--;
    return call->options[OPTION_HELP] || call->options[OPTION_VERSION]
               ? 0
               : check_call(*command, call, err);
}

static int run(const struct command *command, const struct invocation *call, struct error *err)
{
    if (call->options[OPTION_HELP])
        commands_print_help(command, stdout);
    else if (call->options[OPTION_VERSION])
        puts("cridfs " VERSION);
    else
        return sodium_init() < 0 ? fail(err, EIO, "cannot start libsodium")
                                 : command->run(call, err);
    return 0;
}

int main(int argc, char **argv)
{
    const struct command *command = NULL;
    struct invocation call = {0};
    struct error err = {0};
    if (parse(argc, argv, &command, &call, &err)) {
        fprintf(stderr, "cridfs: %s\nSee 'cridfs %s%s--help'.\n", err.message,
                command ? command->name : "", command ? " " : "");
        return EXIT_USAGE;
    }
    if (!command && !call.options[OPTION_HELP] && !call.options[OPTION_VERSION]) {
        commands_print_help(NULL, stderr);
        return EXIT_USAGE;
    }
    int rc = run(command, &call, &err);
    if ((fflush(stdout) || ferror(stdout)) && !rc)
        rc = fail_system(&err, "cannot write to standard output");
    if (rc)
        fprintf(stderr, "cridfs: %s\n", err.message);
    return rc ? EXIT_FAILURE : EXIT_SUCCESS;
}
