/* `cridfs plan` as a program, and the example that plans and then runs. */
#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/mounted.h"

TestSuite(plan_command, .init = mounted_prepare, .fini = mounted_clean_up);

static struct command_outcome plan_stage(const char *stage, const char *option)
{
    mounted_put("plan.yaml", "w", "cores: 1\nanalytics:\n  a:\n    period: 1h\n    stages:\n");
    mounted_put("plan.yaml", "a", stage);
    return mounted_command("plan", mounted_path("data/plan.yaml"), "--index", mounted_path("index"),
                           option, NULL);
}

static void expect(struct command_outcome outcome, int status, const char *words)
{
    cr_assert(outcome.status == status && strstr(outcome.output, words), "%d: %s", outcome.status,
              outcome.output);
}

Test(plan_command, a_miss_names_its_stage)
{
    const char *stages = "    - {cost: 1s}\n    - {cost: 2s, blocking: 1h}\n";
    expect(plan_stage(stages, NULL), 1, "broken by stage 2 (line 7, core 1)");
    expect(plan_stage("    - {cost: 2h}\n", "--json"), 1, "\"response_s\": null");
}

Test(plan_command, a_measured_view_is_audited)
{
    mounted_put("t.csv", "w", "id\n1\n");
    mounted_put("other.yaml", "w", "tables: {t.csv: {}}\naudit: audit.jsonl\n");
    expect(plan_stage("    - {data: ., config: other.yaml, view: 't.csv?limit=1'}\n", "--json"), 0,
           "\"measured\": true");
    expect(plan_stage("    - {data: ., config: other.yaml, view: absent.csv}\n", NULL), 1,
           "plan.yaml:6: ");
    expect(mounted_command("audit", "show", mounted_path("data/audit.jsonl"), NULL), 0, "limit=1");
}

Test(plan_command, the_example_plans_and_runs)
{
    /* NOLINTNEXTLINE(cert-env33-c): a fixed command */
    FILE *tour = popen("ROWS=1000 examples/deadlines/tour 2>&1", "r");
    cr_assert_not_null(tour);
    const char *output = mounted_drain(fileno(tour));
    struct command_outcome outcome = {pclose(tour), output};
    expect(outcome, 0, "The plan is feasible");
    expect(outcome, 0, "meter,kwh\nm700,250\n");
    expect(outcome, 0, "1001 lines");
}
