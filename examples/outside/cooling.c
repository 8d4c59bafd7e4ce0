/* Speaks the line protocol: reads {"x": [rate, dt]}, answers {"y": [lowest], "steps": n}. */
#include <math.h>
#include <stdio.h>
#include <string.h>

static void print_number(double value) {
  if (isnan(value)) printf("\"NaN\"");
  else if (isinf(value)) printf(value > 0 ? "\"Infinity\"" : "\"-Infinity\"");
  else printf("%.17g", value); /* fewer digits would lose bits */
}

int main(void) {
  char line[256];
  while (fgets(line, sizeof line, stdin)) {
    double rate, dt;
    const char *list = strchr(line, '[');
    if (!list || sscanf(list, "[%lf ,%lf", &rate, &dt) != 2) {
      puts("{\"error\": \"expected a rate and a time step\"}");
      return 1;
    }

    double excess = 580, lowest = 600;
    int steps = (int)(3600 / dt);
    for (int step = 0; step < steps; step++) {
      excess *= 1 - rate * dt;
      if (20 + excess < lowest) lowest = 20 + excess;
    }

    printf("{\"y\": [");
    print_number(lowest);
    printf("], \"steps\": %d}\n", steps);
    fflush(stdout); /* or the answer waits in a buffer */
  }
  return 0;
}
