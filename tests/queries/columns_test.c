/* The index's columns and its statistics for each class change what is read, and no answer. */
#include <fcntl.h>
#include <glob.h>
#include <unistd.h>
#include <zlib.h>

#include "base/file.h"
#include "base/util.h"
#include "gate/owner.h"
#include "tests/support/model.h"

/* Just over the size at which a table gets columns. */
enum { ROWS = 24000, NOBODY = 4000, HR = 4001, BOSS = 4002 };

static const char POLICY[] =
    "users: {4001: [hr], 4002: [hr, eu, pay]}\n"
    "tables: {t.csv: {public: '*', append_only: %s, read: {missing: ['?']},\n"
    "  columns: {mail: {label: hr}, kind: {label: hr, mask: 'left(kind, 1)'}},\n"
    "  rules: [{where: region = 'EU', label: eu}, {where: age < 25, label: pay, columns: [pay, "
    "day]}]}}\n";

/* The seed changes only the rows of the EU, and no length. */
static void add_row(struct buf *csv, unsigned id, unsigned hidden_seed)
{
    static const char *const REGIONS[] = {"EU", "US", "\"A,P\"", "EU", "US"};
    static const char *const ODD[] = {"007", "1.5", "", "NA", "?", "-0"};
    uint64_t random = model_mix(id), own = random % 5 % 3 ? random : model_mix(id + hidden_seed);
    unsigned shown_id = random % 5 % 3 || !hidden_seed ? id : (unsigned)(own % ROWS);
    buf_printf(csv, "%u,%s,%u,", 100000 + shown_id, REGIONS[random % 5],
               18 + (unsigned)(own >> 8) % 70);
    if ((random >> 16) % 50 == 0)
        buf_add_string(csv, id == 20001 ? "oops" : ODD[(random >> 24) % COUNT_OF(ODD)]);
    else if (id == 20001)
        buf_add_string(csv, "oops");
    else
        buf_printf(csv, "%u.%02u", 1000 + (unsigned)(own >> 32) % 9000,
                   (unsigned)(own >> 48) % 100);
    buf_printf(csv, ",2024-%02u-%02u,kind%u,u%016jx@example.org,n%0110u\n",
               1 + (unsigned)(own >> 20) % 12, 1 + (unsigned)(own >> 28) % 9,
               (unsigned)(own >> 36) % 3, (uintmax_t)own, id % 2);
}

static void put_table(unsigned hidden_seed)
{
    struct buf csv = {0};
    buf_add_string(&csv, "id,region,age,pay,day,kind,mail,note\n");
    for (unsigned id = 0; id < ROWS; id++)
        add_row(&csv, id, hidden_seed);
    fixture_put("t.csv", buf_string(&csv));
    buf_free(&csv);
}

static void prepare(void)
{
    fixture_setup();
    fixture_policy(fixture_text(POLICY, "false"));
    put_table(0);
}

TestSuite(columns, .init = prepare, .fini = fixture_teardown, .timeout = 120);

/* As `cridfs index` does. */
static void index_all(void)
{
    struct engine *engine = fixture_engine();
    struct reader *reader;
    struct table_entry entry;
    struct job job;
    struct error err;
    cr_assert_eq(site_reader(engine->site, BOSS, &reader, &err), 0);
    cr_assert_eq(catalog_table(reader, &reader->auths, "t.csv", &fixture.arena, &entry, &err), 0);
    engine_job(engine, BOSS, &job);
    job_enter(&job);
    int rc = inspect_index(engine, reader, &entry, &job, &err);
    job_leave(&job);
    reader_release(reader);
    cr_assert_eq(rc, 0, "%s", err.message);
}

/* NULL if there is none. */
static const char *columns_file(void)
{
    glob_t found;
    const char *path = NULL;
    if (glob(fixture_text("%s/*.columns", fixture.options.index), 0, NULL, &found) == 0) {
        path = arena_string(&fixture.arena, found.gl_pathv[0]);
        globfree(&found);
    }
    return path;
}

static const char *const QUERIES[] = {
    "cols=pay,id,day,region,kind",
    "where=age<40&cols=id,pay",
    "where=pay>5000&cols=id",
    "where=pay>5000&bad=null&cols=id&format=jsonl",
    "where=age*100>pay+150 and id<119000&cols=id",
    "where=region='A,P' or region='US'&where=day>='2024-11-01'&cols=day,age",
    "where=pay is null&cols=id,pay",
    "where=kind='k'&agg=count()",
    "where=id between 101000 and 101010",
    "let=x=pay*age-1&let=m=left(day,7)&bad=null&cols=x,m",
    "group=region,kind&agg=count(),sum(pay),avg(age),count(pay),min(day),max(pay)&bad=null",
    "group=left(day,7)&agg=sum(pay*age)",
    "group=day&agg=sum(pay*age),median(pay),count_distinct(age)&bad=null",
    "group=age,region&agg=count()&labels",
    "sort=-pay,id&bad=null&limit=50",
    "agg=count()",
    "part=2of3&every=100",
};

static const char *transcript(uid_t uid, const char *query)
{
    struct answer answer = fixture_read(uid, fixture_text("t.csv?%s", query));
    return fixture_text("%d %s\n%s", answer.code, answer.message, answer.bytes);
}

Test(columns, change_no_answer)
{
    const char *wanted[BOSS - NOBODY + 1][COUNT_OF(QUERIES)];
    fixture.options.index_size = 1; /* so there are neither statistics nor columns */
    for (uid_t uid = NOBODY; uid <= BOSS; uid++)
        for (size_t i = 0; i < COUNT_OF(QUERIES); i++)
            wanted[uid - NOBODY][i] = transcript(uid, QUERIES[i]);
    cr_assert_null(columns_file());
    fixture_stop();
    fixture.options.index_size = 0;
    index_all();
    for (uid_t uid = NOBODY; uid <= BOSS; uid++)
        for (size_t i = 0; i < COUNT_OF(QUERIES); i++)
            expect_bytes(transcript(uid, QUERIES[i]), wanted[uid - NOBODY][i], QUERIES[i]);
}

#define SUMS "t.csv?group=region&agg=sum(age),count_distinct(day)"

static void expect_from_columns(const char *wanted)
{
    struct answer answer = fixture_read(HR, SUMS);
    expect_bytes(answer.bytes, wanted, SUMS);
    cr_expect(answer.scanned == 0 && answer.column_bytes > 0, "%ju", (uintmax_t)answer.scanned);
}

Test(columns, are_made_by_the_second_read)
{
    const char *wanted = fixture_read(HR, SUMS).bytes;
    cr_expect_null(columns_file());
    cr_expect_gt(fixture_read(HR, SUMS).scanned, 0);
    expect_from_columns(wanted);
    struct answer count = fixture_read(HR, "t.csv?agg=count()");
    cr_expect(!count.code && count.scanned == 0 && count.column_bytes == 0);
}

Test(columns, are_made_again_after_any_damage)
{
    const char *wanted = fixture_read(HR, SUMS).bytes;
    index_all();
    for (int round = 0; round < 4; round++) {
        int fd = open(columns_file(), O_WRONLY);
        off_t size = lseek(fd, 0, SEEK_END);
        for (off_t at = round; round < 2 && at < size; at += round ? 7 : 501)
            cr_assert_eq(pwrite(fd, "\xA5", 1, at), 1);
        cr_assert(round != 2 || ftruncate(fd, size / 3) == 0);
        cr_assert(round != 3 || unlink(columns_file()) == 0);
        close(fd);
        struct answer answer = fixture_read(HR, SUMS);
        expect_bytes(answer.bytes, wanted, SUMS);
        cr_expect(answer.scanned > 0 || round == 3, "round %d", round); /* it is still open */
        expect_from_columns(wanted);
    }
}

Test(columns, are_forgotten_with_their_source)
{
    index_all();
    int held = open(columns_file(), O_RDONLY);
    cr_assert_gt(lseek(held, 0, SEEK_END), 0);
    put_table(1);
    fixture_read(HR, SUMS);
    cr_expect(!columns_file() && lseek(held, 0, SEEK_END) == 0, "after a rewrite");
    close(held);
    index_all();
    cr_assert(columns_file() && unlink("t.csv") == 0);
    engine_forget(fixture_engine());
    cr_expect_null(columns_file());
}

Test(columns, outlast_an_append_which_costs_little_under_append_only)
{
    fixture_policy(fixture_text(POLICY, "true"));
    index_all();
    uint64_t size = fixture_read(BOSS, "t.csv?where=mail~'x$'&cols=id").scanned;
    fixture_append("t.csv", "999999,US,99,1.00,2024-01-01,kind0,new@example.org,n\n");
    struct answer answer = fixture_read(HR, "t.csv?agg=n=max(id),max(age)");
    expect_bytes(answer.bytes, "n,max(age)\n999999,99\n", "after an append");
    int fd = open("t.csv", O_RDONLY);
    cr_expect(answer.scanned < size / 3 || !stamp_birth(fd));
    close(fd);
    put_table(1); /* in place, and then longer than before */
    fixture_append("t.csv", fixture_text("7,US,7,1,2024-01-01,k,m,%0300d\n", 0));
    expect_view(BOSS, "t.csv?where=id=999999 or id=7&cols=age", "age\n7\n");
}

/* Each hides a row in the middle, in a way that is no append. */
Test(columns, append_only_does_not_cover_a_file_that_was_replaced_or_did_not_grow)
{
    unsigned id = ROWS / 2;
    while (model_mix(id) % 5 != 1)
        id++;
    const char *path = fixture_text("t.csv?where=id=%u&agg=n=count()", 100000 + id);
    for (int way = 0; way < 3; way++) {
        put_table(0);
        fixture_policy(fixture_text(POLICY, "true"));
        index_all();
        expect_view(HR, path, "n\n1\n");
        struct buf csv = {0};
        int fd = open("t.csv", O_RDONLY);
        cr_assert(read_rest(fd, SIZE_MAX, &csv) && close(fd) == 0);
        memcpy(strstr(buf_string(&csv), fixture_text("\n%u,US", 100000 + id)) + 8, "EU", 2);
        if (way)
            add_row(&csv, ROWS, 0);
        cr_assert(way != 1 || unlink("t.csv") == 0);
        fd = open("t.csv", O_WRONLY | O_CREAT, 0600);
        cr_assert(write_fully(fd, csv.data, csv.len, 0) && close(fd) == 0);
        buf_free(&csv);
        if (way == 2) { /* the promise is broken, and then taken back */
            fixture_read(HR, path);
            fixture_policy(fixture_text(POLICY, "false"));
        }
        expect_view(HR, path, "n\n0\n");
    }
}

Test(columns, of_an_earlier_policy_give_way)
{
    fixture.options.index_size = 1600 << 10;
    for (int edit = 0; edit < 5; edit++) {
        fixture_policy(
            fixture_text("tables: {t.csv: {rules: [{where: age = %d, label: x}]}}", edit));
        index_all();
        cr_expect_eq(fixture_read(HR, SUMS).scanned, 0, "edit %d", edit);
    }
}

Test(columns, look_ups_skip_beside_hidden_rows_and_no_hidden_value_has_a_say)
{
    unsigned id = 12000;
    while (model_mix(id) % 5 % 3 == 0)
        id++;
    const char *const wheres[] = {
        fixture_text("id=%u", 100000 + id),
        fixture_text("mail='u%016jx@example.org'", (uintmax_t)model_mix(id)),
        fixture_text("mail='u%016jx@example.org'", (uintmax_t)model_mix(5 + 1)),
        "id>123000",
        "age>88",
        "pay>9999.5",
        "day>'2024-12-08'"};
    uint64_t read[COUNT_OF(wheres)];
    for (unsigned hidden_seed = 0; hidden_seed < 3; hidden_seed++) {
        put_table(hidden_seed);
        index_all();
        for (size_t i = 0; i < COUNT_OF(wheres); i++) {
            uint64_t blocks =
                fixture_read(HR, fixture_text("t.csv?bad=null&where=%s", wheres[i])).blocks_read;
            cr_expect(!hidden_seed || blocks == read[i], "%s", wheres[i]);
            read[i] = blocks;
        }
    }
    cr_expect(read[0] == 1 && read[1] >= 1 && read[1] <= 3 && read[4] == 0);
}

/* Only the odd cell's batch is tallied, and with little memory all the later ones are. */
Test(columns, a_median_is_the_same_however_its_numbers_are_kept)
{
    static const char *const ODD[] = {"5", "5.00000000", "500000000000000000"};
    for (size_t round = 0; round < 2 * COUNT_OF(ODD); round++) {
        struct buf csv = {0};
        buf_add_string(&csv, "k,v\n");
        for (int i = 0; i < 120000; i++)
            buf_printf(&csv, "%c,%s%d.%s\n", "ab"[i % 2], i % 2 ? "-" : "", i * 7 % 120000 / 2,
                       i % 2 ? "5" : "50");
        buf_printf(&csv, "c,%s\nc,1.50\nc,1.5\nc,1.500\nc,-1\nc,NA\nd,\n", ODD[round / 2]);
        fixture_put("m.csv", buf_string(&csv));
        buf_free(&csv);
        fixture.options.memory = round % 2 ? 4 << 20 : 0;
        fixture_policy("tables: {m.csv: {}}");
        expect_view(HR, "m.csv?group=k&agg=m=median(v)", "k,m\na,30000\nb,-30000\nc,1.50\nd,\n");
    }
}

Test(columns, spare_a_compressed_source_from_being_unpacked)
{
    fixture_append("t.csv", "999999,US,30,1.00,2024-01-01,kind0,new@example.org,no line end");
    const char *path = "t.csv?where=age<40&cols=mail,id,region,age,pay,day",
               *wanted = fixture_read(HR, path).bytes;
    char bytes[4096];
    int plain = open("t.csv", O_RDONLY);
    gzFile packed = gzopen("t.csv.gz", "wb1");
    for (ssize_t len; (len = read(plain, bytes, sizeof bytes)) > 0;)
        gzwrite(packed, bytes, (unsigned)len);
    cr_assert(gzclose(packed) == Z_OK && close(plain) == 0 && unlink("t.csv") == 0);
    for (int round = 0; round < 6; round++) {
        struct answer answer = fixture_read(HR, path);
        expect_bytes(answer.bytes, wanted, path);
        cr_expect(round == 4 || (answer.scanned == 0) == (round == 2 || round == 5), "round %d",
                  round);
        int fd = round == 2 ? open(columns_file(), O_WRONLY) : -1;
        for (off_t at = 0, size = lseek(fd, 0, SEEK_END); at < size; at += 501)
            cr_assert_eq(pwrite(fd, "\xA5", 1, at), 1);
        if (fd >= 0)
            close(fd);
    }
}

Test(columns, a_label_for_each_patient_lets_a_reader_skip_the_others)
{
    static const char *const FORMS[] = {"p%u", "clinic&p%u", "audit|p%u",
                                        "(\"\"p%u\"\"|audit)&clinic"};
    for (size_t form = 0; form < COUNT_OF(FORMS); form++) {
        struct buf csv = {0};
        buf_add_string(&csv, "id,note,@label\n");
        for (unsigned id = 0; id < ROWS; id++) {
            buf_printf(&csv, "%u,n%0180u,\"", id, id);
            buf_printf(&csv, FORMS[form], id % 20000);
            buf_add_string(&csv, "\"\n");
        }
        fixture_put("t.csv", buf_string(&csv));
        buf_free(&csv);
        fixture_policy(
            "users: {4001: [clinic, p77, p9000], 4002: [audit, clinic]}\ntables: {t.csv: {}}");
        struct answer own = expect_view(HR, "t.csv?cols=id", "id\n77\n9000\n20077\n");
        cr_expect(own.blocks_read <= 4, "%s", FORMS[form]);
        cr_expect_leq(expect_view(NOBODY, "t.csv?cols=id", "id\n").blocks_read, 1);
        expect_view(BOSS, "t.csv?agg=n=count()", form < 2 ? "n\n0\n" : "n\n24000\n");
        cr_expect_leq(expect_view(BOSS, "t.csv?where=id=5&cols=id", form < 2 ? "id\n" : "id\n5\n")
                          .blocks_read,
                      1, "%s", FORMS[form]);
    }
}

/* Without its tokens, each of the odd labels looks like a sound one. */
Test(columns, a_malformed_label_among_many_hides_its_row)
{
    static const char *const ODD[] = {"p1\"\"x\"\"|audit", "p1|audit\"\"", "p1|\"\"au\\\\dit\"\"",
                                      "p1|audit)"};
    for (size_t i = 0; i < COUNT_OF(ODD); i++) {
        struct buf csv = {0};
        buf_add_string(&csv, "id,note,@label\n");
        for (unsigned id = 0; id < ROWS; id++)
            buf_printf(&csv, "%u,n%0180u,\"%s\"\n", id, id,
                       id == 7000 ? ODD[i] : fixture_text("p%u|audit", id));
        fixture_put("t.csv", buf_string(&csv));
        buf_free(&csv);
        fixture_policy("users: {4002: [audit]}\ntables: {t.csv: {}}");
        expect_view(BOSS, "t.csv?agg=n=count()", "n\n23999\n");
        expect_view(BOSS, "t.csv?where=id=7000&cols=id", "id\n");
    }
}

Test(columns, look_ups_skip_beside_hidden_cells_and_no_hidden_value_has_a_say)
{
    static const char *const WHERES[] = {"id=12000", "id=12001", "key='k5004'", "key='k5005'",
                                         "id is null"};
    static const char *const FOUND[] = {"n\n1\n", "n\n0\n", "n\n1\n", "n\n0\n", "n\n6000\n"};
    uint64_t read[COUNT_OF(WHERES)];
    for (unsigned seed = 0; seed < 3; seed++) {
        struct buf csv = {0};
        buf_add_string(&csv, "id,key,note,id@label,key@label,@label\n");
        for (unsigned row = 0; row < ROWS; row++) {
            unsigned id = row % 2 && seed ? (unsigned)(model_mix(row + seed) % ROWS) : row;
            const char *label = row % 2 ? "pay" : row % 4 ? "" : "hr";
            buf_printf(&csv, "%u,k%u,n%0*u,%s,%s,%s\n", id, id * 7 % ROWS,
                       180 - (int)strlen(fixture_text("%u%u", id, id * 7 % ROWS)), 0, label, label,
                       row % 4 == 3 ? "eu" : "");
        }
        fixture_put("t.csv", buf_string(&csv));
        buf_free(&csv);
        fixture_policy("users: {4001: [hr]}\ntables: {t.csv: {}}");
        for (size_t i = 0; i < COUNT_OF(WHERES); i++) {
            const char *path = fixture_text("t.csv?where=%s&agg=n=count()", WHERES[i]);
            uint64_t blocks = expect_view(HR, path, FOUND[i]).blocks_read;
            cr_expect((!seed || blocks == read[i]) && (blocks <= 2 || i == 4), "%s", path);
            read[i] = blocks;
        }
    }
}

Test(columns, distinct_values_are_counted_alike_in_any_memory)
{
    struct buf csv = {0};
    buf_add_string(&csv, "k,v,w\n");
    for (int i = 0; i < 300000; i++)
        buf_printf(&csv, "%c,%0*d,%d\n", "aab"[i % 3], i % 3 == 2 ? 1 : 90, i % 200001, i % 5);
    buf_printf(&csv, "c,%0900000d,\nc,%0900000d,\nc,%0900000d,\n", 1, 2, 1);
    fixture_put("m.csv", buf_string(&csv));
    buf_free(&csv);
    for (int round = 0; round < 2; round++) {
        fixture.options.memory = round ? 2 << 20 : 0;
        fixture_policy("tables: {m.csv: {}}");
        expect_view(HR, "m.csv?group=k&agg=v=count_distinct(v),w=count_distinct(w)",
                    "k,v,w\na,133334,5\nb,66667,5\nc,2,0\n");
    }
}

Test(columns, pad_short_rows_as_the_source_does)
{
    struct buf csv = {0};
    buf_add_string(&csv, "note,n,last\n");
    for (unsigned id = 0; id < ROWS; id++)
        buf_printf(&csv, "n%0180u,%u%s\n", id, id % 7, id % 3 ? ",x" : "");
    fixture_put("t.csv", buf_string(&csv));
    buf_free(&csv);
    fixture_policy("tables: {t.csv: {}}");
    index_all();
    const char *path = "t.csv?group=last&agg=n=count()";
    cr_expect_eq(expect_view(HR, path, "last,n\n,8000\nx,16000\n").scanned, 0);
}
