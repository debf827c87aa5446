/* `group` and `agg`, against worked examples and against a naive model. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine/engine.h"
#include "tests/support/fixture.h"

TestSuite(group, .init = fixture_setup, .fini = fixture_teardown);

enum { ANN = 4001, BOB = 4002 };

static const char SALES[] = "region,qty,price\n"
                            "eu,2,0.10\n"
                            "us,1,3\n"
                            ",4,NA\n"
                            "eu,3,0.40\n"
                            "EU,,1.5\n"
                            ",1,2\n";

Test(group, keeps_the_order_of_first_appearance)
{
    fixture_put("t.csv", SALES);
    expect_view(ANN, "t.csv?group=region&agg=count(),n=COUNT(qty),sum(price),due=sum(qty*price)",
                "region,count(),n,sum(price),due\n"
                "eu,2,2,0.50,1.40\nus,1,1,3,3\n,2,2,2,2\nEU,1,0,1.5,\n");
    expect_view(ANN, "t.csv?group=1", "region\neu\nus\n\"\"\nEU\n");
    expect_view(ANN, "t.csv?where=qty<4&group=upper(region),odd=mod(qty,2)&agg=odd=count(*)",
                "upper(region),odd,odd_2\nEU,0,1\nUS,1,1\nEU,1,1\n,1,1\n");
}

Test(group, gives_one_row_without_keys)
{
    fixture_put("t.csv", SALES);
    const char *all = "agg=a=count(),b=count_distinct(price),c=sum(price),d=avg(price),"
                      "e=min(price),f=max(price),g=median(price),h=stddev(price)";
    expect_view(ANN, fixture_text("t.csv?%s", all),
                "a,b,c,d,e,f,g,h\n6,6,7.00,1.4,0.10,3,1.5,1.18532695911297\n");
    expect_view(ANN, fixture_text("t.csv?where=qty>9&%s", all), "a,b,c,d,e,f,g,h\n0,0,,,,,,\n");
    expect_view(ANN, "t.csv?where=qty>9&group=region&agg=count()", "region,count()\n");
}

Test(group, tells_long_keys_apart)
{
    const char *run = fixture_text("%0300d", 7);
    fixture_put("t.csv", fixture_text("a,b\nab,c\na,bc\n%s,x\nab,c\n%s,x\n", run, run));
    expect_view(ANN, "t.csv?group=a,b&agg=n=count()",
                fixture_text("a,b,n\nab,c,2\na,bc,1\n%s,x,2\n", run));
}

Test(group, takes_missing_words_as_null)
{
    fixture_put("t.csv", "k,x\n?,1\n,?\nNA,2\n");
    fixture_policy("tables: {t.csv: {read: {missing: ['?']}}}\n");
    expect_view(ANN, "t.csv?group=k&agg=a=count(),b=count(x),c=sum(x)",
                "k,a,b,c\n,2,1,1\nNA,1,1,2\n");
}

Test(group, orders_extremes_as_sort_does)
{
    fixture_put("t.csv", "k,x\na,10\na,9.0\na,9\na,1e1\na,NA\nb,zoo\nb,Ann\n"
                         "c,2024-02-01\nc,31 Jan 2024\nd,-\n");
    expect_view(ANN, "t.csv?group=k&agg=lo=min(x),hi=max(x)",
                "k,lo,hi\na,9.0,10\nb,Ann,zoo\nc,31 Jan 2024,2024-02-01\nd,,\n");
    fixture_put("u.csv", "k,day\na,03/04/2024\na,04/03/2024\n");
    expect_error(ANN, "u.csv?agg=min(day)", EINVAL, "`dates`");
}

Test(group, finds_medians_of_any_spelling)
{
    fixture_put("t.csv", "k,x\na,-1e3\na,-0.25\na,0\na,-20\nb,1e-30\nb,0\nb,1e30\nc,2.0\nc,2.00\n");
    expect_view(ANN, "t.csv?group=k&agg=m=median(x)",
                "k,m\na,-10.125\nb,0.000000000000000000000000000001\nc,2\n");
}

Test(group, overflows_only_in_the_result)
{
    fixture_put("t.csv", "k,x\na,9e37\na,9e37\na,9e37\na,-9e37\na,-9e37\n"
                         "b,9e37\nb,9e37\nc,-3\nc,-1e-50\n");
    expect_view(ANN, "t.csv?where=k='a'&agg=s=sum(x)", fixture_text("s\n9%037d\n", 0));
    expect_error(ANN, "t.csv?where=k='b'&agg=s=sum(x)", E2BIG, "sum(x)");
    expect_view(ANN, "t.csv?where=k='c'&agg=s=sum(x)", fixture_text("s\n-3.%037d\n", 0));
    expect_view(ANN, "t.csv?where=k!='a'&group=k&agg=m=avg(x),d=stddev(x)",
                fixture_text("k,m,d\nb,9%037d,0\nc,-1.5,2.12132034355964\n", 0));
    fixture_put("u.csv", "k,x\na,1e60\n");
    expect_error(ANN, "u.csv?agg=sum(x)", E2BIG, "'1e60'");
}

Test(group, loses_nothing_of_a_small_deviation)
{
    fixture_put("t.csv", "k,x\na,100000000000000000000001\na,100000000000000000000002\n"
                         "a,100000000000000000000003\nb,5\n");
    expect_view(ANN, "t.csv?group=k&agg=d=stddev(x)", "k,d\na,1\nb,\n");
}

Test(group, names_what_is_wrong)
{
    fixture_put("t.csv", SALES);
    expect_error(ANN, "t.csv?agg=summ(qty)", EINVAL, "did you mean 'sum'");
    expect_error(ANN, "t.csv?agg=sum(qtty)", EINVAL, "did you mean 'qty'");
    expect_error(ANN, "t.csv?group=regoin", EINVAL, "did you mean 'region'");
    expect_error(ANN, "t.csv?group=9", EINVAL, "no column 9");
    expect_error(ANN, "t.csv?agg=sum()", EINVAL, "sum takes one");
    expect_error(ANN, "t.csv?agg=max(qty,price)", EINVAL, "max takes one");
    expect_error(ANN, "t.csv?agg=qty", EINVAL, "not one aggregate");
    expect_error(ANN, "t.csv?agg=qty+price", EINVAL, "not one aggregate");
    expect_error(ANN, "t.csv?agg=median(region)", EINVAL, "'eu' in column 'region'");
    expect_error(ANN, "t.csv?group=region+1", EINVAL, "'eu' in column 'region'");
    expect_view(ANN, "t.csv?group=k=region+1&agg=s=sum(region),n=count()&bad=null", "k,s,n\n,,6\n");
}

static void restart(unsigned threads, uint64_t budget)
{
    fixture_stop();
    fixture.options.threads = threads;
    if (budget)
        fixture_engine()->memory.limit = budget;
}

Test(group, reports_the_first_bad_row)
{
    struct buf table = {0};
    buf_add_string(&table, "a,b,filler\n");
    for (int row = 0; row < 20000; row++)
        buf_printf(&table, "%s%d,%s%d,%060d\n", row > 9000 ? "x" : "", row, row >= 9000 ? "y" : "",
                   row, 0);
    fixture_put("t.csv", buf_string(&table));
    buf_free(&table);
    for (unsigned threads = 1; threads <= 4; threads += 3) {
        restart(threads, 0);
        expect_error(ANN, "t.csv?agg=sum(a),sum(b)", EINVAL, "'y9000' in column 'b'");
    }
}

Test(group, labels_follow_the_data)
{
    fixture_put("t.csv", "@label,k,k@label,x,x@label\na,1,,5,c\n,1,b,6,d\n,2,,7,\n");
    fixture_policy("users: {4001: [a, b, c, d], 4002: [b]}\ntables: {t.csv: {}}\n");
    expect_view(BOB, "t.csv?group=k&agg=n=count(),s=sum(x)", "k,n,s\n1,1,\n2,1,7\n");
    expect_view(ANN, "t.csv?group=k&agg=n=count(),s=sum(x)&labels",
                "@label,k,k@label,n,n@label,s,s@label\na&b,1,,2,,11,c&d\n,2,,1,,7,\n");
}

enum { ROWS = 24000 };

struct sample {
    int key, cents, first; /* `first` is the first row with that key */
};

static int by_group_then_value(const void *a, const void *b)
{
    const struct sample *x = a, *y = b;
    return x->first != y->first ? x->first - y->first : x->cents - y->cents;
}

static void add_model_row(struct buf *out, const struct sample *rows, int count)
{
    long long sum = 0, squares = 0, distinct = 0;
    for (int i = 0; i < count; i++) {
        sum += rows[i].cents;
        squares += (long long)rows[i].cents * rows[i].cents;
        distinct += !i || rows[i].cents != rows[i - 1].cents;
    }
    int middles = rows[(count - 1) / 2].cents + rows[count / 2].cents;
    buf_printf(out, "key%d,%d,%lld,%.2f,%.15Lg,%.2f,%.2f,", rows->key, count, distinct,
               (double)sum / 100, (long double)sum / count / 100, rows->cents / 100.0,
               rows[count - 1].cents / 100.0);
    buf_printf(out, count % 2 ? "%.2f," : "%.15g,", middles / 200.0);
    if (count > 1)
        buf_printf(out, "%.15Lg",
                   sqrtl((long double)(count * squares - sum * sum) / count / (count - 1)) / 100);
    buf_add_char(out, '\n');
}

/* Writes a table with up to `keys` groups, and gives what they come to. */
static const char *make_model(int keys, unsigned seed)
{
    struct sample *rows = ARENA_NEW(&fixture.arena, struct sample, ROWS);
    int *firsts = ARENA_NEW(&fixture.arena, int, (size_t)keys);
    struct buf text = {0};
    buf_add_string(&text, "k,x,filler\n");
    for (int i = 0; i < ROWS; i++) {
        int key = rand_r(&seed) % keys;
        firsts[key] = firsts[key] ? firsts[key] : i + 1;
        rows[i] = (struct sample){key, rand_r(&seed) % 40000 - 10000, firsts[key]};
        buf_printf(&text, "key%d,%.2f,%030d\n", key, rows[i].cents / 100.0, 0);
    }
    fixture_put("t.csv", buf_string(&text));
    qsort(rows, ROWS, sizeof *rows, by_group_then_value);
    text.len = 0;
    for (int start = 0, end = 0; start < ROWS; start = end) {
        while (end < ROWS && rows[end].key == rows[start].key)
            end++;
        add_model_row(&text, rows + start, end - start);
    }
    const char *model = arena_string(&fixture.arena, buf_string(&text));
    buf_free(&text);
    return model;
}

static void expect_model(int keys, unsigned threads, uint64_t budget)
{
    const char *model = make_model(keys, (unsigned)keys + threads);
    restart(threads, budget);
    struct answer answer =
        fixture_stream(ANN, "t.csv?group=k&header=0&agg=count(),count_distinct(x),sum(x),avg(x),"
                            "min(x),max(x),median(x),stddev(x)");
    cr_assert_eq(answer.code, 0, "%s", answer.message);
    expect_bytes(answer.bytes, model, "groups");
}

Test(group, matches_the_model_with_few_groups)
{
    expect_model(5, 1, 0);
    expect_model(5, 4, 0);
}

Test(group, matches_the_model_with_many_groups)
{
    expect_model(9000, 3, 0);
}

Test(group, spills_groups)
{
    expect_model(15000, 3, 2 << 20);
}

Test(group, spills_the_values_of_one_group)
{
    expect_model(1, 2, 2 << 20);
}

Test(group, spills_while_others_hold_all_the_memory)
{
    const char *model = make_model(15000, 1);
    restart(2, 2 << 20);
    struct budget *memory = &fixture_engine()->memory;
    cr_assert(budget_take(memory, memory->limit));
    expect_view(ANN,
                "t.csv?group=k&header=0&agg=count(),count_distinct(x),sum(x),avg(x),"
                "min(x),max(x),median(x),stddev(x)",
                model);
    cr_expect_eq(memory->used, memory->limit);
    budget_give(memory, memory->limit);
}

Test(group, says_when_there_is_no_room_to_spill)
{
    make_model(ROWS, 1);
    fixture.options.index_size = 256 << 10;
    restart(2, 2 << 20);
    expect_error(ANN, "t.csv?group=k&agg=min(x),max(x)&limit=1", E2BIG, "--index-size");
}
