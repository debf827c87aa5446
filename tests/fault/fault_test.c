/* Every allocation, read and write of typical work fails in turn. */
#include <semaphore.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/util.h"
#include "engine/upload.h"
#include "policy/audit_read.h"
#include "tests/fault/site.h"
#include "tests/support/privacy_fixture.h"

TestSuite(fault, .init = fault_site_setup, .fini = fixture_teardown, .timeout = 120);

static int start_and_read(const struct trial *trial, struct outcome *outcome)
{
    struct engine *engine;
    unlink("../key");
    int rc = engine_open(&fixture.options, &engine, &outcome->err);
    if (rc)
        return rc;
    rc = trial_read_from(engine, trial, outcome);
    engine_close(engine);
    return rc;
}

Test(fault, starting)
{
    set_policy("key_file: ../key\nviews: {v.csv: {from: 't.csv?cols=id,pay', label: sales}}\n");
    struct trial trial = {START_WARM, ANN, .name = "v.csv", .work = start_and_read};
    expect_bytes(expect_to_survive(trial), "id,pay\n1,10\n3,\n5,50\n", trial.name);
}

Test(fault, indexed_read)
{
    expect_read(START_INDEXED, "t.csv?part=2of2&cols=id", "id\n3\n5\n");
}

/* Three blocks, of few rows. */
static void put_blocks(void)
{
    fixture.options.threads = 2;
    fixture_put("t.csv", HEADER);
    for (int i = 0; i < 3; i++)
        fixture_append("t.csv", fixture_text(ROWS "6,US,60,1,%0140000d,hr\n", 0));
}

Test(fault, first_read_of_blocks)
{
    put_blocks();
    expect_read(START_COLD, "t.csv", SEEN_HEADER SEEN_ROWS SEEN_ROWS SEEN_ROWS);
}

Test(fault, stream_of_blocks)
{
    put_blocks();
    struct trial trial = {START_WARM, ANN, .name = "t.csv?stream", .work = trial_stream};
    expect_bytes(expect_to_survive(trial), SEEN_HEADER SEEN_ROWS SEEN_ROWS SEEN_ROWS, trial.name);
}

/* Just large enough for columns, of which the query reads three blocks. */
Test(fault, columns)
{
    struct buf csv = {0};
    buf_add_string(&csv, HEADER);
    for (int id = 0; id < 4400; id++)
        buf_printf(&csv, "%d,%s,%d,1,SECRET%0990d,\n", id, id % 2 ? "EU" : "US", id % 4 * 1000, 0);
    fixture_put("t.csv", buf_string(&csv));
    buf_free(&csv);
    expect_read(START_INDEXED,
                "t.csv?where=id<600&group=left(region,1)&agg=sum(id*2),count_distinct(pay)",
                "\"left(region,1)\",sum(id*2),count_distinct(pay)\nU,179400,1\n");
}

Test(fault, expressions)
{
    expect_read(START_WARM,
                "t.csv?let=x=concat(lower(region),pay*2)&where=region~'^[UA].' and id in (1,5)"
                "&cols=x&format=jsonl",
                "{\"x\":\"us20\"}\n{\"x\":\"a, b100\"}\n");
}

Test(fault, labels)
{
    expect_read(START_WARM, "t.csv?let=x=id+1&cols=x&labels",
                "@label,x,x@label\n,2,\nsales,4,\nhr|sales,6,\n");
}

Test(fault, group)
{
    expect_read(START_WARM,
                "t.csv?group=region&agg=n=count_distinct(zip),s=sum(pay),m=median(id),z=max(zip)"
                "&having=n>0&header=0",
                "US,2,10,2,200\n\"A, B\",1,50,5,301\n");
}

Test(fault, view_with_its_own_auths)
{
    set_policy("  /t.csv: {subject: '@row'}\nviews: {a.csv: {from: "
               "'t.csv?group=region&agg=n=count()', auths: [sales, eu],"
               " label: '', min_group: 2}}\n");
    expect_read(START_WARM, "a.csv", "region,n\nUS,2\n");
}

Test(fault, link_to_a_file_of_the_policy)
{
    fixture_policy("audit: ../log\ntables: {'*': {public: '*'}}\n");
    fixture_put("../log", "a\nSECRET\n");
    fixture_put("d/1.csv", "a\n1\n");
    cr_assert_eq(link("../log", "d/2.csv"), 0);
    expect_read(START_WARM, "d?cols=a", "a\n1\n");
}

Test(fault, join)
{
    fixture_put("u.csv", "region,boss,boss@label\nUS,Una,\n\"A, B\",SECRET,hr\n");
    expect_read(START_WARM, "t.csv?join=u.csv(region)&cols=id,boss", "id,boss\n1,Una\n3,Una\n5,\n");
}

Test(fault, joins_with_many_matches)
{
    fixture_put("u.csv", "region,boss,@label\nUS,Una,\nUS,SECRET,hr\nUS,Uli,\n");
    expect_read(START_WARM, "t.csv?semi=t.csv(id,region)&left=u.csv(region)&cols=id,boss",
                "id,boss\n1,Una\n1,Uli\n3,Una\n3,Uli\n5,\n");
}

Test(fault, union_and_distinct)
{
    fixture_put("u.csv", "region,id\nUS,7\nUK,8\n");
    expect_read(START_WARM, "t.csv?union=u.csv&distinct=region&cols=id", "id\n1\n5\n8\n");
}

Test(fault, window_and_then)
{
    expect_read(START_WARM,
                "t.csv?window=r=rank(),s=sum(id),p=lag(id)&by=region&order=-id&then&cols=r,s,p",
                "r,s,p\n2,4,3\n1,3,\n1,5,\n");
}

Test(fault, describe)
{
    expect_read(START_WARM, "t.csv?cols=pay&describe&header=0", "pay,integer,2,1,2,10,50\n");
}

Test(fault, process)
{
    set_policy(
        "views:\n"
        "  p.csv:\n"
        "    process: |\n"
        "      state n = {}\n"
        "      on \"t.csv\" {\n"
        "        for word in split(region, ' ') { n[word] = coalesce(n[word], 0) + 1 }\n"
        "      }\n"
        "      on end {\n"
        "        secret = 'SECRET'\n"
        "        label secret \"hr\"\n"
        "        for word, count in n { if count > 1 { emit a = word, b = count, c = secret } }\n"
        "      }\n");
    expect_read(START_WARM, "p.csv", "a,b,c\nUS,2,\n");
}

Test(fault, process_with_outputs)
{
    set_policy("views: {p: {process: 'config step = 1; on \"t.csv?limit=1\" {"
               " emit one: a = step; emit two: a = step + 1 }'}}\n");
    expect_read(START_INDEXED, "p/one.csv?union=two.csv&set=step=5", "a\n5\n6\n");
    expect_read(START_WARM, "p/two.csv", "a\n2\n");
}

Test(fault, consents)
{
    fixture_put("m.csv", "id,email,zip,kwh\na,a@x,SECRET,1\nb,SECRET,SECRET,2\nc,c@x,SECRET,4\n");
    fixture_put("consents.csv", CONSENT_HEADER "a,savings,email,\nb,savings,,2999-01-01\n"
                                               "c,savings,,\nc,savings,,2000-01-01\n");
    fixture_policy(PRIVACY_POLICY);
    expect_read(START_COLD, "m.csv?purpose=savings&header=0", "a,a@x,,1\nb,,,2\n");
}

struct logging {
    struct audit_waiter waiter;
    sem_t done;
    struct error *err;
};

static void logged(struct audit_waiter *waiter, const struct error *failure)
{
    struct logging *logging = CONTAINER_OF(waiter, struct logging, waiter);
    if (failure)
        *logging->err = *failure;
    sem_post(&logging->done);
}

static uint64_t lines_promised;

static int log_a_read(const struct trial *trial, struct outcome *outcome)
{
    struct logging logging = {{logged}, .err = &outcome->err};
    struct audit_record record = {AUDIT_OPEN, trial->uid, .view = trial->name,
                                  .purpose = "savings"};
    sem_init(&logging.done, 0, 0);
    audit_add(fixture_engine()->audit, &record, &logging.waiter);
    sem_wait(&logging.done);
    sem_destroy(&logging.done);
    lines_promised += !outcome->err.code;
    return outcome->err.code;
}

Test(fault, audit_log)
{
    fixture_policy("audit: ../audit.jsonl\n");
    expect_to_survive((struct trial){START_INDEXED, ANN, .name = "t.csv", .work = log_a_read});
    struct audit_summary summary;
    struct error err;
    cr_assert_eq(audit_read("../audit.jsonl", NULL, NULL, &summary, &err), 0, "%s", err.message);
    cr_assert_eq(summary.fault.code, 0, "%s", summary.fault.message);
    cr_assert_geq(summary.lines, lines_promised);
}

Test(fault, folder)
{
    fixture_put("d/1.csv", "a,b\n1,2\n");
    fixture_put("d/e/2.csv", "b,c,@label\n3,4,\nSECRET,SECRET,hr\n");
    fixture_put_gzip("d/z.csv.gz", "a\n5\n");
    cr_assert_eq(symlink("1.csv", "d/3.csv"), 0);
    expect_read(START_WARM, "d?cols=a,b,c", "a,b,c\n1,2,\n1,2,\n,3,4\n5,,\n");
}

static void restore_table(const struct outcome *outcome)
{
    (void)outcome;
    unlink("t.csv");
    fixture_put("t.csv", HEADER ROWS);
}

/* The C library's own calls meet no faults. */
static int append_rows(struct error *err)
{
    FILE *file = fopen("t.csv", "ae");
    bool written = file && fputs(ROWS, file) >= 0;
    return file && fclose(file) == 0 && written ? 0 : fail(err, EINVAL, "cannot append");
}

static int follow(const struct trial *trial, struct outcome *outcome)
{
    struct job job;
    struct view *view = NULL;
    struct stream *stream;
    engine_job(fixture_engine(), trial->uid, &job);
    job_enter(&job);
    int rc = trial_find(fixture_engine(), trial, &view, &outcome->err);
    if (!rc && !(rc = stream_open(view, &job, &stream, &outcome->err))) {
        if (!(rc = trial_drain(stream, &job, outcome)) && !(rc = append_rows(&outcome->err))) {
            watcher_ring_all(fixture_engine()->watcher);
            rc = trial_drain(stream, &job, outcome);
        }
        stream_close(stream);
    }
    view_release(view);
    job_leave(&job);
    return rc;
}

Test(fault, follow)
{
    struct trial trial = {START_WARM, ANN, .name = "t.csv?follow", .work = follow,
                          .check = restore_table};
    expect_bytes(expect_to_survive(trial), SEEN_HEADER SEEN_ROWS SEEN_ROWS, trial.name);
}

Test(fault, windows_with_a_late_row)
{
    fixture_put("w.csv", "at,n\n2025-01-01,1\n2025-01-02,2\n2025-01-01,4\n2025-01-03,8\n");
    struct trial trial = {START_WARM, ANN,
                          .name = "w.csv?follow&group=d=bucket(at,'1d')&agg=n=sum(n)",
                          .work = trial_stream};
    expect_bytes(expect_to_survive(trial), "d,n\n2025-01-01,1\n2025-01-02,2\n", trial.name);
}

static int send_upload(struct upload *upload, const struct trial *trial, struct error *err)
{
    static const char bytes[] = "id,ssn,@label\n1,SECRET,\n2,SECRET,hr\n";
    int rc = upload_write(upload, 0, bytes, strlen(bytes), err);
    if (rc)
        return rc;
    struct job job;
    engine_job(fixture_engine(), trial->uid, &job);
    job_enter(&job);
    rc = upload_prepare(upload, trial->name, &job, err);
    job_leave(&job);
    return rc ? rc : upload_publish(upload, err);
}

static int upload(const struct trial *trial, struct outcome *outcome)
{
    struct reader *reader;
    struct upload *upload;
    int rc = site_reader(fixture_engine()->site, trial->uid, &reader, &outcome->err);
    if (rc)
        return rc;
    rc = upload_begin(fixture_engine(), reader, trial->folder, trial->name, &upload, &outcome->err);
    if (!rc) {
        rc = send_upload(upload, trial, &outcome->err);
        upload_close(upload);
    }
    reader_release(reader);
    return rc;
}

static void expect_whole_or_nothing(const struct outcome *outcome)
{
    char bytes[256] = "";
    FILE *file = fopen("in/new.csv", "re");
    if (file) {
        cr_assert_gt(fread(bytes, 1, sizeof bytes - 1, file), 0);
        fclose(file);
    }
    expect_bytes(bytes, outcome->code ? "" : "@label,id,id@label\n,1,\nhr,2,\n",
                 outcome->err.message);
    unlink("in/new.csv");
    cr_assert(rmdir("in") == 0 && mkdir("in", 0755) == 0, "something else is left in the folder");
}

Test(fault, upload)
{
    cr_assert_eq(mkdir("in", 0755), 0);
    set_policy("uploads: {'in/*.csv': {allow: sales, query: 'cols=!ssn'}}\n");
    expect_to_survive((struct trial){START_WARM, ANN, "in", "new.csv", .work = upload,
                                     .check = expect_whole_or_nothing});
}
