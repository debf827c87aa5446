/* `bad=null` is offered only where it would leave something. */
#include "tests/support/fixture.h"

TestSuite(advice, .init = fixture_setup, .fini = fixture_teardown);

enum { ANN = 4001 };

static bool offers_null(const char *view)
{
    return strstr(expect_error(ANN, view, EINVAL, "is not").message, "bad=null");
}

Test(advice, a_stray_cell_among_good_ones)
{
    fixture_put("d/t.csv", "name,v,day\nAl,oops,soon\nBo,4,2024-01-31\n");
    cr_expect(offers_null("d/t.csv?agg=sum(v)"));
    cr_expect(offers_null("d/t.csv?where=v>3"));
    cr_expect(offers_null("d?let=y=year(day)"));
    cr_expect_not(offers_null("d/t.csv?agg=sum(name)"));
    cr_expect_not(offers_null("d/t.csv?where=day>3"));
    cr_expect_not(offers_null("d/t.csv?where=v>2024-01-01"));
}

Test(advice, a_hidden_number_has_no_say)
{
    fixture_put("t.csv", "k,v,@label\na,5 kg,\nb,6,x\n");
    cr_expect_not(offers_null("t.csv?agg=sum(v)"));
}

Test(advice, a_doubt_names_its_setting_alone)
{
    fixture_put("t.csv", "k,day\na,24/01/02\nb,01/02/03\nc,01/13/03\n");
    cr_expect_not(offers_null("t.csv?sort=day"));
    fixture_policy("tables: {t.csv: {read: {dates: ymd}}}");
    expect_view(ANN, "t.csv?where=k=a and day=2024-01-02&cols=k", "k\na\n");
}
