/* The secure scan and its context, used directly. */
#include "base/limits.h"
#include "base/util.h"
#include "gate/scan.h"
#include "policy/policy.h"
#include "tests/support/privacy_fixture.h"

TestSuite(secure_scan, .init = privacy_setup, .fini = fixture_teardown);

static struct reader *reader_of(uid_t uid)
{
    struct reader *reader;
    struct error err;
    cr_assert_eq(site_reader(fixture_engine()->site, uid, &reader, &err), 0, "%s", err.message);
    return reader;
}

static struct table_entry entry_of(const struct reader *reader, const char *path)
{
    struct table_entry entry;
    struct error err;
    cr_assert_eq(catalog_table(reader, &reader->auths, path, &fixture.arena, &entry, &err), 0);
    return entry;
}

static struct digest digest_of(struct security_context context)
{
    struct digester digester;
    digest_begin(&digester);
    context_digest(&context, &digester);
    return digest_end(&digester);
}

Test(secure_scan, a_table_is_never_read_as_a_raw_object)
{
    struct reader *reader = reader_of(ADVISOR);
    struct table_entry entry = entry_of(reader, "m.csv");
    struct object *object;
    uint64_t pieces;
    struct error err;
    cr_expect_eq(
        object_open(fixture_engine(), reader, &entry, &fixture.arena, &object, &pieces, &err),
        EACCES);
    reader_release(reader);
}

Test(secure_scan, the_digest_tells_contexts_apart)
{
    struct reader *advisor = reader_of(ADVISOR), *clerk = reader_of(CLERK);
    const struct purpose *purposes = advisor->policy->purposes.items;
    struct digest digests[] = {
        digest_of((struct security_context){advisor, &advisor->auths, NULL, false}),
        digest_of((struct security_context){clerk, &clerk->auths, NULL, false}),
        digest_of((struct security_context){advisor, &advisor->auths, &purposes[0], false}),
        digest_of((struct security_context){advisor, &advisor->auths, &purposes[1], false})};
    for (size_t i = 0; i < COUNT_OF(digests); i++)
        for (size_t j = 0; j < i; j++)
            cr_expect_not(digest_equal(&digests[i], &digests[j]), "%zu and %zu", i, j);
    struct digest lent = digest_of((struct security_context){clerk, &advisor->auths, NULL, false});
    cr_expect(digest_equal(&lent, &digests[0]), "it goes by what is held, not by who holds it");
    reader_release(advisor);
    reader_release(clerk);
}

Test(secure_scan, a_hidden_row_is_refused_even_if_it_is_asked_for)
{
    fixture_put("t.csv", "a,@label\nopen,\nsecret,NOBODY\n");
    struct engine *engine = fixture_engine();
    struct reader *reader = reader_of(ADVISOR);
    struct table_entry entry = entry_of(reader, "t.csv");
    struct security_context context = {.reader = reader, .auths = &reader->auths};
    struct arena arena = {0};
    struct job job;
    struct error err;
    engine_job(engine, ADVISOR, &job);
    job_enter(&job);
    const struct opened *table;
    struct secure_scan *scan;
    struct passage *passage;
    struct ticket ticket;
    struct batch batch = {.job = &job, .arena = &arena};
    cr_assert_eq(secure_table_open(engine, reader, &entry, &arena, &job, &table, &err), 0);
    cr_assert_eq(secure_open(table, &context, NULL, &entry, &arena, &job, &scan, &err), 0);
    cr_assert(secure_claim(scan, &(struct wanted){.slots = 2}, &job, &ticket));
    cr_assert_eq(secure_fetch(scan, ticket, &arena, &passage, &err), 0);
    cr_assert_eq(secure_select(passage, &batch, &err), 0);
    cr_assert_eq(batch.count, 1);

    struct cell cells[2] = {EMPTY_CELL, EMPTY_CELL};
    struct column column = {.cells = cells};
    uint32_t hidden[] = {1};
    cr_expect_eq(gate_column(passage, 0, hidden, 1, &column, &err), EIO);
    cr_expect_eq(gate_span(passage, 0, 1, ',', hidden, 1, &(struct cell *){0}, &err), EIO);
    struct batch prying = {.arena = &arena, .size = 2, .count = 1, .rows = hidden};
    cr_expect_eq(gate_numbers(passage, 0, &prying, &(const struct numbers *){0}, &err), EIO);
    cr_expect_eq(gate_dictionary(passage, 0, &prying, &(const struct dictionary *){0}, &err), EIO);
    cr_expect_eq(gate_subjects(passage, hidden, 1, cells, &err), EIO);
    cr_expect_eq(gate_column(passage, 0, batch.rows, 1, &column, &err), 0);
    cr_expect(text_equal(cell_text(cells[0]), text_of("open")));
    cr_expect_eq(cells[1].len, 0);
    job_leave(&job);
    arena_free(&arena);
    reader_release(reader);
}

Test(secure_scan, a_row_past_the_limit_is_refused_in_words_that_tell_nothing_of_it, .timeout = 120)
{
    fixture_put("t.csv", fixture_text("a,@label\n%*s,NOBODY\n", MAX_ROW_BYTES + 9, "secret"));
    const char *first = fixture_read(ADVISOR, "t.csv").message;
    cr_expect_not_null(strstr(first, "a row is longer than 16 MiB"), "%s", first);
    fixture_put("t.csv", fixture_text("a,@label\nb,\nc,NOBODY\nd,\ne,\nf,\n%*s,\n",
                                      MAX_ROW_BYTES + 99999, "open"));
    cr_expect_str_eq(expect_error(ADVISOR, "t.csv", E2BIG, "16 MiB").message, first);
}
