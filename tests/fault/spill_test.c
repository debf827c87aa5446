/* Operators that have too little memory, with every call failing in turn. */
#include "tests/fault/faults.h"
#include "tests/fault/site.h"

enum { COUNT = 5 };

/* n.csv has each number below COUNT, out of order, and a spelling of it so wide that together they
 * outgrow the half of `memory` that is for results. */
static void put_numbers(int memory)
{
    fixture.options.memory = (uint64_t)memory;
    fixture_put("n.csv", "n,text,@label\n0,SECRET,hr\n");
    for (int i = 0; i < COUNT; i++) {
        const int n = i * 3 % COUNT;
        fixture_append("n.csv", fixture_text("%d,t%0*d,\n", n, memory * 5 / 8 / COUNT, n));
    }
}

TestSuite(fault_spill, .init = fault_site_setup, .fini = fixture_teardown, .timeout = 120);

/* A stream keeps no result, so any file that it makes is an operator's. */
static void expect_to_spill(const char *name, const char *rows)
{
    fixture_index("n.csv");
    const unsigned before = faults_nameless_files();
    const struct answer answer = fixture_stream(ANN, name);
    expect_bytes(answer.bytes, rows, answer.message);
    cr_assert_gt(faults_nameless_files(), before, "%s does not spill", name);
    expect_bytes(expect_to_survive((struct trial){START_WARM, ANN, .name = name, .is_brisk = true}),
                 rows, name);
}

Test(fault_spill, sort)
{
    put_numbers(128 << 10);
    expect_to_spill("n.csv?sort=text&cols=n", "n\n0\n1\n2\n3\n4\n");
}

Test(fault_spill, window)
{
    put_numbers(256 << 10);
    expect_to_spill("n.csv?window=r=rank()&order=text&cols=r", "r\n1\n4\n2\n5\n3\n");
}

Test(fault_spill, distinct_of_a_union)
{
    put_numbers(128 << 10);
    fixture_put("u.csv", "text,n\nu,9\n");
    expect_to_spill("u.csv?union=n.csv&distinct=text&cols=n", "n\n9\n0\n3\n1\n4\n2\n");
}

Test(fault_spill, inner)
{
    put_numbers(256 << 10);
    fixture_put("k.csv", "n\n4\n7\n2\n");
    expect_to_spill("k.csv?inner=n.csv(n)&let=m=right(text,2)&cols=m", "m\n04\n02\n");
}
