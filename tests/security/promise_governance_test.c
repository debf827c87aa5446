/* The promise under computed labels, grants and tags, on seeded tables whose rows are judged here.
 */
#include <stdlib.h>

#include "base/util.h"
#include "tests/support/fixture.h"

TestSuite(promise_governance, .init = fixture_setup, .fini = fixture_teardown, .timeout = 120);

enum { READER = 4001, DOCTORS = 7 };

static const char POLICY[] =
    "users: {'*': ['user:{uid}', ward:1]}\n"
    "grants: [{from: team.csv, user: doctor, auth: 'patient:{patient}'}]\n"
    "tags: {contact: {columns: ['*mail'], label: pii}}\n"
    "tables: {t.csv: {rules: [{label: 'patient:{patient}|user:{doctor}|audit'},"
    " {label: 'ward:{ward}', columns: [fee]}]}}";

static const char *const PATHS[] = {"t.csv",
                                    "t.csv?part=2of3",
                                    "t.csv?where=fee>500&explain",
                                    "t.csv?where=fee>500",
                                    "t.csv?where=email~'a'&agg=count()",
                                    "t.csv?group=ward&agg=count(),sum(fee),max(email)",
                                    "t.csv?where=id<99&group=ward&agg=sum(fee)&labels",
                                    "t.csv?sort=-fee&limit=5&labels",
                                    "t.csv?format=parquet"};

/* The reader has every fifth patient. `secret` seeds all that they are not to see. */
static const char *write_table(unsigned seed, unsigned secret, unsigned rows, unsigned patients)
{
    struct buf table = {0}, seen = {0};
    buf_add_string(&table, "id,patient,doctor,ward,fee,email\n");
    buf_add_string(&seen, table.data ? buf_string(&table) : "");
    for (unsigned row = 0; row < rows; row++) {
        static const char *const HOSTILE[] = {"", "p0|audit", "\"p0\"\"\"", "p0)", "P0", "p00"};
        for (int more = rand_r(&secret) % 3; more--;)
            buf_printf(&table, "%d,%s,%d,1,%s,a\n", rand_r(&secret),
                       rand_r(&secret) % 2
                           ? HOSTILE[rand_r(&secret) % 6]
                           : fixture_text("p%u", rand_r(&secret) % patients * 5 + 1),
                       READER + 1 + rand_r(&secret) % DOCTORS, more ? "none" : "9999");
        const unsigned patient = rand_r(&seed) % patients, ward = rand_r(&seed) % 3;
        const unsigned fee = rand_r(&seed) % 1000, doctor = READER + (patient % 5 == 0);
        buf_printf(&table, "%u,p%u,%u,%u,%u,%ua\n", row, patient, doctor, ward,
                   ward == 1 ? fee : (unsigned)rand_r(&secret), (unsigned)rand_r(&secret));
        buf_printf(&seen, "%u,p%u,%u,%u,%s,\n", row, patient, doctor, ward,
                   ward == 1 ? fixture_text("%u", fee) : "");
    }
    fixture_put("t.csv", buf_string(&table));
    const char *wanted = arena_string(&fixture.arena, buf_string(&seen));
    buf_free(&table);
    buf_free(&seen);
    return wanted;
}

static void write_team(unsigned patients)
{
    struct buf team = {0};
    buf_add_string(&team, "doctor,patient\n");
    for (unsigned patient = 0; patient < 5 * patients; patient++)
        buf_printf(&team, "%u,p%u\n", READER + patient % 5, patient);
    fixture_put("team.csv", buf_string(&team));
    buf_free(&team);
}

Test(promise_governance, what_is_hidden_changes_nothing)
{
    static const unsigned SHAPES[][2] = {{0, 1}, {20, 3}, {200, 40}, {15000, 4}, {15000, 3000}};
    fixture_policy(POLICY);
    for (unsigned seed = 0; seed < COUNT_OF(SHAPES); seed++) {
        struct answer before[COUNT_OF(PATHS)];
        arena_reset(&fixture.arena);
        write_team(SHAPES[seed][1]);
        for (unsigned secret = 1; secret <= 2; secret++) {
            expect_view(READER, "t.csv",
                        write_table(seed, secret, SHAPES[seed][0], SHAPES[seed][1]));
            for (size_t i = 0; i < COUNT_OF(PATHS); i++) {
                const struct answer now = fixture_read(READER, PATHS[i]);
                before[i] = secret == 1 ? now : before[i];
                cr_expect(!now.code && now.size == before[i].size &&
                              memcmp(now.bytes, before[i].bytes, now.size) == 0 &&
                              strcmp(now.notes, before[i].notes) == 0,
                          "seed %u, %s: %s", seed, PATHS[i], now.message);
            }
        }
    }
}
