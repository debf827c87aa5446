/* A policy publishes only what its author has looked at. */
#include "base/util.h"
#include "tests/support/fixture.h"

enum { HR = 4001, NOBODY };

#define USERS "users: {4001: [hr], 4002: []}\n"
#define VISITS "id,ward,ssn\n1,gen,111\n2,psych,444\n"

static void setup(void)
{
    fixture_setup();
    fixture_put("t.csv", VISITS);
}

TestSuite(publish, .init = setup, .fini = fixture_teardown);

static void set_tables(const char *tables)
{
    fixture_policy(fixture_text(USERS "tables: {%s}\n", tables));
}

/* The fault of a policy, or "". */
static const char *fault_of(const char *policy)
{
    struct error err;
    fixture_engine();
    fixture_put("cridfs.yaml", fixture_text(USERS "%s\n", policy));
    return engine_reload(fixture_engine(), &err) ? fixture_text("%s", err.message) : "";
}

Test(publish, only_listed_columns_exist)
{
    const char *const cases[][2] = {
        {"t.csv: {public: [ID, gone]}", "id\n1\n2\n"},
        {"t.csv: {public: ['w*'], columns: {ssn: {label: hr}}}", "ward,ssn\ngen,\npsych,\n"},
        {"t.csv: {public: [id]}, 't*': {public: [ward]}", "id,ward\n1,gen\n2,psych\n"},
        {"t.csv: {public: [id]}, '*': {public: '*'}", "id\n1\n2\n"},
        {"t.csv: {public: [id]}, '*': {public: ['*']}", "id\n1\n2\n"},
        {"t.csv: {public: '*'}", VISITS},
        {"t.csv: {public: [id], rules: [{where: ward = 'psych', label: hr}]}", "id\n1\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        set_tables(cases[i][0]);
        expect_view(NOBODY, "t.csv", cases[i][1]);
    }
    expect_view(HR, "t.csv?labels", "@label,id,id@label\n,1,\nhr,2,\n");
    cr_assert_null(strstr(expect_error(HR, "t.csv?cols=ssm", EINVAL, "no column").message, "ssn"));
    expect_error(HR, "t.csv?where=ssn=111", EINVAL, "no column");
}

Test(publish, a_repeated_or_shifted_cell_does_not_pass_for_a_listed_one)
{
    set_tables("t.csv: {public: [id, ward]}");
    fixture_put("t.csv", "id,ward,ward\n1,gen,111\n");
    expect_view(NOBODY, "t.csv", "id,ward\n1,gen\n");
    fixture_put("t.csv", "id,ward,ssn\n1,111\n");
    expect_error(NOBODY, "t.csv", EIO, "fewer fields");
    set_tables("t.csv: {public: [id, ward, ssn]}");
    expect_view(NOBODY, "t.csv", "id,ward,ssn\n1,111,\n");
}

Test(publish, a_table_with_no_column_left_is_not_served)
{
    set_tables("'d/*.csv': {public: [at, größe]}");
    fixture_put("d/a.csv", "Readings of Monday\n\nat,kwh\n1,5\n2,6\n");
    fixture_put("d/b.csv", VISITS);
    fixture_put("d/c.csv", "");
    fixture_put("d/d.csv", "gr\xF6\xDF"
                           "e\n7\n");
    cr_assert_str_eq(fixture_list(HR, "d"), "a.csv c.csv d.csv ");
    expect_error(HR, "d/b.csv?cols=1", ENOENT, "no such table");
    expect_view(HR, "d?limit=9", "at,größe\n1,\n2,\n,7\n");
    fixture_put("d/b.csv", "at\n3\n");
    expect_view(HR, "d/b.csv", "at\n3\n");
}

Test(publish, open_ended_policies_are_refused)
{
    set_tables("");
    const char *const refused[] = {"t.csv: {columns: {ssn: {label: hr}}}",
                                   "t.csv: {label: hr}, '*.csv': {}",
                                   "t.csv: {public: [id]}, days: {}",
                                   "t.csv: {label: hr}, 'q[12].csv': {label: ''}",
                                   "t.csv: {label: hr}, v1.2: {}",
                                   "'d/*.csv': {rules: [{where: a = 1, label: hr}]}",
                                   "t.csv: {label: hr}, x.csv/: {}",
                                   "t.csv: {label_columns: ['@label']}, '*': {raw: false}"};
    const char *const accepted[] = {"'*': {}", "t.csv: {label: hr}, u.csv: {}, 'u\\*.csv.gz': {}",
                                    "'*': {label: hr}, '*.png': {raw: true}, d: {public: '*'}"};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        cr_expect(strstr(fault_of(fixture_text("tables: {%s}", refused[i])), "cridfs upgrade"),
                  "%s", refused[i]);
    for (size_t i = 0; i < COUNT_OF(accepted); i++)
        cr_expect_str_empty(fault_of(fixture_text("tables: {%s}", accepted[i])), "%s", accepted[i]);
    cr_expect(strstr(fault_of("tables: {t.csv: {public: id}}"), "must be a list"));
    cr_expect(strstr(fault_of("tables: {t.csv: {label_columns: [id]}}"), "NAME@label"));
}

Test(publish, label_columns_cannot_vanish_or_be_misspelled)
{
    set_tables("t.csv: {label_columns: ['pay@label']}, u.csv: {}");
    expect_error(HR, "t.csv", EIO, "requires the label column 'pay@label'");
    fixture_put("t.csv", "id,pay,PAY@Label\n1,5,hr\n");
    expect_view(NOBODY, "t.csv", "id,pay\n1,\n");
    const char *const near[] = {"@labels", "pay @label", "@ label",
                                "@lable",  "@label.1",   "pay@label_2"};
    for (size_t i = 0; i < COUNT_OF(near); i++) {
        fixture_put("u.csv", fixture_text("pay,%s\n1,hr\n", near[i]));
        expect_error(HR, "u.csv", EIO, "label");
    }
    fixture_put("u.csv", "label,a@labelle.fr,@level,pay ,pay @label\n1,2,3,4,hr\n");
    expect_view(NOBODY, "u.csv", "label,a@labelle.fr,@level,pay \n1,2,3,\n");
}

Test(publish, raw_serves_no_table_backup_or_copy_of_the_policys_files)
{
    fixture_policy(
        USERS "key_file: k.key\naudit: trail.jsonl\ntables: {'*': {raw: true},"
              " t.csv: {label: hr}, 'old*': {public: '*'}, '*.xls': {raw: false, public: []}}");
    const char *const files[][2] = {
        {"u.csv", VISITS},
        {"t.csv.bak", VISITS},
        {"t.bak", VISITS},
        {"t.csvbak", VISITS},
        {"t.csv~", VISITS},
        {"#t.csv#", VISITS},
        {"app.log.1", "x\n"},
        {"t.CSV.gz.1", "x\n"},
        {"t.xls", "x\n"},
        {"k.key.2", "x\n"},
        {"trail.jsonl.1.gz", "x\n"},
        {"cridfs.yaml.txt", "x\n"},
        {"spare.bin", "cridfs-key-1 00 00\n"},
        {"cridfs (1).yaml", "# ours\n\ntables:\n  a.csv: {}\n"},
        {"old.csv", "\xEF\xBB\xBF\"Until\";subject;purpose;optional\r\n;1;a;\r\n"},
        {"old.log", "{\"time\":\"2025\",\"uid\":1,\"event\":\"open\",\"view\":\"t.csv\"}\n"},
        {"logo.svg", "<svg/>\n"},
        {"my.database", "x\n"},
        {"old2.log", "audit: type=1400 audit(1)\n"}};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        fixture_put(files[i][0], files[i][1]);
    cr_assert_str_eq(fixture_list(HR, ""), "logo.svg my.database old2.log t.csv ");
    struct buf warnings = {0};
    site_warnings(fixture_engine()->site, &warnings);
    cr_expect(strstr(buf_string(&warnings), "u.csv is not served: a pattern with only 'raw'"));
    cr_expect(strstr(buf_string(&warnings), "old.csv is not served: it looks like a copy"));
    buf_free(&warnings);
}

Test(publish, a_folder_is_listed_only_to_those_who_can_use_it)
{
    fixture_policy(USERS "tables: {case: {label: hr}, open.csv: {}}\n"
                         "views: {reports/v.csv: {from: a/case/b/t.csv}}\n"
                         "uploads: {'in/box/*.csv': {allow: hr}}\n");
    fixture_put("a/case/b/t.csv", VISITS);
    fixture_put("b/c/open.csv", VISITS);
    fixture_put("in/box/.keep", "");
    fixture_put("unused/t.csv", VISITS);
    cr_assert_str_eq(fixture_list(HR, ""), "a b in reports ");
    cr_assert_str_eq(fixture_list(NOBODY, ""), "b ");
    cr_assert_str_eq(fixture_list(NOBODY, "a"), "");
}

Test(publish, a_released_view_names_its_columns_and_counts_subjects)
{
    set_tables("");
    const char *const cases[][2] = {{"from: 't.csv?cols=id,2'", "position"},
                                    {"from: 't.csv?cols=!2-'", "position"},
                                    {"from: 't.csv@sort=-1.csv'", "position"},
                                    {"from: 't.csv?group=1'", "position"},
                                    {"from: 't.csv?join=u.csv(id=1)'", "position"},
                                    {"from: inner.csv", "position"},
                                    {"from: 't.csv?distinct=1'", "position"},
                                    {"from: 't.csv?window=rank()&by=1&order=id'", "position"},
                                    {"from: 't.csv?window=rank()&order=-1'", "position"},
                                    {"from: 't.csv?limit=1&then&cols=1'", "position"},
                                    {"from: 't.csv?inner=u.csv(id,2=id)'", "position"},
                                    {"from: 't.csv?then&anti=u.csv(id=1)'", "position"},
                                    {"from: 't.csv?union=inner.csv'", "position"},
                                    {"from: 't.csv?then&left=inner.csv(id)'", "position"},
                                    {"from: 't.csv?join=inner.csv(id)'", "position"},
                                    {"process: 'on \"t.csv?cols=1\" { emit a = 1 }'", "position"},
                                    {"from: 't.csv?group=id', min_group: 2", "no 'subject'"},
                                    {"from: 'u.csv?group=id', min_group: 2", ""},
                                    {"from: 't.csv?cols=\"2024\",id&group=n=1&limit=2'", ""}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *fault = fault_of(fixture_text(
            "tables: {t.csv: {}, u.csv: {subject: '@row'}}\n"
            "views: {inner.csv: {from: 't.csv?cols=1'}, v.csv: {%s, auths: [hr], label: ''}}",
            cases[i][0]));
        cr_expect(*cases[i][1] ? strstr(fault, cases[i][1]) != NULL : !*fault, "%s: %s",
                  cases[i][0], fault);
    }
}
