/* What must not be got around by way of the keys that reshape rows. */
#include "base/util.h"
#include "tests/support/fixture.h"

TestSuite(reshaping, .init = fixture_setup, .fini = fixture_teardown);

static void release(const char *from)
{
    fixture_policy(
        fixture_text("users: {4001: []}\ntables: {'*.csv': {label: s, subject: '@row'}}\n"
                     "views: {v.csv: {from: \"%s\", auths: [s], label: '', min_group: 3}}",
                     from));
}

Test(reshaping, min_group_counts_people_or_refuses)
{
    fixture_put("o.csv", "id,m,x\n1,1,777\n1,2,NA\n1,3,NA\n1,NA,NA\n");
    fixture_put("p.csv", "id,pay\n1,777\n");
    static const char *const UNCOUNTED[] = {"p.csv?window=r=row_number()",
                                            "p.csv?union=p.csv&limit=1", "p.csv?group=id,pay"};
    for (size_t i = 0; i < COUNT_OF(UNCOUNTED); i++) {
        release(fixture_text("o.csv?join='%s'(id)&agg=s=avg(pay)", UNCOUNTED[i]));
        expect_error(4001, "v.csv", EIO, "cannot be served");
    }
    release("o.csv?agg=s=first(x)");
    expect_view(4001, "v.csv", "s\n");
    release("o.csv?join=p.csv(id)&agg=s=count(m),r=corr(m,m)");
    expect_view(4001, "v.csv", "s,r\n3,1\n");
}

Test(reshaping, what_a_union_lacks_has_its_labels)
{
    fixture_put("a.csv", "k\n1\n");
    fixture_put("s.csv", "k\n2\n");
    fixture_policy("users: {4001: [s]}\ntables: {a.csv: {public: [k]}, s.csv: {label: s}}");
    expect_view(4001, "a.csv?union=s.csv&labels&header=0", ",1,\ns,2,\n");
    expect_view(4001, "a.csv?anti='s.csv?union=s.csv'(k)&labels&header=0", "s,1,\n");
    expect_view(4001, "a.csv?union=s.csv&where=k>5&agg=count()&labels&header=0", "s,0,\n");
}
