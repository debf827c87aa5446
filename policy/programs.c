#include "policy/programs.h"

#include "base/clock.h"
#include "base/units.h"
#include "policy/policy.h"

#define DEFAULT_TIMEOUT (60 * SECOND)
enum { DEFAULT_MEMORY = 256 << 20, DEFAULT_PROCESSES = 64, DEFAULT_UPLOAD = 1 << 30 };
enum { DEFAULT_PROGRAM = 16 << 20, DEFAULT_QUOTA = 64 << 20 };

static int read_size(const struct yaml_node *node, void *target, struct error *err)
{
    bool is_size = size_parse(node->text, target) && *(uint64_t *)target;
    return yaml_require(node, is_size, "a size such as 256MiB", err);
}

int yaml_read_count(const struct yaml_node *node, void *target, struct error *err)
{
    bool is_count = text_to_count(text_of(node->text), target) && *(uint64_t *)target;
    return yaml_require(node, is_count, "a whole number from 1 up", err);
}

int yaml_read_duration(const struct yaml_node *node, void *target, struct error *err)
{
    bool is_time = duration_parse(node->text, target) && *(int64_t *)target;
    return yaml_require(node, is_time, "a time with its unit, such as 40s", err);
}

static int read_run(const struct yaml_node *node, void *target, struct error *err)
{
    struct filter *filter = target;
    int code = yaml_expect(node, YAML_LIST, err);
    if (!code && node->count == 0)
        return yaml_fail(node, err, "'run' needs a program");
    if (!code && !(filter->run = ARENA_NEW(node->file->arena, const char *, node->count + 1)))
        return fail_memory(err);
    for (size_t i = 0; !code && i < node->count; i++)
        code = (i ? yaml_read_text : policy_read_path)(&node->items[i], &filter->run[i], err);
    return code;
}

static int read_warm(const struct yaml_node *node, void *target, struct error *err)
{
    bool is_count = text_to_count(text_of(node->text), target) && *(uint64_t *)target <= MOST_WARM;
    return yaml_require(node, is_count, "a whole number from 0 to 16", err);
}

static const struct yaml_key FILTER_KEYS[] = {
    {"run", read_run, 0, true},
    {"allow", yaml_read_label, offsetof(struct filter, allow), true},
    {"timeout", yaml_read_duration, offsetof(struct filter, timeout), false},
    {"memory", read_size, offsetof(struct filter, memory), false},
    {"processes", yaml_read_count, offsetof(struct filter, processes), false},
    {"warm", read_warm, offsetof(struct filter, warm), false},
    {"max_output", read_size, offsetof(struct filter, max_output), false},
    {0},
};

struct filter filter_with_defaults(const char *name)
{
    return (struct filter){.name = name,
                           .timeout = DEFAULT_TIMEOUT,
                           .memory = DEFAULT_MEMORY,
                           .processes = DEFAULT_PROCESSES};
}

bool filter_name_is_valid(struct text name)
{
    for (size_t i = 0; i < name.len; i++)
        if (strchr("()&@/'\" ", name.data[i]))
            return false;
    return name.len > 0;
}

static int read_filter(const struct yaml_node *node, void *target, struct error *err)
{
    struct filter *filter = target;
    *filter = filter_with_defaults(node->key);
    filter->digest = yaml_digest(node);
    filter->line = node->line;
    if (!filter_name_is_valid(text_of(node->key)))
        return yaml_fail(node, err, "'%s' cannot name a filter",
                         text_shown(text_of(node->key)).string);
    return yaml_read_keys(node, FILTER_KEYS, target, err);
}

int filters_read(const struct yaml_node *node, void *target, struct error *err)
{
    struct filters *filters = target;
    filters->items = yaml_read_items(node, YAML_MAP, read_filter, sizeof *filters->items, err);
    filters->count = filters->items ? node->count : 0;
    for (size_t i = 0; i < filters->count; i++) {
        const struct filter *filter = &filters->items[i];
        filters->warm += filter->warm;
        if (!text_map_put(&filters->by_name, node->file->arena, text_of(filter->name), filter))
            return fail_memory(err);
    }
    if (filters->warm > MOST_WARM_IN_ALL)
        return yaml_fail(node, err, "the filters' 'warm' adds up to more than %d",
                         MOST_WARM_IN_ALL);
    return filters->items ? 0 : err->code;
}

int deploy_read(const struct yaml_node *node, void *target, struct error *err)
{
    static const struct yaml_key KEYS[] = {
        {"allow", yaml_read_label, offsetof(struct deploy, allow), true},
        {"folder", policy_read_path, offsetof(struct deploy, folder), true},
        {"max_size", read_size, offsetof(struct deploy, max_size), false},
        {"quota", read_size, offsetof(struct deploy, quota), false},
        {0},
    };
    *(struct deploy *)target = (struct deploy){.max_size = DEFAULT_PROGRAM, .quota = DEFAULT_QUOTA};
    return yaml_read_keys(node, KEYS, target, err);
}

const struct filter *filters_find(const struct filters *filters, struct text name)
{
    return text_map_get(&filters->by_name, name);
}

static const struct yaml_key UPLOAD_KEYS[] = {
    {"allow", yaml_read_label, offsetof(struct upload_rule, allow), true},
    {"query", yaml_read_text, offsetof(struct upload_rule, query), false},
    {"max_size", read_size, offsetof(struct upload_rule, max_size), false},
    {0},
};

static int read_upload_rule(const struct yaml_node *node, void *target, struct error *err)
{
    struct upload_rule *rule = target;
    *rule =
        (struct upload_rule){.pattern = node->key, .max_size = DEFAULT_UPLOAD, .line = node->line};
    if (glob_parse(node->file->arena, node->key, &rule->glob, err))
        return yaml_locate(node, err);
    return yaml_read_keys(node, UPLOAD_KEYS, rule, err);
}

int upload_rules_read(const struct yaml_node *node, void *target, struct error *err)
{
    struct upload_rules *rules = target;
    rules->items = yaml_read_items(node, YAML_MAP, read_upload_rule, sizeof *rules->items, err);
    rules->count = rules->items ? node->count : 0;
    int code = rules->items ? 0 : err->code;
    for (size_t i = 0; !code && i < rules->count; i++) {
        const struct upload_rule *rule = &rules->items[i];
        code = text_map_put(&rules->by_pattern, node->file->arena, text_of(rule->pattern), rule)
                   ? glob_index_add(&rules->index, node->file->arena, &rule->glob, i, err)
                   : fail_memory(err);
    }
    glob_index_sort(&rules->index);
    return code;
}
