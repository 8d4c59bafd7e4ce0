// Draws the cells on a canvas, the worst last and none under a pixel wide, so that no region can vanish.

const SHADES = ["excluded", "proved", "trusted", "unknown", "precondition", "suspicious"];
const [PRECONDITION, SUSPICIOUS] = ["precondition", "suspicious"].map((name) => SHADES.indexOf(name));
// In CSS pixels: a failing cell is wide enough to see and to point at.
const LEAST_SUSPICIOUS = 3;
// How much white covers a pixel that is suspicious for few, some or most values of the flattened inputs.
const VEILS = [0.58, 0.32, 0];
const MARKER_RADIUS = 9;
const TILE = 12;

function colour(name) {
  // A canvas cannot read variables, so an element resolves them.
  const probe = document.body.appendChild(document.createElement("i"));
  probe.style.color = `var(--${name})`;
  const resolved = getComputedStyle(probe).color;
  probe.remove();
  return resolved;
}

/** Each label has a texture as well as a colour. Only proved trust is solid. */
function texture(shade, scale) {
  const size = Math.round(TILE * scale);
  const tile = Object.assign(document.createElement("canvas"), { width: size, height: size });
  const pen = tile.getContext("2d");
  pen.scale(size / TILE, size / TILE);
  pen.fillStyle = colour(SHADES[shade]);
  pen.fillRect(0, 0, TILE, TILE);
  const [path, ink] = {
    excluded: ["M0 12L12 0", colour("rule")],
    proved: ["", "#0000"],
    trusted: ["M2 3h2M8 9h2", "#0b3a5c"],
    unknown: ["M2 6h8", colour("faint")],
    precondition: ["M3 0V12M9 0V12", "#6b4fa0"],
    suspicious: ["M0 12L12 0M0 0L12 12", "#b85c00"],
  }[SHADES[shade]];
  pen.strokeStyle = ink;
  pen.stroke(new Path2D(path));
  return tile;
}

class AtlasMap {
  /** `view` is {x, y, windows, slices}: axes, and maps from an axis to its coordinates and to its value. */
  constructor(canvas, titles, data, axes, view) {
    Object.assign(this, { canvas, titles, data, axes, view, chosen: null, boxes: [], markers: [] });
    this.pen = canvas.getContext("2d");
    this.restyle();
  }

  restyle() {
    this.fills = SHADES.map((_, shade) => this.pen.createPattern(texture(shade, devicePixelRatio), "repeat"));
    this.ink = colour("ink");
    this.faint = colour("faint");
    this.markerFill = colour("page");
    this.font = `12px ${getComputedStyle(document.body).fontFamily}`;
  }

  get shown() {
    return [this.view.x, this.view.y].filter(Boolean);
  }

  get flattened() {
    return this.axes.filter((axis) => !this.shown.includes(axis) && !this.view.slices.has(axis));
  }

  window(axis) {
    return this.view.windows.get(axis) ?? axis.whole;
  }

  /** From a coordinate to a place on the canvas, in CSS pixels. */
  place(axis, coordinate) {
    const [from, to] = this.window(axis);
    const share = to > from ? Math.min(Math.max((coordinate - from) / (to - from), 0), 1) : 0.5;
    const { left, top, width, height } = this.area;
    return axis === this.view.x ? left + share * width : top + (1 - share) * height;
  }

  shareAt(axis, x, y) {
    const { left, top, width, height } = this.area;
    return Math.min(Math.max(axis === this.view.x ? (x - left) / width : 1 - (y - top) / height, 0), 1);
  }

  draw() {
    const { canvas, pen, view } = this;
    canvas.classList.toggle("strip", !view.y);
    this.nameAxes();
    const { width, height } = canvas.getBoundingClientRect();
    if (!width) return;
    [canvas.width, canvas.height] = [width, height].map((length) => Math.round(length * devicePixelRatio));
    pen.font = this.font;
    const upTicks = view.y ? view.y.ticks(this.window(view.y), Math.floor(height / 55)) : [];
    const left = view.y ? Math.ceil(Math.max(30, ...upTicks.map((tick) => pen.measureText(spell(tick)).width))) + 10 : 10;
    const top = 12;
    this.area = { left, top, width: Math.floor(width) - left - 10, height: Math.floor(height) - top - 24 };
    this.drawCells();
    pen.scale(devicePixelRatio, devicePixelRatio);
    this.drawAxes(upTicks);
    this.drawMarkers();
  }

  inView(cell) {
    for (const [axis, value] of this.view.slices) {
      const hidden = axis !== this.view.x && axis !== this.view.y;
      if (hidden && (value < axis.cellLo[cell] || value > axis.cellHi[cell])) return false;
    }
    return this.shown.every((axis) => {
      const [[from, to], start, end] = [this.window(axis), axis.starts[cell], axis.ends[cell]];
      return start === end ? from <= start && start <= to : start < to && from < end;
    });
  }

  /** A cell's first and last place along one direction, no less than `least` apart and inside the area. */
  span(axis, cell, least) {
    const { left, top, width, height } = this.area;
    const [lowest, highest] = axis === this.view.x ? [left, left + width] : [top, top + height];
    if (!axis) return [lowest, highest];
    const ends = [this.place(axis, axis.starts[cell]), this.place(axis, axis.ends[cell])];
    const [first, last] = [Math.min(...ends), Math.max(...ends)];
    if (last - first >= least) return [first, last];
    const start = Math.min(Math.max((first + last - least) / 2, lowest), highest - least);
    return [start, start + least];
  }

  drawCells() {
    const { pen, view } = this;
    const snap = (place) => Math.round(place * devicePixelRatio);
    const byShade = SHADES.map(() => []);
    this.data.shades.forEach((shade, cell) => {
      if (!this.inView(cell)) return;
      const least = shade >= PRECONDITION ? LEAST_SUSPICIOUS : 1;
      const [left, right] = this.span(view.x, cell, least);
      const [top, bottom] = this.span(view.y, cell, least);
      const [label, reason, findings, remarks] = this.data.reasons[this.data.cellReasons[cell]];
      const box = { cell, label, reason, findings, remarks, left, right, top, bottom };
      const strip = this.data.strips[cell];
      box.whole = box;
      if (!strip) return byShade[shade].push(box);
      const outside = { label: strip.outside, reason: "beside the part of this cell that fails", findings: [], remarks: [] };
      const rest = { ...box, ...outside };
      byShade[SHADES.indexOf(strip.outside.toLowerCase())].push(Object.assign(rest, { whole: rest }));
      byShade[shade].push(...this.rowsOf(box, strip));
    });
    byShade.forEach((boxes, shade) => {
      pen.fillStyle = this.fills[shade];
      for (const { left, right, top, bottom } of boxes) {
        pen.fillRect(snap(left), snap(top), snap(right) - snap(left), snap(bottom) - snap(top));
      }
    });
    this.boxes = byShade.flat();
    if (this.flattened.length) this.pale(byShade[SUSPICIOUS], snap);
  }

  /** The part of a cell that lies between its two parallel lines, as a box for each row of pixels. */
  rowsOf(box, { weights, lo, hi, share }) {
    const { view, area } = this;
    // The weighted sum is `across * x + up * y` on the canvas, plus something from `least` to `most`.
    let [across, up, least, most, depth] = [0, 0, 0, 0, 1];
    for (const axis of this.axes.filter(({ name }) => weights[name])) {
      const [start, weight] = [axis.starts[box.cell], weights[axis.name]];
      const slope = weight / (axis.ends[box.cell] - start || 1);
      const [from, to] = this.window(axis);
      let fixed = 0;
      if (axis === view.x) {
        across = (slope * (to - from)) / area.width;
        fixed = slope * (from - start) - across * area.left;
      } else if (axis === view.y) {
        up = (-slope * (to - from)) / area.height;
        fixed = slope * (to - start) - up * area.top;
      } else if (view.slices.has(axis)) {
        fixed = slope * (axis.centre(view.slices.get(axis)) - start);
      } else {
        [least, most, depth] = [least + Math.min(weight, 0), most + Math.max(weight, 0), share];
      }
      [least, most] = [least + fixed, most + fixed];
    }
    const rows = [];
    for (let top = box.top; top < box.bottom; top++) {
      const bottom = Math.min(top + 1, box.bottom);
      const ends = [lo - most - Math.max(up * top, up * bottom), hi - least - Math.min(up * top, up * bottom)];
      const everywhere = ends[0] <= 0 && 0 <= ends[1] ? [-Infinity, Infinity] : [Infinity, Infinity];
      const [first, last] = across ? ends.map((end) => end / across).sort((a, b) => a - b) : everywhere;
      if (first > box.right || last < box.left) continue;
      const [left, right] = [Math.max(first, box.left), Math.min(last, box.right)];
      const pad = Math.max(LEAST_SUSPICIOUS - (right - left), 0) / 2;
      const edges = { left: Math.max(left - pad, area.left), right: Math.min(right + pad, area.left + area.width) };
      rows.push({ ...box, ...edges, top, bottom, depth });
    }
    return rows;
  }

  /** A worst case is often suspicious everywhere, so it is paler where less of the flattened inputs' volume is. */
  pale(boxes, snap) {
    const { pen, view, flattened, canvas: { width, height } } = this;
    const stride = width + 1;
    const [depth, cover] = [new Float64Array(stride * (height + 1)), new Int32Array(stride * (height + 1))];
    const pile = (sums, [left, right], [top, bottom], weight) => {
      for (const [x, y, sign] of [[left, top, 1], [right, top, -1], [left, bottom, -1], [right, bottom, 1]]) {
        sums[snap(y) * stride + snap(x)] += sign * weight;
      }
    };
    for (const { cell, left, right, top, bottom, depth: ofStrip } of boxes) {
      const shares = flattened.map((axis) => (axis.ends[cell] - axis.starts[cell]) / (axis.whole[1] - axis.whole[0]));
      pile(cover, [left, right], [top, bottom], 1);
      const exact = ofStrip ? [[left, right], [top, bottom]] : [this.span(view.x, cell, 0), this.span(view.y, cell, 0)];
      pile(depth, ...exact, shares.reduce((a, b) => a * b, ofStrip ?? 1));
    }
    // Running sums fill in each rectangle from its corners.
    const [depthAbove, coverAbove] = [new Float64Array(stride), new Int32Array(stride)];
    const [few, some] = this.data.depths;
    for (let y = 0; y < height; y++) {
      for (let x = 0, start = 0, veil = 0, deep = 0, covered = 0; x < stride; x++) {
        deep += depthAbove[x] += depth[y * stride + x];
        covered += coverAbove[x] += cover[y * stride + x];
        const next = covered ? VEILS[(deep >= few) + (deep >= some)] : 0;
        if (next === veil) continue;
        pen.fillStyle = `rgb(255 255 255 / ${veil})`;
        pen.fillRect(start, y, x - start, 1);
        [start, veil] = [x, next];
      }
    }
  }

  /** In elements and not on the canvas, so that a long name wraps. */
  nameAxes() {
    const { view, titles } = this;
    const title = (axis) => {
      const [from, to] = this.window(axis);
      const last = axis.discrete ? to - (to - from) * 1e-9 : to;
      const zoomed = from > axis.whole[0] || to < axis.whole[1] ? ", zoomed" : "";
      return `${axis.title}: ${spellRange(axis.valueAt(from), axis.valueAt(last))}${zoomed}`;
    };
    titles.x.textContent = `→ ${title(view.x)}`;
    titles.y.textContent = view.y ? `↑ ${title(view.y)}` : "";
  }

  drawAxes(upTicks) {
    const { pen, view } = this;
    const { left, top, width, height } = this.area;
    pen.fillStyle = pen.strokeStyle = this.faint;
    pen.strokeRect(left - 0.5, top - 0.5, width + 1, height + 1);
    pen.textBaseline = "middle";
    pen.textAlign = "right";
    for (const tick of upTicks) {
      const y = this.place(view.y, view.y.centre(tick));
      pen.fillRect(left - 5, Math.round(y), 4, 1);
      pen.fillText(spell(tick), left - 8, y);
    }
    pen.textAlign = "left";
    let taken = -Infinity;
    for (const tick of view.x.ticks(this.window(view.x), Math.floor(width / 75))) {
      const x = this.place(view.x, view.x.centre(tick));
      const length = pen.measureText(spell(tick)).width;
      const start = Math.max(Math.min(x - length / 2, left + width + 10 - length), 0);
      if (start < taken + 8) continue;
      pen.fillRect(Math.round(x), top + height + 1, 1, 4);
      pen.fillText(spell(tick), start, top + height + 14);
      taken = start + length;
    }
  }

  /** Each finding's number, at its witness, if the finding occurs there in this slice. */
  drawMarkers() {
    const { pen, view, area } = this;
    const seen = ({ witness }) => this.shown.every((axis) => {
      const [[from, to], at] = [this.window(axis), axis.centre(witness[axis.index])];
      return from <= at && at <= to;
    });
    this.markers = this.data.findings.flatMap((finding, index) => {
      if (!seen(finding)) return [];
      const at = (axis) => this.place(axis, axis.centre(finding.witness[axis.index]));
      const [x, y] = [at(view.x), view.y ? at(view.y) : area.top + area.height / 2];
      const occurs = this.boxesAt(x, y).some(({ findings }) => findings.includes(index));
      return occurs ? [{ index, x, y }] : [];
    });
    this.spreadMarkers();
    pen.textAlign = "center";
    pen.font = `bold ${this.font}`;
    pen.lineWidth = 2;
    for (const { index, x, y } of this.markers) {
      const chosen = index === this.chosen;
      pen.beginPath();
      pen.arc(x, y, MARKER_RADIUS, 0, 2 * Math.PI);
      [pen.fillStyle, pen.strokeStyle] = [chosen ? this.ink : this.markerFill, "#f08c1a"];
      pen.fill();
      pen.stroke();
      pen.fillStyle = chosen ? this.markerFill : this.ink;
      pen.fillText(index + 1, x, y + 1);
    }
  }

  /** A marker that would hide an earlier one stands beside it, towards the middle of the map. */
  spreadMarkers() {
    const middle = this.area.left + this.area.width / 2;
    this.markers.forEach((marker, count) => {
      const step = marker.x < middle ? 1 : -1;
      const hides = (other) => Math.hypot(other.x - marker.x, other.y - marker.y) < 2 * MARKER_RADIUS + 2;
      while (this.markers.slice(0, count).some(hides)) marker.x += step;
    });
  }

  /** The worst comes last. */
  boxesAt(x, y) {
    return this.boxes.filter(({ left, right, top, bottom }) => left <= x && x <= right && top <= y && y <= bottom);
  }

  /** Of the worst cells at a place, one with the chosen finding, if any has it. */
  boxAt(x, y) {
    const boxes = this.boxesAt(x, y);
    return boxes.findLast(({ findings }) => findings.includes(this.chosen)) ?? boxes.at(-1);
  }

  markerAt(x, y) {
    return this.markers.find((marker) => Math.hypot(marker.x - x, marker.y - y) <= MARKER_RADIUS);
  }
}
