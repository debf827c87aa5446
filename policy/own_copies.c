/* Knows copies of the policy's own files, by their names or by how they start. */
#include "base/cursor.h"
#include "base/util.h"
#include "policy/own_files.h"
#include "policy/site_state.h"

enum { SHORTEST_POLICY = 16 };

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* A table that only shares the name, as another program's `audit.log` does, is judged by its first
 * line. A name with no ending, such as `audit`, says too little. */
static bool extends(const char *name, const char *own, bool is_raw)
{
    size_t len = strlen(own);
    name += *name == '#';
    return strchr(own, '.') && strncasecmp(name, own, len) == 0 &&
           (name[len] ? !ascii_letter(name[len]) : is_raw);
}

bool own_files_resemble(const struct policy *policy, const char *file, bool is_raw)
{
    const char *name = base_name(file);
    for (size_t i = 0; i < policy->own_file_count; i++)
        if (!policy->own_files[i].is_program &&
            extends(name, base_name(policy->own_files[i].path), is_raw))
            return true;
    return extends(name, DEFAULT_POLICY, is_raw);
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
    return takes_path ? !holds(value, " ") : !value.len || *value.data == '{';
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
