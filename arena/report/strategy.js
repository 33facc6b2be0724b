// Two agents side by side: who is stronger, where they differ most, and how each plays with each colour.

const LEADING_DIFFERENCES = 8;

function strategy() {
  const options = agents.map(short);
  const [a, b] = facts.compared.map((name) => places.get(name));
  const text = tables.habits
    ? "Counted in a sample of each agent's games, against its own opponents. Time is in decisions of both sides."
    : "A ladder keeps no moves. Name its agents to see how they play.";
  return section("strategy", "Side by side", text, chooser([["Agent", options, a], ["Beside", options, b]], (...chosen) => {
    const pair = distinct(chosen.map((place) => agents[place]));
    return [
      html("div", { class: "legend pair" }, pair.map((name, index) => html("span", {}, swatch(colour(index)), named(name)))),
      pair.length > 1 && !facts.match && verdict(...chosen),
      tables.habits && [
        pair.length > 1 && leadingDifferences(pair),
        html("div", { class: "columns" }, SIDES.map((side) => seats(pair, side))),
      ],
    ];
  }));
}

function verdict(a, b) {
  const gap = gapBetween(a, b);
  const met = tables.pairings.find((row) => [a, b].every((place) => [row.a, row.b].includes(agents[place])));
  const own = (score) => percent(met.a === agents[a] ? score : 1 - score);
  return html("p", { class: "verdict" },
    named(agents[a]), ` is rated ${rated(gap)} Elo relative to `, named(agents[b]), ` (${span(gap.low, gap.high)}). `,
    `The chance that it is stronger: ${chance(gap.chance_better)}. `,
    met ? `It scored ${own(met.score)}${adjusted ? ` (raw ${own(met.raw_score)})` : ""} in their ${count(met.games)} games. `
      : "The two have not met. ",
    gap.unbounded && UNBOUNDED);
}

/** As `differences` in strategies.py, which gives the table for the two that are shown first. */
function differences([a, b]) {
  const key = (row) => [row.colour, row.kind, row.habit].join();
  const theirs = new Map(tables.habits.filter((row) => row.agent === b).map((row) => [key(row), row]));
  return tables.habits.filter((row) => row.agent === a && theirs.has(key(row))).map((one) => {
    const both = [one, theirs.get(key(one))];
    const gap = one.mean - both[1].mean;
    const error = Math.sqrt(sum(both.map((row) => row.sd ** 2 / row.distinct_games)));
    const enough = both.every((row) => row.distinct_games >= facts.strategy.games);
    const effect = gap / Math.max(Math.hypot(one.sd, both[1].sd) / Math.SQRT2, 1e-6);
    return { ...one, both, effect, clear: enough && Math.abs(gap) > facts.strategy.errors * error };
  }).filter((row) => row.effect).sort((x, y) => y.clear - x.clear || Math.abs(y.effect) - Math.abs(x.effect));
}

const amount = (number) => fixed(number, Math.abs(number) >= 100 ? 0 : Math.abs(number) >= 10 ? 1 : 2);
const stacked = (rows, cell) => rows.map((row, index) => html("div", { class: "line" }, row ? cell(row, index) : "–"));

function leadingDifferences(pair) {
  const shown = (kind, mean) => (kind === "action" ? percent(mean) : amount(mean));
  const visible = differences(pair).filter(({ kind, both }) => shown(kind, both[0].mean) !== shown(kind, both[1].mean));
  const rows = [...groupBy(visible, (row) => row.colour + row.habit).values()]
    .map(([first]) => first).slice(0, LEADING_DIFFERENCES); // an action can be an event too
  const bars = ({ both, kind }) => stacked(both, ({ mean }, index) => {
    const share = Math.abs(mean) / most(both.map((row) => Math.abs(row.mean)));
    return html("span", { class: "meter" }, html("span", {}, shown(kind, mean)),
      html("span", {}, html("i", { style: `width: ${100 * share}%; background: ${colour(index)}` })));
  });
  return html("div", { id: "differences" }, html("h3", {}, "Where they differ most"), rows.length ? table(rows, [
    ["", (row) => [html("b", {}, spaced(row.habit)), html("small", {}, ` ${facts.strategy.units[row.kind]}`), html("br"),
      disc(row.colour), `as ${titled(row.colour)}`, !row.clear && faint(" · may be chance")]],
    ["", bars],
  ]) : about("These games show no difference."));
}

function seats(pair, side) {
  const rowsOf = (name) => pair.map((agent) => (tables[name] ?? []).filter((row) => row.agent === agent && row.colour === side));
  const habits = rowsOf("habits");
  const title = html("h3", {}, disc(side), `As ${titled(side)} `,
    html("small", {}, `${habits.map(([row]) => count(row?.games ?? 0)).join(" and ")} games`));
  if (!habits.flat().length) return html("div", {}, title);

  // Both agents are drawn on the same phases, each as wide as the next, however many decisions it spans.
  const byPhase = rowsOf("phases").map((rows) => rows.filter((row) => row.games >= facts.strategy.shown * rows[0].games));
  const edges = distinct(byPhase.flat().flatMap((row) => [row.start, row.end])).sort((a, b) => a - b);
  const phases = {
    place: (row) => edges.indexOf(row.start),
    count: edges.length - 1,
    axis: { xs: [0, edges.length - 1], xText: (place) => compact(edges[place]), xTitle: "decision" },
  };
  return html("div", {}, title,
    html("h4", {}, "The mix of actions over the game"), actionMixes(pair, byPhase, habits, phases),
    eventTable(habits, byPhase, phases),
    html("div", { class: "halves" }, measureCharts(byPhase, phases)),
    heatMaps(pair, rowsOf("heat_maps")));
}

const caption = (pair, index) => html("div", { class: "caption" }, swatch(colour(index)), named(pair[index]));

function actionMixes(pair, mixes, habits, phases) {
  const share = (rows, kind) => rows.find((row) => row.kind === "action" && row.habit === kind)?.mean ?? 0;
  // The first two colours stand for the agents.
  const kinds = namesOf("action", tables.phases[0]).map((kind, index) => [kind, colour(index + 2)]);
  const mix = (rows) => chart({ ...phases.axis, height: 190, ys: [0, 1], yText: whole }, (x, y) => rows.map((row) =>
    stack(x(phases.place(row)), x(phases.place(row) + 1), y, kinds.map(([kind, fill]) =>
      [row[`action_${kind}`], fill, `${spaced(kind)}: ${percent(row[`action_${kind}`])}`]))));
  return [
    html("div", { class: "halves" }, mixes.map((rows, index) => html("div", {}, caption(pair, index), mix(rows)))),
    legend(kinds.filter(([kind]) => habits.some((rows) => share(rows, kind))).map(([kind, fill]) =>
      [[`${spaced(kind)} `, faint(habits.map((rows) => rough(share(rows, kind))).join(" | "))], fill])),
  ];
}

function eventTable(habits, rates, phases) {
  const events = groupBy(habits.flat().filter((row) => row.kind === "event"), (row) => row.habit);
  const [names, never] = [true, false].map((wanted) =>
    [...events.keys()].filter((name) => events.get(name).some((row) => row.mean > 0) === wanted));
  const both = (cell) => (name) =>
    stacked(habits.map((rows) => rows.find((row) => row.kind === "event" && row.habit === name)), cell);
  const when = ({ habit }, index) => {
    const [width, top] = [80 / phases.count, most(rates.flat().map((row) => row[`event_${habit}`]), 1e-9)];
    return svg("svg", { width: 80, height: 16, fill: colour(index) },
      svg("rect", { y: 15.5, width: 80, height: 0.5 }),
      rates[index].map((row) => {
        const height = (16 * row[`event_${habit}`]) / top;
        return svg("rect", { x: width * phases.place(row), y: 16 - height, width: 0.85 * width, height });
      }));
  };
  return names.length > 0 && [html("h4", {}, "What each does, and when"), table(names, [
    ["", (name) => name],
    ["A game", both((row) => amount(row.mean))],
    ["In games", both((row) => rough(row.in_games))],
    ["First at", both((row) => (row.first === null ? "–" : fixed(row.first, 0))), "is the median decision."],
    ["When", both(when), "is how often, in the phases above."],
  ]), never.length > 0 && html("p", { class: "key" }, html("b", {}, "Never: "), `${never.join(", ")}.`)];
}

function measureCharts(curves, phases) {
  const all = curves.flat();
  return namesOf("measure", tables.phases[0]).map((name) => html("div", {}, html("h4", {}, name),
    chart({ ...phases.axis, height: 150, ys: extent([0, ...all.map((row) => row[`measure_${name}`])]) }, (x, y) =>
      curves.map((rows, index) => line(rows.map((row) => [phases.place(row) + 0.5, row[`measure_${name}`]]), x, y, colour(index))))));
}

function heatMaps(pair, maps) {
  const { squares } = facts;
  return distinct(maps.flat().map((row) => row.map)).map((title) => {
    const both = maps.map((rows) => rows.find((row) => row.map === title) ?? {});
    const top = most(both.flatMap((row) => squares.map((name) => row[name] ?? 0)));
    const fill = (strength) => tint("--heat", strength);
    const map = (row) => board((square) => {
      const times = row[squares[square]] ?? 0;
      const style = `background: ${fill(times && Math.sqrt(times / top))}`;
      return html("div", { style, title: `${squares[square]}: ${compact(times)} a game` });
    });
    return [html("h4", {}, title), top > 0 ? [
      html("div", { class: "halves" }, both.map((row, index) => html("div", { class: "map" }, caption(pair, index), map(row)))),
      colourScale(fill, ["0", compact(top / 4), `${compact(top)} a game`]),
    ] : faint("Never, in these games.")];
  });
}
