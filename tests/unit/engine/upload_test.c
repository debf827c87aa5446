/* Uploads, with no mount: who may store what, what is stored, and its attributes. */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/upload.h"
#include "policy/deposit.h"
#include "tests/support/fixture.h"

TestSuite(upload, .init = fixture_setup, .fini = fixture_teardown);

enum { ANN = 4001, BEN = 4002, EVE = 4003 };

/* Ann loads and sees all, Ben only loads, and Eve does neither. */
static const char *policy_with(const char *tables, const char *uploads)
{
    return fixture_text(
        "users: {4001: [loader, hr], 4002: [loader], 4003: []}\n"
        "audit: in/audit.log\n"
        "views: {in/named.csv: {from: in/old.csv}}\n"
        "filters:\n"
        "  tag: {run: [/bin/sh, -c, 'echo \"$CRIDFS_ARG_LINE\" >&3; cat'], allow: nobody}\n"
        "  second: {run: [/usr/bin/cut, '-d,', -f2], allow: nobody}\n"
        "tables: {'*': {public: '*'}, '*.bin': {raw: true}, %s}\n"
        "uploads: {%s}\n",
        tables, uploads);
}

static void set_up(const char *tables, const char *query)
{
    fixture_put("in/old.csv", "id\n1\n");
    const char *more = query ? fixture_text(", query: \"%s\"", query) : "";
    fixture_policy(policy_with(tables, fixture_text("'in/*': {allow: loader%s}", more)));
}

static struct error err;

static int begin(uid_t uid, const char *folder, const char *name, struct upload **upload)
{
    struct reader *reader;
    cr_assert_eq(site_reader(fixture_engine()->site, uid, &reader, &err), 0);
    *upload = NULL;
    int rc = upload_begin(fixture_engine(), reader, folder, name, upload, &err);
    reader_release(reader);
    return rc;
}

static int prepare(struct upload *upload, const char *name)
{
    struct job job;
    engine_job(fixture_engine(), BEN, &job);
    job_enter(&job);
    int rc = upload_prepare(upload, name, &job, &err);
    job_leave(&job);
    return rc;
}

static int send_bytes(uid_t uid, const char *name, struct text bytes)
{
    struct upload *upload;
    int rc = begin(uid, "in", name, &upload);
    if (!rc && !(rc = upload_write(upload, 0, bytes.data, bytes.len, &err)) &&
        !(rc = prepare(upload, name)))
        rc = upload_publish(upload, &err);
    upload_close(upload);
    return rc;
}

static struct text stored(const char *name)
{
    char bytes[4096];
    FILE *file = fopen(fixture_text("in/%s", name), "re");
    cr_assert(file, "%s is not there", name);
    size_t len = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    return (struct text){arena_copy(&fixture.arena, bytes, len), len};
}

static void expect_stored(const char *name, const char *content, const char *wanted)
{
    cr_assert_eq(send_bytes(BEN, name, text_of(content)), 0, "%s: %s", name, err.message);
    expect_bytes(stored(name).data, wanted, name);
}

static size_t count_files(void)
{
    size_t count = 0;
    DIR *folder = opendir("in");
    cr_assert(folder);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static void expect_refused(const char *name, const char *content, int code, const char *mention)
{
    fixture_engine();
    size_t before = count_files();
    cr_expect_eq(send_bytes(BEN, name, text_of(content)), code, "%s: %s", name, err.message);
    cr_expect(strstr(err.message, mention), "%s: %s", name, err.message);
    cr_expect_eq(count_files(), before);
}

static const char *attributes_of(uid_t uid, const char *name)
{
    struct reader *reader;
    struct view *view;
    struct job job;
    struct buf found = {0};
    cr_assert_eq(site_reader(fixture_engine()->site, uid, &reader, &err), 0);
    cr_assert_eq(view_find(fixture_engine(), reader, "in", name, &view, &err), 0);
    engine_job(fixture_engine(), uid, &job);
    job_enter(&job);
    cr_expect_eq(view_attributes(view, &job, &found, &err), 0, "%s", err.message);
    job_leave(&job);
    const char *first = arena_string(&fixture.arena, buf_string(&found));
    buf_free(&found);
    view_release(view);
    reader_release(reader);
    return first;
}

Test(upload, with_no_query_the_bytes_are_stored_as_they_are)
{
    set_up("", NULL);
    expect_stored("a.csv", "x;y\r\n1;2", "x;y\r\n1;2");
    expect_stored("empty.csv", "", "");
    expect_stored("me@example.bin", "\"\x01", "\"\x01");
    expect_view(EVE, "in/a.csv", "x,y\n1,2\n");
    struct stat status;
    cr_assert_eq(stat("in/a.csv", &status), 0);
    cr_expect_eq(status.st_mode & 0777, 0600);
}

Test(upload, names_that_are_refused)
{
    set_up("in/old.csv: {label: hr}, in/c.csv: {consents: in/link.csv}", NULL);
    fixture_put("in/packed.csv.gz", "");
    cr_assert_eq(symlink("target.csv", "in/link.csv") | symlink("none", "in/dangling.csv"), 0);
    cr_expect_eq(send_bytes(EVE, "old.csv", text_of("")), EACCES);
    expect_refused("old.csv", "", EEXIST, "taken");
    expect_refused("dangling.csv", "", EEXIST, "taken");
    expect_refused("old.csv.zst", "", EACCES, "shadow");
    expect_refused("packed.csv", "", EACCES, "shadow");
    expect_refused("named.csv", "", EACCES, "shadow");
    expect_refused("audit.log", "", EACCES, "own use");
    expect_refused("target.csv", "", EACCES, "own use");
    expect_refused("no.csv@x.csv", "", EACCES, "query");
    expect_refused("later@cols=1.csv", "", EACCES, "query");
    expect_refused("a.doc", "", EACCES, "not serve");
    expect_refused(".a.csv", "", EACCES, "may not");
    struct upload *upload;
    cr_expect_eq(begin(BEN, "", ".part", &upload), EACCES);
    cr_expect_eq(begin(BEN, "in/none", "a.csv", &upload), EACCES);
}

Test(upload, every_matching_rule_applies)
{
    set_up("", NULL);
    fixture_policy(policy_with("", "'in/*': {allow: loader, max_size: 8B, query: cols=1}, "
                                   "'h*': {allow: hr}, 'big*': {allow: loader, max_size: 1MiB}, "
                                   "'q*': {allow: loader, query: cols=2}"));
    expect_refused("h.csv", "a\n", EACCES, "may not");
    expect_refused("big.csv", "a\n1\n2\n3\n4\n", E2BIG, "max_size");
    expect_refused("q.csv", "a\n", EACCES, "two different queries");
    cr_expect_eq(send_bytes(ANN, "h.csv", text_of("a\n")), 0);
}

Test(upload, is_written_anywhere_and_named_last)
{
    set_up("", NULL);
    struct upload *upload;
    cr_assert_eq(begin(BEN, "in", ".part", &upload), 0);
    cr_assert_eq(upload_write(upload, 2, "1\n2\n", 4, &err), 0);
    cr_assert_eq(upload_write(upload, 0, "a\n", 2, &err), 0);
    cr_assert_eq(prepare(upload, "a.csv"), 0, "%s", err.message);
    cr_assert_eq(upload_truncate(upload, 4, &err), 0);
    cr_expect_eq(upload_publish(upload, &err), EIO);
    cr_assert_eq(prepare(upload, "a.csv"), 0);
    fixture_put("in/a.csv", "first\n");
    cr_expect_eq(upload_publish(upload, &err), EEXIST);
    cr_assert_eq(prepare(upload, "b.csv"), 0);
    cr_expect_eq(upload_publish(upload, &err), 0);
    upload_close(upload);
    expect_bytes(stored("a.csv").data, "first\n", "a.csv");
    expect_bytes(stored("b.csv").data, "a\n1\n", "b.csv");
}

Test(upload, only_old_leftovers_are_swept)
{
    const char *names[] = {"in/.cridfs-upload-old", "in/.cridfs-upload-new", "in/.other"};
    for (size_t i = 0; i < 3; i++)
        fixture_put(names[i], "a\n");
    const struct timespec long_ago[2] = {{1, 0}, {1, 0}};
    cr_assert_eq(utimensat(AT_FDCWD, names[0], long_ago, 0), 0);
    cr_assert_eq(utimensat(AT_FDCWD, names[1], NULL, 0), 0);
    cr_assert_eq(utimensat(AT_FDCWD, names[2], long_ago, 0), 0);
    int folder = open("in", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    cr_assert_geq(folder, 0);
    deposit_sweep(folder);
    close(folder);
    for (size_t i = 0; i < 3; i++)
        cr_expect_eq(access(names[i], F_OK) == 0, i > 0, "%s", names[i]);
}

Test(upload, a_malformed_table_is_refused_with_its_line)
{
    set_up("'p*': {public: '*', columns: {pay: {label: hr}}}", NULL);
    expect_refused("a.csv", "a,b\n1,2\n3,\"open\n", EIO, "line 3");
    expect_refused("p.csv", "id,pay\n1,2\n3\n4,5\n", EIO, "line 3");
    expect_refused("p.csv", "id,wage\n1,2\n", EIO, "pay");
    expect_refused("a.csv", "a,@label\n1,hr\n2,a b\n", EIO, "line 3");
}

Test(upload, the_query_sees_every_cell_and_keeps_labels)
{
    set_up("'p*': {label: hr, public: '*', columns: {pay: {label: hr}}}",
           "let=more=pay*2&cols=!ssn");
    expect_stored("p.csv", "pay;ssn\n2;111\n", "pay,more\n2,4\n");
    expect_stored("a.psv", "pay,ssn\n2,111\n", "pay|more\n2|4\n");
    expect_stored("empty.csv", "", "");
    const char *labelled = "id,pay,ssn,pay@label,@label\n1,2,x,hr,\n2,3,y,,hr\n";
    cr_assert_eq(send_bytes(BEN, "b.csv", text_of(labelled)), 0, "%s", err.message);
    expect_view(ANN, "in/b.csv", "id,pay,more\n1,2,4\n2,3,6\n");
    expect_view(BEN, "in/b.csv", "id,pay,more\n1,,\n");
    expect_refused("c.csv", "pay,ssn,@label\n1,2,h", EIO, "line end");
    expect_refused("c.csv", "pay,ssn,@label\n1,2,h r\n", EIO, "line 2");
    expect_refused("p2.csv", "pay,ssn\n1,2\n3\n", EIO, "line 3");
    expect_refused("a.bin", "bytes", EINVAL, "served as bytes");
}

Test(upload, the_output_must_fit_the_policy)
{
    set_up("'s*': {public: '*', read: {delimiter: ';'}}, 'p*': {public: '*', columns: {b: {label: "
           "hr}}},"
           "'n*': {public: '*', read: {header: false}}",
           "cols=1");
    expect_refused("s.csv", "a;b\n1;2\n", EIO, "delimiter");
    expect_refused("p.csv", "a,b\n1,2\n", EIO, "lacks");
    expect_stored("n.csv", "1,2\n3,4\n", "1\n3\n");
}

Test(upload, a_packed_upload_is_packed_again_after_its_query)
{
    static const char PACKED[] = "\x28\xB5\x2F\xFD\x20\x08\x41\x00\x00"
                                 "a,b\n1,2\n";
    set_up("", "cols=b");
    cr_assert_eq(send_bytes(BEN, "a.csv.zst", (struct text){PACKED, sizeof PACKED - 1}), 0, "%s",
                 err.message);
    expect_view(EVE, "in/a.csv", "b\n2\n");
    static const char GZIP[] = "\x1F\x8B\x08\x00\x00\x00\x00\x00\x02\x03\x4B\xD4\x49\xE2"
                               "\x32\xD4\x31\xE2\x02\x00\x7B\x07\x97\x0A\x08\x00\x00\x00";
    cr_assert_eq(send_bytes(BEN, "b.csv.gz", (struct text){GZIP, sizeof GZIP - 1}), 0, "%s",
                 err.message);
    expect_view(EVE, "in/b.csv", "b\n2\n");
}

Test(upload, a_filter_may_not_drop_labels)
{
    set_up("", "filter=second");
    expect_stored("a.csv", "a,b\n1,2\n", "b\n2\n");
    expect_refused("b.csv", "a,@label\n1,hr\n", EIO, "dropped the label column");
}

Test(upload, attributes_are_for_those_who_see_every_cell)
{
    set_up("'m*': {public: '*', columns: {a: {label: hr, mask: 'left(a, 1)'}}}",
           "filter=tag(line='k=v')");
    const char *guarded[][2] = {{"row.csv", "a,@label\n1,\n2,hr\n"},
                                {"cell.csv", "a,b,b@label\n1,2,hr\n"},
                                {"mask.csv", "a\n12\n"}};
    for (size_t i = 0; i < 3; i++) {
        cr_assert_eq(send_bytes(BEN, guarded[i][0], text_of(guarded[i][1])), 0, "%s", err.message);
        cr_expect_str_eq(attributes_of(ANN, guarded[i][0]), "k=v");
        cr_expect_str_eq(attributes_of(BEN, guarded[i][0]), "");
    }
    cr_expect_str_eq(attributes_of(ANN, "row.csv?limit=1"), "");
}

Test(upload, attributes_last_until_the_content_changes)
{
    set_up("", "filter=tag(line='k=v')");
    expect_stored("a.bin", "abc", "abc");
    fixture_stop();
    cr_expect_str_eq(attributes_of(EVE, "a.bin"), "k=v");
    struct stat before;
    int fd = open("in/a.bin", O_WRONLY | O_CLOEXEC);
    cr_assert(fd >= 0 && fstat(fd, &before) == 0 && write(fd, "x", 1) == 1);
    cr_assert_eq(futimens(fd, (struct timespec[]){before.st_atim, before.st_mtim}), 0);
    close(fd);
    cr_expect_str_eq(attributes_of(EVE, "a.bin"), "");
}

Test(upload, bad_attributes_are_refused)
{
    set_up("", "filter=tag(line='version=1')");
    expect_refused("a.csv", "a\n", EIO, "'version'");
    set_up("", "filter=tag(line='no sign')");
    expect_refused("a.csv", "a\n", EIO, "no sign");
}

Test(upload, queries_are_vetted_when_the_policy_loads)
{
    set_up("", NULL);
    struct engine *engine = fixture_engine();
    const char *queries[] = {"follow", "join=old.csv(id)", "auths=hr", "filter=none", "where=a<"};
    for (size_t i = 0; i < sizeof queries / sizeof *queries; i++) {
        fixture_put("cridfs.yaml",
                    policy_with("", fixture_text("'*': {allow: a, query: '%s'}", queries[i])));
        cr_expect_eq(engine_reload(engine, &err), EINVAL, "%s", queries[i]);
        cr_expect(strstr(err.message, "cridfs.yaml:8: upload '*'"), "%s", err.message);
    }
}

Test(upload, cannot_take_the_place_of_a_table_that_a_view_joins)
{
    fixture_put("in/old.csv", "id\n1\n");
    fixture_put("codes.csv", "id\n1\n");
    fixture_put("other.csv", "id\n1\n");
    fixture_policy("tables: {'*': {public: '*'}}\nuploads: {'in/*': {allow: ''}}\n"
                   "views: {v.csv: {from: 'in/old.csv?join=codes.csv(id)'}}\n");
    cr_assert_eq(send_bytes(ANN, "codes.csv", text_of("id\n2\n")), EACCES);
    cr_assert_eq(send_bytes(ANN, "other.csv", text_of("id\n2\n")), 0, "%s", err.message);
}

/* The upload is read under no rules, and the table beside it under all of them. */
Test(upload, shares_no_rules_with_a_table_of_the_same_headings)
{
    set_up("'in/*.csv': {public: [id], columns: {pay: {label: hr}}}", "where=id>1");
    fixture_put("in/old.csv", "id,pay,extra\n1,100,x\n");
    struct following *following = fixture_follow(EVE, "in/old.csv?follow");
    expect_more(following, "id,pay\n1,\n");
    cr_assert_eq(send_bytes(BEN, "new.csv", text_of("id,pay,extra\n1,1,y\n2,200,z\n")), 0, "%s",
                 err.message);
    cr_expect(text_equal(stored("new.csv"), text_of("id,pay,extra\n2,200,z\n")));
    expect_view(EVE, "in/new.csv", "id,pay\n2,\n");
}

Test(upload, other_formats_are_checked_or_refused)
{
    const char *tables = "'*.jsonl': {}, '*.parquet': {}, '*.json': {}, '*.xml': {}, '*.xlsx': {}";
    set_up(tables, NULL);
    expect_stored("a.jsonl", "{\"id\":1}\n", "{\"id\":1}\n");
    expect_stored("a.xml", "<r><e id='1'/></r>", "<r><e id='1'/></r>");
    const struct answer made = fixture_read(EVE, "in/old.csv.parquet");
    cr_assert_eq(send_bytes(BEN, "a.parquet", (struct text){made.bytes, made.size}), 0, "%s",
                 err.message);
    expect_view(EVE, "in/a.parquet?cols=id", "id\n1\n");
    expect_view(EVE, "in/a.xml.csv", "id\n1\n");
    expect_refused("b.jsonl", "{\"id\":1}\n{\"id\":\n", EIO, "JSON");
    expect_refused("b.json", "[{\"id\":1}", EIO, "JSON");
    expect_refused("b.xml", "<r><e id='1'/>", EIO, "XML");
    expect_refused("b.parquet", "id\n1\n", EIO, "Parquet");
    expect_refused("b.xlsx", "PK", EACCES, "workbook");
    cr_expect_neq(send_bytes(BEN, "old.csv.parquet", (struct text){made.bytes, made.size}), 0);
    cr_expect_neq(send_bytes(BEN, "a.xml.csv", text_of("id\n2\n")), 0);
    set_up(tables, "cols=id");
    expect_refused("c.jsonl", "{\"id\":1}\n", EIO, "upload it as CSV");
}
