/* cridfs init: writes a starter policy.
 *
 * The file first holds a policy that serves everything to its owner alone, so that the catalog
 * itself says which tables there are. Then their names take its place. */
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/draft/entries.h"
#include "cli/workspace.h"
#include "policy/personal.h"

/* As with no policy, JSON and XML are left out: most such files are no tables. */
static const char SERVES_ALL[] =
    "tables: {'*': {}, '*.parquet': {}, '*.jsonl': {}, '*.ndjson': {}, '*.xlsx': {}}\n";

static const char TEMPLATE[] =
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
    "# A table is served only if a pattern below matches it, and with only the columns that are\n"
    "# named. Each starts with the label `" UNREVIEWED
    "`, which hides it. Look at a table, move its\n"
    "# secret columns from `public` to `columns`, and then change or remove that label:\n"
    "#\n"
    "#   /sales.csv:\n"
    "#     label: sales&(eu|audit)                # for others, the table does not exist\n"
    "#     public: [id, region, amount]           # columns with no label of their own\n"
    "#     columns:\n"
    "#       email: {label: pii}                  # for others, its cells are empty\n"
    "#       ssn: {label: hr, hide_name: true}    # for others, the column does not exist\n"
    "#     rules:\n"
    "#       - {where: \"region = 'EU'\", label: eu}                          # whole rows\n"
    "#       - {where: \"amount > 1000\", label: finance, columns: [amount]}  # single cells\n"
    "#     read: {delimiter: \";\", decimal: \",\", dates: dmy}   # only if `cridfs check` asks\n"
    "tables: {}\n";

static int draft_tables(const struct reader *owner, struct arena *arena, struct buf *policy,
                        size_t *count, struct error *err)
{
    struct document document;
    struct table_entry *found;
    int rc = document_read(&document, arena, "the template", text_of(TEMPLATE), err);
    if (rc || (rc = catalog_walk(owner, NULL, "", arena, &found, count, err)))
        return rc;
    struct draft_table *tables = ARENA_NEW(arena, struct draft_table, *count);
    if (!tables)
        return fail_memory(err);
    struct yaml_node label = {.key = "label", .text = UNREVIEWED};
    struct yaml_node settings = {.kind = YAML_MAP, .items = &label, .count = 1};
    for (size_t i = 0; i < *count; i++)
        tables[i] = (struct draft_table){
            .entry = &found[i], .settings = {.kind = YAML_LIST, .items = &settings, .count = 1}};
    struct entries entries = {
        .document = &document, .owner = owner, .section = document.root.items};
    rc = entries_draft(&entries, tables, *count, err);
    struct buf advice = {0};
    for (size_t i = 0; !rc && i < *count; i++)
        personal_advise(owner, &found[i], &advice);
    fputs(buf_string(&advice), stdout);
    buf_free(&advice);
    return rc ? rc : document_replace(&document, entries.section, "", policy, err);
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
        rc = draft_tables(reader, &arena, policy, count, err);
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
        rc = write_text(file, path, SERVES_ALL, err);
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
        printf("Wrote %s, which names %zu table%s\n"
               "Each has the label `" UNREVIEWED "`, so nobody gets it until you change that.\n",
               path, count, plural(count));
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
