/* The policy file, readers, reloading and patterns. */
#include <grp.h>
#include <pwd.h>

#include "base/util.h"
#include "policy/glob.h"
#include "tests/support/site_fixture.h"

TestSuite(policy, .init = fixture_begin, .fini = fixture_end);

static const char *held_by(uid_t uid)
{
    become(uid);
    const char *list = "";
    for (size_t i = 0; i < reader->auths.count; i++)
        list = arena_printf(&arena, "%s%s%s", list, i ? "," : "", reader->auths.tokens[i].data);
    return list;
}

#define TABLE "tables:\n  t.csv:\n    "

Test(policy, faults_name_their_line_and_cause)
{
    static const char *const cases[][2] = {
        {"tabels: {}", ":1: unknown key 'tabels'; did you mean 'tables'?"},
        {TABLE "zzz: a", ":3: unknown key 'zzz'; the keys here are public, label_columns, label, "},
        {TABLE "label: a\n    label: b", ":4: repeated key 'label'"},
        {TABLE "label:\n\nusers: {}", ":3: missing value for 'label'"},
        {TABLE "label: ~", ":3: missing value"},
        {TABLE "label: null", ":3: missing value"},
        {TABLE "label: |\n", ":3: missing value"},
        {TABLE, ":2: missing value for 't.csv'"},
        {TABLE "label: [a]", ":3: 'label' must be a single value"},
        {TABLE "label: !secret", ":3: a YAML tag"},
        {TABLE "label: &x a", ":3: a YAML anchor"},
        {TABLE "label: *x", ":3: a YAML alias"},
        {TABLE "label: a&b|c", ":3: bad label 'a&b|c'"},
        {TABLE "label: \"a\\0b\"", ":3: a NUL"},
        {TABLE "label: \xff", ":3: bad YAML"},
        {TABLE "columns: {ssn: {hide_name: true}}", ":3: 'ssn' needs a 'label'"},
        {TABLE "columns: {ssn: {label: a, hide_name: 2}}", ":3: 'hide_name' must be true"},
        {TABLE "rules: [{where: x}]", ":3: each item of 'rules' needs a 'label'"},
        {TABLE "rules: [{where: 'a >', label: a}]", ":3: where: "},
        {TABLE "rules: [{where: a > 1, label: a, columns: []}]", ":3: 'columns' is empty"},
        {TABLE "read: {malformed: keep}", ":3: 'malformed' must be skip"},
        {TABLE "read: {delimiter: '||'}", ":3: 'delimiter' must be tab, space, none, or one"},
        {TABLE "read: {delimiter: '\"'}", ":3: 'delimiter' must be"},
        {TABLE "read: {delimiter: \"\\n\"}", ":3: 'delimiter' must be"},
        {TABLE "read: {delimiter: ''}", ":3: 'delimiter' must be"},
        {TABLE "read: {skip: -1}", ":3: 'skip' must be a number of lines, not '-1'"},
        {TABLE "read: {header: 1}", ":3: 'header' must be true"},
        {TABLE "read: {encoding: klingon}", ":3: unknown encoding 'klingon'"},
        {TABLE "read: {encoding: utf-8//IGNORE}", ":3: unknown encoding"},
        {TABLE "read: {encoding: ''}", ":3: unknown encoding"},
        {TABLE "read: {decimal: ';'}", ":3: 'decimal' must be"},
        {TABLE "read: {dates: us}", ":3: 'dates' must be dmy, mdy or ymd"},
        {TABLE "read: {missing: x}", ":3: 'missing' must be a list"},
        {"tables:\n  *.csv: {}", "put quotes around"},
        {"tables: {../x: {}}", ":1: a pattern is relative"},
        {"users: {ann: sales}", ":1: 'ann' must be a list"},
        {"users: {ann: ['']}", ":1: an authorisation cannot be empty"},
        {"users: {4294967296: [a]}", ":1: 4294967296 is too large"},
        {"users: {[a]: [a]}", ":1: a key must be text"},
        {"users: {}\n---\ntables: {}", ":2: a second YAML document"},
        {"- tables", ":1: the file must be a map"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cr_expect_eq(open_site(cases[i][0]), EINVAL, "%s", cases[i][0]);
        cr_expect(strstr(err.message, "/cridfs.yaml:") && strstr(err.message, cases[i][1]),
                  "%s gave %s", cases[i][0], err.message);
    }
    char deep[5000] = "users: ";
    memset(deep + 7, '[', sizeof deep - 8);
    cr_expect_eq(open_site(deep), EINVAL);
}

Test(policy, a_file_that_cannot_be_trusted_is_never_no_policy)
{
    cr_assert_eq(symlink("gone", "data/cridfs.yaml"), 0);
    cr_expect_eq(open_site(NULL), ENOENT);
    cr_assert_eq(mkfifo("data/gone", 0600), 0);
    cr_expect_eq(open_site(NULL), EINVAL);
    cr_assert_eq(unlink("data/cridfs.yaml"), 0);
    cr_assert_eq(open_site(""), 0);
    cr_assert_eq(chmod("data/cridfs.yaml", 0646), 0);
    cr_expect_eq(site_reload(site, &err), EINVAL);
    cr_assert_eq(unlink("data/cridfs.yaml"), 0);
    cr_expect_eq(site_reload(site, &err), ENOENT);
    cr_expect_eq(open_site(NULL), 0);
    options.config = "absent.yaml";
    cr_expect_eq(open_site(NULL), ENOENT);
}

Test(policy, users_and_groups_add_up)
{
    const char *policy = arena_printf(
        &arena, "users: {4001: [b, a], %s: [name]}\ngroups: {%s: [group], %u: [gid, name]}",
        getpwuid(0)->pw_name, getgrgid(getpwuid(0)->pw_gid)->gr_name, getpwuid(0)->pw_gid);
    cr_assert_eq(open_site(policy), 0, "%s", err.message);
    cr_expect_str_eq(held_by(4001), "a,b");
    cr_expect_str_eq(held_by(4001 + 1024), "");
    cr_expect_str_eq(held_by(0), "gid,group,name");
    uid_t uid;
    cr_expect(user_find("root", &uid, &err) == 0 && uid == 0);
    cr_expect(user_find("4001", &uid, &err) == 0 && uid == 4001);
    cr_expect_eq(user_find("no-such-user", &uid, &err), EINVAL);
}

Test(policy, auths_are_for_private_sites)
{
    options.auths = "b,a";
    cr_assert_eq(open_site("tables: {}"), 0);
    cr_expect_str_eq(held_by(getuid()), "a,b");
    put("data/cridfs.yaml", "groups: {}");
    cr_expect_eq(site_reload(site, &err), EINVAL);
    cr_expect_eq(open_site(NULL), EINVAL);
}

Test(policy, reload)
{
    cr_assert_eq(open_site("users: {4001: [old]}"), 0);
    struct reader *before = reader_hold(reader);
    put("data/cridfs.yaml", "users: {4001: [new]}");
    cr_expect_str_eq(held_by(4001), "old");
    cr_assert_eq(site_reload(site, &err), 0);
    cr_expect_str_eq(held_by(4001), "new");
    cr_expect(auths_has(&before->auths, text_of("old")));
    cr_expect_not(digest_equal(&before->policy_digest, &reader->policy_digest));
    reader_release(before);
    put("data/cridfs.yaml", "tables: {}");
    cr_expect_eq(site_reload(site, &err), EINVAL);
    cr_expect_str_eq(held_by(4001), "new");
}

Test(policy, warnings)
{
    put("data/a.csv", "");
    cr_assert_eq(open_site("users: {no-such-user: []}\ntables:\n  a.csv: {label: x}\n  b.csv: {}"),
                 0);
    struct buf lines = {0};
    site_warnings(site, &lines);
    cr_expect(strstr(buf_string(&lines), ":4: the pattern 'b.csv' matches nothing\n"));
    cr_expect(strstr(lines.data, ":1: there is no user 'no-such-user'\n"));
    cr_expect(!strstr(lines.data, "'a.csv'") && !strstr(lines.data, "directly"));
    cr_assert_eq(chmod(home, 0755), 0);
    site_warnings(site, &lines);
    cr_expect(strstr(buf_string(&lines), "directly"));
    buf_free(&lines);
}

Test(policy, globs)
{
    static const struct {
        const char *pattern, *path;
        bool matches;
    } cases[] = {
        {"*.csv", "x/y/A.CSV", true},
        {"ÉTÉ.csv", "été.csv", true},
        {"?.csv", "é.csv", true},
        {"hr", "x/hr/y/a.csv", true},
        {"hr", "hrs/a.csv", false},
        {"hr/", "x/hr/a.csv", true},
        {"/hr", "x/hr/a.csv", false},
        {"./hr", "hr/a.csv", true},
        {"x/y", "z/x/y/a.csv", false},
        {"x/*.csv", "x/y/a.csv", false},
        {"x/*", "x/y/a.csv", true},
        {"a*b", "a/b", false},
        {"x/**/a.csv", "x/a.csv", true},
        {"x/**/a.csv", "x/y/z/a.csv", true},
        {"q[1-3].csv", "Q2.csv", true},
        {"[!a-c].csv", "B.csv", false},
        {"r[1].csv", "r[1].csv", true},
        {"r[*", "r[1.csv", true},
        {"\\*.csv", "a.csv", false},
        {"*a*b.csv", "abab.csv", true},
        {"/", "a.csv", true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct glob glob;
        cr_assert_eq(glob_parse(&arena, cases[i].pattern, &glob, &err), 0);
        cr_expect_eq(glob_matches(&glob, cases[i].path), cases[i].matches, "%s on %s",
                     cases[i].pattern, cases[i].path);
    }
}
