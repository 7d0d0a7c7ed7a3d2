// Draws the numbers that trace.py packs. Arrays are flat: a step's values lie side by side.
const $ = (id) => document.getElementById(id);
const data = JSON.parse($("numbers").textContent);
const steps = data.places.length;
const first = data.skipped ? 1 : 0; // step 0 then only lends its state
const GATES = ["f", "i", "g", "o"]; // in the order of the columns of W
const COLOURS = ["h", "f", "i", "c", "o", "g"]; // the style's classes

const floats = (text) => new Float32Array(Uint8Array.from(atob(text), (c) => c.charCodeAt(0)).buffer);
const x = floats(data.x);
const estimates = data.estimates.map(([name, values]) => [name, floats(values)]);
const layers = data.layers.map((directions) => {
  for (const arrays of Object.values(directions)) {
    for (const name in arrays) arrays[name] = floats(arrays[name]);
  }
  return directions;
});

const row = (array, t) => array.subarray((t * array.length) / steps, ((t + 1) * array.length) / steps);
const column = (array, k) => Array.from({ length: steps }, (_, t) => row(array, t)[k]);
const withinPass = (t) => (t + data.skipped) % data.length;
const lstm = () => layers[$("layer").selectedIndex][$("direction").value];
const hidden = () => lstm().b.length / 4;
const clip = (value, low, high) => Math.min(Math.max(Math.floor(value) || 0, low), high);
const unit = () => clip($("unit").value, 0, hidden() - 1);
const text = (value, digits) => (Number.isNaN(value) ? "none" : value.toFixed(digits).replace("-", "−"));

// A layer reads the outputs of the one below, forward first.
function input(t) {
  const below = layers[$("layer").selectedIndex - 1];
  return below ? [below.forward, below.backward].flatMap((each) => (each ? [...row(each.h, t)] : [])) : row(x, t);
}

function showEquations(t) {
  const cell = lstm(), n = hidden(), k = unit();
  const backward = $("direction").value === "backward";
  const starts = withinPass(t) === (backward ? data.length - 1 : 0);
  const before = (name) => (starts ? new Float32Array(n) : row(cell[name], backward ? t + 1 : t - 1));
  const now = (name) => row(cell[name], t)[k];
  const shown = { c: now("c"), h: now("h"), "c-before": before("c")[k] };
  GATES.forEach((gate, g) => {
    const product = (values, top) => values.reduce((sum, v, j) => sum + v * cell.W[(top + j) * 4 * n + g * n + k], 0);
    shown[`${gate}-from-h`] = product(before("h"), 0);
    shown[`${gate}-from-x`] = product(input(t), n);
    shown[`${gate}-bias`] = cell.b[g * n + k];
    shown[gate] = now(gate);
  });
  for (const id of ["c-f", "c-i", "c-g", "h-o", "h-c"]) shown[id] = now(id.at(-1));
  for (const [id, value] of Object.entries(shown)) {
    const isAdded = /-(from-x|bias)$/.test(id), isFactor = id === "c-before" || id === "c-g";
    if (isAdded) $(id).textContent = `${value < 0 ? "−" : "+"} ${text(Math.abs(value), 4)}`;
    else $(id).textContent = isFactor && value < 0 ? `(${text(value, 4)})` : text(value, 4);
  }
  $("x").textContent = `[${Array.from(input(t), (value) => text(value, 2)).join(", ")}]`;
  $("x-meaning").textContent = $("layer").selectedIndex
    ? "is the output h of the layer below, at this step:"
    : "is this step's input, after the model has scaled it:";
  $("before").textContent = starts
    ? "Reading starts here, so h and c were zero."
    : backward ? "Reading backward, the step before is the one to the right." : "";
}

// Each plot's curves, as [name, a value for each step, colour].
let curves = {};

function plot(id, low, high) {
  const values = curves[id].flatMap(([, each]) => each.slice(first)).filter(Number.isFinite);
  low = values.reduce((a, b) => Math.min(a, b), low);
  high = values.reduce((a, b) => Math.max(a, b), high);
  const [svg, top, bottom] = $(id).children;
  const y = (value) => (97 - (94 * (value - low)) / (high - low)).toFixed(2);
  const path = (d, colour) => {
    const element = document.createElementNS(svg.namespaceURI, "path");
    element.setAttribute("d", d);
    element.setAttribute("class", colour);
    return element;
  };
  // A line breaks where a value is missing, and where the state starts anew.
  const point = (value, t, all) => {
    const joined = t > 0 && Number.isFinite(all[t - 1]) && (withinPass(t) || id === "estimate");
    return Number.isFinite(value) ? `${joined ? "L" : "M"}${t + 0.5} ${y(value)}${joined ? "" : "h0"}` : "";
  };
  svg.setAttribute("viewBox", `${first} 0 ${steps - first} 100`);
  svg.replaceChildren(
    path(`M0 ${y(0)}H${steps}`, ""),
    path(data.places.map((_, t) => (t && !withinPass(t) ? `M${t} 0V100` : "")).join(""), "windows"),
    ...curves[id].map(([, each, colour]) => path(each.map(point).join(""), colour)),
  );
  [top.textContent, bottom.textContent] = [high, low].map((end) => `${Number(end.toPrecision(3))}`.replace("-", "−"));
}

function showStep() {
  const t = Number($("step").value);
  $("place").textContent = `Step ${withinPass(t) + 1} of ${data.length}: ${data.places[t]}`;
  document.body.style.setProperty("--now", `${(100 * (t - first + 0.5)) / (steps - first)}%`);
  showEquations(t);
  for (const id in curves) {
    const digits = Number($(id).children[1].textContent) > 10 ? 1 : 3; // by the top of the axis
    const keys = curves[id].map(([name, values, colour]) => {
      const key = Object.assign(document.createElement("span"), { className: colour });
      key.append(Object.assign(document.createElement("b"), { textContent: name }));
      key.append(` ${text(values[t], digits)}`);
      return key;
    });
    $(`${id}-key`).lastChild.replaceChildren(...keys);
  }
}

function showUnit() {
  const of = (names) => [...names].map((name) => [name, column(lstm()[name], unit()), name]);
  const estimate = estimates.map(([name, values], k) => [name, [...values], COLOURS[k % COLOURS.length]]);
  curves = { gates: of("fio"), state: of("c"), output: of("gh"), estimate };
  plot("gates", 0, 1);
  plot("state", -1, 1);
  plot("output", -1, 1);
  plot("estimate", 0, 1);
  $("row").style.top = `${(100 * (unit() + 0.5)) / hidden()}%`;
  showStep();
}

function showLayer() {
  const { h } = lstm(), n = hidden(), [canvas, , last] = $("units").children;
  const image = new ImageData(steps - first, n), moves = new Array(n).fill(0);
  for (let t = first; t < steps; t++) {
    row(h, t).forEach((value, k) => {
      const pale = 255 * (1 - Math.abs(value));
      image.data.set(value > 0 ? [255, pale, pale, 255] : [pale, pale, 255, 255], 4 * (k * image.width + t - first));
      moves[k] += Math.abs(value - row(h, steps >> 1)[k]);
    });
  }
  Object.assign(canvas, { width: image.width, height: n }).getContext("2d").putImageData(image, 0, 0);
  $("unit").max = last.textContent = n - 1;
  // Many units do little, so the page starts with a lively one. After that, the choice is the reader's.
  $("unit").value = $("unit").value === "" ? moves.indexOf(Math.max(...moves)) : unit();
  showUnit();
}

for (const axis of document.querySelectorAll(".axis")) {
  axis.append(...[first, (first + steps - 1) >> 1, steps - 1].map((t) => html("span", "", data.places[t])));
}
Object.assign($("step"), { min: first, max: steps - 1, value: steps - 1 });
$("step").addEventListener("input", showStep);
$("unit").addEventListener("input", showUnit);
$("unit").addEventListener("change", () => ($("unit").value = unit()));
for (const id of ["layer", "direction"]) $(id).addEventListener("change", showLayer);
for (const area of document.querySelectorAll(".plot")) {
  area.addEventListener("click", (event) => {
    const box = area.getBoundingClientRect();
    $("step").value = clip(first + ((steps - first) * (event.clientX - box.left)) / box.width, first, steps - 1);
    if (area.id === "units") $("unit").value = clip((hidden() * (event.clientY - box.top)) / box.height, 0, hidden() - 1);
    showUnit();
  });
}
showLayer();
