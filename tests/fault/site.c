#include "tests/fault/site.h"

void set_policy(const char *more)
{
    fixture_policy(fixture_text("users: {4001: [sales], 0: [sales]}\n"
                                "tables:\n"
                                "  '*': {public: '*'}\n"
                                "  't*':\n"
                                "    public: '*'\n"
                                "    columns:\n"
                                "      zip: {label: pii, mask: 'left(zip, 3)'}\n"
                                "      ssn: {label: hr, hide_name: true}\n"
                                "    rules:\n"
                                "      - {where: \"region = 'EU'\", label: eu}\n"
                                "      - {where: pay > 1000, label: hr, columns: [pay]}\n"
                                "%s",
                                more));
}

void fault_site_setup(void)
{
    fixture_setup();
    fixture.options.threads = 1;
    fixture_put("t.csv", HEADER ROWS);
    set_policy("");
}

void expect_read(enum trial_start start, const char *name, const char *bytes)
{
    expect_bytes(expect_to_survive((struct trial){start, ANN, .name = name}), bytes, name);
}
