#include "policy/purposes.h"

#include <stdlib.h>

#include "labels/label.h"
#include "policy/tables.h"

static int read_basis(const struct yaml_node *node, void *target, struct error *err)
{
    static const char *const WORDS[] = {"consent", "contract", "legal", "public", NULL};
    unsigned choice = 0;
    int code = yaml_choice(node, WORDS, &choice, err);
    *(bool *)target = choice == 0;
    return code;
}

static const struct yaml_key PURPOSE_KEYS[] = {
    {"allow", yaml_read_label, offsetof(struct purpose, allow), true},
    {"basis", read_basis, offsetof(struct purpose, needs_consent), false},
    {0},
};

static int read_purpose(const struct yaml_node *node, void *target, struct error *err)
{
    *(struct purpose *)target = (struct purpose){
        .name = node->key, .needs_consent = true, .hash = text_name_hash(text_of(node->key))};
    return yaml_read_keys(node, PURPOSE_KEYS, target, err);
}

/* Of two that are alike, the one written first comes first. */
static int compare_hashes(const void *left, const void *right)
{
    const struct purpose *a = *(const struct purpose *const *)left,
                         *b = *(const struct purpose *const *)right;
    return a->hash != b->hash ? (a->hash > b->hash) - (a->hash < b->hash) : (a > b) - (a < b);
}

int purposes_read(const struct yaml_node *node, void *target, struct error *err)
{
    struct purposes *purposes = target;
    purposes->items = yaml_read_items(node, YAML_MAP, read_purpose, sizeof *purposes->items, err);
    if (!purposes->items)
        return err->code;
    if (!(purposes->by_hash = ARENA_NEW(node->file->arena, const struct purpose *, node->count)))
        return fail_memory(err);
    purposes->count = node->count;
    for (size_t i = 0; i < node->count; i++)
        purposes->by_hash[i] = &purposes->items[i];
    qsort(purposes->by_hash, node->count, sizeof(void *), compare_hashes);
    /* A record names its purpose in any letter case, and must not grant two. */
    for (size_t i = 0; i < node->count; i++)
        if (purposes_find_alike(purposes, text_of(node->items[i].key)) != &purposes->items[i])
            return yaml_fail(&node->items[i], err,
                             "purpose '%s' differs from another only in letter case or spaces",
                             text_shown(text_of(node->items[i].key)).string);
    return 0;
}

int mask_read(const struct yaml_node *node, void *target, struct error *err)
{
    struct mask *mask = target;
    mask->line = node->line;
    return yaml_read_text(node, &mask->text, err);
}

static int read_named_mask(const struct yaml_node *node, void *target, struct error *err)
{
    ((struct mask *)target)->column = node->key;
    return mask_read(node, target, err);
}

static int read_masks(const struct yaml_node *node, void *target, struct error *err)
{
    struct table_purpose *purpose = target;
    purpose->masks = yaml_read_items(node, YAML_MAP, read_named_mask, sizeof *purpose->masks, err);
    purpose->mask_count = node->count;
    return purpose->masks ? 0 : err->code;
}

static int read_names(const struct yaml_node *node, void *target, struct error *err)
{
    struct column_names *names = target;
    names->items = yaml_read_items(node, YAML_LIST, yaml_read_text, sizeof *names->items, err);
    names->count = node->count;
    return names->items ? 0 : err->code;
}

static const struct yaml_key TABLE_PURPOSE_KEYS[] = {
    {"columns", read_names, offsetof(struct table_purpose, columns), true},
    {"optional", read_names, offsetof(struct table_purpose, optional), false},
    {"mask", read_masks, 0, false},
    {0},
};

static int read_table_purpose(const struct yaml_node *node, void *target, struct error *err)
{
    *(struct table_purpose *)target = (struct table_purpose){.name = node->key, .line = node->line};
    return yaml_read_keys(node, TABLE_PURPOSE_KEYS, target, err);
}

int table_purposes_read(const struct yaml_node *node, void *target, struct error *err)
{
    struct table_purposes *list = target;
    list->items = yaml_read_items(node, YAML_MAP, read_table_purpose, sizeof *list->items, err);
    list->count = node->count;
    return list->items ? 0 : err->code;
}

const struct purpose *purposes_find_alike(const struct purposes *purposes, struct text name)
{
    const uint64_t hash = text_name_hash(name);
    size_t at = 0;
    for (size_t high = purposes->count; at < high;) {
        const size_t middle = (at + high) / 2;
        if (purposes->by_hash[middle]->hash < hash)
            at = middle + 1;
        else
            high = middle;
    }
    for (; at < purposes->count && purposes->by_hash[at]->hash == hash; at++)
        if (text_same_name(text_of(purposes->by_hash[at]->name), name))
            return purposes->by_hash[at];
    return NULL;
}

const struct purpose *purposes_find(const struct purposes *purposes, const char *name)
{
    const struct purpose *purpose = purposes_find_alike(purposes, text_of(name));
    return purpose && strcmp(purpose->name, name) == 0 ? purpose : NULL;
}

const struct table_purpose *table_purposes_find(const struct table_purposes *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i].name, name) == 0)
            return &list->items[i];
    return NULL;
}

int purposes_allow(const struct purposes *purposes, const char *name, const struct auths *auths,
                   const struct purpose **purpose, struct error *err)
{
    *purpose = purposes_find(purposes, name);
    if (*purpose && label_judge(text_of((*purpose)->allow), auths) == LABEL_SHOWS)
        return 0;
    return fail(err, EACCES, "purpose '%s' is not one that you may state",
                text_shown(text_of(name)).string);
}

int purposes_admit(const struct table_spec *spec, const struct purpose *purpose, struct error *err)
{
    if (spec->purposes_count && !purpose)
        return fail(err, EACCES, "the table is read only for a stated purpose; add purpose=NAME");
    for (size_t i = 0; i < spec->purposes_count; i++)
        if (!table_purposes_find(&spec->purposes[i], purpose->name))
            return fail(err, EACCES, "the table is not read for purpose '%s'", purpose->name);
    if (spec->is_at_odds)
        return fail(err, EIO, "the policy gives the table more than one 'subject' or 'consents'");
    if (purposes_need_consent(spec, purpose) && (!spec_subject_column(spec) || !spec->consents))
        return fail(err, EIO,
                    "purpose '%s' rests on consent, and the policy gives the table no '%s'",
                    purpose->name, spec_subject_column(spec) ? "consents" : "subject");
    return 0;
}

int purposes_optional(const struct table_spec *spec, const struct purpose *purpose,
                      struct arena *arena, struct column_names *names, struct error *err)
{
    *names = (struct column_names){ARENA_NEW(arena, const char *, MOST_OPTIONAL), 0};
    if (!names->items)
        return fail_memory(err);
    for (size_t list = 0; list < spec->purposes_count; list++) {
        const struct column_names *more =
            &table_purposes_find(&spec->purposes[list], purpose->name)->optional;
        if (names->count + more->count > MOST_OPTIONAL)
            return fail(err, E2BIG, "a purpose may have %d optional columns at most",
                        MOST_OPTIONAL);
        for (size_t i = 0; i < more->count; i++)
            names->items[names->count++] = more->items[i];
    }
    return 0;
}
