// One input. A coordinate grows evenly with volume, and each discrete value owns a stretch of coordinates.

// A slider has no more stops than this, so that its keys can cross it.
const MOST_STOPS = 201;

class Axis {
  constructor(spec) {
    Object.assign(this, spec);
    this.discrete = spec.kind !== "real";
    // Logarithms of close numbers are equal, and halving keeps a range from -1e308 to 1e308 from overflowing.
    this.byDecades = spec.log && spec.hi > spec.lo * (1 + 1e-6);
    this.shrink = Number.isFinite(spec.hi - spec.lo) ? 1 : 0.5;
    this.whole = this.cover(spec.lo, spec.hi);
    this.starts = Float64Array.from(spec.cellLo, (value) => this.start(value));
    this.ends = Float64Array.from(spec.cellHi, (value) => this.end(value));
  }

  start(value) {
    if (this.values.length) return this.values.indexOf(value);
    return this.byDecades ? Math.log(value) : value * this.shrink;
  }

  end(value) {
    if (this.values.length) return this.start(value) + 1;
    return this.start(this.discrete ? value + 1 : value);
  }

  cover(lo, hi) {
    return [this.start(lo), this.end(hi)];
  }

  centre(value) {
    return this.discrete ? (this.start(value) + this.end(value)) / 2 : this.start(value);
  }

  valueAt(coordinate) {
    if (coordinate <= this.whole[0]) return this.lo;
    if (coordinate >= this.whole[1]) return this.hi;
    if (this.values.length) return this.values[Math.floor(coordinate)];
    const value = this.byDecades ? Math.exp(coordinate) : coordinate / this.shrink;
    return Math.min(Math.max(this.discrete ? Math.floor(value) : value, this.lo), this.hi);
  }

  /** The values that a slider stops at: each one, if they are few. */
  get stops() {
    if (this.values.length) return this.values;
    const [from, to] = this.whole;
    const every = Array.from({ length: MOST_STOPS }, (_, index) => index);
    if (this.discrete && this.hi - this.lo < MOST_STOPS) return every.slice(0, this.hi - this.lo + 1).map((k) => this.lo + k);
    const even = every.map((index) => this.valueAt(from + (index / (MOST_STOPS - 1)) * (to - from)));
    // A slice is taken at the very number that is shown.
    const round = (value, index) => Number(spellWithin(value, even[index + 1] / 10 - value / 10));
    return [...new Set([this.lo, ...even.map(round).slice(1, -1), this.hi])];
  }

  /** The window of that length from `start`, both in lengths of the old one, pushed back inside the range. */
  reframe([from, to], start, length) {
    const [lo, hi] = this.whole;
    const width = (to - from) * length;
    if (width >= hi - lo) return this.whole;
    const first = Math.max(Math.min(from + start * (to - from), hi - width), lo);
    const oneValue = this.discrete ? this.end(this.valueAt(first)) - this.start(this.valueAt(first)) : 0;
    const least = Math.max(oneValue, 8 * Number.EPSILON * Math.abs(first), 1e-320);
    return length < 1 && width < least ? [from, to] : [first, first + width];
  }

  ticks([from, to], most) {
    const inside = (value) => from <= this.centre(value) && this.centre(value) <= to;
    const [lo, hi] = [this.valueAt(from), this.valueAt(to)];
    const values = [...new Set(this.roundValues(lo, hi, Math.max(most, 2)))].filter(inside);
    return values.length > 1 ? values : [...new Set([lo, hi])].filter(inside);
  }

  roundValues(lo, hi, most) {
    const range = (first, last) => Array.from({ length: last - first + 1 }, (_, index) => first + index);
    if (this.values.length) {
      const shown = this.values.filter((value) => lo <= value && value <= hi);
      return shown.filter((_, index) => index % Math.ceil(shown.length / most) === 0);
    }
    if (this.log && hi / lo >= 10) {
      const [first, last] = [Math.floor(Math.log10(lo)), Math.floor(Math.log10(hi))];
      const figures = 3 * (last - first) <= most ? [1, 2, 5] : [1];
      const powers = range(first, last).filter((power) => power % Math.ceil((last - first) / most) === 0);
      return powers.flatMap((power) => figures.map((figure) => Number(`${figure}e${power}`)));
    }
    const least = Math.max(hi / most - lo / most, Number(this.discrete));
    if (least <= Math.max(4 * Number.EPSILON * Math.max(-lo, hi), 1e-321)) return [];
    const power = Math.floor(Math.log10(least));
    const figure = [1, 2, 5, 10].find((each) => Number(`${each}e${power}`) >= least * (1 - 1e-9));
    const step = Number(`${figure}e${power}`);
    return range(Math.floor(lo / step), Math.ceil(hi / step)).map((k) => Number(`${k * figure}e${power}`));
  }
}

function spell(value, digits) {
  const rounded = digits ? Number(value.toPrecision(digits)) : value;
  const size = Math.abs(rounded);
  return size === 0 || (size >= 1e-4 && size < 1e6) ? String(rounded) : rounded.toExponential().replace("+", "");
}

/** In as few digits as come within `slack` of the value. */
function spellWithin(value, slack) {
  let digits = 4;
  while (digits < 17 && Math.abs(Number(value.toPrecision(digits)) - value) > slack) digits++;
  return spell(value, digits);
}

/** Both ends, each right to a hundredth of the distance between them. */
function spellRange(lo, hi) {
  return lo === hi ? spell(lo) : [lo, hi].map((end) => spellWithin(end, hi / 100 - lo / 100)).join(" to ");
}
