/* A process's named outputs and settings, and the run that its outputs share. */
#include <pthread.h>

#include "base/util.h"
#include "filters/recording.h"
#include "query/listing.h"
#include "tests/fault/trial.h"

enum { ALL = 4001, SOME = 4002, TWIN = 4003, MANY = 40000 };

#define SPLIT                                                                                      \
    "'config limit = 10; state sum = 0; on \"t.csv\" { sum = sum + x;"                             \
    " if x > limit { emit high: id, x } else { emit low: id, x } }; on end { emit total: sum }'"

static void set_up(void)
{
    fixture_setup();
    fixture_put("t.csv", "id,x,@label\na,5,\nb,20,\nc,30,s\n");
    fixture_put("secret.csv", "x\n1\n");
    fixture_policy(
        "users: {4001: [s], 4002: [], 4003: [s]}\n"
        "tables: {t.csv: {}, secret.csv: {label: s}}\n"
        "views:\n"
        "  p: {process: " SPLIT "}\n"
        "  open: {auths: [s], label: '', process: " SPLIT "}\n"
        "  marked: {label: s, process: " SPLIT "}\n"
        "  hidden: {process: 'config limit = 1; on \"secret.csv\" { emit high: x, limit }'}\n"
        "  plain.csv: {from: p/high.csv}\n"
        "  preset.csv: {from: 'p/high.csv?set=limit=25'}\n"
        "  released.csv: {from: 'p/high.csv?set=limit=25', auths: [s], label: ''}\n"
        "  count.csv: {process: 'state n = 0; on \"p/high.csv\" { n = n + 1 }; on end { emit n "
        "}'}\n"
        "  kinds.csv:\n"
        "    process: |\n"
        "      config n = 1; config m = 2; config word = 'w'\n"
        "      config day = 2024-01-31; config flag = true\n"
        "      on end { emit n, m, word, day, flag }\n");
}

TestSuite(topology, .init = set_up, .fini = fixture_teardown, .timeout = 120);

Test(topology, each_output_is_a_view)
{
    expect_view(ALL, "p/high.csv", "id,x\nb,20\nc,30\n");
    expect_view(ALL, "p/total.csv", "sum\n55\n");
    expect_view(SOME, "p/total.csv", "sum\n25\n");
    expect_view(SOME, "open/total.csv", "sum\n55\n");
    expect_view(ALL, "count.csv", "n\n2\n");
    expect_view(ALL, "p/high.csv?part=2of2&header=0", "c,30\n");
    expect_view(ALL, "p/high.csv?union=low.csv", "id,x\nb,20\nc,30\na,5\n");
    expect_view(ALL, "p/high.csv?anti=low.csv(id)", "id,x\nb,20\nc,30\n");
    expect_error(ALL, "p/hihg.csv", ENOENT, "no output 'hihg.csv'; did you mean 'high.csv'");
}

Test(topology, an_output_follows)
{
    struct following *high = fixture_follow(SOME, "p/high.csv?follow&set=limit=15");
    struct following *low = fixture_follow(SOME, "p/low.csv?follow");
    expect_more(high, "id,x\nb,20\n");
    expect_more(low, "id,x\na,5\n");
    fixture_append("t.csv", "d,1,\ne,12,\nf,99,s\ng,16,\n");
    expect_more(high, "g,16\n");
    expect_more(low, "d,1\n");
}

/* Whether a guessed folder exists is outside the promise. */
Test(topology, a_hidden_process_is_as_one_that_is_not_there)
{
    static const char *const ENDS[] = {"/high.csv",
                                       "/hihg.csv",
                                       "/high.csv?set=limit=x",
                                       "/high.csv?set=limt=1",
                                       "/high.csv?set=limit",
                                       "/high.csv?set=limit=1&set=limit=2",
                                       "/high.csv?bad",
                                       "?limit=1",
                                       "/view?limit=1"};
    for (size_t i = 0; i < 2 * COUNT_OF(ENDS); i++) {
        const char *name = fixture_text("%s%s", i % 2 ? "hidden" : "marked", ENDS[i / 2]);
        struct answer got = fixture_read(SOME, name);
        struct answer absent = fixture_read(SOME, fixture_text("absent%s", ENDS[i / 2]));
        cr_expect_eq(got.code, absent.code, "%s: %s", name, got.message);
        cr_expect_str_eq(got.message, absent.message, "%s: %s", name, got.message);
    }
}

Test(topology, settings_of_each_kind)
{
    static const char *const CASES[][2] = {
        {"n=-2.5", "-2.5,2,w,2024-01-31,true"},
        {"N=null", ",2,w,2024-01-31,true"},
        {"n=1&set=m=23", "1,23,w,2024-01-31,true"},
        {"n=12&set=m=3", "12,3,w,2024-01-31,true"},
        {"word=n", "1,2,n,2024-01-31,true"},
        {"word=007", "1,2,007,2024-01-31,true"},
        {"word='it''s so'", "1,2,it's so,2024-01-31,true"},
        {"day=2025-02-03", "1,2,w,2025-02-03,true"},
        {"flag=false", "1,2,w,2024-01-31,false"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        expect_view(ALL, fixture_text("kinds.csv?header=0&set=%s", CASES[i][0]),
                    fixture_text("%s\n", CASES[i][1]));
}

Test(topology, a_bad_setting_is_named)
{
    static const char *const CASES[][2] = {
        {"n=x", "n must be a number"},
        {"n=1+1", "n must be a number"},
        {"n=", "n must be a number"},
        {"word=upper('a')", "word must be one word"},
        {"word=\"n\"", "word must be one word"},
        {"day=3", "day must be a date"},
        {"flag=1", "flag must be true or false"},
        {"n", "NAME=VALUE"},
        {"n=1&set=N=2", "given twice"},
        {"wrod=a", "no setting 'wrod'; did you mean 'word'"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        expect_error(ALL, fixture_text("kinds.csv?set=%s", CASES[i][0]), EINVAL, CASES[i][1]);
    expect_error(ALL, "t.csv?set=n=1", EINVAL, "no setting 'n'");
}

Test(topology, set_passes_through_views_and_joins)
{
    expect_view(ALL, "plain.csv?cols=id", "id\nb\nc\n");
    expect_view(ALL, "plain.csv?cols=id&set=limit=25", "id\nc\n");
    expect_view(ALL, "preset.csv?cols=id", "id\nc\n");
    expect_view(ALL, "preset.csv?cols=id&set=limit=0", "id\na\nb\nc\n");
    expect_view(ALL, "count.csv?set=limit=0", "n\n3\n");
    expect_view(ALL, "t.csv?semi=plain.csv(id)&cols=id&set=limit=25", "id\nc\n");
}

Test(topology, set_stops_at_a_view_with_auths)
{
    expect_error(SOME, "open/high.csv?set=limit=0", EINVAL, "cannot reach inside");
    expect_error(SOME, "released.csv?set=limit=0", EINVAL, "cannot reach inside");
    expect_view(SOME, "plain.csv?union=released.csv&cols=id&set=limit=0", "id\na\nb\nc\n");
    expect_view(SOME, "open/high.csv?union=high.csv&cols=id", "id\nb\nc\nb\nc\n");
}

static void put_many(void)
{
    char *table = arena_alloc(&fixture.arena, 32 * MANY), *end = stpcpy(table, "id,x,@label\n");
    for (int i = 0; i < MANY; i++)
        end += snprintf(end, 32, "meter-%09d,%d,%s\n", i, i % 20, i % 7 ? "" : "s");
    fixture_put("t.csv", table);
}

static bool has_run(struct answer answer)
{
    cr_assert_eq(answer.code, 0, "%s", answer.message);
    return answer.scanned || answer.blocks_read;
}

/* Its bytes from a run of its own, in an engine that then stops. */
static const char *alone(uid_t uid, const char *path)
{
    fixture_stop();
    struct answer answer = fixture_read(uid, path);
    cr_assert(has_run(answer), "%s", path);
    fixture_stop();
    return answer.bytes;
}

static void expect_one_run(const char *keys)
{
    const char *low = fixture_text("p/low.csv%s", keys), *wanted = alone(ALL, low);
    cr_assert(has_run(fixture_read(ALL, fixture_text("p/high.csv%s", keys))));
    struct answer answer = fixture_read(ALL, low);
    cr_expect_not(has_run(answer), "%s", low);
    expect_bytes(answer.bytes, wanted, low);
}

Test(topology, outputs_share_a_run)
{
    put_many();
    expect_one_run("");
    expect_one_run("?labels");
    expect_one_run("?set=limit=3");
}

Test(topology, a_recording_spills)
{
    fixture.options.memory = 8 << 20;
    put_many();
    expect_one_run("");
    expect_one_run("?labels");
}

static void *read_high(void *context)
{
    struct outcome *outcome = context;
    const struct trial trial = {.uid = ALL, .folder = "p", .name = "high.csv"};
    outcome->code = trial_read(&trial, outcome);
    return NULL;
}

Test(topology, outputs_are_read_at_once)
{
    put_many();
    const char *high = alone(ALL, "p/high.csv"), *low = alone(ALL, "p/low.csv");
    struct outcome outcome = {0};
    pthread_t other;
    fixture_engine();
    cr_assert_eq(pthread_create(&other, NULL, read_high, &outcome), 0);
    struct answer answer = fixture_read(ALL, "p/low.csv");
    pthread_join(other, NULL);
    cr_assert_eq(outcome.code, 0, "%s", outcome.err.message);
    expect_bytes(buf_string(&outcome.bytes), high, "high");
    expect_bytes(answer.bytes, low, "low");
    buf_free(&outcome.bytes);
    buf_free(&outcome.notes);
}

Test(topology, a_run_serves_only_its_own_source_user_and_settings)
{
    expect_view(ALL, "p/high.csv", "id,x\nb,20\nc,30\n");
    cr_expect(has_run(fixture_read(TWIN, "p/low.csv")));
    expect_view(ALL, "p/total.csv?auths=", "sum\n25\n");
    expect_view(ALL, "p/low.csv?set=limit=20", "id,x\na,5\nb,20\n");
    fixture_append("t.csv", "d,1,\n");
    expect_view(ALL, "p/total.csv", "sum\n56\n");
}

Test(topology, a_run_that_is_cut_short_paused_or_dropped_is_made_again)
{
    put_many();
    const char *low = alone(ALL, "p/low.csv");
    expect_view(ALL, "p/high.csv?limit=1&cols=x", "x\n11\n");
    expect_bytes(fixture_read(ALL, "p/low.csv").bytes, low, "after a limit");

    fixture_stop();
    cr_assert_gt(fixture_sip(fixture_follow(ALL, "p/high.csv?stream")).size, 0);
    expect_bytes(fixture_read(ALL, "p/low.csv").bytes, low, "beside a paused stream");

    recordings_drop(fixture_engine()->recordings, true);
    cr_expect(has_run(fixture_read(ALL, "p/total.csv")));
}

Test(topology, an_error_in_any_emit_fails_every_output)
{
    fixture_policy("tables: {t.csv: {}}\n"
                   "views: {p: {process: 'on \"t.csv\" { emit good: x; emit bad: n = id + 1 }'}}");
    expect_error(SOME, "p/good.csv", EINVAL, "process p");
    expect_error(SOME, "p/bad.csv", EINVAL, "process p");
}

Test(topology, a_process_is_listed_as_a_folder_unless_hidden)
{
    cr_expect_str_eq(fixture_list(SOME, "p"), "high.csv low.csv total.csv ");
    cr_expect_str_eq(fixture_list(ALL, "hidden"), "high.csv ");
    cr_expect_str_empty(fixture_list(SOME, "hidden"));
    cr_expect_str_empty(fixture_list(SOME, "marked"));
    cr_expect_str_eq(fixture_list(SOME, ""),
                     "count.csv kinds.csv open p plain.csv preset.csv released.csv t.csv ");
}
