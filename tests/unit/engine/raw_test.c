/* Raw objects and named views with filters: no name gets round a label or a filter. */
#include <unistd.h>

#include "tests/support/fixture.h"

TestSuite(raw, .init = fixture_setup, .fini = fixture_teardown);

enum { ANN = 4001, BEN = 4002 };

#define TABLE "id,ssn\n1,111\n"
#define USERS "users: {4001: [hr], 4002: []}\n"

Test(raw, a_table_is_never_served_as_bytes)
{
    fixture_put("t.csv", TABLE);
    fixture_put("p.csv.gz", TABLE);
    fixture_put("blob.bin", "bytes");
    cr_assert_eq(symlink("t.csv", "t.bin") | symlink("p.csv.gz", "p.bin") |
                     symlink("blob.bin", "blob.csv") | symlink("cridfs.yaml", "policy.bin"),
                 0);
    fixture_policy(
        USERS "tables: {'*': {raw: true}, t.csv: {public: '*', columns: {ssn: {label: hr}}}}\n");
    expect_view(BEN, "t.csv", "id,ssn\n1,\n");
    expect_view(BEN, "blob.bin", "bytes");
    const char *names[] = {"t.bin", "p.bin", "p.csv.gz", "blob.csv", "policy.bin", "cridfs.yaml"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        expect_error(BEN, names[i], ENOENT, "no such table");
    expect_error(BEN, "blob.bin?limit=1", EINVAL, "limit");
    expect_error(BEN, "t.csv?join=blob.bin(id)", EINVAL, "bytes");
}

Test(raw, a_link_has_the_labels_of_both_names)
{
    fixture_put("secret.bin", "bytes");
    cr_assert_eq(symlink("secret.bin", "open.bin"), 0);
    fixture_policy(USERS "tables: {'*.bin': {raw: true}, 'secret*': {label: hr}}\n");
    expect_view(ANN, "open.bin", "bytes");
    expect_error(BEN, "open.bin", ENOENT, "no such table");
}

Test(raw, no_reader_changes_what_a_views_filter_is_given)
{
    fixture_put("t.csv", TABLE);
    fixture_put("u.csv", "id\n1\n");
    fixture_policy(USERS "filters: {first: {run: [/usr/bin/cut, '-d,', -f1], allow: hr}}\n"
                         "tables: {t.csv: {label: hr}, u.csv: {}}\n"
                         "views:\n"
                         "  v.csv: {from: 't.csv?filter=first', auths: [hr], label: ''}\n"
                         "  around.tsv: {from: v.csv}\n");
    const char *names[] = {"v.csv", "v.csv@bad=null.tsv", "v.csv@bad=null.jsonl", "around.tsv"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        expect_view(BEN, names[i], "id\n1\n");
    expect_error(BEN, "v.csv?cols=2", EINVAL, "cols");
    expect_error(BEN, "v.csv?format=tsv", EINVAL, "format");
    expect_error(BEN, "v.csv?labels", EINVAL, "labels");
    expect_error(BEN, "u.csv?join=v.csv(id)", EINVAL, "bytes");
}
