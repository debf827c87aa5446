/* Money, percentages, short years, times of day, and what happens where kinds of value meet. */
#include "base/reading.h"
#include "base/util.h"
#include "tests/support/cell_fixture.h"
#include "tests/support/fixture.h"

TestSuite(values, .init = fixture_setup, .fini = fixture_teardown);

enum { ANN = 4001, MANY = 60000 };

/* The plain form and the unit of a number, the ISO form of a time, or a word for the rest. */
static const char *read_as(const char *text, uint32_t flags)
{
    struct reading reading;
    char room[NUMBER_TEXT_SIZE];
    reading_of(padded_cell(&fixture.arena, text, flags), &reading);
    if (reading.is_in_doubt || !reading_is_value(reading.kind))
        return reading.is_in_doubt ? "doubt" : reading_name(reading.kind);
    if (reading.kind != READING_NUMBER) {
        moment_format(reading.moment, reading.moment.seconds % DAY_SECONDS == 0, room);
        return fixture_text("%s", room);
    }
    number_format(&reading.number, room);
    return fixture_text("%s%s", room, unit_name(reading.number.unit));
}

struct spelled {
    const char *text, *reading;
};

static void expect_readings(uint32_t flags, const struct spelled *cases)
{
    for (; cases->text; cases++)
        cr_expect_str_eq(read_as(cases->text, flags), cases->reading, "'%s' is %s", cases->text,
                         read_as(cases->text, flags));
}

#define READINGS(flags, ...) expect_readings(flags, (const struct spelled[]){__VA_ARGS__, {0}})

Test(values, signs_and_units)
{
    READINGS(0, {"$1,250.75", "1250.75$"}, {"-£4", "-4£"}, {"$-.5", "-0.5$"}, {"($8.10)", "-8.10$"},
             {" $ (8.10) ", "-8.10$"}, {"(1,200)", "-1200"}, {"12-", "-12"}, {"US$ 3", "3US$"},
             {"CHF 1'200.50", "1200.50CHF"}, {"40 USD", "40USD"}, {"Rs.500", "500Rs"},
             {"300円", "300円"}, {"12.5 %", "12.5%"}, {"(3%)", "-3%"}, {"+3%", "3%"},
             {"-Infinity", "-inf"}, {"Inf", "inf"}, {"80.-", "80"});
    READINGS(CELL_DECIMAL_COMMA, {"2.400,10\u00a0€", "2400.10€"}, {"R$ 7,25", "7.25R$"},
             {"3,10- €", "-3.10€"}, {"19,- €", "19€"}, {"1 200 zł", "1200zł"});
    READINGS(CELL_DECIMAL_DOUBT, {"€1.200", "doubt"}, {"€1,5", "1.5€"});
}

Test(values, codes_and_words_stay_text)
{
    const char *const texts[] = {"USD100", "TOP 10", "A 5",  "5 kg",  "$5€",   "$$5",
                                 "-5-",    "(5",     "5)",   "-(5)",  "- 5",   "5+",
                                 "%20",    "$",      "info", "#5",    "#hash", "\\n",
                                 "$5-$9",  "Jan 24", "9:5",  "13 PM", "1.2.3"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        cr_expect_str_eq(read_as(texts[i], 0), "text", "%s", texts[i]);
    READINGS(0, {"#DIV/0!", "missing"}, {"#n/a", "missing"}, {"\\N", "missing"},
             {" $ -  ", "missing"});
}

Test(values, only_money_has_a_scale)
{
    READINGS(0, {"$1.2M", "1200000$"}, {"$950k", "950000$"}, {"-£3bn", "-3000000000£"},
             {"($2.5 Million)", "-2500000$"}, {"USD 1.2M", "1200000USD"}, {"R$5MM", "5000000R$"},
             {"1.5M USD", "1500000USD"}, {"40 k€", "40000€"}, {"$1.2345K", "1234.5$"},
             {"$2T", "2000000000000$"}, {"5 Kč", "5Kč"}, {"5 kr", "5kr"}, {"5K", "text"},
             {"3M", "text"}, {"1.2 million", "text"}, {"5 T€", "text"}, {"5 B$", "text"},
             {"5k%", "text"}, {"$5 Mon", "text"}, {"$5KK", "text"}, {"$500 CR", "text"});
    READINGS(CELL_DECIMAL_COMMA, {"1,5 Mio. €", "1500000€"});
    READINGS(CELL_DECIMAL_DOUBT, {"€1.200M", "doubt"});
}

Test(values, every_unit_is_found)
{
    for (unit_id unit = 1; *unit_name(unit); unit++)
        cr_expect_str_eq(read_as(fixture_text("2 %s", unit_name(unit)), 0),
                         fixture_text("2%s", unit_name(unit)));
    READINGS(0, {"$2", "2$"}, {"£2", "2£"}, {"€2", "2€"}, {"2%", "2%"});
}

Test(values, dates_and_times_of_day)
{
    READINGS(0, {"30/06/68", "2068-06-30"}, {"6/30/69 8:15", "1969-06-30T08:15:00"},
             {"03/04/25", "doubt"}, {"09-Mar-07", "2007-03-09"}, {"Mar 9, 07", "2007-03-09"},
             {"March 2031", "2031-03-01"}, {"Mar-31", "2031-03-01"}, {"2031-Mar", "2031-03-01"},
             {"7:45", "07:45:00"}, {"12:10 AM", "00:10:00"}, {"4pm", "16:00:00"},
             {"25:10:05", "25:10:05"});
    READINGS(CELL_YEAR_FIRST, {"03/04/25", "2003-04-25"});
    READINGS(CELL_YEAR_DOUBT | CELL_DAY_FIRST, {"03/04/25", "doubt"}, {"97/04/25", "1997-04-25"});
    READINGS((1930 - YEARS_BIAS) << CELL_YEARS_SHIFT, {"20.05.30", "1930-05-20"},
             {"20.05.29", "2029-05-20"});
}

/* A table of one column, `v`, beside the rows' numbers, `n`. The cells have `|` between them. */
static void put_column(const char *cells)
{
    const char *table = "n,v\n";
    char *rest = arena_string(&fixture.arena, cells);
    for (int n = 1; rest; n++)
        table = fixture_text("%s%d,\"%s\"\n", table, n, strsep(&rest, "|"));
    fixture_put("t.csv", table);
    fixture_stop();
}

/* The numbers of the rows that the keys give, as digits in a row. */
static void expect_rows(const char *keys, const char *digits)
{
    const char *bytes = "n\n";
    for (; *digits; digits++)
        bytes = fixture_text("%s%c\n", bytes, *digits);
    expect_view(ANN, fixture_text("t.csv?%s&cols=n", keys), bytes);
}

Test(values, money_adds_up_and_orders)
{
    put_column("$900|$1,100.50|#REF!|($0.50)|40");
    expect_view(ANN, "t.csv?agg=s=sum(v),m=median(v),a=min(v),z=max(v)",
                "s,m,a,z\n2040.00,470,($0.50),\"$1,100.50\"\n");
    expect_rows("sort=-v", "21543");
    expect_rows("where=v>'$50'", "12");
    expect_view(ANN, "t.csv?agg=s=sum(v)&format=jsonl", "{\"s\":2040.00}\n");
}

Test(values, money_with_a_scale_orders_by_its_amount)
{
    put_column("$1.2M|$950K|$80,000|$3B");
    expect_rows("sort=v", "3214");
    expect_rows("where=v>'$950K'", "14");
    expect_view(ANN, "t.csv?limit=2&agg=a=min(v),z=max(v),s=sum(v)",
                "a,z,s\n\"$80,000\",$3B,3002230000\n");
    put_column("€1,5M|€1.250K");
    expect_rows("sort=v", "21");
    put_column("5K|3M|10K");
    expect_rows("sort=v", "321");
}

Test(values, the_decimal_mark_shows_through_units)
{
    put_column("1.500 €|2,25 €");
    expect_view(ANN, "t.csv?agg=s=sum(v)", "s\n1502.25\n");
    put_column("R$ 1.500|R$ 2,25");
    expect_view(ANN, "t.csv?agg=s=sum(v)", "s\n1502.25\n");
}

Test(values, two_units_never_meet)
{
    put_column("£3|4|¥5");
    const char *const keys[] = {"agg=sum(v)",
                                "agg=avg(v)",
                                "agg=median(v)",
                                "agg=stddev(v)",
                                "agg=max(v)",
                                "sort=v",
                                "sort=v&limit=1",
                                "agg=sum(v*n)",
                                "where=v>'£1'",
                                "let=w=v-'£1'",
                                "let=w=round(v)&sort=w",
                                "group=n&agg=s=sum(v)&sort=s",
                                "agg=s=sum(v)&having=s>0"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        expect_error(ANN, fixture_text("t.csv?%s", keys[i]), EINVAL, "¥");
        expect_error(ANN, fixture_text("t.csv?%s&bad=null", keys[i]), EINVAL, "different units");
    }
    expect_rows("where=v>3", "23");
    expect_view(ANN, "t.csv?group=n&agg=s=sum(v)", "n,s\n1,3\n2,4\n3,5\n");
    expect_view(ANN, "t.csv?agg=s=sum(number(v))", "s\n12\n");
}

Test(values, a_hidden_unit_is_no_clash)
{
    fixture_put("t.csv", "n,v,@label\n1,$3,\n2,€9,x\n3,$1,\n");
    expect_view(ANN, "t.csv?agg=s=sum(v),m=max(v)", "s,m\n4,$3\n");
    expect_rows("where=v>'$0'&sort=v", "31");
}

/* Many blocks: `early` in every row but the last. */
static void put_long_column(const char *early, const char *last)
{
    struct buf table = {0};
    buf_add_string(&table, "n,v\n");
    for (int n = 1; n <= MANY; n++)
        buf_printf(&table, "%d,%s\n", n, n < MANY ? early : last);
    fixture_put("t.csv", buf_string(&table));
    buf_free(&table);
    fixture_stop();
}

Test(values, no_block_is_skipped_past_a_clash)
{
    put_long_column("EUR 1000.00", "$7000.00");
    expect_error(ANN, "t.csv?where=v>'$5000'", EINVAL, "EUR and $");
    expect_error(ANN, "t.csv?agg=sum(v)", EINVAL, "$ and EUR");
    cr_expect_gt(expect_view(ANN, "t.csv?where=v>5000&cols=n", "n\n60000\n").blocks_skipped, 0);
}

Test(values, infinity)
{
    put_column("5|inf|-inf|1e30");
    expect_rows("sort=v", "3142");
    expect_rows("where=v>1e300", "2");
    expect_view(ANN, "t.csv?where=n<3&agg=s=sum(v),a=avg(v),m=median(v),d=stddev(v)&format=jsonl",
                "{\"s\":\"inf\",\"a\":\"inf\",\"m\":\"inf\",\"d\":null}\n");
    expect_view(ANN, "t.csv?where=n<4&agg=s=sum(v),m=median(v)", "s,m\n,5\n");
    expect_view(ANN, "t.csv?where=n=3&let=a=v*-2&let=b=v-v&let=c=1%2Fv&cols=a,b,c",
                "a,b,c\ninf,,0\n");
}

Test(values, a_long_result_is_rounded_in_its_fraction)
{
    put_column("0.66666666666666666666|9999999999999999999.5");
    expect_view(
        ANN, "t.csv?let=p=v*v&cols=p",
        "p\n0.44444444444444444443555555555555555556\n99999999999999999990000000000000000000\n");
    expect_view(ANN, "t.csv?agg=s=sum(v*v)", "s\n99999999999999999990000000000000000000\n");
    expect_view(ANN, "t.csv?limit=1&let=p=-v*v-10&cols=p",
                "p\n-10.444444444444444444435555555555555556\n");
    expect_error(ANN, "t.csv?let=p=v*v*10", E2BIG, "38 digits");
}

Test(values, the_column_shows_where_a_short_year_is)
{
    put_column("28/01/19|02/03/18|01/01/99");
    expect_rows("sort=v", "321");
    expect_rows("where=v>'03%2F02%2F18'", "12");
    expect_rows("where=v='02%2F03%2F18'", "2");
    put_column("28/01/19|02/03/18|99/01/01");
    expect_rows("sort=v", "321");
    expect_rows("where=year(v)=2028", "1");
    put_column("01/02/03|02/01/03");
    expect_error(ANN, "t.csv?sort=v", EINVAL, "`dates`");
}

Test(values, versions_and_bank_codes_are_no_dates)
{
    put_column("1.2.10|1.2.3|1.1.11");
    expect_rows("sort=v", "312");
    put_column("20-11-45|40-47-84|10-11-12");
    expect_view(ANN, "t.csv?agg=m=min(v)", "m\n10-11-12\n");
}

Test(values, a_rule_guesses_no_century)
{
    put_column("15/06/55|15/06/15|1980-01-01");
    fixture_policy("tables: {t.csv: {rules: [{where: v < 2000-01-01, label: x}]}}");
    expect_rows("sort=n", "");
    fixture_policy("tables: {t.csv: {rules: [{where: year(v) < 2000, label: x}]}}");
    expect_rows("sort=n", "");
    fixture_policy(
        "tables: {t.csv: {read: {years_from: 1930}, rules: [{where: v < 2000-01-01, label: x}]}}");
    expect_rows("sort=n", "2");
}

Test(values, a_spelling_outlasts_a_group_and_a_sort)
{
    put_column("15/06/55|15/06/15");
    fixture_policy("tables: {t.csv: {read: {years_from: 1930}}}\nviews: {s.csv: {from: "
                   "'t.csv?group=v&agg=m=max(v)&sort=v'}}");
    expect_view(ANN, "s.csv?let=a=year(v)&let=b=year(m)&cols=a,b", "a,b\n1955,1955\n2015,2015\n");
}

Test(values, eight_digits_beside_a_date)
{
    put_column("20230901|2023-08-15|20230710");
    expect_rows("where=v>2023-08-01", "12");
    expect_rows("where=v<20230820", "23");
    expect_view(ANN, "t.csv?agg=a=min(v),z=max(v)", "a,z\n20230710,20230901\n");
    expect_error(ANN, "t.csv?sort=v", EINVAL, "let=when=bucket(\"v\",'1s')");
    expect_rows("let=when=bucket(\"v\",'1s')&sort=when", "321");
}

Test(values, times_of_day)
{
    put_column("2:15 PM|9:40|11:05:30|NA");
    expect_rows("sort=v", "2314");
    expect_rows("where=v between '10:00' and '3 pm'", "13");
    expect_rows("where=v='14:15'", "1");
    expect_view(ANN, "t.csv?limit=1&let=h=hour(v)&let=b=bucket(v,'1h')&cols=h,b",
                "h,b\n14,14:00:00\n");
    expect_error(ANN, "t.csv?where=year(v)=1970", EINVAL, "a time of day");
    expect_error(ANN, "t.csv?where=v<2020-01-01", EINVAL, "a time of day");
    put_column("2020-01-01 09:00");
    expect_error(ANN, "t.csv?where=v<'10:00'", EINVAL, "hour(x)");
}

Test(values, a_duration_of_two_parts_is_not_taken_for_hours)
{
    put_column("59:10|1:02:03|9:30");
    const char *const keys[] = {"sort=v",
                                "sort=v&limit=1&bad=null",
                                "agg=max(v)&bad=null",
                                "where=v<'1:00:00'",
                                "where=v>'30:00'",
                                "let=w='1:00:00'&where=v<w&bad=null"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        expect_error(ANN, fixture_text("t.csv?%s", keys[i]), EINVAL, "minutes and seconds");
    expect_rows("where=v='1:02:03'", "2");
    expect_rows("let=t=if(length(v)>5,v,concat('0:',right(concat('0',v),5)))&sort=t", "312");
    put_column("59:10.5|1:02:03.1|9:30.25");
    expect_rows("sort=v", "312");
    expect_rows("where=v<'0:10:00'", "3");
    put_column("1:23.4|1:24");
    expect_error(ANN, "t.csv?agg=min(v)", EINVAL, "minutes and seconds");
    put_column("25:10|9:05|23:50");
    expect_rows("sort=v", "231");
    put_column("24:00|10:30|9:05:30");
    expect_rows("sort=v", "321");
}

Test(values, text_among_numbers_is_refused)
{
    put_column("pending|8||30|absent");
    expect_error(ANN, "t.csv?agg=max(v)", EINVAL, "'pending' is not a number");
    expect_error(ANN, "t.csv?agg=min(v)", EINVAL, "'absent' is not a number");
    expect_error(ANN, "t.csv?where=v>n", EINVAL, "'pending' in column 'v'");
    expect_view(ANN, "t.csv?agg=a=min(text(v)),z=max(text(v))", "a,z\n30,pending\n");
    expect_rows("let=t=text(v)&sort=t", "42513");
    expect_rows("where=text(v)>n", "125");
    expect_rows("where=v>n&bad=null", "24");
    expect_rows("sort=-v&bad=null", "42135");
    expect_view(ANN, "t.csv?group=g=n>1&agg=m=max(v)&bad=null", "g,m\nfalse,\ntrue,30\n");
    put_column("2020-01-01|0");
    expect_error(ANN, "t.csv?agg=min(v)&bad=null", EINVAL, "'0' is not a date");
}

Test(values, plain_text_orders_as_text_under_bad_null)
{
    put_column("fig|NA|apple|pear");
    expect_rows("sort=-v&bad=null&limit=2", "41");
    expect_view(ANN, "t.csv?agg=m=max(v)&bad=null", "m\npear\n");
}

Test(values, a_late_number_makes_all_earlier_text_null)
{
    put_long_column("not yet known", "7");
    expect_view(ANN, "t.csv?sort=-v,-n&bad=null&limit=3&cols=n", "n\n60000\n59999\n59998\n");
    expect_error(ANN, "t.csv?agg=max(v)", EINVAL, "'not yet known'");
    expect_view(ANN, "t.csv?agg=m=max(v)&bad=null", "m\n7\n");
}

Test(values, text_that_gives_way_makes_no_min_group)
{
    fixture_put("t.csv", "g,v\na,91\na,x\na,y\nb,1\nb,2\nb,z\nc,p\nc,q\n");
    fixture_policy("tables: {t.csv: {label: x, subject: '@row'}}\n"
                   "views: {m.csv: {from: 't.csv?group=g&agg=m=max(v)&bad=null', auths: [x], "
                   "label: '', min_group: 2}}");
    expect_view(ANN, "m.csv", "g,m\nb,2\nc,q\n");
}

Test(values, a_released_view_quotes_no_cell)
{
    fixture_put("t.csv", "g,v\na,91\na,secret\n");
    fixture_policy("tables: {t.csv: {label: x}}\n"
                   "views: {m.csv: {from: 't.csv?agg=m=max(v)', auths: [x], label: ''}}");
    cr_expect_null(strstr(expect_error(ANN, "m.csv", EIO, "").message, "secret"));
    cr_expect_null(strstr(expect_error(ANN, "m.csv?where=m>1", EIO, "").message, "secret"));
}

Test(values, a_rule_applies_where_two_cells_have_no_order)
{
    fixture_put("t.csv", "n,a,b\n1,$80,$700\n2,$800,$70\n3,€1,$2\n4,1,none yet\n5,NA,NA\n");
    fixture_policy("tables: {t.csv: {rules: [{where: a > b, label: x}]}}");
    expect_rows("sort=n", "1");
}

Test(values, true_and_false_in_any_case)
{
    put_column("True|FALSE|true|TRUE|false|truer|");
    expect_rows("where=v=true", "134");
    expect_rows("where=v!=False", "1346");
    expect_rows("where=v in (false,truer)", "256");
    expect_rows("where=v=(n<3)", "15");
    expect_rows("where=v='true'", "3");
    put_long_column("FALSE", "TRUE");
    expect_view(ANN, "t.csv?where=v=true&cols=n", "n\n60000\n");
}

Test(values, a_whole_key_may_have_a_fraction_of_zeros)
{
    put_column("10.0|10|010|100|1.50|-3.00|x.0");
    fixture_put("u.csv", "v,w\n10,a\n100.00,b\n1.5,c\n-3,d\nx,e\n");
    expect_view(ANN, "t.csv?join=u.csv(v)&cols=n,w", "n,w\n1,a\n2,a\n3,\n4,b\n5,\n6,d\n7,\n");
    fixture_put("g.csv", "v;w\n10.000;0,5\n100,0;1,5\n");
    expect_view(ANN, "t.csv?join=g.csv(v)&where=w>0&cols=n", "n\n4\n");
}

Test(values, money_is_still_defused_for_a_spreadsheet)
{
    put_column("-R$5|-inf|-5");
    expect_view(ANN, "t.csv?cols=v&format=excel", "\xEF\xBB\xBFv\r\n'-R$5\r\n'-inf\r\n-5\r\n");
}

Test(values, a_hint_names_what_was_meant_or_nothing)
{
    put_column("1");
    expect_error(ANN, "t.csv?agg=average(v)", EINVAL, "did you mean 'avg'");
    expect_error(ANN, "t.csv?let=x=len(v)", EINVAL, "did you mean 'length'");
    expect_error(ANN, "t.csv?let=x=rond(v)", EINVAL, "did you mean 'round'");
    expect_error(ANN, "t.csv?where=v=max(v)", EINVAL, "agg=max(x)");
    const char *const others[] = {"let=x=tower(v)", "let=x=days(v)", "let=x=date(v)", "agg=mode(v)",
                                  "agg=var(v)"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        cr_expect_null(
            strstr(expect_error(ANN, fixture_text("t.csv?%s", others[i]), EINVAL, "no ").message,
                   "did you mean"),
            "%s", others[i]);
}
