// Connects the controls, the map, the findings and the editor. A report's text only ever enters as `textContent`.

const find = (selector) => document.querySelector(selector);
const data = JSON.parse(find("#data").textContent);
const editor = typeof acquireVsCodeApi === "function" ? acquireVsCodeApi() : null;
const axes = data.inputs.map((spec, index) => new Axis({ ...spec, index }));
const free = axes.filter((axis) => axis.lo < axis.hi);
const named = (name) => axes.find((axis) => axis.name === name);
const titles = { x: find("#across-title"), y: find("#up-title") };
const map = data.view && new AtlasMap(find("#map"), titles, data, free, viewFrom(data.view));
// The width from which page.css sets the findings beside the map.
const sideBySide = matchMedia("(min-width: 980px)");

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function viewFrom({ x, y, windows }) {
  const entries = windows.map(([name, lo, hi]) => [named(name), named(name).cover(lo, hi)]);
  return { x: named(x), y: named(y), windows: new Map(entries.filter(([, [from, to]]) => from < to)), slices: new Map() };
}

function reveal([line, column, file]) {
  editor?.postMessage({ type: "reveal", line, column, ...(file && { file }) });
}

function choose(index) {
  for (const node of document.querySelectorAll(".chosen")) node.classList.remove("chosen");
  const place = data.findings[index].place;
  for (const mark of document.querySelectorAll(`#source [data-finding="${index}"]`)) mark.closest(".line").classList.add("chosen");
  find(`#finding-${index}`).classList.add("chosen");
  if (map) map.chosen = index;
  reveal(place);
}

function jumpTo(index) {
  choose(index);
  if (!map) return;
  const { view, witness } = data.findings[index];
  map.view = { ...viewFrom(view), slices: new Map(free.map((axis) => [axis, witness[axis.index]])) };
  placeAtlas(sideBySide.matches ? null : index);
  showControls();
  showCard(index);
}

/** In a single column the map goes into the chosen card, as only so do both fit the screen. */
function placeAtlas(index) {
  if (index !== null) find(`#finding-${index} summary`).after(find("#atlas"));
  else if (find(".finding #atlas")) find("#beside").prepend(find("#atlas"));
}

function showCard(index) {
  find("#beside").scrollTop = 0;
  find(`#finding-${index} summary`).scrollIntoView({ block: sideBySide.matches ? "nearest" : "start" });
}

/** A canvas is printed as it was last drawn, so it is drawn for paper first. */
function prepareFor(isPaper) {
  document.body.classList.toggle("paper", isPaper);
  placeAtlas(null);
  restyle();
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
    if (card.classList.contains("chosen") && card.open && node.matches("summary")) return placeAtlas(null);
    event.preventDefault();
    card.open = true;
    jumpTo(index);
  });
}

// The editor says when the report is no longer about the model as it stands.
addEventListener("message", ({ data: message }) => {
  if (editor && message?.type === "notice") find("#notice").textContent = message.text;
});

editor?.postMessage({ type: "ready" });

if (map) {
  find("#atlas").hidden = false;
  connectPointer();
  connectKeys();
  showControls();
  new ResizeObserver(() => map.draw()).observe(find("#frame"));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", restyle);
  sideBySide.addEventListener("change", () => placeAtlas(null));
  addEventListener("beforeprint", () => prepareFor(true));
  addEventListener("afterprint", () => prepareFor(false));
  // VS Code announces a new theme by setting its variables on the root.
  new MutationObserver(restyle).observe(document.documentElement, { attributeFilter: ["style"] });
}
