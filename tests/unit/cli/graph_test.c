/* `cridfs graph`. */
#include "tests/support/shell_fixture.h"

static void set_up(void)
{
    shell_set_up();
    expect_output(
        "mkdir data; cd data; printf 'id,name,x\\n1,Ada,2\\n' >t.csv;"
        "cat >cridfs.yaml <<'E'\n"
        "tables: {t.csv: {public: [id, x], columns: {name: {label: pii}}}, 'a*': {label: odd}}\n"
        "views:\n"
        "  p:\n"
        "    process: |\n"
        "      state sum = 0\n"
        "      on \"t.csv\" {\n"
        "        sum = sum + x; label sum \"money\"\n"
        "        emit names: name; emit ids: id\n"
        "        if name = 'Ada' { emit tested: id }\n"
        "      }\n"
        "      on end { emit total: sum }\n"
        "  next.csv: {from: p/total.csv}\n"
        "  open.csv: {from: p/names.csv, auths: [pii], label: staff}\n"
        "  past.csv: {from: open.csv}\n"
        "E\n",
        "");
}

TestSuite(graph, .init = set_up, .fini = shell_tear_down, .timeout = 120);

Test(graph, a_label_reaches_only_what_it_flows_into)
{
    expect_output("cridfs graph data | sed -n 's/.*shape=note.*label=\"\\(.*\\)\"];/\\1/p'",
                  "p/names.csv\\nlabel: pii\n"
                  "p/ids.csv\n"
                  "p/tested.csv\\nlabel: pii\n"
                  "p/total.csv\\nlabel: money\n"
                  "next.csv\\nlabel: money\n"
                  "open.csv\\nreads with: pii\\nlabel: staff\n"
                  "past.csv\\nlabel: staff\n");
}

Test(graph, graphviz_takes_odd_names)
{
    expect_output("for name in 'a\"b' 'a\\' 'a&lt;é' $'a\\nb' $'a\\xff'; do"
                  " echo x >\"data/$name.csv\"; done;"
                  "cridfs graph data | dot -Tplain 2>&1 | grep -c 'cylinder\\|Warning\\|Error'",
                  "6\n");
}

Test(graph, a_process_points_to_each_output)
{
    expect_output("cridfs graph data | grep -c '\"process p\" -> \"view p/'", "4\n");
}
