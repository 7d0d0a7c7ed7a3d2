// Draws the charts that charts.py packs, as SVG at the width that they have on the screen.
const PALETTE = ["blue", "amber", "green", "purple", "teal", "red", "grey"];
const DAY = 86400000; // milliseconds

function html(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const name in attributes) element.setAttribute(name, attributes[name]);
  element.append(...children);
  return element;
}

const numberText = (value) => `${Number(value.toPrecision(10))}`.replace(/^-/, "−");

// Each kind of axis gives at most about `count` ticks, as [place, label].
function plainTicks(low, high, count) {
  const power = 10 ** Math.floor(Math.log10((high - low) / count));
  const step = power * [1, 2, 5, 10].find((size) => (high - low) / (size * power) <= count);
  const first = Math.ceil(low / step - 1e-6);
  const length = Math.floor(high / step + 1e-6) - first + 1;
  return Array.from({ length }, (_, k) => [(first + k) * step, numberText((first + k) * step)]);
}

function logTicks(low, high, count) {
  if (high - low > 2) {
    return plainTicks(low, high, Math.min(count, high - low)).map(([at]) => [at, numberText(10 ** at)]);
  }
  const values = [0, 1, 2, 3].flatMap((k) => [1, 2, 5].map((size) => size * 10 ** (Math.floor(low) + k)));
  return values.map((value) => [Math.log10(value), numberText(value)]).filter(([at]) => at >= low && at <= high);
}

function dateTicks(low, high, count) {
  const perDay = high - low >= count ? 1 : high - low >= count / 24 ? 24 : 1440;
  return plainTicks(low * perDay, high * perDay, count).map(([at]) => {
    const text = new Date(Math.round((at / perDay) * DAY)).toISOString().replace("T", " ");
    return [at / perDay, perDay === 1 ? text.slice(0, 10) : perDay === 24 ? text.slice(5, 16) : text.slice(11, 19)];
  });
}

function extent(values, margin) {
  const known = values.filter(Number.isFinite);
  const low = known.reduce((a, b) => Math.min(a, b), known[0] ?? 0);
  const high = known.reduce((a, b) => Math.max(a, b), low);
  const spare = margin * (high - low) + (high === low ? 1 : 0);
  return [low - spare, high + spare];
}

function drawChart(figure) {
  const { title, xLabel, yLabel, lines, yIncludes, log } = figure.chart;
  const width = figure.clientWidth, height = Math.min(Math.max(0.55 * width, 170), 250);
  const bars = lines.filter((line) => line.style.includes("bars"));
  const names = typeof lines[0]?.x[0] === "string" ? lines[0].x : null;
  const places = (line) => (names ? line.x.map((name) => names.indexOf(name)) : line.x);

  let [left, right] = extent(lines.flatMap(places), 0.01);
  if (bars.length) [left, right] = [left - 0.5, right + 0.5];
  const [low, high] = extent([...yIncludes, ...lines.flatMap((line) => [...line.y, ...line.top])], 0.03);
  const yTicks = (log === "y" ? logTicks : plainTicks)(low, high, 5);
  const xScale = xLabel === "date" ? dateTicks : log === "x" ? logTicks : plainTicks;
  const xTicks = names ? names.map((name, k) => [k, name]) : xScale(left, right, width / (xLabel === "date" ? 95 : 65));

  const margin = 24 + 7 * Math.max(1, ...yTicks.map(([, label]) => label.length)), floor = height - 34;
  const X = (x) => +(margin + ((width - 8 - margin) * (x - left)) / (right - left)).toFixed(1);
  const Y = (y) => +(floor - ((floor - 6) * (y - low)) / (high - low)).toFixed(1);
  const nameSize = names && (1.6 * (X(1) - X(0))) / Math.max(...names.map((name) => name.length));
  const text = (words, x, y, anchor, more) => svg("text", { x, y, "text-anchor": anchor, ...more }, words);

  function outline(line) {
    const { y, top, style } = line, x = places(line);
    const known = x.map((_, k) => k).filter((k) => y[k] !== null);
    if (style.includes("marks")) return x.map((at) => `M${X(at)} 6V${floor}`);
    if (style.includes("span")) return [`M${X(x[0])} 6V${floor}H${X(x[1])}V6z`];
    if (style.includes("level")) return [`M${margin} ${Y(y[0])}H${width - 8}`];
    if (style.includes("dots")) return known.map((k) => `M${X(x[k])} ${Y(y[k])}h0`);
    if (style.includes("bars")) {
      const size = 0.8 / bars.length, start = size * bars.indexOf(line) - 0.4;
      return known.map((k) => `M${X(x[k] + start)} ${Y(0)}V${Y(y[k])}H${X(x[k] + start + size)}V${Y(0)}z`);
    }
    if (style.includes("band")) {
      const corners = [...known.map((k) => [x[k], y[k]]), ...known.reverse().map((k) => [x[k], top[k]])];
      return corners.map(([a, b], k) => `${k ? "L" : "M"}${X(a)} ${Y(b)}`);
    }
    // A point without a neighbour is drawn as a short stroke.
    const joins = (k) => (y[k] ?? null) !== null;
    return known.map((k) => `${joins(k - 1) ? "L" : "M"}${X(x[k])} ${Y(y[k])}${joins(k - 1) || joins(k + 1) ? "" : "m-2 0h4"}`);
  }

  figure.lastChild.replaceWith(svg(
    "svg", { viewBox: `0 0 ${width} ${height}`, height, style: `--shape: ${width / height}`, role: "img", "aria-label": title },
    ...yTicks.flatMap(([at, label]) => [
      svg("path", { d: `M${margin} ${Y(at)}H${width - 8}`, class: "grid" }),
      text(label, margin - 5, Y(at) + 4, "end"),
    ]),
    ...xTicks.flatMap(([at, label]) => [
      svg("path", { d: `M${X(at)} ${floor}v4`, class: "grey" }),
      text(label, Math.min(X(at), width - 3.3 * label.length), floor + 16, "middle", names && { "font-size": Math.min(12, nameSize) }),
    ]),
    text(xLabel, (margin + width) / 2, height - 3, "middle"),
    text(yLabel, -floor / 2, 11, "middle", { transform: "rotate(-90)" }),
    ...lines.map((line) => svg("path", {
      d: outline(line).join(""), class: line.style + (line.x.length > 250 ? " dense" : ""),
    })),
  ));
}

const resized = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    if (target.clientWidth && target.clientWidth !== target.drawnWidth) {
      target.drawnWidth = target.clientWidth;
      requestAnimationFrame(() => target.clientWidth && drawChart(target));
    }
  }
});

function makeFigure([title, xLabel, yLabel, packed, yIncludes, log]) {
  const free = PALETTE.filter((colour) => !packed.some(([, , , style]) => style.includes(colour)));
  let taken = 0;
  const lines = packed
    .map(([name, x, y, style, top]) => {
      const coloured = PALETTE.some((colour) => style.includes(colour));
      return { name, x, y, top, style: coloured ? style : `${style} ${free[taken++ % free.length]}` };
    })
    .filter(({ x, y, style }) => (/marks|span/.test(style) ? x.some(Number.isFinite) : y.some(Number.isFinite)));
  const keys = lines.map(({ name, style }) => {
    const d = /band|bars|span/.test(style) ? "M0 0H18V10H0z" : style.includes("dots") ? "M9 5h0" : "M0 5H18";
    return html("span", "", svg("svg", {}, svg("path", { d, class: style })), name);
  });
  const figure = html("figure", "", html("figcaption", "", title), html("div", "legend", ...keys), svg("svg", {}));
  figure.chart = { title, xLabel, yLabel, lines, yIncludes, log };
  resized.observe(figure);
  return figure;
}

// Fills `place` with the note and the charts of a data-plots attribute.
async function showCharts(place, packed) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const [note, charts] = await new Response(stream).json();
  const figures = charts.map(makeFigure);
  place.replaceChildren(Object.assign(html("p", ""), { textContent: note }), html("div", "charts", ...figures));
  for (const figure of figures) if (figure.clientWidth) drawChart(figure);
}
