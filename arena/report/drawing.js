// Building elements and charts. Names enter the page as text nodes only, so they can never be markup.

const PALETTE = [
  "#d99a24", "#2f6690", "#3f9b7a", "#c8553d", "#8166ab", "#7db7d9",
  "#a0764b", "#d58bb0", "#9aa64a", "#6c7a86", "#e3c770", "#2c5f54",
];
const colour = (index) => PALETTE[index % PALETTE.length];

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child !== null && child !== false));
  return element;
}
const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const tip = (text) => svg("title", {}, text);
const label = (x, y, text, anchor = "middle", more = {}) =>
  svg("text", { x, y, "text-anchor": anchor, "dominant-baseline": "central", ...more }, text);

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const count = (number) => number.toLocaleString("en-US");
const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 }).format;
const percent = (share, digits = 1) => `${(100 * share).toFixed(digits)}%`;
const rough = (share) => (share > 0 && share < 0.005 ? "<1%" : percent(share, 0));
const chance = (share) => (share > 0.999 ? ">99.9%" : share < 0.001 ? "<0.1%" : percent(share));
const span = (low, high) => `${signed(low)} to ${signed(high)}`;
const spaced = (name) => name.replaceAll("_", " ");
const titled = (name) => name[0].toUpperCase() + spaced(name.slice(1));
const shortened = (name, most = 26) => (name.length > most ? `…${name.slice(1 - most)}` : name);
const tint = (variable, share) => `color-mix(in srgb, var(${variable}) ${100 * share}%, var(--card))`;

function signed(elo) {
  if (elo === null) return "";
  const whole = Math.round(elo);
  return `${whole > 0 ? "+" : whole < 0 ? "−" : ""}${Math.abs(whole)}`;
}

const section = (id, title, about, ...children) =>
  html("section", { id }, html("h2", {}, title), html("p", { class: "about" }, about), children);
const named = (name) => html("span", { class: "name", title: name }, shortened(name, 38));
const legend = (entries) =>
  html("div", { class: "legend" }, entries.map(([name, fill]) =>
    html("span", {}, html("i", { style: `background: ${fill}` }), name)));

function table(headings, rows) {
  const line = (tag, cells) => html("tr", {}, cells.map((cell) => html(tag, {}, cell)));
  return html("div", { class: "scroll" }, html("table", {},
    html("thead", {}, line("th", headings)), html("tbody", {}, rows.map((cells) => line("td", cells)))));
}

/** A menu, and under it what `draw` makes of the chosen place. */
function chooser(title, names, draw) {
  const shown = html("div", {}, draw(0));
  const onchange = (event) => shown.replaceChildren(draw(event.target.selectedIndex));
  return [html("select", { "aria-label": title, onchange }, names.map((name) => html("option", {}, name))), shown];
}

function scale([low, high], [from, to]) {
  return (value) => from + ((value - low) / (high - low || 1)) * (to - from);
}

function ticks([low, high], wanted = 5) {
  const least = Math.max((high - low) / wanted, 1);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= least * 0.8);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, place) => (first + place) * step);
}

/** Axes and a grid. `draw` gets the two scales, and returns what goes on top. */
function chart({ width = 520, height = 220, right = 10, xs, ys, xTitle, yText = compact }, draw) {
  const x = scale(xs, [44, width - right]);
  const y = scale(ys, [height - 38, 8]);
  return svg("svg", { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img" },
    ticks(ys).map((value) => [
      svg("line", { class: "grid", x1: x(xs[0]), x2: x(xs[1]), y1: y(value), y2: y(value) }),
      label(x(xs[0]) - 7, y(value), yText(value), "end"),
    ]),
    ticks(xs, width / 90).map((value) => label(x(value), height - 26, compact(value))),
    label((x(xs[0]) + x(xs[1])) / 2, height - 7, xTitle),
    draw(x, y));
}

/** Bars in bins of `width`, each a stack of `layers`: {name, fill, values}. */
function stacks(layers, width, x, y, describe) {
  return layers[0].values.map((_, bin) => {
    let top = 0;
    return layers.filter((layer) => layer.values[bin]).map(({ name, fill, values }) => {
      const bottom = top;
      top += values[bin];
      const box = { x: x(bin * width) + 0.5, y: y(top), width: x(width) - x(0) - 1, height: y(bottom) - y(top) };
      return svg("rect", { ...box, fill }, tip(`${name}: ${describe(values[bin])}`));
    });
  });
}

const CELL = 56;
const squareName = (square) => "abcdefgh"[square % 8] + (1 + (square >> 3));

/** A board with White below. `draw` gets a square's number and its box. */
function board(textSize, draw) {
  const edge = 1.7 * textSize;
  const style = `font-size: ${textSize}px`;
  const boxes = Array.from({ length: 64 }, (_, square) =>
    ({ x: CELL * (square % 8), y: CELL * (7 - (square >> 3)), width: CELL, height: CELL }));
  const marked = boxes.filter((_, square) => facts.marked_squares[squareName(square)]);
  return svg("svg", { class: "chart board", viewBox: `${-edge} 0 ${8 * CELL + edge} ${8 * CELL + edge}` },
    boxes.map((box, square) => draw(square, box)),
    marked.map((box) => svg("rect", { ...box, fill: "none", stroke: "var(--gold)", "stroke-width": 4 })),
    [..."abcdefgh"].map((file, place) => [
      label(CELL * (place + 0.5), 8 * CELL + edge / 2, file, "middle", { style }),
      label(-edge / 2, CELL * (7.5 - place), String(place + 1), "middle", { style }),
    ]));
}
