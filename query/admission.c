/* What a view asks of all that it reads: a purpose, labels, following, a least size of groups. */
#include "base/util.h"
#include "labels/label.h"
#include "policy/policy.h"
#include "query/identity.h"

int admit_secret_fault(struct request *request, struct target *release, struct error *err)
{
    if (err->code == ENOMEM)
        return ENOMEM;
    release->input_count = 0;
    release->secret_fault = (const void *)arena_copy(request->arena, err, sizeof *err);
    return release->secret_fault ? 0 : fail_memory(err);
}

static int admit_tables(struct request *request, struct target *target, struct error *err)
{
    struct security_context context = target_context(request->reader, target);
    int rc = 0;
    for (size_t i = 0; !rc && i < target->table_count; i++)
        if (!(rc = context_admit(&context, &target->tables[i], err)))
            rc = context_peek_consents(&context, &target->tables[i], err);
    return rc;
}

static int choose_purpose(const struct request *request, struct target *target, struct error *err)
{
    const char *own = target->query.purpose,
               *outer = target->purpose ? target->purpose->name : NULL;
    if (own && outer && strcmp(own, outer) != 0)
        return fail(err, EACCES, "%s is read for purpose '%s', not '%s'",
                    text_shown(text_of(target->path)).string, text_shown(text_of(own)).string,
                    outer);
    if (!own && !outer)
        return 0;
    return purposes_allow(&request->reader->policy->purposes, own ? own : outer, &target->auths,
                          &target->purpose, err);
}

static int admit_inputs(struct request *request, struct target *target, struct error *err)
{
    bool is_release = target->kind == TARGET_RELEASE;
    uint64_t least = query_has_groups(&target->query) ? 0 : target->min_group;
    if (!is_release && target->view)
        least = MAX(least, target->view->min_group);
    if (least && target->kind != TARGET_VIEW)
        return fail(err, EINVAL, "min_group needs a 'from' with group or agg");
    int rc = 0;
    for (size_t i = 0; !rc && i < target->input_count; i++) {
        struct target *input = &target->inputs[i];
        input->purpose = is_release ? NULL : target->purpose;
        input->tracks_labels = !is_release && target->tracks_labels;
        input->follows = target->follows;
        input->min_group = least;
        rc = admit_target(request, input, err);
    }
    return rc && is_release ? admit_secret_fault(request, target, err) : rc;
}

/* A deadline that the policy itself sets needs no permission. */
static int admit_deadline(struct request *request, const struct target *target, struct error *err)
{
    const char *allow = request->reader->policy->deadlines_allow;
    if (target->query.deadline && !target->in_policy && allow &&
        label_judge(text_of(allow), &target->auths) != LABEL_SHOWS)
        return fail(err, EACCES, "you may not ask for a deadline");
    const int64_t asked[] = {target->query.deadline, target->view ? target->view->deadline : 0};
    for (size_t i = 0; i < COUNT_OF(asked); i++)
        if (asked[i] && (!request->deadline || asked[i] < request->deadline))
            request->deadline = asked[i];
    return 0;
}

int admit_target(struct request *request, struct target *target, struct error *err)
{
    const char *key = target->follows ? query_key_against_follow(&target->query) : NULL;
    if (key)
        return fail(err, EINVAL, "follow cannot go with %s, which needs the last row first", key);
    const enum source_format format =
        target->kind == TARGET_TABLE ? target->tables->spec.read.format : SOURCE_TEXT;
    if (target->follows && format != SOURCE_TEXT && format != SOURCE_JSONL)
        return fail(err, EINVAL,
                    "follow needs a file that grows by lines, such as CSV or JSON Lines");
    int rc = choose_purpose(request, target, err);
    if (rc || (rc = admit_deadline(request, target, err)) ||
        (rc = admit_tables(request, target, err)) || (rc = admit_inputs(request, target, err)))
        return rc;
    for (size_t i = 0; !rc && i < target->query.join.count; i++) {
        struct target *joined = &target->joins[i].target;
        joined->purpose = target->purpose;
        joined->tracks_labels = target->tracks_labels;
        rc = admit_target(request, joined, err);
    }
    return rc;
}

const char *request_purpose(const struct target *target)
{
    const char *purpose = target->query.purpose;
    for (size_t i = 0; !purpose && target_part(target, i); i++)
        purpose = request_purpose(target_part(target, i));
    return purpose;
}

bool request_has_subject(const struct target *target)
{
    bool found = false;
    for (size_t i = 0; i < target->table_count; i++)
        found |= target->tables[i].spec.subject != NULL;
    for (size_t i = 0; target_part(target, i); i++)
        found |= request_has_subject(target_part(target, i));
    return found;
}
