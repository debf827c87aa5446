/* First gathers the options and operands, then checks them against the command. */
#include "cli/arguments.h"

#include <getopt.h>

#include "base/suggest.h"
#include "base/units.h"

enum {
    OPERAND = 1,      /* what getopt_long() returns for one */
    FIRST_LONG = 256, /* and for OPTIONS[0] */
    MAX_THREADS = 1024,
    LEAST_MEMORY = 1 << 20,
};

struct words {
    const char *options[OPTION_COUNT]; /* NULL if absent, "" for one without a value */
    char **operands;
    size_t count;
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
static int gather(int argc, char **argv, struct words *words, struct error *err)
{
    struct option known[OPTION_COUNT + 1] = {0};
    char letters[OPTION_COUNT + 3] = "-:";
    for (int id = 0; id < OPTION_COUNT; id++) {
        known[id] =
            (struct option){OPTIONS[id].name, OPTIONS[id].value != NULL, NULL, FIRST_LONG + id};
        letters[strlen(letters)] = OPTIONS[id].letter;
    }
    words->operands = argv + 1;
    for (int code; (code = getopt_long(argc, argv, letters, known, NULL)) != -1;) {
        enum option_id id = option_of(code);
        if (code == OPERAND)
            words->operands[words->count++] = optarg;
        else if (id == OPTION_COUNT)
            return fail_option(argv[optind - 1], err);
        else if (OPTIONS[id].value && words->options[id])
            return fail(err, EINVAL, "--%s is given twice", OPTIONS[id].name);
        else
            words->options[id] = OPTIONS[id].value ? optarg : "";
    }
    while (optind < argc)
        words->operands[words->count++] = argv[optind++];
    return 0;
}

static int check_options(const struct words *words, const struct command *command,
                         struct error *err)
{
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        const char *value = words->options[id];
        if (value && !commands_accepts(command, id))
            return fail(err, EINVAL, "%s does not take --%s", command->name, OPTIONS[id].name);
        if (value && !*value && OPTIONS[id].value && id != OPTION_AUTHS)
            return fail(err, EINVAL, "--%s needs a value", OPTIONS[id].name);
    }
    return 0;
}

static int fail_value(const struct words *words, enum option_id id, const char *wanted,
                      struct error *err)
{
    return fail(err, EINVAL, "--%s must be %s, not '%s'", OPTIONS[id].name, wanted,
                text_shown(text_of(words->options[id])).string);
}

static int read_engine_options(const struct words *words, struct engine_options *engine,
                               struct error *err)
{
    engine->data = words->operands[1];
    engine->config = words->options[OPTION_CONFIG];

    const char *value = words->options[OPTION_THREADS];
    uint64_t threads = 0;
    if (value && (!text_to_count(text_of(value), &threads) || !threads || threads > MAX_THREADS))
        return fail_value(words, OPTION_THREADS, "a number from 1 to 1024", err);
    engine->threads = (unsigned)threads;

    value = words->options[OPTION_MEMORY];
    if (value && (!size_parse(value, &engine->memory) || engine->memory < LEAST_MEMORY))
        return fail_value(words, OPTION_MEMORY, "a size such as 512MiB, at least 1MiB", err);

    value = words->options[OPTION_INDEX_SIZE];
    if (value && (!size_parse(value, &engine->index_size) || !engine->index_size))
        return fail_value(words, OPTION_INDEX_SIZE, "a size such as 10GiB, above 0", err);
    return 0;
}

static int read_call(const struct words *words, const struct command *command,
                     struct invocation *call, struct error *err)
{
    call->args = (const char *const *)words->operands + 1;
    call->arg_count = words->count - 1;
    call->foreground = words->options[OPTION_FOREGROUND] != NULL;
    call->open_data = words->options[OPTION_OPEN_DATA] != NULL;
    call->json = words->options[OPTION_JSON] != NULL;
    call->engine.index = words->options[OPTION_INDEX];
    call->engine.auths = words->options[OPTION_AUTHS];
    call->as_user = words->options[OPTION_AS];
    call->choice = (struct audit_choice){
        words->options[OPTION_USER],    words->options[OPTION_TABLE], words->options[OPTION_COLUMN],
        words->options[OPTION_PURPOSE], words->options[OPTION_SINCE], words->options[OPTION_UNTIL]};
    if (call->arg_count < command->least)
        return fail(err, EINVAL, "%s needs %s", command->name, command->operands);
    if (call->arg_count > command->most)
        return fail(err, EINVAL, "%s takes only %s, but '%s' follows", command->name,
                    command->operands, text_shown(text_of(call->args[command->most])).string);
    int rc = check_options(words, command, err);
    if (!rc && command->takes_data)
        rc = read_engine_options(words, &call->engine, err);
    return rc || !command->validate ? rc : command->validate(call, err);
}

int arguments_parse(int argc, char **argv, struct arguments *arguments, struct error *err)
{
    *arguments = (struct arguments){0};
    struct words words = {0};
    int rc = gather(argc, argv, &words, err);
    if (rc)
        return rc;
    arguments->help = words.options[OPTION_HELP] != NULL;
    arguments->version = words.options[OPTION_VERSION] != NULL;
    if (words.count && strcmp(words.operands[0], "help") == 0) {
        arguments->help = true;
        words.operands++;
        words.count--;
    }
    if (!words.count)
        return 0;
    rc = commands_find(words.operands[0], &arguments->command, err);
    if (rc || arguments->help || arguments->version)
        return rc;
    return read_call(&words, arguments->command, &arguments->call, err);
}
