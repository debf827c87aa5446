#include "policy/own_files.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/util.h"
#include "policy/site_state.h"

/* Up to so many files are each looked at for every table. More are surveyed once for many. */
enum { FEW_FILES = 16 };
#define SURVEY_LIFE SECOND

struct file_id {
    uint64_t device, inode;
};

struct own_lookup {
    struct text_map paths, consents, names_in_data;
    struct text_map last_names; /* in lower case, and not those of programs */
    pthread_mutex_t lock;       /* guards the survey, which is all below */
    struct file_id *ids;        /* sorted */
    size_t id_count;
    int64_t expires;
    int64_t began; /* by the clock that gives files their times */
};

/* Gives how much of the name fitted. */
static size_t lower_name(const char *path, char lower[NAME_MAX + 1])
{
    const char *name = basename(path);
    size_t len = 0;
    for (; name[len] && len < NAME_MAX; len++)
        lower[len] = (char)tolower((uint8_t)name[len]);
    lower[len] = '\0';
    return len;
}

static bool remember_names(struct own_lookup *lookup, struct arena *arena,
                           const struct own_file *file)
{
    char lower[NAME_MAX + 1];
    lower_name(file->path, lower);
    const char *last = arena_string(arena, lower), *inside = file->name_in_data;
    return last && text_map_put(&lookup->paths, arena, text_of(file->path), file->path) &&
           (!inside || text_map_put(&lookup->names_in_data, arena, text_of(inside), inside)) &&
           (file->is_program || text_map_put(&lookup->last_names, arena, text_of(last), last));
}

static int add_file(struct policy *policy, const struct root *root, const char *path,
                    bool is_program, struct error *err)
{
    if (text_map_get(&policy->own_lookup->paths, text_of(path)))
        return 0;
    const char *real = path_resolved(&policy->arena, path);
    if (!real && errno != ENOMEM)
        real = path; /* whoever needs the file says what is wrong with it */
    policy->own_files = arena_extend(&policy->arena, policy->own_files, policy->own_file_count,
                                     sizeof *policy->own_files);
    if (!real || !policy->own_files)
        return fail_memory(err);
    struct own_file *file = &policy->own_files[policy->own_file_count++];
    *file = (struct own_file){path, root_relative(root, real), is_program};
    return remember_names(policy->own_lookup, &policy->arena, file) ? 0 : fail_memory(err);
}

/* A file of records is named from DATA, and gets its whole path here. */
static int add_records(struct policy *policy, const struct root *root, const char **file,
                       struct error *err)
{
    if (**file != '/')
        *file = arena_printf(&policy->arena, "%s/%s", root->path, *file);
    return *file ? add_file(policy, root, *file, false, err) : fail_memory(err);
}

static int add_consents(struct policy *policy, const struct root *root,
                        struct table_pattern *pattern, struct error *err)
{
    struct text_map *named = &policy->own_lookup->consents;
    int code = pattern->consents ? add_records(policy, root, &pattern->consents, err) : 0;
    if (code || !pattern->consents)
        return code;
    pattern->is_first_with_consents = !text_map_get(named, text_of(pattern->consents));
    return text_map_put(named, &policy->arena, text_of(pattern->consents), pattern)
               ? 0
               : fail_memory(err);
}

int own_files_list(struct policy *policy, const struct root *root, struct error *err)
{
    policy->data = root->path;
    struct own_lookup *lookup = policy->own_lookup =
        ARENA_NEW(&policy->arena, struct own_lookup, 1);
    if (!lookup)
        return fail_memory(err);
    *lookup = (struct own_lookup){.lock = PTHREAD_MUTEX_INITIALIZER};
    const char *named[] = {policy->path, policy->key_file, policy->audit};
    int code = 0;
    for (size_t i = 0; !code && i < COUNT_OF(named); i++)
        code = named[i] ? add_file(policy, root, named[i], false, err) : 0;
    for (size_t i = 0; !code && i < policy->filters.count; i++)
        code = add_file(policy, root, policy->filters.items[i].run[0], true, err);
    for (size_t i = 0; !code && i < policy->tables.count; i++)
        code = add_consents(policy, root, &policy->tables.items[i], err);
    for (size_t i = 0; !code && i < policy->grants.count; i++)
        code = add_records(policy, root, &policy->grants.items[i].file, err);
    lookup->ids = ARENA_NEW(&policy->arena, struct file_id, policy->own_file_count);
    return code || lookup->ids ? code : fail_memory(err);
}

bool own_files_have_name(const struct policy *policy, const char *file)
{
    return policy->own_lookup && text_map_get(&policy->own_lookup->names_in_data, text_of(file));
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static int compare_ids(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct file_id));
}

/* Whether errno says that there is no such file for the daemon to use. */
static bool is_out_of_reach(void)
{
    return catalog_is_absence() || errno == EACCES;
}

/* With the lock held. False if some file cannot be looked at. */
static bool survey(const struct policy *policy)
{
    struct own_lookup *lookup = policy->own_lookup;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    lookup->began = nanoseconds_of(now);
    lookup->expires = 0;
    lookup->id_count = 0;
    for (size_t i = 0; i < policy->own_file_count; i++) {
        struct stat status;
        if (stat(policy->own_files[i].path, &status) == 0)
            lookup->ids[lookup->id_count++] = (struct file_id){status.st_dev, status.st_ino};
        else if (!is_out_of_reach())
            return false;
    }
    qsort(lookup->ids, lookup->id_count, sizeof *lookup->ids, compare_ids);
    lookup->expires = clock_now() + SURVEY_LIFE;
    return true;
}

/* A file that is made, moved or given a hard link gets a new ctime, and so a new survey. One whose
 * folder is moved keeps its last name. Only a symbolic link that comes to lead to an old file of
 * another name has to wait for the survey to expire. */
static bool survey_rules_out(const struct policy *policy, const char *file,
                             const struct stat *status)
{
    struct own_lookup *lookup = policy->own_lookup;
    char lower[NAME_MAX + 1];
    if (text_map_get(&lookup->last_names, (struct text){lower, lower_name(file, lower)}))
        return false;
    pthread_mutex_lock(&lookup->lock);
    const bool is_fresh =
        clock_now() < lookup->expires && nanoseconds_of(status->st_ctim) < lookup->began;
    const bool is_absent = (is_fresh || survey(policy)) &&
                           !bsearch(&(struct file_id){status->st_dev, status->st_ino}, lookup->ids,
                                    lookup->id_count, sizeof *lookup->ids, compare_ids);
    pthread_mutex_unlock(&lookup->lock);
    return is_absent;
}

bool own_files_compare(const struct policy *policy, const char *file, const struct stat *status,
                       bool *is_own)
{
    *is_own = policy->path && is_same_file(status, &policy->status); /* as it was loaded */
    if (policy->own_file_count > FEW_FILES && survey_rules_out(policy, file, status))
        return true;
    for (size_t i = 0; !*is_own && i < policy->own_file_count; i++) {
        struct stat now;
        if (stat(policy->own_files[i].path, &now) == 0)
            *is_own = is_same_file(status, &now);
        else if (!is_out_of_reach())
            return false;
    }
    return true;
}

/* Links that lead nowhere yet are followed too. Too many of them are taken to lead there. */
static int would_lead_to(const struct root *root, const char *path, const char *file,
                         struct arena *arena, bool *leads, struct error *err)
{
    for (int links = 0; links < MOST_LINKS; links++) {
        const char *real = path_resolved(arena, path);
        if (!real)
            return errno == ENOMEM ? fail_memory(err) : 0;
        const char *inside = root_relative(root, real);
        if (inside && strcasecmp(inside, file) == 0)
            break;
        char target[PATH_MAX + 1] = "";
        if (readlink(real, target, PATH_MAX) <= 0)
            return 0;
        if (!(path = path_beside(arena, real, target)))
            return fail_memory(err);
    }
    *leads = true;
    return 0;
}

int own_files_foresee(const struct policy *policy, const struct root *root, const char *file,
                      struct arena *arena, bool *is_own, struct error *err)
{
    int code = 0;
    *is_own = own_files_have_name(policy, file);
    for (size_t i = 0; !code && !*is_own && i < policy->own_file_count; i++)
        code = would_lead_to(root, policy->own_files[i].path, file, arena, is_own, err);
    return code;
}

/* Knows copies of the policy's own files, by their names or by how they start. */

enum { SHORTEST_POLICY = 16 };

/* A table that only shares the name, as another program's `audit.log` does, is judged by its first
 * line. A name with no ending, such as `audit`, says too little. */
bool own_files_resemble(const struct policy *policy, const char *file, bool is_raw)
{
    char lower[NAME_MAX + 1];
    lower_name(file, lower);
    const char *name = lower + (*lower == '#'), *dot = strchr(name, '.');
    for (const char *end = dot; end && *end++;) {
        const struct text start = {name, (size_t)(end - name)};
        if ((*end ? !ascii_letter(*end) : is_raw) &&
            (text_equal(start, text_of(DEFAULT_POLICY)) ||
             (policy->own_lookup && text_map_get(&policy->own_lookup->last_names, start))))
            return true;
    }
    return false;
}

static struct text take_line(const char **at)
{
    struct text line = {*at, strcspn(*at, "\r\n")};
    *at += line.len + strspn(*at + line.len, "\r\n");
    return text_trim(line);
}

static bool holds(struct text line, const char *part)
{
    return memmem(line.data, line.len, part, strlen(part)) != NULL;
}

static bool is_audit_line(struct text line)
{
    return cursor_take(&line, "{\"time\":\"") && holds(line, "\",\"uid\":") &&
           holds(line, ",\"event\":\"") && holds(line, ",\"view\":");
}

static bool is_consents_header(struct text line)
{
    static const char *const HEADINGS[] = {"subject", "purpose", "optional", "until"};
    unsigned found = 0;
    while (line.len) {
        struct text cell = cursor_skip(&line, MIN(strcspn(line.data, ",;\t|\""), line.len));
        for (size_t i = 0; i < COUNT_OF(HEADINGS); i++)
            found |= (unsigned)text_same_name(cell, text_of(HEADINGS[i])) << i;
        cursor_skip(&line, line.len > 0);
    }
    return found + 1 == 1U << COUNT_OF(HEADINGS);
}

/* Not `audit: type=1400 …` or `users: 5`, with which a log may start. */
static bool is_policy_line(struct text line)
{
    struct text key = cursor_skip(&line, MIN(strcspn(line.data, ":"), line.len));
    if (!policy_has_key(key) || !cursor_take(&line, ":"))
        return false;
    struct text value = text_trim((struct text){line.data, MIN(strcspn(line.data, "#"), line.len)});
    bool takes_path = text_equal(key, text_of("audit")) || text_equal(key, text_of("key_file"));
    return takes_path ? !holds(value, " ")
                      : !value.len || *value.data == '{' || cursor_take(&value, "[{");
}

bool own_files_recognise(const struct policy *policy, const char *top)
{
    size_t len = strlen(policy->start);
    if (len >= SHORTEST_POLICY && strncmp(top, policy->start, len) == 0)
        return true;
    struct text line = take_line(&top), rest = line;
    if (cursor_take(&rest, "cridfs-key-") || cursor_take(&rest, "# the cridfs policy") ||
        is_audit_line(line))
        return true;
    while (*top && (!line.len || *line.data == '#' || text_equal(line, text_of("---")) ||
                    cursor_take(&line, "sep=")))
        line = take_line(&top);
    return is_consents_header(line) || is_policy_line(line);
}
