// The map under a mouse, a finger or the keys: moving it, and reading a cell.

const ZOOM_STEP = 2;
const PAN_STEP = 0.2;
// A press that moves less than this many pixels is a click.
const DRAG = 4;
const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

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

function showTip(x, y) {
  const tip = find("#tip");
  const box = map.boxAt(x, y);
  tip.hidden = find("#outline").hidden = !box;
  if (!box) return;
  const { cell, label, reason, findings, remarks, left, right, top, bottom } = box.whole;
  const frame = { left, top, width: right - left, height: bottom - top };
  for (const [side, length] of Object.entries(frame)) find("#outline").style[side] = `${length}px`;
  const isCut = (axis) => axis.cellLo[cell] > axis.lo || axis.cellHi[cell] < axis.hi;
  const bounds = (axis) => `${axis.name}: ${spellRange(axis.cellLo[cell], axis.cellHi[cell])} ${axis.unit}`;
  const lines = [...free.filter((axis) => map.shown.includes(axis) || isCut(axis)).map(bounds), `samples: ${data.samples[cell]}`, reason, ...remarks];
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
  const here = box?.findings ?? [];
  // Where several findings fail, each further click takes the next.
  const index = marker?.index ?? here[(here.indexOf(map.chosen) + 1) % here.length];
  if (index !== undefined) {
    find(`#finding-${index}`).open = true;
    choose(index);
    map.draw();
    if (sideBySide.matches) showCard(index);
  } else if (box) {
    // A region with no finding is about the inputs that bound it.
    reveal(map.view.x.place);
  }
}

function connectPointer() {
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
    if (press && !press.dragged) {
      click(press.x, press.y);
      showTip(press.x, press.y);
    }
    press = null;
  };
  canvas.onpointercancel = () => {
    press = null;
    hideTip();
  };
  // A finger leaves as soon as it lifts, and its tip has still to be read.
  canvas.onpointerleave = (event) => event.pointerType === "mouse" && hideTip();
  document.addEventListener("pointerdown", (event) => event.target !== canvas && hideTip());
  canvas.addEventListener("wheel", (event) => {
    // With nothing left to zoom out of, the wheel scrolls the page.
    if (event.deltaY >= 0 && map.shown.every((axis) => map.window(axis) === axis.whole)) return;
    event.preventDefault();
    const notches = Math.min(Math.max(event.deltaMode ? event.deltaY : event.deltaY / 100, -1), 1);
    zoom(1.5 ** notches, (axis) => map.shareAt(axis, event.offsetX, event.offsetY));
    showTip(event.offsetX, event.offsetY);
  }, { passive: false });
  find("#zoom-in").onclick = () => zoom(1 / ZOOM_STEP);
  find("#zoom-out").onclick = () => zoom(ZOOM_STEP);
  find("#reset").onclick = reset;
}

/** The first pixel in that direction that shows another cell. At the edge of the map, the same place. */
function nextCell([x, y], [across, up]) {
  const start = map.boxAt(x, y);
  for (let distance = 1; ; distance++) {
    const place = [x + across * distance, y - up * distance];
    const box = map.boxAt(...place);
    if (!box) return [x, y];
    if (box.whole !== start?.whole) return place;
  }
}

function connectKeys() {
  let cursor = null;
  const start = () => {
    const { left, top, width, height } = map.area;
    const marker = map.markers.find(({ index }) => index === map.chosen);
    return marker && map.boxAt(marker.x, marker.y) ? [marker.x, marker.y] : [left + width / 2, top + height / 2];
  };
  const zoomAtCursor = (factor) => () => zoom(factor, (axis) => map.shareAt(axis, ...cursor));
  const keys = {
    "+": zoomAtCursor(1 / ZOOM_STEP), "=": zoomAtCursor(1 / ZOOM_STEP), "-": zoomAtCursor(ZOOM_STEP), 0: reset,
    Enter: () => click(...cursor),
  };
  map.canvas.onkeydown = (event) => {
    const direction = DIRECTIONS[event.key];
    if (event.key === "Escape") hideTip();
    if (!(direction || keys[event.key]) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    cursor ??= start();
    if (!direction) keys[event.key]();
    else if (event.shiftKey) pan(...direction.map((sign) => sign * PAN_STEP));
    else cursor = nextCell(cursor, direction);
    showTip(...cursor);
  };
  map.canvas.onfocus = () => map.canvas.matches(":focus-visible") && showTip(...(cursor = start()));
  map.canvas.onblur = () => {
    cursor = null;
    hideTip();
  };
}
