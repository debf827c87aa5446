/* Random chains of steps against a plain model of their own, which shares no logic with the engine.
 * Every step takes and gives the columns id, k, g and x, so that any may come after any other.
 * Rows and cells that the reader cannot see are drawn apart, and differ between rounds. */
#include <limits.h>
#include <math.h>
#include <stdlib.h>

#include "base/util.h"
#include "tests/support/model.h"

TestSuite(steps_model, .init = fixture_setup, .fini = fixture_teardown);

enum { READER = 4001, ID = 0, K, G, X, WIDTH, WORDS = 3, MOST_QUERIES = 25 };
#define NONE LONG_MAX /* an empty cell */

struct row {
    long cells[WIDTH];
};

struct rows {
    struct row *at;
    size_t count;
};

static const char *const NAMES[WIDTH] = {"id", "k", "g", "x"};
static struct rows main_rows, side_rows, more_rows;
static uint64_t shown, hidden; /* random states */
static long keys;              /* k is less than this */

static long draw_from(uint64_t *state, long bound)
{
    return (long)(model_mix(++*state) % (uint64_t)bound);
}

static long draw(long bound)
{
    return draw_from(&shown, bound);
}

static struct rows room_for(size_t count)
{
    return (struct rows){ARENA_NEW(&fixture.arena, struct row, count + 1), 0};
}

static struct row draw_row(uint64_t *state, long id)
{
    struct row row = {{id}};
    row.cells[K] = draw_from(state, keys);
    row.cells[G] = draw_from(state, WORDS);
    row.cells[X] = draw_from(state, 40) - 10;
    for (int c = K; c < WIDTH; c++)
        if (!draw_from(state, 8))
            row.cells[c] = NONE;
    return row;
}

static struct rows draw_rows(size_t count)
{
    struct rows rows = room_for(count);
    for (; rows.count < count; rows.count++)
        rows.at[rows.count] = draw_row(&shown, (long)rows.count);
    return rows;
}

static void add_cell(struct buf *csv, int column, long value, const char *after)
{
    if (value != NONE)
        buf_printf(csv, column == G ? "w%ld" : "%ld", value);
    buf_add_string(csv, after);
}

/* An empty cell may be a hidden one, and hidden rows come between the others. */
static void put_table(const char *path, const char *const *names, struct rows rows, int padding)
{
    struct buf csv = {0};
    for (int c = 0; c < WIDTH; c++)
        buf_printf(&csv, "%s,%s@label,", names[c], names[c]);
    buf_printf(&csv, "pad_%c,@label\n", *path);
    for (size_t i = 0; i < rows.count; i++) {
        if (!draw_from(&hidden, 5))
            buf_printf(&csv, "0,,%ld,,w1,,oops,,,b\n", draw_from(&hidden, keys));
        for (int c = 0; c < WIDTH; c++) {
            long value = rows.at[i].cells[c];
            if (value == NONE && draw_from(&hidden, 2))
                add_cell(&csv, c, draw_from(&hidden, keys), ",a&b,");
            else
                add_cell(&csv, c, value, i % 5 ? ",," : ",a|b,");
        }
        buf_printf(&csv, "%0*d,%s\n", padding, 0, i % 3 ? "" : "a");
    }
    fixture_put(path, buf_string(&csv));
    buf_free(&csv);
}

/* Partitions and orders */

struct ordering {
    const struct row *rows;
    int column; /* or WIDTH, for the table's order */
    bool descends, by_k, by_g;
};

static int compare_longs(long a, long b)
{
    return (a > b) - (a < b);
}

static int compare_partitions(const struct ordering *by, size_t a, size_t b)
{
    const long *one = by->rows[a].cells, *other = by->rows[b].cells;
    int sign = by->by_k ? compare_longs(one[K], other[K]) : 0;
    return sign || !by->by_g ? sign : compare_longs(one[G], other[G]);
}

static int compare_values(const struct ordering *by, size_t a, size_t b)
{
    if (by->column == WIDTH)
        return 0;
    long one = by->rows[a].cells[by->column], other = by->rows[b].cells[by->column];
    bool turns = by->descends && one != NONE && other != NONE;
    return turns ? compare_longs(other, one) : compare_longs(one, other);
}

static int compare_places(const void *one, const void *other, void *by)
{
    size_t a = *(const size_t *)one, b = *(const size_t *)other;
    int sign = compare_partitions(by, a, b);
    sign = sign ? sign : compare_values(by, a, b);
    return sign ? sign : compare_longs((long)a, (long)b);
}

static size_t *arrange(struct ordering *by, size_t count)
{
    size_t *places = ARENA_NEW(&fixture.arena, size_t, count + 1);
    for (size_t i = 0; i < count; i++)
        places[i] = i;
    qsort_r(places, count, sizeof *places, compare_places, by);
    return places;
}

static size_t partition_size(const struct ordering *by, const size_t *places, size_t left)
{
    size_t size = 1;
    while (size < left && !compare_partitions(by, places[0], places[size]))
        size++;
    return size;
}

/* The model is quadratic in a partition's size, so large tables are always split by k. */
static const char *draw_partition(struct ordering *by, struct rows rows)
{
    *by = (struct ordering){rows.at, WIDTH, .by_k = main_rows.count > 1000 || draw(2)};
    by->by_g = !by->by_k || draw(2);
    if (by->by_k)
        return by->by_g ? "k,g" : "k";
    return "g";
}

static const char *draw_order(struct ordering *by)
{
    by->column = (int)draw(WIDTH);
    by->descends = draw(2);
    return fixture_text("%s%s", by->descends ? "-" : "", NAMES[by->column]);
}

/* Functions. Those from ROW_NUMBER on are for windows alone. */

enum function {
    ROWS,
    COUNT,
    DISTINCT,
    SUM,
    MIN_OF,
    MAX_OF,
    SPREAD,
    FIRST,
    LAST,
    MEAN,
    QUARTILE,
    CORR,
    ROW_NUMBER,
    RANK,
    DENSE_RANK,
    LAG,
    LEAD,
    FUNCTIONS
};

static const char *const CALLS[FUNCTIONS] = {
    "count()",
    "count(x)",
    "count_distinct(x)",
    "sum(x)",
    "min(x)",
    "max(x)",
    "max(x)-min(x)+count()",
    "first(x)",
    "last(x)",
    "floor(mean(x))",
    "round(4*quantile(x,0.25))",
    "round(1000*corr(x,id))",
    "row_number()",
    "rank()",
    "dense_rank()",
    "lag(x)",
    "lead(x,2)",
};

static int compare_numbers(const void *a, const void *b)
{
    return compare_longs(*(const long *)a, *(const long *)b);
}

static long correlate(const struct row *rows, const size_t *places, size_t count)
{
    long double n = 0, x = 0, y = 0, xx = 0, yy = 0, xy = 0;
    for (size_t i = 0; i < count; i++) {
        const long *cells = rows[places[i]].cells;
        if (cells[X] == NONE)
            continue;
        long double a = cells[X], b = cells[ID];
        n++, x += a, y += b, xx += a * a, yy += b * b, xy += a * b;
    }
    long double spread = (n * xx - x * x) * (n * yy - y * y);
    return spread > 0 ? lroundl(1000 * (n * xy - x * y) / sqrtl(spread)) : NONE;
}

static long aggregate(enum function function, const struct row *rows, const size_t *places,
                      size_t count, int column)
{
    long *values = calloc(count + 2, sizeof *values), n = 0, sum = 0, different = 0;
    cr_assert_not_null(values);
    for (size_t i = 0; i < count; i++)
        if (rows[places[i]].cells[column] != NONE)
            sum += values[n++] = rows[places[i]].cells[column];
    long last = n ? n - 1 : 0;
    long results[ROW_NUMBER] = {
        [ROWS] = (long)count, [COUNT] = n, [SUM] = sum, [FIRST] = values[0], [LAST] = values[last]};
    qsort(values, (size_t)n, sizeof *values, compare_numbers);
    for (long i = 0; i < n; i++)
        different += !i || values[i] != values[i - 1];
    results[DISTINCT] = different;
    results[MIN_OF] = values[0];
    results[MAX_OF] = values[last];
    results[SPREAD] = values[last] - values[0] + (long)count;
    results[MEAN] = n ? sum / n - (sum % n < 0) : 0;
    results[QUARTILE] = (4 - last % 4) * values[last / 4] + last % 4 * values[last / 4 + 1];
    results[CORR] = function == CORR ? correlate(rows, places, count) : 0;
    free(values);
    return n || function <= DISTINCT ? results[function] : NONE;
}

static long window_value(enum function function, const struct ordering *by, const size_t *places,
                         size_t size, size_t at)
{
    if (function < ROW_NUMBER)
        return aggregate(function, by->rows, places, by->column == WIDTH ? size : at + 1, X);
    if (function == LAG)
        return at ? by->rows[places[at - 1]].cells[X] : NONE;
    if (function == LEAD)
        return at + 2 < size ? by->rows[places[at + 2]].cells[X] : NONE;
    long rank = 1;
    for (size_t i = 1; i <= at; i++)
        if (function == ROW_NUMBER || compare_values(by, places[i - 1], places[i]))
            rank = function == DENSE_RANK ? rank + 1 : (long)i + 1;
    return rank;
}

/* Each stage changes the rows, and gives its keys. */

static const char *add_union(struct rows *rows)
{
    struct rows all = room_for(rows->count + more_rows.count);
    for (size_t i = 0; i < rows->count; i++)
        all.at[all.count++] = rows->at[i];
    for (size_t i = 0; i < more_rows.count; i++) {
        all.at[all.count] = more_rows.at[i];
        all.at[all.count++].cells[G] = NONE; /* it has another name there */
    }
    *rows = all;
    return "union=v.csv";
}

enum join { JOIN, INNER, LEFT, SEMI, ANTI, JOINS };

/* `matches` has those with the row's k, in their table's order. */
static void join_row(enum join kind, bool by_g, struct row row, struct rows matches,
                     struct rows *joined)
{
    size_t found = 0;
    for (size_t i = 0; i < matches.count; i++) {
        const long *theirs = matches.at[i].cells;
        if (by_g && (row.cells[G] == NONE || row.cells[G] != theirs[G]))
            continue;
        found++;
        if (kind >= SEMI || (kind == JOIN && found > 1))
            continue;
        joined->at[joined->count] = row;
        joined->at[joined->count++].cells[X] = theirs[X];
    }
    if (kind < SEMI)
        row.cells[X] = NONE;
    if (found ? kind == SEMI : kind != SEMI && kind != INNER)
        joined->at[joined->count++] = row;
}

static const char *add_join(struct rows *rows)
{
    static const char *const KINDS[JOINS] = {"join", "inner", "left", "semi", "anti"};
    enum join kind = (enum join)draw(JOINS);
    bool by_g = kind == JOIN || draw(2);
    struct ordering by = {side_rows.at, WIDTH, .by_k = true};
    const size_t *places = arrange(&by, side_rows.count);
    struct rows *matches = arena_zeroed(&fixture.arena, (size_t)keys * sizeof *matches);
    size_t most = 1;
    for (size_t at = 0, size; at < side_rows.count; at += size) {
        size = partition_size(&by, places + at, side_rows.count - at);
        long k = side_rows.at[places[at]].cells[K];
        if (k == NONE)
            continue;
        most = MAX(most, size);
        for (matches[k] = room_for(size); matches[k].count < size; matches[k].count++)
            matches[k].at[matches[k].count] = side_rows.at[places[at + matches[k].count]];
    }
    struct rows joined = room_for(rows->count * most);
    for (size_t i = 0; i < rows->count; i++) {
        long k = rows->at[i].cells[K];
        join_row(kind, by_g, rows->at[i], k == NONE ? (struct rows){0} : matches[k], &joined);
    }
    *rows = joined;
    return fixture_text("%s=%s.csv(k=uk%s)%s", KINDS[kind], kind == JOIN ? "firsts" : "u",
                        by_g ? ",g=ug" : "", kind < SEMI ? "&let=x=ux" : "");
}

static void drop_marked(struct rows *rows, struct rows marked)
{
    for (size_t i = 0; i < rows->count; i++)
        if (marked.at[i].cells[ID] != NONE)
            marked.at[marked.count++] = marked.at[i];
    *rows = marked;
}

static const char *add_where(struct rows *rows)
{
    long least = draw(8) - 4;
    struct rows kept = room_for(rows->count);
    for (size_t i = 0; i < rows->count; i++)
        if (rows->at[i].cells[X] == NONE || rows->at[i].cells[X] > least)
            kept.at[kept.count++] = rows->at[i];
    *rows = kept;
    return fixture_text("where=x is null or x>%ld", least);
}

/* Keeps the first row of each partition; with a function, that is a group. */
static void keep_firsts(struct rows *rows, struct ordering *by, enum function function)
{
    const size_t *places = arrange(by, rows->count);
    struct rows kept = room_for(rows->count);
    for (size_t i = 0; i < rows->count; i++)
        kept.at[i].cells[ID] = NONE;
    for (size_t at = 0, size; at < rows->count; at += size) {
        size = partition_size(by, places + at, rows->count - at);
        kept.at[places[at]] = rows->at[places[at]];
        if (function != FUNCTIONS)
            kept.at[places[at]].cells[X] = aggregate(function, rows->at, places + at, size, X);
    }
    drop_marked(rows, kept);
}

static const char *add_distinct(struct rows *rows)
{
    struct ordering by;
    const char *columns = draw_partition(&by, *rows);
    keep_firsts(rows, &by, FUNCTIONS);
    return fixture_text("distinct=%s", columns);
}

static const char *add_group(struct rows *rows)
{
    enum function function = (enum function)draw(ROW_NUMBER);
    keep_firsts(rows, &(struct ordering){rows->at, WIDTH, .by_k = true, .by_g = true}, function);
    return fixture_text("group=k,g&agg=x=%s,id=first(id)", CALLS[function]);
}

static const char *add_window(struct rows *rows)
{
    struct ordering by;
    enum function function = (enum function)draw(FUNCTIONS);
    const char *text =
        fixture_text("window=x=%s&by=%s", CALLS[function], draw_partition(&by, *rows));
    if (draw(3) || function == RANK || function == DENSE_RANK)
        text = fixture_text("%s&order=%s", text, draw_order(&by));
    const size_t *places = arrange(&by, rows->count);
    struct rows made = room_for(rows->count);
    for (size_t at = 0, size; at < rows->count; at += size) {
        size = partition_size(&by, places + at, rows->count - at);
        for (size_t i = 0; i < size; i++) {
            made.at[places[at + i]] = rows->at[places[at + i]];
            made.at[places[at + i]].cells[X] = window_value(function, &by, places + at, size, i);
        }
    }
    rows->at = made.at;
    return text;
}

static const char *add_sort(struct rows *rows)
{
    struct ordering by = {.rows = rows->at};
    const char *order = draw_order(&by);
    const size_t *places = arrange(&by, rows->count);
    struct rows sorted = room_for(rows->count);
    for (; sorted.count < rows->count; sorted.count++)
        sorted.at[sorted.count] = rows->at[places[sorted.count]];
    *rows = sorted;
    return fixture_text("sort=%s", order);
}

static const char *add_limit(struct rows *rows)
{
    size_t offset = (size_t)draw(3), limit = 1 + (size_t)draw((long)rows->count + 2);
    offset = MIN(offset, rows->count);
    *rows = (struct rows){rows->at + offset, MIN(limit, rows->count - offset)};
    return fixture_text("offset=%zu&limit=%zu", offset, limit);
}

static void describe(struct buf *csv, struct rows rows)
{
    const size_t *places =
        arrange(&(struct ordering){.rows = rows.at, .column = WIDTH}, rows.count);
    buf_add_string(csv, "column,type,values,missing,distinct,min,max\n");
    for (int c = 0; c < WIDTH; c++) {
        long values = aggregate(COUNT, rows.at, places, rows.count, c);
        buf_printf(csv, "%s,%s,%ld,%ld,%ld,", NAMES[c], values && c != G ? "integer" : "text",
                   values, (long)rows.count - values,
                   aggregate(DISTINCT, rows.at, places, rows.count, c));
        add_cell(csv, c, aggregate(MIN_OF, rows.at, places, rows.count, c), ",");
        add_cell(csv, c, aggregate(MAX_OF, rows.at, places, rows.count, c), "\n");
    }
}

static struct model_query draw_query(void)
{
    /* In the order in which one step applies them. */
    static const char *(*const STAGES[])(struct rows *) = {
        add_union, add_join, add_where, add_distinct, add_group, add_window, add_sort, add_limit};
    static const int CHOICES[] = {0, 1, 1, 1, 2, 3, 4, 4, 5, 5, 5, 5, 6, 7};
    struct rows rows = main_rows;
    const char *path = "t.csv?";
    for (long left = 1 + draw(3), before = -1; left; left--) {
        int stage = CHOICES[draw(COUNT_OF(CHOICES))];
        bool begins = before >= 0 && (stage <= before || !draw(3));
        path = fixture_text("%s%s%s&", path, begins ? "cols=id,k,g,x&then&" : "",
                            STAGES[stage](&rows));
        before = stage;
    }
    struct buf csv = {0};
    bool describes = !draw(6);
    if (describes) {
        describe(&csv, rows);
    } else {
        buf_add_string(&csv, "id,k,g,x\n");
        for (size_t i = 0; i < rows.count; i++)
            for (int c = 0; c < WIDTH; c++)
                add_cell(&csv, c, rows.at[i].cells[c], c == X ? "\n" : ",");
    }
    struct model_query query = {
        .path = fixture_text("%scols=id,k,g,x%s", path, describes ? "&describe" : ""),
        .bytes = arena_string(&fixture.arena, buf_string(&csv))};
    buf_free(&csv);
    return query;
}

/* Gives how many bytes were read from the index's columns. */
static uint64_t try_seed(uint64_t seed, size_t rows, size_t count, int padding)
{
    struct model_query queries[MOST_QUERIES];
    uint64_t column_bytes = 0;
    shown = model_mix(seed);
    keys = 2 + (long)rows / 8;
    main_rows = draw_rows(rows);
    side_rows = draw_rows((size_t)(keys + draw(keys)));
    more_rows = draw_rows((size_t)draw(2 * keys));
    for (size_t i = 0; i < count; i++)
        queries[i] = draw_query();
    for (unsigned round = 0; round < 2; round++) {
        fixture.options.threads = 1 + (seed + round) % 3;
        fixture_policy("users: {4001: [a]}\ntables: {'*': {public: '*'}}\n"
                       "views: {firsts.csv: {from: 'u.csv?distinct=uk,ug'}}\n");
        put_table("t.csv", NAMES, main_rows, padding);
        put_table("u.csv", (const char *[]){"uid", "uk", "ug", "ux"}, side_rows, 1);
        put_table("v.csv", (const char *[]){"ID", "k", "other", "x"}, more_rows, 1);
        if (round)
            fixture_index("t.csv");
        for (size_t i = 0; i < count; i++) {
            const char *path = queries[i].path;
            const char *context = fixture_text("seed %ju, %s", (uintmax_t)seed, path);
            struct answer answer =
                (i + round) % 2 ? fixture_stream(READER, path) : fixture_read(READER, path);
            cr_assert_eq(answer.code, 0, "%s: %s", context, answer.message);
            expect_bytes(answer.bytes, queries[i].bytes, context);
            column_bytes += answer.column_bytes;
        }
    }
    arena_reset(&fixture.arena);
    return column_bytes;
}

Test(steps_model, small_tables)
{
    for (uint64_t seed = 0; seed < 40; seed++)
        try_seed(seed, seed, MOST_QUERIES, 1);
}

Test(steps_model, tables_of_several_blocks_with_columns)
{
    cr_expect_gt(try_seed(100, 6000, MOST_QUERIES, 800), 0);
}

Test(steps_model, when_memory_is_short)
{
    fixture.options.memory = 1 << 20;
    try_seed(200, 10000, 12, 30);
}
