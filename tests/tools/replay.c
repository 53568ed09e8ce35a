/* Runs the trial on its command line, as a failing test prints it. */
#include "harness/job.h"

#include <stdio.h>
#include <string.h>

static void run_and_report(job *j) {
    printf("%-6s %s: ", cvp_isa_name((cvp_isa)j->trial.isa), job_algorithm(j));
    (void)fflush(stdout);
    run_and_verify(j);
    puts("passed");
}

int main(int argc, char **argv) {
    require(argc > 1, "usage: replay conv size=9x11 in=3 out=8 kernel=3 ...");
    trial_line line = {""};
    for (int i = 1; i < argc; i++) {
        const size_t used = strlen(line.text);
        (void)snprintf(line.text + used, sizeof line.text - used, "%s ", argv[i]);
    }
    sweep(parse("%s", line.text), run_and_report);
    return 0;
}
