/* cridfs audit: verifies an audit log, or shows it as a table. */
#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>

#include "base/moment.h"
#include "base/util.h"
#include "cli/workspace.h"
#include "policy/audit_read.h"

struct showing {
    const char *const *options;
    uid_t uid;
    int64_t since, until; /* in seconds, both included */
    bool has_heading;
    uint64_t unknown; /* reads that --column cannot judge */
    uid_t named_uid;  /* the last that was looked up, if `name` is not "" */
    char name[64];
};

/* A date alone is its first second, or with `is_end` its last. */
static int read_bound(const char *option, const char *value, bool is_end, int64_t *seconds,
                      struct error *err)
{
    struct moment moment;
    if (!value)
        return 0;
    if (!moment_read_iso(text_of(value), &moment))
        return fail(err, EINVAL, "--%s must be like 2025-03-01 or 2025-03-01T10:15:00, not '%s'",
                    option, text_shown(text_of(value)).string);
    *seconds = moment.seconds + (is_end && !strchr(value, ':') ? DAY_SECONDS - 1 : 0);
    return 0;
}

static int read_period(const char *const *options, struct showing *showing, struct error *err)
{
    *showing = (struct showing){.options = options, .since = INT64_MIN, .until = INT64_MAX};
    int rc = read_bound("since", options[OPTION_SINCE], false, &showing->since, err);
    return rc ? rc : read_bound("until", options[OPTION_UNTIL], true, &showing->until, err);
}

static bool is_chosen(const struct showing *showing, const struct audit_entry *entry)
{
    const char *const *options = showing->options;
    struct moment moment;
    if ((options[OPTION_USER] && entry->uid != showing->uid) ||
        (options[OPTION_TABLE] && !audit_tells_of_table(entry, options[OPTION_TABLE])) ||
        (options[OPTION_PURPOSE] &&
         (!entry->purpose || strcmp(entry->purpose, options[OPTION_PURPOSE]) != 0)))
        return false;
    return (!options[OPTION_SINCE] && !options[OPTION_UNTIL]) ||
           (moment_read_iso(text_of(entry->time), &moment) && moment.seconds >= showing->since &&
            moment.seconds <= showing->until);
}

static const char *name_of(struct showing *showing, uid_t uid)
{
    if (*showing->name && showing->named_uid == uid)
        return showing->name;
    const struct passwd *user = getpwuid(uid);
    if (user)
        snprintf(showing->name, sizeof showing->name, "%s", user->pw_name);
    else
        snprintf(showing->name, sizeof showing->name, "%u", uid);
    showing->named_uid = uid;
    return showing->name;
}

/* Gives the number of characters printed. A space is escaped where it could fake a column. */
static int print_cell(const char *cell, bool is_last)
{
    int width = 0;
    for (struct text rest = text_of(cell && *cell ? cell : "-"); rest.len;) {
        char bytes[4];
        uint32_t point = utf8_next(&rest);
        if (point >= UTF8_STRAY) {
            width += printf("%%%02X", point - UTF8_STRAY);
        } else if (audit_is_unprintable(point) || (point == ' ' && !is_last)) {
            width += printf("\\u%04x", point);
        } else {
            fwrite(bytes, 1, utf8_put(bytes, point), stdout);
            width++;
        }
    }
    return width;
}

static void print_row(const struct audit_entry *entry, const char *user)
{
    const struct {
        const char *cell;
        int width;
    } columns[] = {
        {entry->time, 24}, {user, 10}, {entry->event, 7}, {entry->result, 6}, {entry->purpose, 10}};
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        int left = columns[i].width - print_cell(columns[i].cell, false);
        printf("%*s", MAX(left, 0) + 2, "");
    }
    print_cell(entry->view, true);
    putchar('\n');
}

static void show_entry(const struct audit_entry *entry, void *context)
{
    static const struct audit_entry heading = {"TIME",    "EVENT",  "VIEW",
                                               "PURPOSE", "RESULT", .uid = 0};
    struct showing *showing = context;
    const char *const *options = showing->options;
    if (!is_chosen(showing, entry))
        return;
    showing->unknown += options[OPTION_COLUMN] && audit_lacks_columns(entry);
    if (options[OPTION_COLUMN] &&
        !audit_tells_of_column(entry, options[OPTION_TABLE], options[OPTION_COLUMN]))
        return;
    if (options[OPTION_JSON]) { /* in ASCII, so that a terminal acts on none of it */
        json_dumpf(entry->line, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
        putchar('\n');
        return;
    }
    if (!showing->has_heading)
        print_row(&heading, "USER");
    showing->has_heading = true;
    print_row(entry, name_of(showing, entry->uid));
}

static int show(const char *path, const char *const *options, struct error *err)
{
    struct showing showing;
    struct audit_summary summary;
    int rc = read_period(options, &showing, err);
    if (!rc && options[OPTION_USER])
        rc = user_find(options[OPTION_USER], &showing.uid, err);
    if (rc || (rc = audit_read(path, show_entry, &showing, &summary, err)))
        return rc;
    fflush(stdout);
    if (showing.unknown)
        fprintf(stderr, "cridfs: note: left out %" PRIu64 " read%s whose columns were not logged\n",
                showing.unknown, plural(showing.unknown));
    if (summary.fault.code)
        print_remarks("warning", summary.fault.message);
    return 0;
}

static int verify(const char *path, struct error *err)
{
    struct audit_summary summary;
    int rc = audit_read(path, NULL, NULL, &summary, err);
    if (rc)
        return rc;
    if (summary.fault.code) {
        *err = summary.fault;
        return err->code;
    }
    printf("%" PRIu64 " line%s verified\n", summary.lines, plural(summary.lines));
    if (summary.torn)
        printf("%" PRIu64 " torn line%s, as a crash leaves; the first is line %" PRIu64 "\n",
               summary.torn, plural(summary.torn), summary.first_torn);
    if (summary.lost)
        printf("%" PRIu64 " line%s could not be written\n", summary.lost, plural(summary.lost));
    if (*summary.continues.string)
        printf("continues: %s\n", summary.continues.string);
    if (summary.lines)
        printf("last hash: %s\n", summary.last.string);
    return 0;
}

int command_audit_validate(const struct invocation *call, struct error *err)
{
    const char *const *options = call->options;
    struct showing showing;
    if (strcmp(call->args[0], "show") == 0)
        return read_period(options, &showing, err);
    if (strcmp(call->args[0], "verify") != 0)
        return fail(err, EINVAL, "audit needs verify or show, not '%s'",
                    text_shown(text_of(call->args[0])).string);
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        if (options[id])
            return fail(err, EINVAL, "audit verify reads the whole log; the options are for show");
    return 0;
}

int command_audit(const struct invocation *call, struct error *err)
{
    return strcmp(call->args[0], "show") == 0 ? show(call->args[1], call->options, err)
                                              : verify(call->args[1], err);
}
