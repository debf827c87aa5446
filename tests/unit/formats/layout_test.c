/* Separators, titles and plain lines, as a reader meets them. */
#include "base/buf.h"
#include "base/limits.h"
#include "base/util.h"
#include "tests/support/fixture.h"

TestSuite(layout, .init = fixture_setup, .fini = fixture_teardown);

enum { READER = 4001 };

struct sample {
    const char *content;
    const char *due; /* the view, or a part of the message; NULL if it is the content */
};

static void use_settings(const char *settings)
{
    fixture_policy(fixture_text("users: {}\ntables: {'*': {%s}}\n", settings));
}

static const char *put_sample(const char *ending, const char *content)
{
    static unsigned count;
    const char *name = fixture_text("t%u.%s", ++count, ending);
    fixture_put(name, content);
    return name;
}

static void reads_as(const char *ending, const char *content, const char *due)
{
    struct answer answer = fixture_read(READER, put_sample(ending, content));
    cr_expect(!answer.code && !strcmp(answer.bytes, due ? due : content), "<%s> gave <%s> %s",
              content, answer.bytes, answer.message);
}

static void is_refused(const char *ending, const char *content, const char *mention)
{
    struct answer answer = fixture_read(READER, put_sample(ending, content));
    cr_expect(answer.code == EIO && strstr(answer.message, mention), "<%s> gave <%s> %s", content,
              answer.bytes, answer.message);
}

Test(layout, separators_are_found)
{
    static const struct sample SAMPLES[] = {
        {"a;b\n1,5;2,5\n", "a,b\n\"1,5\",\"2,5\"\n"},
        {"Cost, net;Mass, dry\n1,5;2,5\n", "\"Cost, net\",\"Mass, dry\"\n\"1,5\",\"2,5\"\n"},
        {"\"a,b\";c\n1;2\n", "\"a,b\",c\n1,2\n"},
        {"\xEF\xBB\xBF\xEF\xBB\xBF\"a\"|b\r1|2\r", "a,b\n1,2\n"},
        {"\"sep=|\",,\r\na,b|c\n1,2|3\n", "\"a,b\",c\n\"1,2\",3\n"},
        {"a, b\n1, \"x, y\"\n2,  z\n, \n", "a,b\n1,\"x, y\"\n2, z\n"},
        {"a, b, \n1, 2, \n3, , \n", "a,b\n1,2\n3,\n"},
        {"a,b,,\n1,2,,\n3,,,\n", "a,b\n1,2\n3,\n"},
        {"a,b,\n1,2\n3,4\n", "a,b\n1,2\n3,4\n"},
        {"a,b\n1,2,\n3,4,\n", "a,b\n1,2\n3,4\n"},
        {"a,b,\n1,2,\n3,4,5\n", "a,b,column3\n1,2,\n3,4,5\n"},
        {"a, b, c\n1,\"x, y\", 2\n", "a,b,c\n1,\"x, y\",2\n"},
        {"a,b\n1, 2\n", NULL},
        {"Tag list\na;b\nc;d\n", NULL},
        {"Full name\nAda\nBo\nx|y\np|q\n", NULL},
        {"id,tags\n1,a|b|c\n2,d|e|f\n", NULL},
        {"tags\na;b\nc;d\n", NULL},
        {"Full name\nAda; Berg\nBo; Chen\n", NULL},
    };
    use_settings("");
    for (size_t i = 0; i < COUNT_OF(SAMPLES); i++)
        reads_as("csv", SAMPLES[i].content, SAMPLES[i].due);
    reads_as("tsv", "a,b\n1,2\n", "a\tb\n1\t2\n");
    reads_as("tsv", "name\nBerg,Ada\nChen,Bo\n", NULL);
    is_refused("csv", "a,b;c\nx,y;z\n", "delimiter");
}

Test(layout, titles_are_skipped)
{
    static const char *const TITLES[] = {
        "Stock\n",
        "Stock list,,\n,,\n",
        "Stock, by shelf, and by day, too\n",
        "\"Stock list\n",
        "# made by hand, twice, or more\n#\n",
        "Account,1234\nOwner,Shop\n\n",
        "Statement\nAccount:,Main\nFrom:,2024-01-01\n",
        "Account,1234,\nOwner,Shop,\n,,\n",
    };
    static const char TABLE[] = "item,shelf,count\nnail,top,5\nbolt,low,7\n";
    use_settings("");
    for (size_t i = 0; i < COUNT_OF(TITLES); i++)
        reads_as("csv", fixture_text("%s%s", TITLES[i], TABLE), TABLE);
    reads_as("csv", "Stock, 2024\na;b\n1,5;2\n", "a,b\n\"1,5\",2\n");
    reads_as("csv", "Model,X\nPoints,2\n\ntime,volts\n0.1,2\n0.2,3\n",
             "time,volts\n0.1,2\n0.2,3\n");
    reads_as("csv", "Births\nland,2023,2024\nx,1,2\n", "land,2023,2024\nx,1,2\n");
}

Test(layout, a_header_is_no_title)
{
    static const struct sample SAMPLES[] = {
        {",a,b\nx,y,z\nw,1,2\n", "column1,a,b\nx,y,z\nw,1,2\n"},
        {",a\nx,y\nz,1\n", "column1,a\nx,y\nz,1\n"},
        {"a,b,\nx,y,z\np,q,r\n", "a,b,column3\nx,y,z\np,q,r\n"},
        {"a,b,c\n1\nx,y,z\n2,3,4\n", "a,b,c\n1,,\nx,y,z\n2,3,4\n"},
        {"name,,\nAda,x,y\nBo,p,q\n", "name,column2,column3\nAda,x,y\nBo,p,q\n"},
        {"#id,name\nx,y\nz,w\n", NULL},
        {"# x,y\n1,2\n3,4\n", NULL},
        {"# of items\n1\n2\n", NULL},
        {"name\n\nAda\n", "name\nAda\n"},
        {"a,b", "a,b\n"},
    };
    use_settings("");
    for (size_t i = 0; i < COUNT_OF(SAMPLES); i++)
        reads_as("csv", SAMPLES[i].content, SAMPLES[i].due);
    is_refused("csv", "name,city\nAda,Oslo,x\nBo,Rome,y\n", "skip");
    is_refused("csv", "name,note\nAda,hi\n\nBo,x,y,z\n", "extra");
    is_refused("csv", "name\nAda\nBo\nCy,x\nDi,y\nEd,z\n", "more fields");
    is_refused("csv", "a,b\n1,2\n\nc,d,e\n1,2,3\n", "");
    is_refused("csv", "\"name,city\nAda,Oslo\nBo,Rome\n", "quote");
}

Test(layout, settings_overrule_detection)
{
    use_settings("read: {skip: 2}");
    reads_as("csv", "\"x,y\r\n\r\na,b\n1,2\n", "a,b\n1,2\n");
    is_refused("csv", "id,@label\n1,s\n2,s\n", "label heading");
    use_settings("read: {header: false}");
    reads_as("log", "1;x\n2;y\n", "column1,column2\n1,x\n2,y\n");
    is_refused("csv", "id,@label\n1,s\n", "label heading");
    use_settings("read: {delimiter: ';'}");
    reads_as("csv", "a,b;c\nx,y;z\n", "\"a,b\",c\n\"x,y\",z\n");
    use_settings("public: '*', columns: {pin: {label: s}}");
    reads_as("csv", "Staff\nname;pin\nAda;x\n", "name,pin\nAda,\n");
}

Test(layout, text_that_is_no_table_is_plain_lines)
{
    use_settings("");
    reads_as("log", "a,b\r\n\r\n\"open\rlast", "a,b\n\n\"open\nlast\n");
    reads_as("txt", "Dear all, hello.\nWe met, at last.\n\nBye\n", NULL);
    reads_as("txt", "2024-01-01 10:00:00,123 up\n2024-01-01 10:00:01,456 down\n", NULL);
    reads_as("txt", "a;b\n1;2\n", "a,b\n1,2\n");
}

Test(layout, labels_fail_closed)
{
    use_settings("");
    is_refused("csv", "\"pay@label\"\n\nid,pay\n1,10\n", "label heading");
    is_refused("csv", "@label;name,n\ns;x,1\ns,2\n", "label heading");
    is_refused("csv", "x,y\nid,@label\n1,s\n", "label heading");
    is_refused("log", "id|@LABEL \n1|s\n", "label heading");
    is_refused("csv", "id,name,@label,\n1,x,,\n2,s,\n", "");
    reads_as("csv", "id,@label,\n1,,\n2,s,\n", "id\n1\n");
    reads_as("csv", "id, @label\n1, \n2, s\n", "id\n1\n");
}

Test(layout, a_header_may_be_long_but_has_a_limit)
{
    struct buf table = {0};
    for (int column = 0; column < MAX_COLUMNS; column++)
        buf_printf(&table, "%sheading%d", column ? ";" : "", column);
    use_settings("");
    expect_view(READER, fixture_text("%s?cols=heading16383", put_sample("csv", buf_string(&table))),
                "heading16383\n");
    buf_add_string(&table, ";more\n");
    expect_error(READER, put_sample("csv", buf_string(&table)), E2BIG, "columns");
    buf_free(&table);
}
