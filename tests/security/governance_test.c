/* Computed labels, grants, lapses and tags. */
#include <unistd.h>

#include "base/moment.h"
#include "base/util.h"
#include "tests/support/fixture.h"

TestSuite(governance, .init = fixture_setup, .fini = fixture_teardown);

enum { ANN = 4001, BEN, AUDITOR, STRANGER };

#define USERS "users: {'*': ['user:{uid}'], 4001: [pii], 4003: [audit]}\n"
#define GRANTS "grants: [{from: team.csv, user: doctor, auth: 'patient:{patient}', until: ends}]\n"
#define RULE "rules: [{label: 'patient:{patient}|user:{doctor}|audit'}]"
#define TEAM "doctor,patient,ends\n"

static void put_hospital(const char *settings)
{
    fixture_put("v.csv", "id,patient,doctor\n1,p1,4001\n2, p2 ,4002\n3,p3,\n"
                         "4,x|audit,4002|user:4001\n5,\"a\"\"b\\\",\n6,,\n");
    fixture_put("plain.csv", "id\n1\n");
    fixture_put("team.csv", TEAM "4002,p1,\n4001,p2,2020-01-01\n4004.0,\"a\"\"b\\\",2099-01-01\n");
    fixture_policy(
        fixture_text(USERS GRANTS "tables: {'*.csv': {public: '*'}, v.csv: {%s}}", settings));
}

static void expect_ids(uid_t uid, const char *table, const char *ids)
{
    expect_view(uid, fixture_text("%s?cols=id&header=0", table), ids);
}

Test(governance, one_rule_serves_every_doctor_and_a_cell_is_never_syntax)
{
    put_hospital(RULE);
    expect_ids(ANN, "v.csv", "1\n");
    expect_ids(BEN, "v.csv", "1\n2\n");
    expect_ids(AUDITOR, "v.csv", "1\n2\n3\n4\n5\n6\n");
    expect_ids(STRANGER, "v.csv", "5\n");
    expect_view(BEN, "v.csv?cols=id&auths=patient:p1", "id\n1\n");
    expect_error(BEN, "v.csv?auths=patient:p3", EACCES, "do not hold");
    expect_error(AUDITOR, "team.csv", ENOENT, "no such table");
}

Test(governance, a_saved_view_keeps_computed_labels_unless_they_spell_hidden_cells)
{
    put_hospital(RULE);
    fixture_put("saved.csv", fixture_read(AUDITOR, "v.csv?cols=id&labels").bytes);
    for (uid_t uid = ANN; uid <= STRANGER; uid++)
        expect_ids(uid, "saved.csv", fixture_read(uid, "v.csv?cols=id&header=0").bytes);
    static const char *const guards[] = {"public: [id, doctor], " RULE,
                                         "public: '*', columns: {patient: {label: pii}}, " RULE,
                                         "rules: [{label: 'patient:{patient}|audit'},"
                                         " {where: id = 99, label: pii, columns: [patient]}]"};
    for (size_t i = 0; i < COUNT_OF(guards); i++) {
        put_hospital(guards[i]);
        expect_error(AUDITOR, "v.csv?cols=id&labels", EACCES, "spell out");
    }
}

Test(governance, a_computed_label_may_have_a_condition_and_lie_on_cells)
{
    put_hospital("rules: [{where: id < 3, label: 'user:{doctor}&(pii|\"x {id}\")',"
                 " columns: [patient]}]");
    expect_view(ANN, "v.csv?cols=patient,id&limit=3", "patient,id\np1,1\n,2\np3,3\n");
    expect_view(BEN, "v.csv?cols=patient,id&limit=3", "patient,id\n,1\n,2\np3,3\n");
}

Test(governance, a_change_of_grants_holds_from_the_next_open)
{
    put_hospital(RULE);
    expect_ids(ANN, "v.csv", "1\n");
    fixture_append("team.csv", "4001,p3,\n4001,p2,soon\n,p2,\n4001,p2,");
    expect_ids(ANN, "v.csv", "1\n3\n");
    fixture_append("team.csv", "\n");
    expect_ids(ANN, "v.csv", "1\n2\n3\n");
    fixture_put("team.csv", TEAM);
    expect_ids(ANN, "v.csv", "1\n");
}

Test(governance, grants_that_cannot_be_read_are_an_error_where_they_could_matter)
{
    static const char *const teams[] = {NULL, "", "doctor,patient\n4001,p3\n", TEAM "4001,p3\n",
                                        TEAM "4001,\"p3,\n"};
    put_hospital(RULE);
    fixture_put("saved.csv", "id,@label\n1,patient:p1\n");
    for (size_t i = 0; i < COUNT_OF(teams); i++) {
        teams[i] ? fixture_put("team.csv", teams[i]) : (void)unlink("team.csv");
        expect_error(ANN, "v.csv", EIO, "grants cannot be read");
        expect_error(AUDITOR, "v.csv", EIO, "grants cannot be read");
        expect_error(BEN, "saved.csv", EIO, "grants cannot be read");
        expect_ids(ANN, "plain.csv", "1\n");
    }
    fixture_put("team.csv", TEAM "4002,p1,\n");
    expect_ids(BEN, "saved.csv", "1\n");
}

Test(governance, a_last_line_that_may_be_cut_in_a_computed_cell_is_withheld)
{
    put_hospital(RULE);
    fixture_put("v.csv", "id,doctor,patient\n1,,p1\n2,,p1");
    expect_ids(BEN, "v.csv", "1\n");
}

Test(governance, a_change_ends_only_the_follows_that_it_affects)
{
    put_hospital(RULE);
    struct following *own = fixture_follow(BEN, "v.csv?cols=id&follow"),
                     *other = fixture_follow(ANN, "v.csv?cols=id&follow"),
                     *plain = fixture_follow(BEN, "plain.csv?follow");
    expect_more(own, "id\n1\n2\n");
    expect_more(other, "id\n1\n");
    expect_more(plain, "id\n1\n");
    fixture_put("team.csv", TEAM);
    cr_expect_eq(fixture_await(own, 1).code, EACCES);
    fixture_append("v.csv", "7,p1,4001\n");
    fixture_append("plain.csv", "2\n");
    expect_more(other, "7\n");
    expect_more(plain, "2\n");
}

Test(governance, an_authorisation_lapses_with_no_reload)
{
    char soon[MOMENT_TEXT_SIZE];
    moment_format((struct moment){.seconds = clock_date() + 3}, false, soon);
    put_hospital(RULE);
    fixture_put("team.csv", fixture_text(TEAM "4002,p3,%s\n", soon));
    fixture_policy(fixture_text("users: {4001: [{auth: audit, until: '%s'}]}\n" GRANTS
                                "tables: {v.csv: {" RULE "}}",
                                soon));
    struct following *following = fixture_follow(ANN, "v.csv?cols=id&limit=9&follow");
    expect_more(following, "id\n1\n2\n3\n4\n5\n6\n");
    expect_ids(BEN, "v.csv", "3\n");
    cr_expect_eq(fixture_await(following, 1).code, EACCES);
    expect_ids(ANN, "v.csv", "");
    expect_ids(BEN, "v.csv", "");
}

Test(governance, a_name_is_a_token_and_a_user_of_grants)
{
    fixture_put("v.csv", "id,who\n1,root\n2,p1\n3,4001\n");
    fixture_put("team.csv", TEAM "root,p1,\n");
    fixture_policy("users: {'*': ['patient:{name}']}\n" GRANTS
                   "tables: {v.csv: {rules: [{label: 'patient:{who}'}]}}");
    expect_ids(0, "v.csv", "1\n2\n");
    expect_ids(ANN, "v.csv", "");
}

#define TAGS "tags: {contact: {columns: ['*email*', phone], label: pii, mask: 'left(value, 1)'}}\n"

Test(governance, a_tag_labels_its_columns_in_any_table_and_lists_none)
{
    fixture_put("a.csv", "id,E-Mail,Work Email,phone,PHONE\n1,x,abc,123,456\n");
    fixture_put("b.csv", "id,email\n1,abc\n");
    fixture_put("c.jsonl", "{\"id\":1,\"to\":{\"phone\":\"123\"},\"emails\":{\"bob\":1}}\n");
    fixture_policy(USERS TAGS "tables: {a.csv: {}, b.csv: {public: [id]}, c.jsonl: {}}");
    expect_view(BEN, "a.csv", "id,E-Mail,Work Email,phone,PHONE_2\n1,x,a,1,4\n");
    expect_view(ANN, "a.csv?cols=3-", "Work Email,phone,PHONE_2\nabc,123,456\n");
    expect_view(ANN, "a.csv?cols=id,phone&labels",
                "@label,id,id@label,phone,phone@label\n,1,,123,pii\n");
    expect_view(ANN, "b.csv", "id\n1\n");
    expect_view(BEN, "c.jsonl?format=csv", "id,to.phone\n1,1\n");
    expect_view(BEN, "a.csv?where=phone=123&cols=id", "id\n");
}

Test(governance, a_tagged_key_within_an_array_is_never_served_without_its_tag)
{
    static const char *const cases[][2] = {
        {"'*mail*'", "[{\"a\":{\"b\":1},\"E\\u006dail\":\"x\"}]"},
        {"email", "[[1,{\"a\":[{\"email\":{\"home\":\"x\"}}]}]]"},
        {"to.b.c", "[{\"a\":{\"x\":1},\"b\":{\"c\":\"x\"}}]"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        static const char POLICY[] =
            USERS "tags: {t: {columns: [%s%s], label: pii}}\ntables: {t.jsonl: {public: [%s]}}";
        fixture_put("t.jsonl", "{\"id\":1,\"to\":[\"email\",{\"c\":\"\\\"email\\\":\"}]}\n");
        fixture_policy(fixture_text(POLICY, cases[i][0], "", "id, to"));
        expect_view(BEN, "t.jsonl?where=to~'email'&cols=id&format=csv", "id\n1\n");
        fixture_put("t.jsonl", fixture_text("{\"id\":1}\n{\"id\":2,\"to\":%s}\n", cases[i][1]));
        expect_error(BEN, "t.jsonl", EIO, "the tag 't'");
        fixture_policy(fixture_text(POLICY, cases[i][0], ", to", "id, to"));
        expect_view(BEN, "t.jsonl?format=csv", "id,to\n1,\n2,\n");
        fixture_policy(fixture_text(POLICY, cases[i][0], "", "id"));
        expect_view(BEN, "t.jsonl?format=csv", "id\n1\n2\n");
    }
}

Test(governance, no_guess_moves_a_cell_from_under_a_tag)
{
    fixture_put("short.csv", "name,email,city\nann,a@example.org,Rome\nb@example.org,Oslo\n");
    fixture_put("title.csv", "name,email\n\nann,a@example.org,1,2\nben,b@example.org,3,4\n");
    fixture_policy(USERS TAGS "tables: {'*.csv': {}}");
    expect_error(BEN, "short.csv", EIO, "fewer fields");
    expect_error(BEN, "title.csv", EIO, "read: {");
}

Test(governance, a_wrong_template_tag_or_until_is_a_fault_with_its_line)
{
    static const char *const cases[][2] = {
        {"tables: {t: {rules: [{label: 'a:{b'}]}}", "no partner"},
        {"tables: {t: {rules: [{label: 'a:{}'}]}}", "needs a name"},
        {"tables: {t: {rules: [{label: '{a}|b&c'}]}}", "brackets"},
        {"tables: {t: {label: 'a:{b}'}}", "bad label"},
        {"users: {'*': ['u:{nmae}']}", "{nmae}"},
        {"groups: {'*': [a]}", "only under 'users'"},
        {"users: {1: [{auth: a, until: soon}]}", "a date or time"},
        {"users: {1: [{auth: a, untill: 2030-01-01}]}", "did you mean"},
        {"grants: [{from: a.csv, user: u}]", "auth"},
        {"grants: [{from: a.csv, user: u, auth: 'p}'}]", "no partner"},
        {"tags: {t: {columns: [], label: a}}", "empty"},
        {"tags: {t: {columns: [a]}}", "label"},
        {"tags: {t: {columns: [a], label: b, mask: 'left(a, 1)'}}", "mask"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct engine *engine;
        struct error err = {0};
        fixture_policy(fixture_text("\n%s", cases[i][0]));
        cr_assert_eq(engine_open(&fixture.options, &engine, &err), EINVAL, "%s", cases[i][0]);
        cr_expect(strstr(err.message, ".yaml:2: ") && strstr(err.message, cases[i][1]), "%s",
                  err.message);
    }
}
