/* Purposes, and the records of consent. */
#include <unistd.h>

#include "base/clock.h"
#include "base/util.h"
#include "gate/owner.h"
#include "tests/support/privacy_fixture.h"

TestSuite(consent, .init = privacy_setup, .fini = fixture_teardown);

#define IDS "m.csv?purpose=savings&cols=id&header=0"
#define WITHDRAW(id) id ",savings,,2000-01-01\n"

static struct answer expect_ids(const char *records, const char *ids)
{
    fixture_put("consents.csv", records);
    return expect_view(ADVISOR, IDS, ids);
}

Test(consent, a_purpose_must_be_stated_listed_and_allowed)
{
    fixture_put("d/m.csv", "id,email,zip,kwh\na,,,9\n");
    fixture_put("u.csv", "id\na\nc\n");
    cr_assert_eq(symlink("m.csv", "link.csv"), 0);
    const char *paths[] = {"m.csv",
                           "m.csv?explain",
                           "link.csv",
                           "d?limit=1",
                           "u.csv?join=m.csv(id)",
                           "m.csv?purpose=forecast",
                           "m.csv?purpose=x",
                           "m.csv?purpose=savings&auths="};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        expect_error(ADVISOR, paths[i], EACCES, "purpose");
    expect_error(ADVISOR, "m.csv?purpose=savings&labels", EACCES, "labels");
    expect_view(ADVISOR, "u.csv?purpose=savings&join=m.csv(id)&cols=id,kwh", "id,kwh\na,1\nc,\n");
    expect_view(ADVISOR, "d?purpose=savings&cols=kwh", "kwh\n9\n");
}

Test(consent, a_purpose_has_its_own_rows_and_columns)
{
    expect_view(ADVISOR, "m.csv?purpose=savings", "id,email,zip,kwh\na,a@x,,1\nb,,,2\n");
    expect_view(PLANNER, "m.csv?purpose=forecast", "id,email,zip,kwh\n,,101,1\n,,200,4\n");
    expect_view(CLERK, "m.csv?purpose=billing", "id,email,zip,kwh\na,,,1\nb,,,2\nc,,,4\n");
    expect_view(PLANNER, "m.csv?purpose=forecast&where=id='a'&cols=kwh", "kwh\n");
}

Test(consent, labels_and_every_pattern_still_apply)
{
    fixture_policy(PRIVACY_POLICY "  m.csv: {public: '*', columns: {email: {label: pii}},"
                                  " purposes: {savings: {columns: [id, email, zip]}}}\n");
    expect_view(ADVISOR, "m.csv?purpose=savings&header=0", "a,,,\nb,,,\n");
    expect_error(PLANNER, "m.csv?purpose=forecast", EACCES, "not read for");
}

Test(consent, one_record_cannot_name_two_purposes)
{
    struct engine *engine;
    struct error err;
    fixture_policy("purposes:\n  ads: {allow: a}\n  Ads: {allow: b}\n");
    cr_assert_eq(engine_open(&fixture.options, &engine, &err), EINVAL);
    cr_assert_not_null(strstr(err.message, "cridfs.yaml:3: purpose 'Ads'"), "%s", err.message);
}

Test(consent, the_last_record_decides)
{
    expect_view(ADVISOR, IDS "&part=2of2", "b\n");
    fixture_append("consents.csv",
                   WITHDRAW("b") WITHDRAW("c") "c,savings,zip email,\n"
                                               "a,savings,zip,\nA,savings,email,\n");
    expect_view(ADVISOR, "m.csv?purpose=savings&header=0", "a,,10115,1\nc,c@x,20095,4\n");
    fixture_append("consents.csv", WITHDRAW("a") "b,savings,,\n");
    expect_view(ADVISOR, IDS "&part=1of2", "b\n");
}

Test(consent, a_doubtful_record_withdraws)
{
    expect_ids(CONSENT_HEADER "a,savings,,\nb,savings,,", "a\n");
    expect_ids(CONSENT_HEADER "a,savings,,\nb,savings,,\nb,savings,,20", "a\n");
    expect_ids(CONSENT_HEADER "a,savings,,\nb,savings,,\nb,savings", "a\n");
    struct answer answer =
        expect_ids(CONSENT_HEADER "a,savings,,\nb,savings,,\nb,savings,,soon\n", "a\n");
    cr_assert(strstr(answer.notes, "grant nothing") && !strstr(answer.notes, "soon"));
}

Test(consent, files_as_people_save_them)
{
    expect_ids(CONSENT_HEADER, "");
    expect_ids("subject;purpose;optional;until\r\na;savings;;\r\nb;savings;;2000-01-01\r\n", "a\n");
    expect_ids("\xEF\xBB\xBF" CONSENT_HEADER "\"b\",\"savings\",\"\",\"\"\n\n", "b\n");
    expect_ids("Until,note,Purpose,Subject,Optional\n,\"x\ny\", savings , c ,\n", "c\n");
    expect_ids("subject\tpurpose\toptional\tuntil\ra\tsavings\t\t2999-01-01T10:00:00Z\r", "a\n");
}

static const char *check_consents(void)
{
    struct engine *engine = fixture_engine();
    struct job job;
    struct reader *reader;
    struct error err;
    struct buf report = {0};
    engine_job(engine, ADVISOR, &job);
    job_enter(&job);
    cr_assert_eq(site_reader(engine->site, ADVISOR, &reader, &err), 0);
    cr_assert_eq(inspect_consents(reader, &job, &report), 1, "%s", buf_string(&report));
    reader_release(reader);
    job_leave(&job);
    const char *lines = fixture_text("%s", buf_string(&report));
    buf_free(&report);
    return lines;
}

static void expect_fault(const char *place)
{
    const char *report = check_consents();
    cr_assert_not_null(strstr(report, place), "wanted %s in %s", place, report);
}

Test(consent, a_bad_file_refuses_the_table_and_check_names_the_line)
{
    static const char *const cases[][2] = {
        {"", "consents.csv:1:"},
        {"subject,purpose,optional\na,savings,\n", "consents.csv:1:"},
        {CONSENT_HEADER "a,savings,,\nb,savings\nc,savings,,\n", "consents.csv:3:"},
        {CONSENT_HEADER "a,savings,,\nb,savings,email,,2000-01-01\n", "consents.csv:3:"},
        {CONSENT_HEADER "a,savings,,\nb,savings,\"email,\n" WITHDRAW("a"), "consents.csv:3:"},
    };
    expect_view(ADVISOR, IDS, "a\nb\n");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        fixture_put("consents.csv", cases[i][0]);
        expect_error(ADVISOR, IDS, EIO, "consents cannot be read");
        expect_fault(cases[i][1]);
    }
    fixture_put("consents.csv", CONSENT_HEADER "a,savings,\"x\ny\",\n\nb,savings,,soon\n");
    expect_fault("consents.csv:5: 'until'");
    cr_assert_eq(unlink("consents.csv"), 0);
    expect_error(ADVISOR, IDS, EIO, "consents cannot be read");
    expect_fault("consents.csv:1:");
    expect_view(CLERK, "m.csv?purpose=billing&agg=n=count()", "n\n3\n");
}

Test(consent, the_file_is_not_served_under_any_name)
{
    fixture_put("d/u.csv", "subject\nz\n");
    cr_assert(link("consents.csv", "d/hard.csv") == 0 && symlink("consents.csv", "soft.csv") == 0);
    const char *paths[] = {"consents.csv", "d/hard.csv", "soft.csv",
                           "d/u.csv?join=hard.csv(subject)"};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        expect_error(CLERK, paths[i], ENOENT, "");
    expect_view(CLERK, "d?limit=9", "subject\nz\n");
}

static const char *at_version(struct answer answer)
{
    return fixture_text(IDS "&version=%s", answer.identity.version.string);
}

Test(consent, a_version_holds_on_a_cold_engine)
{
    const char *path = at_version(fixture_read(ADVISOR, IDS));
    fixture_stop();
    expect_view(ADVISOR, path, "a\nb\n");
    fixture_append("consents.csv", WITHDRAW("a"));
    fixture_stop();
    expect_error(ADVISOR, path, ESTALE, "gone");
}

Test(consent, a_lapse_changes_the_version_and_the_rows)
{
    time_t until = clock_date() + 2;
    char text[32];
    strftime(text, sizeof text, "%FT%TZ", gmtime_r(&until, &(struct tm){0}));
    fixture_append("consents.csv", fixture_text("a,savings,,%s\nc,savings,,\n", text));
    struct following *following = fixture_follow(ADVISOR, IDS "&follow");
    struct answer followed = fixture_sweep(following), before = fixture_read(ADVISOR, IDS);
    fixture_read(ADVISOR, IDS "&part=1of2");
    if (clock_date() >= until)
        cr_skip_test("the machine is too busy to read before the lapse");
    expect_bytes(before.bytes, "a\nb\nc\n", "before");
    expect_bytes(followed.bytes, before.bytes, "followed");
    while (clock_date() < until)
        usleep(10000);
    expect_view(ADVISOR, IDS, "b\nc\n");
    expect_view(ADVISOR, IDS "&part=2of2", "c\n");
    expect_error(ADVISOR, at_version(before), ESTALE, "gone");
    fixture_append("m.csv", "a,,,5\nb,,,6\n");
    expect_more(following, "b\n");
}

Test(consent, a_withdrawal_holds_for_a_running_follow)
{
    fixture_put("u.csv", "id\nb\n");
    struct following *direct = fixture_follow(ADVISOR, IDS "&follow");
    struct following *joined =
        fixture_follow(ADVISOR, "u.csv?purpose=savings&join=m.csv(id)&cols=kwh&follow");
    expect_more(direct, "a\nb\n");
    expect_more(joined, "kwh\n2\n");
    fixture_append("consents.csv", WITHDRAW("b") "c,savings,,\n");
    fixture_append("m.csv", "a,,,5\nb,,,6\nc,,,7\n");
    fixture_append("u.csv", "b\n");
    expect_more(direct, "a\nc\n");
    expect_last(joined, "", EACCES, "joined table");
    cr_assert_eq(unlink("consents.csv"), 0);
    fixture_append("m.csv", "a,,,8\n");
    expect_last(direct, "", EIO, "consents cannot be read");
}

Test(consent, many_records_in_little_memory)
{
    enum { SUBJECTS = 60000 };
    struct buf records = {0}, rows = {0};
    buf_add_string(&records, CONSENT_HEADER);
    buf_add_string(&rows, "id,email,zip,kwh\n");
    for (unsigned i = 0; i < SUBJECTS; i++) {
        buf_printf(&records, "s%u,savings,%s,\n", i, i % 2 ? "email" : "");
        buf_printf(&rows, "s%u,e,z,%u\nt%u,e,z,0\n", i, i % 3, i);
    }
    for (unsigned i = 0; i < SUBJECTS; i += 3)
        buf_printf(&records, WITHDRAW("s%u"), i);
    fixture_put("consents.csv", buf_string(&records));
    fixture_put("m.csv", buf_string(&rows));
    buf_free(&records);
    buf_free(&rows);
    fixture.options.memory = 1 << 20;
    expect_view(ADVISOR, "m.csv?purpose=savings&group=kwh&agg=count(),count(email)&header=0",
                "1,20000,10000\n2,20000,10000\n");
}

static void put_many_records(const char *last)
{
    struct buf csv = {0};
    buf_add_string(&csv, CONSENT_HEADER "a,savings,,\nb,savings,,03/04/2999\n");
    for (int i = 0; i < 20000; i++)
        buf_printf(&csv, "other%d,savings,,\n", i);
    buf_add_string(&csv, last);
    fixture_put("consents.csv", buf_string(&csv));
    buf_free(&csv);
}

/* Indexing reads the bytes twice, and a checksum once. */
static bool was_indexed_afresh(const char *ids)
{
    struct stamp stamp;
    cr_assert(stamp_at("consents.csv", &stamp));
    return expect_view(ADVISOR, IDS, ids).scanned > stamp.size / 2 * 3;
}

Test(consent, a_file_that_grew_is_not_indexed_from_its_start)
{
    put_many_records("");
    cr_expect(was_indexed_afresh("a\n"));
    fixture_append("consents.csv", "c,savings,,\n");
    cr_expect_not(was_indexed_afresh("a\nc\n"));
    fixture_append("consents.csv", WITHDRAW("a"));
    engine_forget(fixture_engine());
    fixture_stop();
    cr_expect_not(was_indexed_afresh("c\n"));
    fixture_append("consents.csv", "a,savings,,\nc,savings,,");
    cr_expect_not(was_indexed_afresh("a\n"));
    fixture_append("consents.csv", "25/04/2999\n"); /* which tells how to read b's date */
    cr_expect(was_indexed_afresh("a\nb\nc\n"));
}

Test(consent, an_edit_to_old_records_is_seen_although_the_file_grew)
{
    put_many_records("c,savings,,2999-01-01\n");
    expect_view(ADVISOR, IDS, "a\nc\n");
    put_many_records("c,savings,,1999-01-01\nd,savings,,\n");
    cr_expect(was_indexed_afresh("a\n"));
}
