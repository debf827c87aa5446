/* What each command takes, and what help says of it. */
#include "cli/commands.h"

#include "base/suggest.h"
#include "base/util.h"

const struct option_info OPTIONS[OPTION_COUNT] = {
    [OPTION_FOREGROUND] = {"foreground", 'f', NULL, "stay in front, and log to standard error"},
    [OPTION_OPEN_DATA] = {"open-data", 0, NULL, "mount even if other users can read DATA itself"},
    [OPTION_AS] = {"as", 0, "USER", "read as this user, by name or uid (default: you)"},
    [OPTION_CONFIG] = {"config", 0, "FILE", "the policy (default: DATA/cridfs.yaml)"},
    [OPTION_INDEX] = {"index", 0, "DIR", "the index's folder (default: in your cache folder)"},
    [OPTION_THREADS] = {"threads", 0, "N", "cores to compute on (default: all)"},
    [OPTION_MEMORY] = {"memory", 0, "SIZE", "bound on memory (default: 512MiB)"},
    [OPTION_INDEX_SIZE] = {"index-size", 0, "SIZE", "bound on the index's folder (default: 10GiB)"},
    [OPTION_AUTHS] = {"auths", 0, "A,B", "hold just these; a mount must be private"},
    [OPTION_USER] = {"user", 0, "USER", "show only this user's lines, by name or uid"},
    [OPTION_TABLE] = {"table", 0, "TABLE", "show only the reads of this table, folder or view"},
    [OPTION_COLUMN] = {"column", 0, "NAME", "show only what concerns this column"},
    [OPTION_PURPOSE] = {"purpose", 0, "NAME", "show only this purpose"},
    [OPTION_SINCE] = {"since", 0, "TIME", "show only from this day or time on"},
    [OPTION_UNTIL] = {"until", 0, "TIME", "show only up to and including this day or time"},
    [OPTION_JSON] = {"json", 0, NULL, "print JSON in place of tables"},
    [OPTION_HELP] = {"help", 'h', NULL, "show this help"},
    [OPTION_VERSION] = {"version", 'V', NULL, "show the version"},
};

static const struct command commands[] = {
    {
        .name = "mount",
        .run = command_mount,
        .operands = "DATA MNT",
        .options = 1 << OPTION_FOREGROUND | 1 << OPTION_OPEN_DATA,
        .summary = "Serve the tables in DATA as views in MNT",
        .details = "Returns as soon as MNT can be read. Only you may enter it, unless the policy\n"
                   "has `users` or `groups`. If a view fails, MNT/.cridfs/errors says why.\n\n"
                   "  cridfs mount /data /mnt/views\n"
                   "  cat '/mnt/views/sales.csv?cols=1,3&where=age<40'\n",
    },
    {
        .name = "umount",
        .run = command_umount,
        .operands = "MNT",
        .summary = "Unmount MNT",
        .details = "The index stays, for the next mount.\n",
    },
    {
        .name = "reload",
        .run = command_reload,
        .operands = "MNT",
        .summary = "Put an edited policy into force",
        .details = "If the new policy has a fault, the mount keeps the one that it has.\n",
    },
    {
        .name = "query",
        .run = command_query,
        .validate = command_query_validate,
        .operands = "DATA NAME",
        .options = 1 << OPTION_AS,
        .summary = "Print one view, from DATA or a mount",
        .details =
            "NAME is the path that the view has in a mount. Notes and errors go to\n"
            "standard error. A terminal gets an aligned table, and a pipe the view's bytes.\n\n"
            "DATA may be a mount, or a folder in one. It is then read as you, with no\n"
            "options, and a / in the query needs no escape.\n\n"
            "  cridfs query /mnt/views 'sales.csv?let=half=age/2'\n"
            "  cridfs query /data 'sales.csv?where=age<40&limit=10' --as nobody\n"
            "  cridfs query /data sales.csv --auths sales,eu\n",
    },
    {
        .name = "index",
        .run = command_index,
        .operands = "DATA",
        .summary = "Index every table now",
        .details = "Otherwise a table is indexed by its first read, and later reads store the\n"
                   "columns that they use. A table with a fault is reported, and the others are\n"
                   "still indexed.\n",
    },
    {
        .name = "check",
        .run = command_check,
        .operands = "DATA",
        .summary = "Look for faults in the policy and the tables",
        .details = "Reads every table whole, and prints each fault as FILE:LINE: cause. The exit\n"
                   "status is 1 if there is one; warnings do not count.\n",
    },
    {
        .name = "init",
        .run = command_init,
        .operands = "DATA",
        .summary = "Write a policy to start from",
        .details = "It lists the tables in DATA and their columns, with comments on how to label\n"
                   "them. Each has the label `unreviewed`, so none is published until you change\n"
                   "that. An existing file is never replaced.\n",
    },
    {
        .name = "upgrade",
        .run = command_upgrade,
        .operands = "DATA",
        .summary = "Rewrite a policy that leaves new tables or columns open",
        .details =
            "Each reader keeps what they saw of the tables that are there now, and gets no\n"
            "table or column that appears later. Comments stay, and the old text is saved\n"
            "beside the policy as a dot file. A policy that needs no change is left alone.\n",
    },
    {
        .name = "who",
        .run = command_who,
        .operands = "DATA TABLE",
        .options = 1 << OPTION_COLUMN | 1 << OPTION_JSON,
        .summary = "List who sees a table or a column, and how much",
        .details = "Counts the rows, and the cells that are not empty, for each user whom the\n"
                   "policy or its grants name. It prints no cell.\n\n"
                   "  cridfs who /data visits.csv --column diagnosis\n",
    },
    {
        .name = "diff",
        .run = command_diff,
        .operands = "DATA FILE",
        .options = 1 << OPTION_JSON,
        .summary = "Say who would gain or lose what under a new policy",
        .details =
            "FILE is read as if it took the policy's place. The exit status is 1 if anybody\n"
            "gains a cell. It prints no cell.\n\n"
            "  cridfs diff /data new.yaml && cp new.yaml /data/cridfs.yaml\n",
    },
    {
        .name = "graph",
        .run = command_graph,
        .operands = "DATA",
        .summary = "Draw what reads what, and which labels reach it",
        .details = "Prints the tables, views, outputs of processes and filters as Graphviz DOT.\n"
                   "It prints labels, and no other cell.\n\n"
                   "  cridfs graph /data | dot -Tsvg > topology.svg\n",
    },
    {
        .name = "audit",
        .run = command_audit,
        .validate = command_audit_validate,
        .operands = "verify|show FILE",
        .options = 1 << OPTION_USER | 1 << OPTION_TABLE | 1 << OPTION_COLUMN | 1 << OPTION_PURPOSE |
                   1 << OPTION_SINCE | 1 << OPTION_UNTIL | 1 << OPTION_JSON,
        .summary = "Verify an audit log, or show who read what",
        .details =
            "verify names the first line that was changed, removed, added or moved. It prints\n"
            "the last hash: keep that elsewhere, or a cut-off end goes unseen. show prints\n"
            "the lines as a table, or with --json an object on each line. Times are in UTC.\n\n"
            "  cridfs audit show audit.jsonl --table meters.csv --since 2025-03-01\n",
    },
    {
        .name = "plan",
        .run = command_plan,
        .operands = "DATA|FILE",
        .options = 1 << OPTION_JSON | 1 << OPTION_AS,
        .summary = "Work out whether analytics meet their deadlines",
        .details =
            "Prints each analytic's worst response and its slack. The exit status is 1 if a\n"
            "deadline may be missed. For DATA, the analytics are the views with a `period`.\n"
            "In a FILE, a stage has a cost, or a view that is run to measure one:\n\n"
            "  cores: 2\n"
            "  analytics:\n"
            "    alarm:\n"
            "      period: 2s\n"
            "      deadline: 100ms\n"
            "      stages: [{cost: 4ms}, {data: /data, view: 'sales.csv?where=age<40'}]\n",
    },
    {
        .name = "path",
        .run = command_path,
        .operands = "TABLE KEY=VALUE...",
        .summary = "Spell a view's name so that any client can open it",
        .details = "The keys are escaped, so that nothing in them reads as a glob or part of a\n"
                   "URL. TABLE is printed as given, with its folders.\n\n"
                   "  cridfs path /mnt/views/sales.csv cols=1,3 'where=age<40'\n",
    },
};

int commands_find(const char *name, const struct command **command, struct error *err)
{
    struct suggestion suggestion = suggestion_for(text_of(name));
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(name, commands[i].name) == 0) {
            *command = &commands[i];
            return 0;
        }
        suggestion_offer(&suggestion, commands[i].name);
    }
    return fail(err, EINVAL, "unknown command '%s'%s", text_shown(text_of(name)).string,
                suggestion.hint);
}

bool command_takes_data(const struct command *command)
{
    return strncmp(command->operands, "DATA", strlen("DATA")) == 0;
}

bool commands_accepts(const struct command *command, enum option_id option)
{
    if (option >= OPTION_CONFIG && option <= OPTION_AUTHS && command_takes_data(command))
        return true;
    return option == OPTION_HELP || (command->options & 1U << option);
}

/* Goes on from a first column of which `used` bytes are printed. */
static void print_second_column(FILE *out, int used, const char *text)
{
    fprintf(out, "%*s%s\n", MAX(27 - used, 1), "", text);
}

static void print_option(const struct option_info *option, FILE *out)
{
    int used = option->letter ? fprintf(out, "  -%c, ", option->letter) : fprintf(out, "      ");
    used += fprintf(out, "--%s %s", option->name, option->value ? option->value : "");
    print_second_column(out, used, option->help);
}

static void print_overview(FILE *out)
{
    fputs("Usage: cridfs COMMAND [OPTION]... OPERAND...\n\n"
          "Serves tables as filtered views, in which each user sees only the cells that\n"
          "their authorisations allow.\n\nCommands:\n",
          out);
    for (const struct command *each = commands; each < commands + COUNT_OF(commands); each++)
        print_second_column(out, fprintf(out, "  %s %s", each->name, each->operands),
                            each->summary);
    fputs("\nOptions:\n", out);
    print_option(&OPTIONS[OPTION_HELP], out);
    print_option(&OPTIONS[OPTION_VERSION], out);
    fputs("\n'cridfs COMMAND --help' tells more. Exit status: 0 success, 1 failure, 2 misuse.\n",
          out);
}

void commands_print_help(const struct command *command, FILE *out)
{
    if (!command) {
        print_overview(out);
        return;
    }
    fprintf(out, "Usage: cridfs %s [OPTION]... %s\n\n%s.\n\n%s\nOptions:\n", command->name,
            command->operands, command->summary, command->details);
    for (enum option_id option = 0; option < OPTION_COUNT; option++)
        if (commands_accepts(command, option))
            print_option(&OPTIONS[option], out);
}
