/* `cridfs init` and `cridfs upgrade`: the policies that they write, and what those serve. */
#include "tests/support/shell_fixture.h"

static void set_up(void)
{
    shell_set_up();
    expect_output("mkdir -p data/days; cd data; printf 'id,ward,ssn\\n1,gen,111\\n' >visits.csv;"
                  "printf 'at,kwh\\n1,5\\n' | tee days/1.csv >days/2.csv",
                  "");
}

TestSuite(upgrade, .init = set_up, .fini = shell_tear_down);

static void upgrade(const char *old)
{
    cr_assert_eq(shell("cat >data/cridfs.yaml <<'END'\n%s\nEND\ncridfs upgrade data", old), 0, "%s",
                 errors.data);
    cr_assert_eq(shell("cp data/cridfs.yaml once; cridfs upgrade data | grep 'no change';"
                       "cmp once data/cridfs.yaml"),
                 0, "%s", errors.data);
}

#define VISITS "visits.csv: {columns: {ssn: {label: hr}}}"

Test(upgrade, what_the_first_release_stored_gives_the_same_views)
{
    expect_output(
        "rm -r data; cp -a \"$PROJECT\"/tests/released/data .; chmod -R go= data;"
        "chmod 755 .; mkdir mnt; (cd data; setfattr --restore=\"$PROJECT\"/tests/released/"
        "attributes.txt)",
        "");
    expect_failure("cridfs mount data mnt", 1, "cridfs upgrade");
    expect_output(
        "cridfs upgrade data >/dev/null; cridfs check data | tail -1;"
        "cmp data/.cridfs.yaml.old-* \"$PROJECT\"/tests/released/data/cridfs.yaml;"
        "cridfs mount data mnt; trap 'cridfs umount mnt' EXIT;"
        "\"$PROJECT\"/tests/released/read mnt | diff - \"$PROJECT\"/tests/released/views.txt",
        "8 tables checked, no faults\n");
    expect_output("cridfs audit verify data/audit.jsonl | grep -c 'lines verified';"
                  "cridfs audit show data/audit.jsonl --table inbox/monday.csv | grep -c upload",
                  "1\n1\n");
}

Test(upgrade, keeps_comments_other_sections_and_the_mode)
{
    upgrade("# größe\nkey_file:   k.key   # as it is\ntables:\n  '*.csv': {}  # the rest\n"
            "  visits.csv:  # ward\n    columns:\n      # payroll\n"
            "      ssn: {label: hr, mask: \"pseudonym(concat(ssn, ')'))\"}  # '#'\n\n# end");
    expect_output(
        "cat data/cridfs.yaml; stat -c %a data/cridfs.yaml data/.cridfs*",
        "# größe\nkey_file:   k.key   # as it is\ntables:\n"
        "  /visits.csv:    # ward\n    public: [id, ward]\n    columns:\n      # payroll\n"
        "      ssn: {label: hr, mask: \"pseudonym(concat(ssn, ')'), 'visits.csv')\"}"
        "    # '#'\n"
        "  \"/days/*.csv\": {public: [at, kwh]}\n  # the rest\n\n# end\n600\n600\n");
}

Test(upgrade, rewrites_json)
{
    upgrade(
        "{\"tables\": {\"*.csv\": {}, \"visits.csv\": {\"label\": \"hr\"}}, \"audit\": \"log\"}");
    expect_output("cat data/cridfs.yaml",
                  "tables:\n  /visits.csv: {public: [id, ward, ssn], label: "
                  "hr}\n  \"/days/*.csv\": {public: [at, kwh]}\naudit: log\n");
}

Test(upgrade, nothing_that_comes_later_is_served_but_a_folders_next_file)
{
    upgrade("tables: {'*.csv': {}, '*-secret.csv': {label: hr}, " VISITS "}");
    expect_output("cd data; mkdir old; for copy in 'visits (1).csv' old/visits.csv days/visits.csv;"
                  "do cp visits.csv \"$copy\"; done; cp days/1.csv days/3-secret.csv;"
                  "printf 'at,kwh,name\\n3,7,x\\n' >days/3.csv; cridfs query . 'view?limit=9'",
                  "at,kwh,id,ward,ssn\n1,5,,,\n1,5,,,\n3,7,,,\n,,1,gen,\n");
}

Test(upgrade, a_folder_gets_no_pattern_unless_all_its_files_are_alike)
{
    const char *const tables[] = {"'*.csv': {}, days/2.csv: {label: a}", "days/1.csv: {}"};
    for (size_t i = 0; i < 2; i++) {
        char policy[200];
        snprintf(policy, sizeof policy, "tables: {%s, " VISITS "}", tables[i]);
        upgrade(policy);
        expect_output("cp data/days/1.csv data/days/3.csv; cridfs query data 'days?agg=count()';"
                      "rm data/days/3.csv",
                      "count()\n1\n");
    }
}

Test(upgrade, a_folders_pattern_is_no_wider_than_the_old_ones)
{
    const char *const cases[][2] = {
        {"/days/1.csv: {}, /days/2.csv: {}", "3.csv"},
        {"'days/[12].csv': {}", "3.csv"},
        {"'*.csv': {}, pay.csv: {label: hr}", "pay.csv"},
    };
    expect_output("cp data/days/1.csv data/pay.csv", "");
    for (size_t i = 0; i < 3; i++) {
        char text[200];
        snprintf(text, sizeof text, "tables: {%s, " VISITS "}", cases[i][0]);
        upgrade(text);
        snprintf(text, sizeof text,
                 "cd data; cp pay.csv days/%s; cridfs query . 'days?agg=count()'; rm days/%s",
                 cases[i][1], cases[i][1]);
        expect_output(text, "count()\n2\n");
    }
}

Test(upgrade, leaves_what_was_said_outright)
{
    upgrade("tables: {'days/*': {public: '*'}, " VISITS "}");
    expect_output("echo x >data/days/new.csv; cridfs query data days/new.csv", "x\n");
}

Test(upgrade, a_later_run_does_not_publish_a_copy)
{
    upgrade("tables: {'*': {raw: true}, visits.csv: {label: hr}, days: {label: hr}}");
    expect_failure(
        "cd data; cp visits.csv copy.csv; cridfs upgrade . >/dev/null; cridfs query . copy.csv", 1,
        "no such table");
}

Test(upgrade, settings_that_cannot_share_an_entry_get_two)
{
    upgrade("tables: {'v*': {label: a|b, columns: {ssn: {label: c, mask: 'left(ssn, 1)'}}},"
            " visits.csv: {label: d, columns: {ssn: {label: hr}}}, '*s.csv': {label: e|f}}");
    expect_output("for more in hr c hr,c; do cridfs query data 'visits.csv?header=0' --auths "
                  "b,d,e,$more; done",
                  "1,gen,1\n1,gen,\n1,gen,111\n");
    expect_failure("cridfs query data visits.csv --auths b,d", 1, "no such table");
}

Test(upgrade, raw_objects_keep_what_withheld_them)
{
    expect_output("mkdir data/hr data/pay; echo x | tee data/a.png data/hr/b.png >data/pay/c.png",
                  "");
    upgrade("tables: {'*': {raw: true}, hr: {label: hr}, pay: {columns: {x: {label: hr}}}}");
    expect_output("cridfs query data a.png; cridfs query data hr/b.png --auths hr", "x\nx\n");
    expect_failure("cridfs query data hr/b.png", 1, "no such table");
    expect_failure("cridfs query data pay/c.png --auths hr", 1, "no such table");
    expect_failure("cp data/visits.csv data/hr; cridfs query data hr/visits.csv --auths hr", 1,
                   "no such table");
}

Test(upgrade, serves_again_what_a_raw_pattern_served)
{
    upgrade("tables: {'*': {raw: true}, visits.csv: {label: hr}}");
    expect_output("cridfs query data days/1.csv", "at,kwh\n1,5\n");
}

Test(upgrade, names_the_columns_of_released_views)
{
    expect_output("printf 'n,\"a, b\"\\n1,x\\n' >data/u.csv", "");
    upgrade("tables: {'*.csv': {}}\nviews:\n  own.csv: {from: 'visits.csv?cols=1'}\n"
            "  inner.csv: {from: 'visits.csv@cols=!3.csv'}\n"
            "  v.csv: {from: 'inner.csv?join=u.csv(1)&sort=-3&cols=2-', auths: [], label: ''}\n"
            "  p.csv:\n    auths: []\n    label: ''\n    process: |\n"
            "      on 'u.csv?cols=1' {\n        emit n = n\n      }");
    expect_output(
        "cridfs query data v.csv; cridfs query data p.csv; grep -c 'cols=1' data/cridfs.yaml",
        "ward,\"a, b\"\ngen,x\nn\n1\n1\n");
}

Test(upgrade, leaves_a_policy_that_it_cannot_mend)
{
    expect_failure(
        "echo \"{tables: {'*.csv': {}, 1.csv: {subject: at}}, views: {v.csv: {min_group: 2,"
        " from: 'visits.csv?join=days%2F1.csv(id=at)&group=ward'}}}\" | tee old "
        ">data/cridfs.yaml; cridfs upgrade data",
        1, "left as it was");
    expect_output("cmp old data/cridfs.yaml; ls -A data", "cridfs.yaml\ndays\nvisits.csv\n");
}

Test(upgrade, init_lists_everything_and_publishes_nothing)
{
    expect_output(
        "printf '@label,gr\\xf6\\xdfe,a*,a*,\\n,1,2,3,4\\n' | gzip >data/odd.csv.gz;"
        "cridfs init data >/dev/null; grep -v '^#' data/cridfs.yaml; cridfs check data | "
        "tail -1",
        "\n\ntables:\n  /odd.csv:\n    public: [\"größe\", \"a\\\\*\", \"a\\\\*_2\", column4]\n"
        "    label_columns: [\"@label\"]\n    label: unreviewed\n"
        "  /visits.csv: {public: [id, ward, ssn], label: unreviewed}\n"
        "  \"/days/*.csv\": {public: [at, kwh], label: unreviewed}\n"
        "4 tables checked, no faults\n");
    expect_failure("cridfs query data visits.csv", 1, "no such table");
}
