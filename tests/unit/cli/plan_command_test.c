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

static struct command_outcome plan_policy(const char *rest, const char *option)
{
    mounted_put("t.csv", "w", "id\n1\n");
    mounted_put("cridfs.yaml", "w", mounted_text("tables: {t.csv: {}}\n%s\n", rest));
    return mounted_command("plan", mounted_path("data"), "--index", mounted_path("index"), option,
                           NULL);
}

Test(plan_command, data_gives_its_periodic_views)
{
    const char *views = "views: {a.csv: {from: t.csv, period: 1h}, b.csv: {from: t.csv},\n"
                        "  p: {process: 'on end { emit x: a = 1; emit y: a = 2 }', period: 2h}}";
    const struct command_outcome outcome = plan_policy(views, "--json");
    expect(outcome, 0, "\"a.csv\": {");
    expect(outcome, 0, "\"p\": {");
    cr_assert(!strstr(outcome.output, "b.csv") && !strstr(outcome.output, "x.csv"));
    expect(plan_policy(views, "--threads=3"), 0, "feasible on 3 cores");
    expect(plan_policy("views: {b.csv: {from: t.csv}}", NULL), 0, "No view has a period");
    expect(plan_policy("views: {a.csv: {from: t.csv, period: 1h, deadline: 1us}}", NULL), 1,
           "not feasible");
    expect(plan_policy("views: {a.csv: {from: 't.csv?cols=x', period: 1h}}", NULL), 1,
           "cridfs.yaml:2: view 'a.csv'");
}

Test(plan_command, bad_periods_and_reservations_are_named)
{
    static const char *const CASES[][2] = {
        {"views: {a.csv: {from: t.csv, period: 0}}", "'period' must be a time from 1ms"},
        {"views: {a.csv: {from: t.csv, period: 0s}}", "'period' must be a time from 1ms"},
        {"views: {a.csv: {from: t.csv, period: 10}}", "with its unit, not '10'"},
        {"views: {a.csv: {from: 't.csv?follow'}, b.csv: {from: a.csv, period: 1s}}",
         "view 'b.csv': a view with stream or follow"},
        {"reserve: {a: 60%, b: 30.5%}", "adds up to 90.5%"},
        {"reserve: {a: 0.5}", "'a' must be a share from 1% to 90%, not '0.5'"},
        {"reserve: {a: 0%}", "'a' must be a share"},
        {"reserve: {'a&': 5%}", "cridfs.yaml:2: "},
    };
    for (size_t i = 0; i < sizeof CASES / sizeof *CASES; i++)
        expect(plan_policy(CASES[i][0], NULL), 1, CASES[i][1]);
    expect(plan_policy("reserve: {a: 60%, b: 30%}", NULL), 0, "No view");
}
