// The facts, and the page's parts. Names enter it as text nodes only, so they can never be markup.

const tables = Object.fromEntries(Object.entries(facts.tables).map(([name, [columns, ...rows]]) =>
  [name, rows.map((row) => Object.fromEntries(columns.map((column, place) => [column, row[place]])))]));
const shortNames = new Map(tables.names?.map((row) => [row.name, row.shown_as]));

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}
const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const SIDES = ["white", "black"];
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const most = (numbers, least = -Infinity) => numbers.reduce((top, number) => Math.max(top, number), least);
const distinct = (values) => [...new Set(values)];
/** The names in a row's columns such as `ending_throne`. */
const namesOf = (kind, row) =>
  Object.keys(row).filter((key) => key.startsWith(`${kind}_`)).map((key) => key.slice(kind.length + 1));

function groupBy(rows, key) {
  const groups = new Map();
  for (const row of rows) (groups.get(key(row)) ?? groups.set(key(row), []).get(key(row))).push(row);
  return groups;
}

/** An exact tie goes to the even digit, as in Python, so that the page and the terminal agree. */
function fixed(number, digits) {
  const scaled = number * 10 ** digits;
  const tie = Number.isInteger(number * 2 ** (digits + 1)) && !Number.isInteger(scaled);
  return (tie ? (2 * Math.round(scaled / 2)) / 10 ** digits : number).toFixed(digits).replace("-", "−");
}

function signed(number, digits = 0) {
  if (number === null) return "";
  const size = fixed(Math.abs(number), digits);
  return (Number(size) ? (number > 0 ? "+" : "−") : "") + size;
}

const count = (number) => number.toLocaleString("en-US");
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const compactFormat = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });
const compact = (number) => compactFormat.format(number || 0).replace("-", "−");
const percent = (share, digits = 1) => `${fixed(100 * share, digits)}%`;
const whole = (share) => percent(share, 0);
const rough = (share) => (share > 0 && share <= 0.005 ? "<1%" : whole(share));
const chance = (share) => (share > 0.999 ? ">99.9%" : share < 0.001 ? "<0.1%" : percent(share));
const span = (low, high, format = signed) => `${format(low)} to ${format(high)}`;
const rated = ({ elo, unbounded }) => signed(elo) + (unbounded ? "*" : "");
const spaced = (name) => name.replaceAll("_", " ");
const titled = (name) => name[0].toUpperCase() + spaced(name.slice(1));
const short = (name) => shortNames.get(name) ?? name;

const wholeNumbers = (text) =>
  text.split(/(\d[\d.]{0,11}(?:e-?\d{1,3})?)/).map((part, place) => (place % 2 ? html("span", { class: "unbroken" }, part) : part));
/** Text that wraps after its punctuation and never in a number, and whose direction of writing stays its own. */
const wrapping = (text, attributes = {}) =>
  html("bdi", attributes, text.split(/(?<=[,/@=])/).map((part, place) => [place > 0 && html("wbr"), wholeNumbers(part)]));
const named = (name) => wrapping(short(name), { class: "name", title: name });
const faint = (...children) => html("span", { class: "faint" }, children);
const swatch = (fill, kind = "") => html("i", { class: `swatch ${kind}`, style: `color: ${fill}` });
const disc = (side) => html("i", { class: `disc ${side}` });
const about = (...children) => html("p", { class: "about" }, children);
const note = (text) => html("p", { class: "note" }, text);
const section = (id, title, text, ...children) =>
  html("section", { id }, html("h2", {}, title), about(text), children);
const legend = (entries) =>
  html("div", { class: "legend" }, entries.map(([name, ...mark]) => html("span", {}, swatch(...mark), name)));
const tile = (name, value, ...detail) =>
  html("div", { class: "tile" }, html("span", {}, name), html("strong", {}, value), html("small", {}, detail));

function heading(title, text, tiles) {
  const header = html("header", {},
    html("div", { class: "kicker" }, `Trono · ${facts.game}`), html("h1", {}, title), about(text),
    html("div", { class: "tiles" }, tiles), facts.notes.map(note));
  document.title = `${header.querySelector("h1").textContent} · Trono`;
  return header;
}

/** Wide content scrolls sideways. Only very long content scrolls down, and it says so. */
function scrolling(rows, content) {
  const long = rows > 60;
  return [
    html("div", { class: `scroll ${long ? "long" : ""}`, tabindex: 0 }, content),
    long && html("p", { class: "key" }, `Scroll to see all ${count(rows)} rows.`),
  ];
}

/** `columns` are [heading, cell of a row, meaning]. The meanings are listed below, since a phone cannot hover. */
function table(rows, columns) {
  const used = columns.filter(Boolean);
  const explained = used.filter(([, , meaning]) => meaning);
  return [
    scrolling(rows.length, html("table", {},
      html("thead", {}, html("tr", {}, used.map(([title]) => html("th", {}, title)))),
      html("tbody", {}, rows.map((row) => html("tr", {}, used.map(([, cell]) => html("td", {}, cell(row)))))))),
    explained.length > 0 && html("p", { class: "key" }, explained.map(([title, , meaning]) =>
      [html("b", {}, title), ` ${meaning} `])),
  ];
}

/** Menus, and under them what `draw` makes of the chosen places. Each menu is [title, options, first choice]. */
function chooser(menus, draw) {
  // The choices live in the page's history, and the browser is told not to restore its own, so Back keeps both in step.
  const selects = menus.map(([title, options, first = 0]) => {
    const select = html("select", { "aria-label": title, autocomplete: "off", onchange: choose },
      options.map((option) => html("option", {}, option)));
    const remembered = options.indexOf(history.state?.[title]);
    select.selectedIndex = remembered < 0 ? first : remembered;
    return select;
  });
  const drawn = () => html("div", {}, draw(...selects.map((select) => select.selectedIndex)));
  let shown = drawn();

  function choose() {
    shown.replaceWith((shown = drawn()));
    const choices = menus.map(([title, options], place) => [title, options[selects[place].selectedIndex]]);
    history.replaceState({ ...history.state, ...Object.fromEntries(choices) }, "");
  }

  return [html("div", { class: "menus" }, selects), shown];
}

function fullNames() {
  return tables.names && section("names", "Full names", "Above, … stands for a part that was left out.",
    table(tables.names, [["Shown as", (row) => named(row.name)], ["", (row) => wrapping(row.name, { class: "full" })]]));
}

function footer() {
  const rules = Object.entries(facts.rules ?? {}).map(([name, value]) => `${name}=${value}`);
  const seed = (facts.seed ?? null) === null ? [] : [`seed ${facts.seed}`];
  return html("footer", {}, [`Trono ${facts.version}`, ...seed, ...rules].join(" · "));
}
