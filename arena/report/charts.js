// Charts and boards. None is scaled as a picture, so text has the same size on every screen.

const PALETTE = [
  "#2f6690", "#d99a24", "#3f9b7a", "#c8553d", "#8166ab", "#7db7d9",
  "#a0764b", "#d58bb0", "#9aa64a", "#6c7a86", "#e3c770", "#2c5f54",
];
const DASHES = ["none", "7 3", "2 3"];
const colour = (index) => PALETTE[index % PALETTE.length];
const tint = (variable, share) => `color-mix(in srgb, var(${variable}) ${100 * Math.min(share, 1)}%, var(--card))`;
const tip = (text) => svg("title", {}, text);
const label = (x, y, text, anchor = "middle") =>
  svg("text", { x, y, "text-anchor": anchor, "dominant-baseline": "central" }, text);
const scale = ([low, high], [from, to]) => (value) => from + ((value - low) / (high - low || 1)) * (to - from);

function extent(numbers, margin = 0.04) {
  const known = numbers.filter((number) => number !== null);
  const [low, high] = [-most(known.map((number) => -number)), most(known)];
  const room = margin * (high - low) || 0.5;
  return [low - room, high + room];
}

function ticks([low, high], wanted, finest = 0) {
  const least = Math.max((high - low) / Math.max(wanted, 1), finest) || 1;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= least * 0.8);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, place) => (first + place) * step);
}

/** Axes and a grid, drawn afresh whenever the width changes. `draw` gets the two scales, and returns the marks. */
function chart({ height = 220, xs, ys, xTitle, xText = compact, yText = compact, finestY = 0 }, draw) {
  const picture = svg("svg", { width: "100%", height, role: "img" });
  const frame = html("div", { class: "chart" }, picture);
  new ResizeObserver(([{ contentRect: { width } }]) => {
    const [x, y] = [scale(xs, [40, width - 14]), scale(ys, [height - 38, 8])];
    picture.replaceChildren(svg("g", {},
      ticks(ys, (height - 46) / 36, finestY).map((value) => [
        svg("line", { class: "grid", x1: x(xs[0]), x2: x(xs[1]), y1: y(value), y2: y(value) }),
        label(x(xs[0]) - 6, y(value), yText(value), "end"),
      ]),
      ticks(xs, (width - 54) / 60, 1).map((value) => label(x(value), height - 26, xText(value))),
      label((x(xs[0]) + x(xs[1])) / 2, height - 8, xTitle),
      draw(x, y)));
  }).observe(frame);
  return frame;
}

/** A bar from `from` to `to`, which is a stack of `parts`: [size, fill, description]. */
function stack(from, to, y, parts) {
  let top = 0;
  return parts.filter(([size]) => size > 0).map(([size, fill, description]) => {
    const height = y(top) - y((top += size));
    const width = Math.max(to - from - 1, 0.5);
    return svg("rect", { x: from + 0.5, y: y(top), width, height, fill }, tip(description));
  });
}

const path = (points, x, y) => points.map(([across, up]) => `${x(across)},${y(up)}`).join(" ");
const line = (points, x, y, stroke, more = {}) =>
  svg("polyline", { points: path(points, x, y), fill: "none", stroke, "stroke-width": 2, ...more });

/** Curves over training, each a list of {step, value, low, high, text}, and dashed levels: [name, value]. */
function trainingChart(curves, levels, yText, finestY = 0) {
  const all = [...curves.values()].flat();
  const xs = [0, most(all.map((point) => point.step))];
  const ys = extent([...all.flatMap(({ low, high }) => [low, high]), ...levels.map(([, value]) => value)]);
  const dashes = (index) => DASHES[Math.floor(index / PALETTE.length) % DASHES.length];
  const curve = (points, index, x, y) => {
    const [fill, along] = [colour(index), (key) => points.map((point) => [point.step, point[key]])];
    const band = path([...along("high"), ...along("low").reverse()], x, y);
    return svg("g", { class: "curve" },
      svg("polygon", { class: "band", points: band, fill, stroke: fill, opacity: 0.16 }),
      line(along("value"), x, y, fill, { "stroke-dasharray": dashes(index) }),
      points.map(({ step, value, text }) =>
        svg("circle", { cx: x(step), cy: y(value), r: points.length > 25 ? 1.5 : 3, fill }, tip(text))));
  };
  const levelColour = (index) => (levels.length > 1 ? colour(curves.size + index) : "var(--faint)");
  const picture = chart({ height: 340, xs, ys, yText, finestY, xTitle: "training steps" }, (x, y) => [
    levels.map(([, value], index) => line(xs.map((step) => [step, value]), x, y, levelColour(index),
      { "stroke-width": 1.2, "stroke-dasharray": "4 4" })),
    [...curves.values()].map((points, index) => curve(points, index, x, y)),
  ]);
  const key = legend([
    ...[...curves.keys()].map((name, index) => [named(name), colour(index), dashes(index) === "none" ? "" : "dashed"]),
    ...levels.map(([name, value], index) => [[named(name), ` (${yText(value)})`], levelColour(index), "dashed"]),
  ]);
  // Among many curves, pointing at a name picks out its own.
  const pickOut = (chosen) => () => picture.querySelectorAll(".curve").forEach((marks, index) =>
    marks.setAttribute("opacity", chosen === null || index === chosen ? 1 : 0.12));
  [...key.children].slice(0, curves.size).forEach((entry, index) =>
    filled(entry, { onpointerenter: pickOut(index), onmouseleave: pickOut(null), onclick: pickOut(index) }, []));
  return [picture, key];
}

/** A table's column that draws each row's {value, low, high, dots} on one scale, with a line at `centre`. */
function intervalColumn(rows, read, centre = 0) {
  const ends = rows.map(read).flatMap(({ value, low, high, dots = [] }) => [value, low, high, ...dots]);
  const place = scale(extent([centre, ...ends], 0.03), [0, 100]);
  const x = (value) => `${place(value)}%`;
  return ["", (row) => {
    const { value, low, high, dots = [] } = read(row);
    return svg("svg", { class: "interval", height: 20 },
      svg("line", { class: "grid", x1: x(centre), x2: x(centre), y1: -6, y2: 26 }),
      svg("line", { class: "range", x1: x(low ?? value), x2: x(high ?? value), y1: 10, y2: 10 }),
      dots.map((dot) => svg("line", { class: "seed", x1: x(dot), x2: x(dot), y1: 4, y2: 16 })),
      svg("circle", { cx: x(value), cy: 10, r: 3.5, fill: "var(--accent)" }));
  }];
}

/** What the colours mean: `fillOf` takes a share from 0 to 1, and `texts` stand evenly along the bar. */
function colourScale(fillOf, texts) {
  const stops = [0, 0.25, 0.5, 0.75, 1].map(fillOf).join(", ");
  return html("div", { class: "scale" },
    html("div", { style: `background: linear-gradient(to right, ${stops})` }),
    html("p", {}, texts.map((text) => html("span", {}, text))));
}

/** A square table of `cells`, [row, column, share, description], in which only those given cost anything. */
function matrix(names, cells, [below, above]) {
  const dense = names.length > 45;
  const numbered = names.length > 6;
  const fill = (share) => tint(share > 0.5 ? "--gold" : "--accent", 0.06 + 1.2 * Math.abs(share - 0.5));
  const at = (row, column) => `grid-area: ${row + 2} / ${column + 2}`;
  const style = `--count: ${names.length}`;
  return [
    scrolling(names.length, html("div", { class: `matrix ${dense ? "dense" : ""}`, style },
      names.map((name, place) => [
        html("div", { class: "row", style: at(place, -1) }, named(name), faint(place + 1)),
        html("div", { class: `column ${numbered ? "" : "wide"}`, style: at(-1, place), title: name },
          (!dense || place % 5 === 4) && faint(place + 1), !numbered && named(name)),
      ]),
      cells.map(([row, column, share, title]) =>
        html("div", { class: "cell", style: `${at(row, column)}; background: ${fill(share)}`, title },
          !dense && fixed(100 * share, 0))))),
    colourScale(fill, [`0% ${below}`, "50%", `${above} 100%`]),
  ];
}

const squareName = (square) => facts.squares[square];

/** A board with White below. `draw` gets a square's number, and returns its element. */
function board(draw) {
  const square = (number) => {
    const element = draw(number);
    element.classList.toggle("marked", squareName(number) in facts.marked_squares);
    return element;
  };
  const [ranks, files] = facts.board.map((size) => [...Array(size).keys()]);
  // Hexagons are drawn as bricks, which have the same neighbours.
  const shifted = (element, rank) => {
    if (facts.hexagonal) element.style.left = `calc(${rank / 2} * (100cqw - 14px) / var(--span))`;
    return element;
  };
  const span = files.length + (facts.hexagonal ? (ranks.length - 1) / 2 : 0);
  return ranks.length > 0 && html("div", { class: `board ${facts.hexagonal ? "hexagonal" : ""}`, style: `--files: ${files.length}; --span: ${span}` },
    ranks.toReversed().map((rank) => [html("small", {}, rank + 1), ...files.map((file) => square(facts.stride * rank + file))].map((element) => shifted(element, rank))),
    html("small"), files.map((file) => html("small", {}, squareName(file)[0])));
}
