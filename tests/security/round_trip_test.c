/* Labels follow the data. A view is saved with `labels` by a reader who holds everything, and
 * served again. Whatever a lesser reader sees of it, they could have computed from their own cells:
 * the same query gives them the same value under the same key. */
#include "base/util.h"
#include "tests/support/model.h"

TestSuite(round_trip, .init = fixture_setup, .fini = fixture_teardown);

enum { SAVER = MODEL_READERS - 1 };

/* Each has the key `k` and the value `v`. A hidden cell must not be what keeps a row, as it would
 * under `is null`: rows left out add no label, so the lesser reader would have more of them. */
static const char *const queries[] = {
    "t.csv?let=k=c0&let=v=c3&where=k>=0",
    "t.csv?let=k=c0&let=v=concat(c1,c2,c4)&where=k>=0&sort=c3",
    "t.csv?let=k=c0&let=v=if(c1>40,c2,'low')&where=k>=0",
    "t.csv?let=k=c0&let=v=coalesce(c5,c2)&where=k>=0 and c1<60",
    "t.csv?join=u.csv(c1=c0)&let=k=c0&let=v=coalesce(c2_2,'none')&where=k>=0",
    "t.csv?where=c2 is not null&group=k=c2&agg=v=count()",
    "t.csv?where=c2 is not null&group=k=c2&agg=v=sum(c1)",
    "t.csv?where=c2 is not null and c1>30&group=k=c2&agg=v=count_distinct(c4)",
    "t.csv?where=c2 is not null&group=k=c2&agg=v=count(),top=max(c1)&having=top>50",
    "t.csv?join=u.csv(c0)&where=c2_2 is not null&group=k=c2_2&agg=v=median(c1)",
    "doubled.csv?where=k>=0",
    "running.csv?where=k>=0",
    "tally.csv?where=k is not null",
};

static const char *const step_queries[] = {
    "t.csv?let=k=c0&let=w=c1*2&then&let=v=concat(w,c2)&where=k>=0",
    "t.csv?join=u.csv(c0,c2)&let=k=c0&let=v=c1_2&where=k>=0",
    "t.csv?inner=u.csv(c2)&let=k=c0&let=v=c1_2&where=k>=0",
    "t.csv?left=u.csv(c2)&let=k=c0&let=v=c1_2&where=k>=0",
    "t.csv?semi=u.csv(c2)&let=k=c0&let=v=c1&where=k>=0",
    "t.csv?anti=u.csv(c1)&let=k=c0&let=v=c3&where=k>=0",
    "t.csv?union=u.csv&let=k=c0&let=v=c1&where=k>=0",
    "t.csv?let=k=c0&let=v=c1&where=k>=0 and c2 is not null&distinct=c2",
    "t.csv?let=k=c0&where=k>=0 and c2 is not null&window=v=row_number()&by=c2",
    "t.csv?let=k=c0&where=k>=0&window=v=rank()&order=-c1",
    "t.csv?let=k=c0&where=k>=0 and c2 is not null&window=v=dense_rank()&by=c2&order=c1",
    "t.csv?let=k=c0&where=k>=0&window=v=lag(c1)&order=k",
    "t.csv?let=k=c0&where=k>=0 and c2 is not null&window=v=lead(c1,2)&by=c2",
    "t.csv?let=k=c0&where=k>=0&window=v=sum(c1)&order=-k",
    "t.csv?let=k=c0&where=k>=0 and c2 is not null&window=v=max(c1)-c1&by=c2",
    "t.csv?describe&then&let=k=column&let=v=concat(type,values,missing,max)",
    "t.csv?where=c2 is not null&group=k=c2&agg=v=div(sum(c1),count())",
    "t.csv?where=c2 is not null&group=k=c2&agg=v=concat(first(c1),last(c3))",
    "t.csv?where=c2 is not null&group=k=c2&agg=v=mean(c1)+quantile(c1,0.9)",
    "t.csv?where=c2 is not null&group=k=c2&agg=v=corr(c0,c1)",
};

static void add_views(struct model *model)
{
    model_add_view(model, "doubled.csv",
                   "{from: 't.csv?let=k=c0&let=v=c1*2&where=c3 is not null'}");
    model_add_view(
        model, "running.csv",
        "{process: 'state sum = 0; on \"t.csv?where=c0>=0\" {"
        " if c1 > 60 { sum = 0 }; sum = sum + coalesce(c1, 1); emit k = c0, v = sum }'}");
    model_add_view(model, "tally.csv",
                   "{process: 'state n = {}; on \"t.csv?where=c2 is not null\" {"
                   " n[c2] = coalesce(n[c2], 0) + coalesce(c1, 1) }"
                   " on end { for word, sum in n { emit k = word, v = sum } }'}");
}

static const char *read_as(unsigned reader, const char *path)
{
    struct answer answer = fixture_read(MODEL_UID + reader, path);
    cr_assert_eq(answer.code, 0, "%s: %s", path, answer.message);
    return answer.bytes;
}

/* Gives the number of values that the reader sees of the saved view. */
static size_t check_reader(unsigned reader, const char *path, const char *context)
{
    const char *own = read_as(reader, path);
    const char *line = read_as(reader, MODEL_SAVED "?where=v is not null&header=0");
    size_t count = 0;
    for (; *line; count++) {
        int len = (int)strcspn(line, "\n");
        cr_assert_not_null(strstr(own, fixture_text("\n%.*s\n", len, line)),
                           "reader %u sees '%.*s' of %s", reader, len, line, context);
        line += len + 1;
    }
    return count;
}

static void try_seeds(uint64_t first, uint64_t end, const char *const *views, size_t count)
{
    size_t shown = 0, saved = 0;
    for (uint64_t seed = first; seed < end; seed++) {
        struct model model;
        arena_reset(&fixture.arena);
        model_make_keyed(&model, seed, 4 + seed % 20);
        add_views(&model);
        model_write_tables(&model);
        const char *policy = model_policy(&model);
        fixture_policy(policy);
        for (size_t i = 0; i < count; i++) {
            const char *path = fixture_text("%s&cols=k,v&bad=null", views[i]);
            const char *context =
                fixture_text("%s, seed %ju, under\n%s", path, (uintmax_t)seed, policy);
            fixture_put(MODEL_SAVED, read_as(SAVER, fixture_text("%s&labels", path)));
            saved += 2 * check_reader(SAVER, path, context);
            shown += check_reader(model_random(&model, SAVER), path, context);
            shown += check_reader(model_random(&model, SAVER), path, context);
        }
    }
    cr_assert(shown > saved / 10 && shown < saved, "labels showed %zu of %zu values", shown, saved);
}

Test(round_trip, shows_no_value_made_from_a_hidden_cell)
{
    try_seeds(0, 12, queries, COUNT_OF(queries));
}

Test(round_trip, holds_for_more_policies)
{
    try_seeds(112, 124, queries, COUNT_OF(queries));
}

Test(round_trip, holds_for_steps_joins_and_windows)
{
    try_seeds(200, 216, step_queries, COUNT_OF(step_queries));
}

/* Else a reader who finds the value nearer than it should be learns of a hidden row between. */
Test(round_trip, lag_and_lead_carry_the_labels_of_the_rows_that_they_pass_over)
{
    fixture_policy("users: {4007: [a]}\ntables: {'*': {public: '*'}}\n");
    fixture_put("t.csv", "k,@label\n1,\n2,\n3,\n4,\n5,a\n6,\n7,\n8,\n9,\n10,\n");
    fixture_put(MODEL_SAVED, read_as(SAVER, "t.csv?window=p=lag(k,3),n=lead(k,2)&labels"));
    expect_view(MODEL_UID, MODEL_SAVED,
                "k,p,n\n1,,3\n2,,4\n3,,\n4,1,\n6,,8\n7,,9\n8,,10\n9,6,\n10,7,\n");
}
