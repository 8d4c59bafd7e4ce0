// What stands around the map: the choice of axes, a slider for each other input, and the legend.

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
  // A witness may lie between two stops, and can be returned to.
  const stops = [...new Set([...axis.stops, ...(slices.has(axis) ? [slices.get(axis)] : [])])].sort((a, b) => a - b);
  const start = slices.has(axis) ? stops.indexOf(slices.get(axis)) : Math.floor(stops.length / 2);
  const slider = element("input", { type: "range", max: stops.length - 1, value: start, ariaLabel: axis.name });
  const worst = element("input", { type: "checkbox", ariaLabel: `worst case over ${axis.name}` });
  const value = element("output");
  const row = element("div", { className: "slice" }, element("b", {}, axis.title),
    element("label", {}, worst, " worst case"), slider, value);
  const show = () => {
    worst.checked = row.classList.toggle("worst", !slices.has(axis));
    value.textContent = slider.ariaValueText = slices.has(axis) ? spell(slices.get(axis)) : "any";
  };
  const update = (sliced) => {
    if (sliced) slices.set(axis, stops[slider.value]);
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
  find("#legend").replaceChildren(...data.legend.map(([shade, name]) => key(SHADES.indexOf(shade), name)));
  const depths = data.depthNames.map((name, level) => key(SUSPICIOUS, name, VEILS[level])).reverse();
  const { flattened } = map;
  const names = flattened.length > 4 ? `${flattened.length} other inputs` : flattened.map((axis) => axis.name).join(", ");
  find("#depths").replaceChildren(element("li", {}, "suspicious for"), ...depths, element("li", {}, `values of ${names}`));
  find("#depths").hidden = !names || !data.shades.includes(SUSPICIOUS);
}
