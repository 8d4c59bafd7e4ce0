/* Calls one function for each line that it reads, and prints a line of its results.
   A request is the milliseconds that the call may take (0 for no limit), and then the numbers of its row. */
#define _XOPEN_SOURCE 700
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

extern const int aporia_columns, aporia_results;
void aporia_call(const double *row, double *results);

static sigjmp_buf escape;
static void on_signal(int number) { siglongjmp(escape, number); }

static void set_alarm(long milliseconds) {
    struct itimerval timer = {{0, 0}, {milliseconds / 1000, milliseconds % 1000 * 1000}};
    setitimer(ITIMER_VIRTUAL, &timer, NULL);
}

int main(void) {
    /* What the function itself reads or prints must not touch these. */
    FILE *requests = fdopen(dup(0), "r"), *answers = fdopen(dup(1), "w");
    dup2(open("/dev/null", O_RDONLY), 0);
    dup2(2, 1);

    static char spare_stack[1 << 18]; /* for a recursion without end */
    stack_t stack = {.ss_sp = spare_stack, .ss_size = sizeof spare_stack};
    sigaltstack(&stack, NULL);
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK};
    const int caught[] = {SIGABRT, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGVTALRM};
    for (size_t i = 0; i < sizeof caught / sizeof *caught; i++) sigaction(caught[i], &action, NULL);

    double *row = calloc(aporia_columns + 1, sizeof *row), *results = calloc(aporia_results + 1, sizeof *results);
    long milliseconds;
    while (fscanf(requests, "%ld", &milliseconds) == 1) {
        for (int i = 0; i < aporia_columns; i++)
            if (fscanf(requests, "%lf", &row[i]) != 1) return 1;
        int number = sigsetjmp(escape, 1);
        if (number) { /* memory may be damaged, so the next call gets a new process */
            fprintf(answers, "signal %d\n", number);
            fflush(answers);
            _exit(0);
        }
        set_alarm(milliseconds);
        aporia_call(row, results);
        set_alarm(0);
        fputs("values", answers);
        for (int i = 0; i < aporia_results; i++) fprintf(answers, " %a", results[i]);
        fputc('\n', answers);
        fflush(answers);
    }
    return 0;
}
