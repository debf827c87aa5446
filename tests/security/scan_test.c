/* The secure scan and its context, used directly. */
#include "base/util.h"
#include "gate/scan.h"
#include "policy/policy.h"
#include "tests/support/privacy_fixture.h"

TestSuite(secure_scan, .init = privacy_setup, .fini = fixture_teardown);

static struct reader *reader_of(uid_t uid)
{
    struct reader *reader;
    struct error err;
    cr_assert_eq(site_reader(fixture_engine()->site, uid, &reader, &err), 0, "%s", err.message);
    return reader;
}

static struct table_entry entry_of(const struct reader *reader, const char *path)
{
    struct table_entry entry;
    struct error err;
    cr_assert_eq(catalog_table(reader, &reader->auths, path, &fixture.arena, &entry, &err), 0);
    return entry;
}

static struct digest digest_of(struct security_context context)
{
    struct digester digester;
    digest_begin(&digester);
    context_digest(&context, &digester);
    return digest_end(&digester);
}

Test(secure_scan, a_table_is_never_read_as_a_raw_object)
{
    struct reader *reader = reader_of(ADVISOR);
    struct table_entry entry = entry_of(reader, "m.csv");
    struct object *object;
    uint64_t pieces;
    struct error err;
    cr_expect_eq(
        object_open(fixture_engine(), reader, &entry, &fixture.arena, &object, &pieces, &err),
        EACCES);
    reader_release(reader);
}

Test(secure_scan, the_digest_tells_contexts_apart)
{
    struct reader *advisor = reader_of(ADVISOR), *clerk = reader_of(CLERK);
    const struct purpose *purposes = advisor->policy->purposes.items;
    struct digest digests[] = {
        digest_of((struct security_context){advisor, &advisor->auths, NULL, false}),
        digest_of((struct security_context){clerk, &clerk->auths, NULL, false}),
        digest_of((struct security_context){advisor, &advisor->auths, &purposes[0], false}),
        digest_of((struct security_context){advisor, &advisor->auths, &purposes[1], false})};
    for (size_t i = 0; i < COUNT_OF(digests); i++)
        for (size_t j = 0; j < i; j++)
            cr_expect_not(digest_equal(&digests[i], &digests[j]), "%zu and %zu", i, j);
    struct digest lent = digest_of((struct security_context){clerk, &advisor->auths, NULL, false});
    cr_expect(digest_equal(&lent, &digests[0]), "it goes by what is held, not by who holds it");
    reader_release(advisor);
    reader_release(clerk);
}
