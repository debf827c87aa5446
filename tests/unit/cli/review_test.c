/* `cridfs who`, `cridfs diff`, and the advice of `check` and `init`. */
#include "base/util.h"
#include "tests/support/shell_fixture.h"

static void set_up(void)
{
    shell_set_up();
    expect_output(
        "mkdir data; cd data; printf 'id,zone,ssn\\n1,EU,111\\n2,US,333\\n3,US,\\n' >t.csv;"
        "printf 'user,zone\\nnobody-here,EU\\n' >team.csv; echo x >logo.png;"
        "cat >cridfs.yaml <<E\n"
        "users: {4001: [zone:EU, zone:US, pii], 4002: [zone:US]}\n"
        "grants: [{from: team.csv, user: user, auth: 'zone:{zone}'}]\n"
        "tables:\n"
        "  t.csv:\n"
        "    public: [id, zone]\n"
        "    columns: {ssn: {label: pii, mask: 'left(ssn, 1)'}}\n"
        "    rules: [{label: 'zone:{zone}'}]\n"
        "E\n",
        "");
}

TestSuite(review, .init = set_up, .fini = shell_tear_down);

#define SQUEEZED " | tr -d ' \\n'"

Test(review, who_counts_for_each_named_user)
{
    expect_output("cridfs who data t.csv", "USER         ROWS  CELLS  MASKED\n"
                                           "4001            3      8       0\n"
                                           "4002            2      5       1\n"
                                           "nobody-here     1      3       1\n");
    expect_output("cridfs who data t.csv --column ZONE --json" SQUEEZED,
                  "[{\"user\":\"4001\",\"rows\":3,\"cells\":3},{\"user\":\"4002\",\"rows\":2,"
                  "\"cells\":2},{\"user\":\"nobody-here\",\"rows\":1,\"cells\":1}]");
    expect_failure("cridfs who data t.csv --column snn", 1, "did you mean 'ssn'");
    expect_failure("cridfs who data u.csv", 1, "no such table");
    expect_failure("rm data/team.csv; cridfs who data t.csv", 1, "team.csv");
}

/* The status, and the lines beneath the heading. */
static void expect_diff(const char *edit, int status, const char *lines)
{
    cr_expect_eq(
        shell("sed \"%s\" data/cridfs.yaml >new.yaml; cridfs diff data new.yaml | tr -s ' ' |"
              " tail -n +2",
              edit),
        status, "%s: %s", edit, errors.data);
    cr_expect_str_eq(out.data, lines, "%s: %s", edit, out.data);
}

Test(review, diff_finds_every_kind_of_gain)
{
    expect_diff("", 0, "");
    expect_diff("s/4002: .zone:US/&, pii/", 1, "4002 t.csv ssn 1 0\n");
    expect_diff("s/, pii]/]/", 0, "4001 t.csv ssn 0 2\n");
    expect_diff("s/ssn, 1/ssn, 2/", 1, "4002 t.csv ssn 1 1\nnobody-here t.csv ssn 1 1\n");
    expect_diff("s/4002: .zone:US/4002: [zone:EU/", 1,
                "4002 t.csv id 1 2\n4002 t.csv zone 1 2\n4002 t.csv ssn 1 1\n");
    expect_diff("\\$a\\  logo.png: {raw: true, label: pii}", 1, "4001 logo.png * 1 0\n");
    expect_diff("\\$aviews: {v.csv: {from: 't.csv?cols=id', auths: [zone:US], label: pii}}", 1,
                "4001 v.csv id 2 0\n");
    expect_diff(
        "s/^users: {/&'*': [zone:EU], /; s/4002: .zone:US/&, zone:EU/; s/4002.*]/4002: [zone:US]/",
        1,
        "4002 t.csv id 1 0\n4002 t.csv zone 1 0\n4002 t.csv ssn 1 0\n"
        "(anyone else) t.csv id 1 0\n(anyone else) t.csv zone 1 0\n"
        "(anyone else) t.csv ssn 1 0\n");
    expect_failure("echo 'tabels: {}' >new.yaml; cridfs diff data new.yaml", 1, "new.yaml:1: ");
}

Test(review, diff_tells_a_program_of_a_gain_that_only_unnamed_users_make)
{
    cr_expect_eq(shell("echo 'users: {4001: [a]}\ntables: {t.csv: {label: a, public: [id]}}' "
                       ">data/cridfs.yaml; sed 's/label: a, //' data/cridfs.yaml >new.yaml;"
                       "cridfs diff data new.yaml --json" SQUEEZED),
                 1);
    cr_expect_str_eq(out.data, "[{\"user\":\"*\",\"table\":\"t.csv\",\"column\":\"id\","
                               "\"gained\":3,\"lost\":0}]");
}

static void set_policy(const char *policy)
{
    cr_assert_eq(shell("cat >data/cridfs.yaml <<'E'\n%s\nE\n", policy), 0);
}

Test(review, users_whom_only_a_label_names_are_found)
{
    expect_output(
        "printf 'id,doctor,nurse\\n1,4007,4008\\n2,4008,4007\\n3,4009,4009\\n' >data/t.csv", "");
    set_policy("users: {'*': ['user:{uid}']}\n"
               "tables: {t.csv: {public: [id], rules: [{label: 'audit|user:{doctor}'}]}}");
    expect_output("cridfs who data t.csv | tr -s ' '",
                  "USER ROWS CELLS MASKED\n4007 1 1 0\n4008 1 1 0\n4009 1 1 0\n");
    expect_diff("s/{doctor}/{nurse}/", 1, "4007 t.csv id 1 1\n4008 t.csv id 1 1\n");
    expect_diff("s/audit|user:{doctor}/user:4009/", 1,
                "4009 t.csv id 2 0\n4007 t.csv id 0 1\n4008 t.csv id 0 1\n");
    expect_diff("s/audit|//", 0, "");
}

Test(review, diff_tries_a_member_of_all_groups)
{
    set_policy("groups: {7001: [a], 7002: [b]}\ntables: {t.csv: {label: s, public: [id]}}");
    expect_diff("s/label: s/label: 'a\\&b'/", 1, "(anyone in all groups) t.csv id 3 0\n");
}

Test(review, diff_sees_into_a_released_view)
{
    set_policy("users: {4001: [a]}\ntables: {t.csv: {label: s, public: '*'}}\n"
               "views: {f.csv: {from: 't.csv?cols=id&follow', auths: [s], label: s},\n"
               "  v.csv: {from: 't.csv?cols=id', auths: [s], label: a}}");
    expect_diff("3s/label: s/label: a/", 1, "4001 f.csv id 3 0\n");
    expect_diff("4s/cols=id/&\\&sort=-zone/", 1, "4001 v.csv id 3 3\n");
}

Test(review, diff_makes_no_key)
{
    expect_diff("\\$akey_file: new.key", 0, "");
    expect_output("ls data | xargs", "cridfs.yaml logo.png t.csv team.csv\n");
}

Test(review, auths_pose_under_any_policy_but_not_on_a_mount)
{
    expect_output("cridfs query data t.csv?cols=ssn --auths zone:EU,pii", "ssn\n111\n");
    expect_failure("mkdir mnt; cridfs mount data mnt --auths pii", 1, "private mount");
}

Test(review, check_names_rows_of_grants_that_give_nothing)
{
    cr_expect_eq(shell("printf 'ann,\\nann,EU' >>data/team.csv; cridfs check data"), 0);
    cr_expect(strstr(out.data, "team.csv:3: warning: a cell is empty") &&
                  strstr(out.data, "team.csv:4: warning: the row has no line end"),
              "%s", out.data);
    cr_expect_eq(shell("echo user >data/team.csv; cridfs check data"), 1);
    cr_expect(strstr(out.data, "team.csv:1: the header needs one column 'zone'"), "%s", out.data);
}

Test(review, personal_columns_are_pointed_out_and_no_cell_is_quoted)
{
    expect_output(
        "mkdir new; printf 'a,b,c,d,e,f,Date of Birth,kwh,day\\n"
        "x@example.org,123-45-6789,+44 20 7946 0958,4111 1111 1111 1111,"
        "GB82 WEST 1234 5698 7654 32,192.0.2.10,1,1234567890123456,2024-01-31\\n' >new/t.csv;"
        "cridfs init new | grep advice >init; cridfs check new | grep advice | cmp - init;"
        "cut -d\\' -f2 init | xargs; grep -c example init || true",
        "a b c d e f Date of Birth\n0\n");
}
