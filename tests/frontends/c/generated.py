"""Random C functions of `double x, float y, int n, unsigned char k`, which mix all the types and statements."""

import random

PRELUDE = """
#include <math.h>
#include <stdint.h>
#define TWICE(a) ((a) + (a))
typedef struct { float re; double im[2]; int16_t tag; } Pair;
static const float TABLE[6] = {0.1, 2.5f, [3] = -7, 1e-3};
static const Pair PAIRS[2] = {{1.5f, {2, 3}, 4}, {.im = {0.25}, -9}};
static double clipped(double v, float most) { if (v > most) return most; if (v < -most) return -most; return v; }
static void swap(double *a, double *b) { double kept = *a; *a = *b; *b = kept; }
static Pair scaled(Pair p, int by) { p.re *= by; p.im[by & 1] /= 3; return p; }
"""
FLOATS = ["x", "y", "d", "f", "p.re", "p.im[1]", "v[0]", "v[2]"]
INTEGERS = ["n", "k", "i", "u", "s", "b", "p.tag"]
TYPES = ["int", "unsigned", "int8_t", "uint16_t", "long", "_Bool"]


class Generator(random.Random):
    def function(self, name):
        return f"""
double {name}(double x, float y, int n, unsigned char k) {{
    double d = 0.5, v[3] = {{x, 1}}; float f = y; int i = 3; uint32_t u = 7; int8_t s = -2; _Bool b = 0;
    Pair p = PAIRS[n > 0];
    {self.block(2, False)}
    {self.block(2, False)}
end:
    return d + f + i + u + s + b + v[0] + v[1] + v[2] + p.re + p.im[0] + p.im[1] + p.tag;
}}"""

    def block(self, depth, is_in_loop):
        return "{ " + " ".join(self.statement(depth, is_in_loop) for _ in range(self.randint(1, 3))) + " }"

    def statement(self, depth, is_in_loop):
        def inner(is_loop=False):
            return self.block(depth - 1, is_in_loop or is_loop)

        j, test = f"j{depth}", self.test(1)
        plain = [
            lambda: f"{self.choice(FLOATS[2:])} {self.choice(['=', '+=', '*=', '-='])} {self.number(3)};",
            lambda: f"{self.choice(INTEGERS[2:])} {self.choice(['=', '+=', '^=', '*=', '|='])} {self.integer(2)};",
            lambda: f"v[{self.integer(1)} % 3u] = {self.number(2)};",
            lambda: self.choice(["i++;", "--u;", "s--;", "swap(&d, v + (k & 1));", "p = scaled(p, n);"]),
            lambda: f"if ({test}) {self.choice(['break', 'continue'] if is_in_loop else ['goto end'])};",
            lambda: f"if ({test}) {self.choice(['goto end', f'return {self.number(1)}'])};",
        ]
        nested = [
            lambda: f"if ({test}) {inner()}",
            lambda: f"if ({test}) {inner()} else {inner()}",
            lambda: f"for (int {j} = 0; {j} < {self.choice(['3', '20', 'k % 5', 'n'])}; {j}++) {inner(True)}",
            lambda: f"for (int {j} = k & 3; {j} >= 0; {j}--) {{ d += TABLE[{j}]; {inner(True)} }}",
            lambda: f"{{ int {j} = 0; while ({j}++ < 4 && {test}) {inner(True)} }}",
            lambda: f"{{ int {j} = 0; do {inner(True)} while (++{j} < k % 4); }}",
            lambda: f"for (double *q = v; q < v + k % 4; q++) {{ *q += 1; {inner(True)} }}",
            lambda: f"switch (n % 4) {{ case 1: {inner()} case -2: {inner()} break; default: {inner()} case 0: ; }}",
        ]
        return self.choice(plain + nested if depth else plain)()

    def number(self, depth):
        if not depth:
            return self.choice([*FLOATS, "n", "0.1", "0.3f", "2", "TABLE[k % 6]", "PAIRS[k & 1].im[0]"])
        a, b = self.number(depth - 1), self.number(depth - 1)
        one = self.choice(["fabs", "floorf", "rint", "trunc", "roundf", "TWICE", "-", "(float)", "(double)"])
        two = self.choice(["fmin", "fmaxf", "fmod", "fdim", "clipped"])
        forms = [f"({a} {sign} {b})" for sign in "+-*/"]
        forms += [f"({one}({a}))", f"{two}({a}, {b})", f"({self.test(0)} ? {a} : {b})", self.integer(depth - 1)]
        return self.choice([*forms, f"sqrtf({a})", f"frexp({a}, &(int){{0}})", f"ldexp({a}, k % 9)"])

    def integer(self, depth):
        if not depth:
            return self.choice([*INTEGERS, "3", "(-5)", "255u", "40000"])
        a, b = self.integer(depth - 1), self.integer(depth - 1)
        forms = [f"({a} {sign} {b})" for sign in ("+", "-", "*", "/", "%", "&", "|", "^", "<", "==")]
        forms += [f"({a} >> (k & 7))", f"((unsigned) {a} << 5)", f"(~{a})", f"(-{a})", f"(!{a})", f"({a} & 0xF0C)"]
        converted = f"(({self.choice(TYPES)}) {self.choice([a, 'x', 'y'])})"
        return self.choice([*forms, converted, converted])

    def test(self, depth):
        if depth and self.random() < 0.4:
            return f"({self.test(depth - 1)} {self.choice(['&&', '||'])} {self.test(depth - 1)})"
        return f"({self.number(depth)} {self.choice(['<', '>=', '!=', '>'])} {self.number(0)})"
