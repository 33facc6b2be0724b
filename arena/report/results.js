// The sections that tell who won.

const agents = facts.ratings.map((rating) => rating.agent);
const ENDING_ROWS = 9;

function heading() {
  const [best] = facts.ratings;
  const title = agents.length === 2 ? agents.map((name) => shortened(name, 40)).join(" against ")
    : `A tournament of ${agents.length} agents`;
  document.title = `${title} · Trono`;
  const rules = facts.changed_rules.map((name) => `${name}=${facts.rules[name]}`).join(", ");
  const whiteScore = sum(facts.pairings.map((pairing) => pairing.white_score * pairing.games)) / facts.games;
  const advantage = span(facts.white_advantage_low, facts.white_advantage_high);
  const pairings = facts.pairings.length;
  const tile = (name, value, detail) =>
    html("div", { class: "tile" }, html("span", {}, name), html("strong", {}, value),
      html("small", { title: detail }, detail));
  return html("header", {},
    html("div", { class: "kicker" }, `Trono · ${facts.game}`),
    html("h1", {}, title),
    html("p", { class: "about" }, `Played under ${rules || "the default rules"}, in pairs with colours swapped.`),
    html("div", { class: "tiles" },
      tile("Best rating", `${signed(best.elo)} Elo`, shortened(best.agent, 34)),
      tile("Games", count(facts.games), `in ${count(pairings)} pairing${pairings === 1 ? "" : "s"}`),
      tile("White scores", percent(whiteScore), `${signed(facts.white_advantage)} Elo (${advantage})`),
      tile("Median game", count(Math.round(facts.lengths.median)), "decisions")),
    facts.notes.map((note) => html("p", { class: "note" }, note)));
}

/** A function that draws a row's interval, on a scale that all `rows` share. */
function intervalPlot(rows) {
  const ends = rows.flatMap((row) => [row.low ?? row.elo, row.high ?? row.elo]);
  const x = scale([Math.min(0, ...ends), Math.max(0, ...ends)], [5, 215]);
  return ({ elo, low, high }) => svg("svg", { width: 220, height: 20 },
    svg("line", { class: "grid", x1: x(0), x2: x(0), y1: -6, y2: 26 }),
    svg("line", {
      x1: x(low ?? elo), x2: x(high ?? elo), y1: 10, y2: 10,
      stroke: "var(--accent)", "stroke-width": 7, "stroke-linecap": "round", opacity: 0.3,
    }),
    svg("circle", { cx: x(elo), cy: 10, r: 3.5, fill: "var(--accent)" }));
}

function ratings() {
  const plot = intervalPlot(facts.ratings);
  const byColour = facts.ratings.some((row) => row.elo_as_white !== null);
  const rows = facts.ratings.map((row, place) => [
    named(row.agent),
    html("b", {}, signed(row.elo) + (row.unbounded ? "*" : "")),
    html("span", { class: "faint" }, row.agent === facts.anchor ? "anchor" : span(row.low, row.high)),
    plot(row),
    ...(byColour ? [signed(row.elo_as_white), signed(row.elo_as_black)] : []),
    percent(row.score),
    percent(row.nash_average),
    count(row.games),
    place + 1 < agents.length ? chance(facts.chance_better[place][place + 1]) : "",
  ]);
  const colours = byColour ? ["White", "Black"] : [];
  return section("ratings", "Ratings",
    `Elo above ${facts.anchor}, with White's advantage taken out. ` +
    (byColour ? "White and Black compare each colour with the anchor's. " : "") +
    "Nash is the score against the mixture of agents that none of them beats.",
    table(["Agent", "Elo", "95% interval", "", ...colours, "Score", "Nash", "Games", "Above next"], rows));
}

function groups() {
  if (!facts.groups.length) return null;
  const plot = intervalPlot(facts.groups);
  const rows = facts.groups.map((row) => [
    named(row.group), html("b", {}, signed(row.elo)),
    row.low === null ? "needs two seeds" : span(row.low, row.high), plot(row), count(row.seeds),
  ]);
  const gaps = facts.group_differences.map((gap) => html("p", {},
    `${gap.a} over ${gap.b}: ${signed(gap.elo)} Elo (${span(gap.low, gap.high)}). ` +
    `The chance that it is better: ${chance(gap.chance_better)}.`));
  return section("groups", "Groups", "Each interval is over seeds, because the checkpoints of one run share their luck.",
    table(["Group", "Elo", "95% interval", "", "Seeds"], rows), gaps);
}

function training() {
  const trained = facts.ratings.filter((row) => row.step !== null).sort((a, b) => a.step - b.step);
  if (new Set(trained.map((row) => row.step)).size < 2) return null;
  const runs = new Map();
  for (const row of trained) {
    // `search:` and `top:` make other players of the same checkpoints, so each gets its own curve.
    const name = (row.fingerprint ?? "").replace(/[^:]*$/, "") + (row.run ?? "checkpoints");
    runs.set(name, [...(runs.get(name) ?? []), row]);
  }
  const others = facts.ratings.filter((row) => row.step === null);
  const ends = [...trained.flatMap((row) => [row.low, row.high]), ...others.map((row) => row.elo)];
  const margin = 0.04 * (Math.max(...ends) - Math.min(...ends));
  const xs = [0, trained.at(-1).step];
  const ys = [Math.min(...ends) - margin, Math.max(...ends) + margin];
  const layout = { width: 1040, height: 340, right: others.length ? 110 : 10, xTitle: "training steps" };
  const picture = chart({ ...layout, xs, ys, yText: signed }, (x, y) => {
    let free = 0; // where the next label may stand, so that none overlap
    const levels = others.map((row) => {
      const place = Math.max(y(row.elo), free);
      free = place + 13;
      const line = { x1: x(0), x2: x(xs[1]), y1: y(row.elo), y2: y(row.elo) };
      return [
        svg("line", { ...line, stroke: "var(--faint)", "stroke-dasharray": "4 4" }),
        label(x(xs[1]) + 10, place, shortened(row.agent, 17), "start", { class: "strong" }),
      ];
    });
    return [levels, [...runs.values()].map((rows, index) => curve(rows, colour(index + 1), x, y))];
  });
  return section("training", "Elo over training", `Bands are 95% intervals of the rating above ${facts.anchor}.`,
    picture, legend([...runs.keys()].map((name, index) => [name, colour(index + 1)])));
}

function curve(rows, fill, x, y) {
  const points = (key) => rows.map((row) => `${x(row.step)},${y(row[key])}`);
  const band = [...points("high"), ...points("low").reverse()].join(" ");
  return [
    svg("polygon", { class: "band", points: band, fill, stroke: fill, opacity: 0.18 }),
    svg("polyline", { points: points("elo").join(" "), fill: "none", stroke: fill, "stroke-width": 2 }),
    rows.map((row) => svg("circle", { cx: x(row.step), cy: y(row.elo), r: rows.length > 40 ? 2 : 3.5, fill },
      tip(`${row.agent}: ${signed(row.elo)} (${span(row.low, row.high)})`))),
  ];
}

function crossTable() {
  const places = new Map(agents.map((name, place) => [name, place]));
  const width = Math.min(170, 850 / agents.length);
  const height = Math.min(30, width);
  const [left, top] = [190, 22];
  const cell = (white, black, score, games) => {
    const [x, y] = [left + width * places.get(black), top + height * places.get(white)];
    const style = `fill: ${tint(score > 0.5 ? "--gold" : "--accent", 0.08 + 1.15 * Math.abs(score - 0.5))}`;
    return svg("g", { class: "cell" },
      tip(`${white} as White scored ${percent(score)} against ${black}, in ${count(games)} games`),
      svg("rect", { x, y, width: 0.97 * width, height: 0.94 * height, rx: height / 10, style }),
      width > 24 && label(x + 0.485 * width, y + 0.47 * height, (100 * score).toFixed(0), "middle", { class: "strong" }));
  };
  const every = Math.ceil(15 / height);
  const column = (name, place) => (width > 60 ? shortened(name, Math.floor(width / 7)) : String(place + 1));
  const box = `0 0 1040 ${top + height * agents.length}`;
  return section("cross-table", "Cross table by colour",
    "The percentage that each row scored as White against each column as Black. Gold favours White, and blue Black.",
    svg("svg", { class: "chart", viewBox: box, role: "img" },
      agents.map((name, place) => place % every === 0 && [
        label(left - 9, top + height * (place + 0.47), shortened(name, 22) + (width > 60 ? "" : ` · ${place + 1}`), "end"),
        place % (every > 1 ? 2 * every : 1) === 0 && label(left + width * (place + 0.485), 9, column(name, place)),
      ]),
      facts.pairings.map(({ a, b, games, score_as_white, score_as_black }) =>
        [cell(a, b, score_as_white, games / 2), cell(b, a, 1 - score_as_black, games / 2)])));
}

function endings() {
  const { width, counts } = facts.lengths;
  const layers = Object.entries(counts).map(([name, values], index) =>
    ({ key: name, name: spaced(name), values, fill: colour(index) }));
  const share = (pairings, key) =>
    sum(pairings.map((pairing) => pairing.endings[key] ?? 0)) / sum(pairings.map((pairing) => pairing.games));
  const bar = (pairings) => html("div", { class: "bar" }, layers.map(({ key, name, fill }) => {
    const part = percent(share(pairings, key));
    return html("div", { style: `width: ${part}; background: ${fill}`, title: `${name}: ${part}` });
  }));
  // Of many agents, some from all along the ranking.
  const gap = Math.max((agents.length - 1) / (ENDING_ROWS - 1), 1);
  const some = agents.length === 2 ? [] : agents.slice(0, ENDING_ROWS).map((_, row) => agents[Math.round(row * gap)]);
  const rows = some.map((name) => [named(name), bar(facts.pairings.filter(({ a, b }) => a === name || b === name))]);
  const totals = layers[0].values.map((_, bin) => sum(layers.map((layer) => layer.values[bin])));
  const axes = { height: 290, xs: [0, width * totals.length], ys: [0, Math.max(...totals)], xTitle: "decisions in a game" };
  return section("endings", "Endings and game lengths", "The last bar holds all longer games too.",
    html("div", { class: "columns" },
      html("div", {},
        table(["Games of", "How they ended"], [[html("b", {}, "everyone"), bar(facts.pairings)], ...rows]),
        legend(layers.map(({ key, name, fill }) => [`${name} ${percent(share(facts.pairings, key))}`, fill]))),
      chart(axes, (x, y) => stacks(layers, width, x, y, (games) => `${count(games)} games`))));
}

function footer() {
  const rules = Object.entries(facts.rules).map(([name, value]) => `${name}=${value}`);
  const seed = facts.seed === null ? [] : [`seed ${facts.seed}`];
  return html("footer", {}, [`Trono ${facts.version}`, ...seed, ...rules].join(" · "));
}
