// Connects the controls, the map, the findings and the editor. A report's text only ever enters as `textContent`.

const ZOOM_STEP = 2;
const PAN_STEP = 0.2;
const SLIDER_STEPS = 1000;
// A press that moves less than this many pixels is a click.
const DRAG = 4;

const find = (selector) => document.querySelector(selector);
const data = JSON.parse(find("#data").textContent);
const editor = typeof acquireVsCodeApi === "function" ? acquireVsCodeApi() : null;
const axes = data.inputs.map((spec, index) => new Axis({ ...spec, index }));
const free = axes.filter((axis) => axis.lo < axis.hi);
const named = (name) => axes.find((axis) => axis.name === name);
const map = data.view && new AtlasMap(find("#map"), data, free, viewFrom(data.view));

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function viewFrom({ x, y, windows }) {
  const entries = windows.map(([name, lo, hi]) => [named(name), named(name).cover(lo, hi)]);
  return { x: named(x), y: named(y), windows: new Map(entries.filter(([, [from, to]]) => from < to)), slices: new Map() };
}

function reveal([line, column]) {
  editor?.postMessage({ type: "reveal", line, column });
}

function choose(index) {
  for (const node of document.querySelectorAll(".chosen")) node.classList.remove("chosen");
  const place = data.findings[index].place;
  find(`#line-${place[0]}`)?.classList.add("chosen");
  find(`#finding-${index}`).classList.add("chosen");
  if (map) map.chosen = index;
  reveal(place);
}

function jumpTo(index) {
  choose(index);
  if (!map) return;
  const { view, witness } = data.findings[index];
  const sliced = [...map.view.slices.keys()].map((axis) => [axis, witness[axis.index]]);
  map.view = { ...viewFrom(view), slices: new Map(sliced) };
  showControls();
}

function zoom(factor, about = () => 0.5) {
  for (const axis of map.shown) {
    map.view.windows.set(axis, axis.reframe(map.window(axis), about(axis) * (1 - factor), factor));
  }
  map.draw();
}

function pan(across, up) {
  for (const [axis, share] of [[map.view.x, across], [map.view.y, up]]) {
    if (axis) map.view.windows.set(axis, axis.reframe(map.window(axis), share, 1));
  }
  map.draw();
}

function reset() {
  map.view.windows.clear();
  map.draw();
}

function showControls() {
  const { view } = map;
  for (const [selector, own, other] of [["#across", "x", "y"], ["#up", "y", "x"]]) {
    const select = find(`${selector} select`);
    find(selector).hidden = free.length < 2;
    select.replaceChildren(...free.map((axis) => new Option(axis.name, axis.name, false, axis === view[own])));
    select.onchange = () => {
      if (named(select.value) === view[other]) view[other] = view[own];
      view[own] = named(select.value);
      showControls();
    };
  }
  find("#slices").replaceChildren(...free.filter((axis) => !map.shown.includes(axis)).map(sliceControl));
  showLegend();
  map.draw();
}

function sliceControl(axis) {
  const { slices } = map.view;
  const [from, to] = axis.whole;
  const share = slices.has(axis) ? (axis.centre(slices.get(axis)) - from) / (to - from) : 0.5;
  const slider = element("input", { type: "range", max: SLIDER_STEPS, value: share * SLIDER_STEPS, ariaLabel: axis.name });
  const worst = element("input", { type: "checkbox" });
  const value = element("output");
  const row = element("div", { className: "slice" }, element("b", {}, axis.title),
    element("label", {}, worst, " worst case"), slider, value);
  const show = () => {
    worst.checked = row.classList.toggle("worst", !slices.has(axis));
    value.textContent = slices.has(axis) ? spell(slices.get(axis), axis.discrete ? 0 : 4) : "any";
  };
  const update = (sliced) => {
    if (sliced) slices.set(axis, axis.valueAt(from + (slider.value / SLIDER_STEPS) * (to - from)));
    else slices.delete(axis);
    show();
    showLegend();
    map.draw();
  };
  slider.oninput = () => update(true);
  worst.onchange = () => update(!worst.checked);
  show();
  return row;
}

function showTip(x, y) {
  const tip = find("#tip");
  const box = map.boxAt(x, y);
  tip.hidden = find("#outline").hidden = !box;
  if (!box) return;
  const { cell, left, right, top, bottom } = box;
  const frame = { left, top, width: right - left, height: bottom - top };
  for (const [side, length] of Object.entries(frame)) find("#outline").style[side] = `${length}px`;
  const [label, reason, findings] = data.reasons[data.cellReasons[cell]];
  const bounds = (axis) => `${axis.name}: ${spellRange(axis.cellLo[cell], axis.cellHi[cell])} ${axis.unit}`;
  const lines = [...free.map(bounds), `samples: ${data.samples[cell]}`, reason];
  tip.replaceChildren(
    element("b", {}, label),
    ...lines.map((line) => element("div", {}, line)),
    ...findings.map((index) => element("div", { className: "fails" }, `${index + 1}. ${data.findings[index].message}`)),
  );
  const room = find("#frame").clientWidth - tip.offsetWidth;
  tip.style.left = `${Math.max(x + 14 <= room ? x + 14 : x - 14 - tip.offsetWidth, 0)}px`;
  tip.style.top = `${y + 14}px`;
}

function hideTip() {
  find("#tip").hidden = find("#outline").hidden = true;
}

function click(x, y) {
  const [marker, box] = [map.markerAt(x, y), map.boxAt(x, y)];
  const index = marker?.index ?? (box && data.reasons[data.cellReasons[box.cell]][2][0]);
  if (index !== undefined) {
    find(`#finding-${index}`).open = true;
    choose(index);
    map.draw();
  } else if (box) {
    // A region with no finding is about the inputs that bound it.
    reveal(map.view.x.place);
  }
}

function connectMap() {
  const { canvas } = map;
  let press = null;
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    press = { x: event.offsetX, y: event.offsetY, dragged: false };
  };
  canvas.onpointermove = ({ offsetX: x, offsetY: y }) => {
    if (!press) return showTip(x, y);
    if (!press.dragged && Math.hypot(x - press.x, y - press.y) < DRAG) return;
    hideTip();
    pan((press.x - x) / map.area.width, (y - press.y) / map.area.height);
    press = { x, y, dragged: true };
  };
  canvas.onpointerup = () => {
    if (press && !press.dragged) click(press.x, press.y);
    press = null;
  };
  canvas.onpointercancel = canvas.onpointerleave = () => {
    press = null;
    hideTip();
  };
  canvas.addEventListener("wheel", (event) => {
    // With nothing left to zoom out of, the wheel scrolls the page.
    if (event.deltaY >= 0 && map.shown.every((axis) => map.window(axis) === axis.whole)) return;
    event.preventDefault();
    const notches = Math.min(Math.max(event.deltaMode ? event.deltaY : event.deltaY / 100, -1), 1);
    zoom(1.5 ** notches, (axis) => map.shareAt(axis, event.offsetX, event.offsetY));
    showTip(event.offsetX, event.offsetY);
  }, { passive: false });
  const keys = {
    "+": () => zoom(1 / ZOOM_STEP), "=": () => zoom(1 / ZOOM_STEP), "-": () => zoom(ZOOM_STEP), 0: reset,
    ArrowLeft: () => pan(-PAN_STEP, 0), ArrowRight: () => pan(PAN_STEP, 0),
    ArrowUp: () => pan(0, PAN_STEP), ArrowDown: () => pan(0, -PAN_STEP),
  };
  canvas.onkeydown = (event) => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    hideTip();
    keys[event.key]();
  };
  [find("#zoom-in").onclick, find("#zoom-out").onclick, find("#reset").onclick] = [keys["+"], keys["-"], reset];
}

function showLegend() {
  const key = (shade, name, veil = 0) => {
    const swatch = element("canvas", { width: 26 * devicePixelRatio, height: 16 * devicePixelRatio });
    const pen = swatch.getContext("2d");
    for (const fill of [map.fills[shade], `rgb(255 255 255 / ${veil})`]) {
      pen.fillStyle = fill;
      pen.fillRect(0, 0, swatch.width, swatch.height);
    }
    return element("li", {}, swatch, name);
  };
  find("#legend").replaceChildren(...data.legend.map(([shade, name]) => key(shade, name)));
  const depths = data.depthNames.map((name, level) => key(SUSPICIOUS, name, VEILS[level])).reverse();
  const names = map.flattened.map((axis) => axis.name).join(", ");
  find("#depths").replaceChildren(element("li", {}, "suspicious for"), ...depths, element("li", {}, `values of ${names}`));
  find("#depths").hidden = !names || !data.shades.includes(SUSPICIOUS);
}

function restyle() {
  map.restyle();
  showLegend();
  map.draw();
}

for (const node of document.querySelectorAll("[data-finding]")) {
  node.addEventListener("click", (event) => {
    const index = Number(node.dataset.finding);
    const card = find(`#finding-${index}`);
    // The first click on a finding chooses it; only a second one folds it.
    if (!card.classList.contains("chosen")) {
      event.preventDefault();
      card.open = true;
    }
    jumpTo(index);
  });
}

if (map) {
  find("#atlas").hidden = false;
  connectMap();
  showControls();
  new ResizeObserver(() => map.draw()).observe(find("#frame"));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", restyle);
  // VS Code announces a new theme by setting its variables on the root.
  new MutationObserver(restyle).observe(document.documentElement, { attributeFilter: ["style"] });
}
