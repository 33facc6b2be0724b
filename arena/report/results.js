// The page of a match or a tournament, and its sections that tell who won.

const agents = tables.ratings?.map((rating) => rating.agent);
const places = new Map(agents?.map((name, place) => [name, place]));
const adjusted = Boolean(facts.judge) || tables.pairings?.some((row) => row.judged_games > 0);
const UNBOUNDED = "A * marks a figure that rests on a clean sweep: the true gap may be far larger.";

function tournamentPage() {
  const results = [ratings(), groups(), training(), crossTable()];
  // A match's tiles have said who won, so it goes straight on to why.
  const first = facts.match ? [strategy(), results] : [results.slice(0, 3), strategy(), results.slice(3)];
  return [summary(), first, endings(), openings(), explorer(), viewer(), fullNames(), footer()];
}

/** The rating of the agent in place `a` above that in place `b`. */
function gapBetween(a, b) {
  const [one, other] = [tables.ratings[a], tables.ratings[b]];
  const [chanceBelow, margin] = facts.gaps[Math.max(a, b)][Math.min(a, b)];
  const elo = one.elo - other.elo;
  const unbounded = one.unbounded || other.unbounded;
  return { elo, low: elo - margin, high: elo + margin, unbounded, chance_better: a > b ? chanceBelow : 1 - chanceBelow };
}

/** Whether the best agent's lead over the next can be told from chance. */
function leadTile() {
  const gap = gapBetween(0, 1);
  return tile("Its lead", gap.low > 0 ? "Significant" : "Not significant", `${rated(gap)} Elo `,
    html("span", { class: "unbroken" }, `(${span(gap.low, gap.high)})`), " over ", named(agents[1]));
}

function summary() {
  const { match, games } = facts;
  const [best] = tables.ratings;
  const whiteScore = (rows, key) => percent(sum(rows.map((row) => row[key] * row.games)) / games);
  const raw = (score) => adjusted && html("div", {}, `raw: ${score}`);
  const lead = match ? [
    tile("Score", percent(match.score), span(match.low, match.high, percent), raw(percent(match.raw_score))),
    tile("Elo", rated(match), span(match.elo_low, match.elo_high)),
    tile("Chance better", chance(match.chance_better), "for ", named(match.a)),
  ] : [tile("Best rating", `${rated(best)} Elo`, named(best.agent)), leadTile()];
  return heading(
    match ? [named(match.a), " against ", named(match.b)] : `A tournament of ${agents.length} agents`,
    `Played under ${facts.changed_rules || "the default rules"}, in pairs with colours swapped.`,
    [
      lead,
      tile("Games", count(games), match ? `won ${count(match.wins)}, drew ${count(match.draws)}, lost ${count(match.losses)}`
        : `in ${counted(tables.pairings.length, "pairing")}`),
      tile("White scores", whiteScore(tables.cross_table, "score"), `${signed(facts.white_advantage)} Elo `,
        html("span", { class: "unbroken" }, `(${span(facts.white_advantage_low, facts.white_advantage_high)})`),
        raw(whiteScore(tables.pairings, "white_score"))),
      tile("Median game", count(Math.round(facts.median_length)), "decisions"),
    ]);
}

const eloColumn = (rows) =>
  ["Elo", (row) => html("b", {}, rated(row)), rows.some((row) => row.unbounded) && `is from one fit. ${UNBOUNDED}`];
const eloInterval = ({ elo, low, high, dots }) => ({ value: elo, low, high, dots });
const scoreColumns = (key, [first]) => [
  ["Score", (row) => percent(row[key])],
  adjusted && `raw_${key}` in first && ["Raw", (row) => percent(row[`raw_${key}`]), "is the score as played, with its luck."],
];

function ratings() {
  const rows = tables.ratings;
  const byColour = (side) => rows.some((row) => row[`elo_as_${side}`]) &&
    [titled(side), (row) => signed(row[`elo_as_${side}`]), `is its Elo as ${titled(side)}, above the anchor's.`];
  return section("ratings", "Ratings", ["Elo above ", named(facts.anchor), ", with White's advantage taken out."],
    table(rows, [
      ["Agent", (row) => named(row.agent)],
      eloColumn(rows),
      ["95% interval", (row) => faint(row.agent === facts.anchor ? "anchor" : span(row.low, row.high))],
      intervalColumn(rows, eloInterval),
      ...SIDES.map(byColour),
      ...scoreColumns("score", rows),
      ["Nash", (row) => percent(row.nash_average), "is its score against the mixture of agents that none of them beats."],
      ["Games", (row) => count(row.games)],
      ["Above next", (row) => row.above_next !== null && chance(row.above_next),
        "is the chance that it is truly stronger than the agent in the next row. Side by side compares any two."],
    ]));
}

const seedInterval = (row, format = signed) =>
  faint(row.low === null ? "needs two seeds" : span(row.low, row.high, format));

function groups() {
  const rows = tables.groups;
  return rows && section("groups", "Groups",
    "Each interval is over seeds, because the checkpoints of one run share their luck.",
    groupTable(rows, "group", (row) => row.agents.map((name) => tables.ratings[places.get(name)]?.elo ?? null)),
    differenceTable(tables.group_differences));
}

function groupTable(rows, key, members) {
  const dotted = rows.map((row) => ({ ...row, dots: members(row).filter((elo) => elo !== null) }));
  return table(dotted, [
    [titled(key), (row) => named(row[key])],
    eloColumn(rows),
    ["95% interval", (row) => seedInterval(row)],
    intervalColumn(dotted, eloInterval),
    ...("score" in rows[0] ? scoreColumns("score", rows) : []),
    ["Seeds", (row) => count(row.seeds), "are the runs. Each agent has a tick on the bar."],
  ]);
}

function differenceTable(rows, title = "Differences") {
  return rows?.length > 0 && [title && html("h4", {}, title), table(rows, [
    ["", (row) => [named(row.a), faint(" over "), named(row.b)]],
    eloColumn(rows),
    ["Chance better", (row) => chance(row.chance_better), "is the chance that the first is truly the stronger."],
    ["95% interval", (row) => faint(span(row.low, row.high))],
    intervalColumn(rows, eloInterval),
    ["Corrected p", (row) => (row.corrected_p < 0.001 ? "<0.001" : fixed(row.corrected_p, 3)),
      "allows for all the differences that are tested together, by Holm's method."],
  ])];
}

function training() {
  if (!tables.training) return null;
  const points = tables.training.map((row) =>
    ({ ...row, value: row.elo, text: `${row.agent}: ${rated(row)} (${span(row.low, row.high)})` }));
  const levels = tables.ratings.filter((row) => row.step === null).map((row) => [row.agent, row.elo]);
  return section("training", "Elo over training",
    ["Bands are 95% intervals of the rating above ", named(facts.anchor), ".",
      points.some((point) => point.unbounded) && " Ratings with a * in the table may be far further from it."],
    trainingChart(groupBy(points, (point) => point.curve), levels, signed, 1));
}

function crossTable() {
  const cell = (a, b, share, text) => [places.get(a), places.get(b), share, text];
  const bothWays = (pairs, describe) => pairs.flatMap(([a, b, share]) =>
    [cell(a, b, share, describe(a, b, share)), cell(b, a, 1 - share, describe(b, a, 1 - share))]);
  const scores = (key) => () => matrix(agents, bothWays(tables.pairings.map((row) => [row.a, row.b, row[key]]),
    (a, b, score) => `${a} scored ${percent(score)} against ${b}`), ["column wins", "row wins"]);
  // A cell for each two of very many agents would stall the browser.
  const compared = agents.length > 200 ? tables.pairings.map(({ a, b }) => [a, b])
    : agents.flatMap((a, place) => agents.slice(0, place).map((b) => [a, b]));
  const views = [
    ["Row as White against column as Black", () => matrix(agents, tables.cross_table.map(({ white, black, score, games }) =>
      cell(white, black, score, `${white} as White scored ${percent(score)} against ${black}, in ${counted(games, "game")}`)),
    ["Black wins", "White wins"])],
    ["Row against column, with both colours", scores("score")],
    adjusted && ["The same, raw", scores("raw_score")],
    ["The chance that the row is stronger", () => matrix(agents, bothWays(
      compared.map(([a, b]) => [a, b, gapBetween(places.get(a), places.get(b)).chance_better]),
      (a, b, share) => `The chance that ${a} is stronger than ${b}: ${chance(share)}`), ["column", "row"])],
  ].filter(Boolean);
  return section("cross-table", "Cross table", "In per cent. A score is blank where the two have not met.",
    chooser([["Cross table", views.map(([title]) => title)]], (place) => views[place][1]()));
}

function endings() {
  const bins = tables.lengths;
  const names = namesOf("ending", bins[0]);
  const counts = (row) => names.map((name) => row[`ending_${name}`]);
  const bar = (side) => [`As ${titled(side)}`, (rows) => {
    const row = rows.find((seat) => seat.colour === side);
    return html("div", { class: "bar" }, counts(row).map((games, index) => html("div", {
      style: `flex: ${games}; background: ${colour(index)}`, title: `${spaced(names[index])}: ${percent(games / row.games)}`,
    })));
  }];
  const share = (index) => percent(sum(bins.map((bin) => counts(bin)[index])) / facts.games);
  const axes = { xs: [0, bins.at(-1).end], ys: [0, most(bins.map((bin) => sum(counts(bin))))], finestY: 1 };
  return section("endings", "Endings and game lengths", "The last bar of the lengths holds all longer games too.",
    html("div", { class: "columns" },
      html("div", {},
        chart({ ...axes, height: 260, xTitle: "decisions in a game" }, (x, y) =>
          bins.map((bin) => stack(x(bin.start), x(bin.end), y, counts(bin).map((games, index) =>
            [games, colour(index), `${spaced(names[index])}: ${counted(games, "game")}`])))),
        legend(names.map((name, index) => [`${spaced(name)} ${share(index)}`, colour(index)]))),
      html("div", {}, table([...groupBy(tables.endings, (row) => row.agent).values()],
        [["How its games ended", ([row]) => named(row.agent)], ...SIDES.map(bar)]))));
}
