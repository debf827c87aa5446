/* JSON and XML documents as sources. */
#include "base/util.h"
#include "tests/support/fixture.h"

TestSuite(documents, .init = fixture_setup, .fini = fixture_teardown);

enum { ANN = 4001 };

/* With a code, `wanted` is a part of the message. */
struct document_case {
    const char *rows, *content, *wanted;
    int code;
};

static void expect_document(const char *file, struct document_case one)
{
    const char *path = fixture_text("%s.csv", file);
    fixture_policy(fixture_text("tables: {%s: {%s}}", file,
                                one.rows ? fixture_text("read: {rows: %s}", one.rows) : ""));
    fixture_put(file, one.content);
    struct answer answer = one.code ? expect_error(ANN, path, one.code, one.wanted)
                                    : expect_view(ANN, path, one.wanted);
    cr_expect_null(strstr(answer.message, "SECRET"));
}

Test(documents, json)
{
    static const struct document_case cases[] = {
        {NULL, "\xEF\xBB\xBF[\n {\"a\": 1.50, \"b\": {\"c\": [1, 2]}},\n {\"d\": \"\\u00e9\"}\n]",
         "a,b.c,d\n1.50,\"[1,2]\",\n,,é\n", 0},
        {NULL, "[1, \"x\", [2]]", "value\n1\nx\n[2]\n", 0},
        {"/d/i", "{\"i\":[{\"z\":0}],\"d\":{\"n\":2,\"i\":[{\"a\":1},{\"a\":2}],\"j\":[3]}}",
         "a\n1\n2\n", 0},
        {"/p/i", "{\"p\":[{\"i\":[{\"a\":1}]},{\"x\":0},{\"i\":[{\"a\":2}]}]}", "a\n1\n2\n", 0},
        {"/d", "{\"d\":{\"a\":1,\"d\":{\"b\":2}}}", "a,d.b\n1,2\n", 0},
        {NULL, "{\"d\":[{\"a\":1}]}", "read: {rows:", EIO},
        {"/e", "{\"d\":[{\"a\":1}]}", "no rows at '/e'", EIO},
        {NULL, "[{\"a\":1},{\"a\":\"SECRET", "malformed JSON", EIO},
        {NULL, "[{\"a\":SECRET}]", "malformed JSON", EIO},
        {NULL, "[{\"a\":1}]\n[{\"a\":2}]\n", ".jsonl", EIO},
        {NULL, "[{\"a\":1}] \"SECRET", "malformed JSON", EIO},
        {NULL, "[{\"a\":1,\"a\":2}]", "same key twice", EIO}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_document("t.json", cases[i]);
}

Test(documents, xml)
{
    static const struct document_case cases[] = {
        {NULL, "<r><e id='1'><n> A &amp; B </n></e><e id='2'><p u='kg'>5</p><n/></e></r>",
         "id,n,p.u,p\n1,A & B,,\n2,,kg,5\n", 0},
        {NULL, "<r><e><t>a</t><n>1</n><t>b</t></e></r>", "t,n\n\"[\"\"a\"\",\"\"b\"\"]\",1\n", 0},
        {NULL, "<r><e>x</e><!-- c --><e><![CDATA[<y>]]></e></r>", "e\nx\n<y>\n", 0},
        {"/f/e",
         "<a:f xmlns:a='u'><t>no</t><a:e xmlns='v' k='1'/><o><e k='2'/></o><e k='3'/></a:f>",
         "k\n1\n3\n", 0},
        {NULL, "<?xml version='1.0' encoding='windows-1252'?><r><e k='\x80'/></r>", "k\n€\n", 0},
        {NULL, "<!DOCTYPE r [<!ENTITY c 'Co'>]><r><e>&c;</e></r>", "e\nCo\n", 0},
        {NULL, "<!DOCTYPE r [<!ENTITY c SYSTEM 'other.txt'>]><r><e>&c;</e></r>",
         "nothing is fetched", EIO},
        {NULL, "<!DOCTYPE r SYSTEM 'other.txt'><r><e>&c;</e></r>", "nothing is fetched", EIO},
        {"/x/e", "<r><e k='1'/></r>", "'/x/e'", EIO},
        {NULL, "<r><e>1</e><e>SECRET", "malformed XML", EIO},
        {NULL, "<r><e>1</SECRET></r>", "malformed XML", EIO}};
    fixture_put("other.txt", "<!ENTITY c 'SECRET'>");
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_document("t.xml", cases[i]);
}

Test(documents, entities_do_not_expand_without_end)
{
    const char *entities = "<!ENTITY e0 'a long enough run of text to start from'>";
    for (int i = 0; i < 40; i++)
        entities = fixture_text("%s<!ENTITY e%d '&e%d;&e%d;'>", entities, i + 1, i, i);
    const char *xml = fixture_text("<!DOCTYPE r [%s]><r><e>&e40;</e></r>", entities);
    expect_document("t.xml", (struct document_case){NULL, xml, "amplification", EIO});
}

Test(documents, nesting_has_a_limit)
{
    const char *json = "1", *xml = "1";
    for (int depth = 0; depth < 65; depth++) {
        json = fixture_text("[%s]", json);
        xml = fixture_text("<a>%s</a>", xml);
    }
    expect_document("t.json", (struct document_case){NULL, json, "64 deep", E2BIG});
    expect_document("t.xml", (struct document_case){NULL, xml, "64 deep", E2BIG});
}

Test(documents, may_be_long_and_packed)
{
    struct buf json = {0}, xml = {0};
    buf_add_string(&xml, "<r>");
    for (int id = 0; id < 30000; id++) {
        buf_printf(&json, "%c{\"id\":%d,\"s\":\"é€\"}", id ? ',' : '[', id);
        buf_printf(&xml, "<e id='%d'><s>é€</s></e>", id);
    }
    fixture_put_gzip("t.json.gz", fixture_text("%s,{\"z\":1}]", buf_string(&json)));
    fixture_put_gzip("t.xml.gz", fixture_text("%s<e z='1'/></r>", buf_string(&xml)));
    buf_free(&json);
    buf_free(&xml);
    fixture_policy("tables: {'*.json': {}, '*.xml': {}}");
    expect_view(ANN, "t.json.csv?group=s,z&agg=n=sum(id)&sort=z", "s,z,n\n,1,\né€,,449985000\n");
    expect_view(ANN, "t.xml.csv?group=s,z&agg=n=sum(id)&sort=z", "s,z,n\n,1,\né€,,449985000\n");
}
