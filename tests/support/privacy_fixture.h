/* Meter readings, with a purpose of each kind. ADVISOR holds `advisor`, PLANNER `planner`, CLERK
 * `billing` and `pii`, and NOBODY nothing. */
#pragma once

#include "tests/support/fixture.h"

enum { ADVISOR = 4001, PLANNER, CLERK, NOBODY };

#define CONSENT_HEADER "subject,purpose,optional,until\n"
#define PRIVACY_POLICY                                                                             \
    "users: {4001: [advisor], 4002: [planner], 4003: [billing, pii]}\n"                            \
    "purposes: {savings: {allow: advisor}, forecast: {allow: planner},"                            \
    " billing: {allow: billing, basis: contract}}\n"                                               \
    "tables:\n"                                                                                    \
    "  '*': {public: '*'}\n"                                                                       \
    "  m*.csv:\n"                                                                                  \
    "    subject: id\n"                                                                            \
    "    consents: consents.csv\n"                                                                 \
    "    purposes:\n"                                                                              \
    "      savings: {columns: [id, kwh], optional: [email, zip]}\n"                                \
    "      forecast: {columns: [zip, kwh], mask: {zip: 'left(zip, 3)'}}\n"                         \
    "      billing: {columns: [id, kwh], optional: [email]}\n"

static inline void privacy_setup(void)
{
    fixture_setup();
    fixture_put("m.csv", "id,email,zip,kwh\na,a@x,10115,1\nb,b@x,10117,2\nc,c@x,20095,4\n");
    fixture_put("consents.csv", CONSENT_HEADER "a,savings,email,\nb,savings,,\n"
                                               "a,forecast,,\nc,forecast,,2999-01-01\n");
    fixture_policy(PRIVACY_POLICY);
}
