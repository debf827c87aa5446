/* cridfs init: writes a starter policy.
 *
 * The file first holds a policy that serves everything to its owner alone, so that the catalog
 * itself says which tables there are. Then their names take its place. */
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/workspace.h"

enum { LONGEST_PLAIN_KEY = 1000 }; /* YAML wants a `?` before a key of over 1,024 characters */

static const char PREAMBLE[] =
    "# The cridfs policy: which tables are served, and who sees which cells.\n"
    "# After an edit, run `cridfs check DATA`, then `cridfs reload MNT`.\n"
    "\n"
    "# With neither of these keys, only whoever mounts may enter. With one, every user may, and\n"
    "# sees all that has no label. Adding the first takes a new mount.\n"
    "#\n"
    "# users:                      # by name or uid\n"
    "#   1001: [sales, eu, pii]    # that user's authorisations\n"
    "# groups:                     # Unix groups, by name or gid\n"
    "#   staff: [sales]\n"
    "\n"
    "# A table is served only if a pattern below matches it. Patterns are globs, and all that\n"
    "# match apply. To protect a table, replace its {} with settings such as these:\n"
    "#\n"
    "#   \"sales.csv\":\n"
    "#     label: sales&(eu|audit)                # for others, the table does not exist\n"
    "#     columns:\n"
    "#       email: {label: pii}                  # for others, its cells are empty\n"
    "#       ssn: {label: hr, hide_name: true}    # for others, the column does not exist\n"
    "#     rules:\n"
    "#       - {where: \"region = 'EU'\", label: eu}                          # whole rows\n"
    "#       - {where: \"amount > 1000\", label: finance, columns: [amount]}  # single cells\n"
    "#     read: {delimiter: \";\", decimal: \",\", dates: dmy}   # only if `cridfs check` asks\n";

static bool is_printable_in_yaml(uint32_t point)
{
    return point >= ' ' && !(point >= 0x7F && point < 0xA0) && point != 0x2028 && point != 0x2029 &&
           point != 0xFEFF && point != 0xFFFE && point != 0xFFFF;
}

/* A glob that matches the path, escaped for YAML's double quotes. */
static void add_pattern(struct buf *out, const char *path)
{
    for (struct text rest = text_of(path); rest.len;) {
        char bytes[4];
        uint32_t point = utf8_next(&rest);
        if (point >= UTF8_STRAY) /* YAML cannot spell a byte that is not UTF-8 */
            buf_add_char(out, '?');
        else if (point == '*' || point == '?' || point == '[')
            buf_printf(out, "[%c]", (char)point);
        else if (point == '\\')
            buf_add_string(out, "\\\\\\\\");
        else if (point == '"')
            buf_add_string(out, "\\\"");
        else if (!is_printable_in_yaml(point))
            buf_printf(out, "\\u%04X", point);
        else
            buf_add(out, bytes, utf8_put(bytes, point));
    }
}

static int add_table(struct buf *policy, const char *path, struct error *err)
{
    struct buf spelling = {0};
    buf_add_string(&spelling, " \"");
    add_pattern(&spelling, path);
    buf_add_char(&spelling, '"');
    const char *key = buf_string(&spelling);
    /* Names that differ only in stray bytes share a pattern, and a key must not repeat. */
    if (!strchr(key, '?') || !strstr(buf_string(policy), key))
        buf_printf(policy, spelling.len > LONGEST_PLAIN_KEY ? "  ?%s\n  : {}\n" : " %s: {}\n", key);
    int rc = buf_check(&spelling, err);
    buf_free(&spelling);
    return rc;
}

static int add_tables(struct buf *policy, const struct table_entry *tables, size_t count,
                      struct error *err)
{
    int rc = 0;
    buf_add_string(policy, count ? "tables:\n" : "tables: {}\n");
    for (size_t i = 0; !rc && i < count; i++)
        rc = add_table(policy, tables[i].path, err);
    return rc ? rc : buf_check(policy, err);
}

static int draft_policy(const struct site_options *options, struct buf *policy, size_t *count,
                        struct error *err)
{
    struct site *site;
    int rc = site_open(options, &site, err);
    if (rc)
        return rc;
    struct reader *reader;
    rc = site_reader(site, geteuid(), &reader, err);
    if (!rc) {
        struct arena arena = {0};
        struct table_entry *tables;
        buf_add_string(policy, PREAMBLE);
        rc = catalog_walk(reader, NULL, "", &arena, &tables, count, err);
        if (!rc)
            rc = add_tables(policy, tables, *count, err);
        arena_free(&arena);
        reader_release(reader);
    }
    site_close(site);
    return rc;
}

/* Each text is longer than the one before, so nothing needs truncating. */
static int write_text(FILE *file, const char *path, const char *text, struct error *err)
{
    if (fseek(file, 0, SEEK_SET) || fputs(text, file) == EOF || fflush(file))
        return fail_system(err, "cannot write %s", path);
    return 0;
}

static int create_policy(const struct site_options *options, struct error *err)
{
    const char *path = options->config;
    umask(077);
    FILE *file = fopen(path, "wxe");
    if (!file && errno == EEXIST)
        return fail(err, EEXIST, "%s exists, and is left as it is", path);
    if (!file)
        return fail_system(err, "cannot create %s", path);
    struct buf policy = {0};
    size_t count = 0;
    /* A folder's default ACL overrides the umask. */
    int rc = fchmod(fileno(file), 0600) ? fail_system(err, "cannot protect %s", path) : 0;
    if (!rc)
        rc = write_text(file, path, "tables: {\"*\": {}}\n", err);
    if (!rc)
        rc = draft_policy(options, &policy, &count, err);
    if (!rc)
        rc = write_text(file, path, buf_string(&policy), err);
    if (fclose(file) && !rc)
        rc = fail_system(err, "cannot write %s", path);
    buf_free(&policy);
    if (rc)
        unlink(path);
    else
        printf("Wrote %s, which names %zu table%s\n", path, count, plural(count));
    return rc;
}

int command_init(const struct invocation *call, struct error *err)
{
    struct arena arena = {0};
    struct site_options options = {
        .data = call->engine.data, .config = call->engine.config, .index = call->engine.index};
    if (!*options.data) /* or the policy would be /cridfs.yaml */
        return fail(err, ENOENT, "the name of DATA is empty");
    if (!options.config)
        options.config = arena_printf(&arena, "%s%scridfs.yaml", options.data,
                                      text_ends_with(text_of(options.data), "/") ? "" : "/");
    int rc = options.config ? create_policy(&options, err) : fail_memory(err);
    arena_free(&arena);
    return rc;
}
