// How games begin: each given opening's score, and the explorer of first decisions.

const scoreInterval = (key) => (row) => ({ value: row[key], low: row.low, high: row.high });

function openings() {
  if (!tables.openings) return null;
  const key = facts.match ? "score" : "white_score";
  const rows = tables.openings.toSorted((a, b) => b[key] - a[key]);
  return section("openings", "Openings",
    [facts.match ? ["The score of ", named(facts.match.a)] : "White's score", " from each starting position, best first. ",
      "Among many, the extremes are mostly chance."],
    table(rows, [
      ["Opening", (row) => wrapping(row.opening, { class: "full" })],
      ...scoreColumns(key, rows),
      ["95% interval", (row) => faint(span(row.low, row.high, percent))],
      intervalColumn(rows, scoreInterval(key), 0.5),
      facts.match && ["White scores", (row) => percent(row.white_score)],
      ["Games", (row) => count(row.games)],
    ]));
}

function explorer() {
  if (!tables.explorer) return null;
  const byAgent = groupBy(tables.explorer, (row) => row.agent);
  const whose = [...byAgent.keys()];
  const depths = distinct(tables.explorer.map((row) => row.depth)).sort((a, b) => a - b);
  const draw = (place, depth) => html("div", { class: "columns" }, SIDES.map((side) => {
    const rows = byAgent.get(whose[place]).filter((row) => row.side === side && row.depth === depths[depth]);
    const starts = distinct(tables.explorer.map((row) => row.start)).length > 1;
    return html("div", {}, html("h3", {}, disc(side), titled(side)), table(rows, [
      ["Line", (row) => [html("b", {}, row.spelt), starts && wrapping(row.start, { class: "full faint" })]],
      ["Played", (row) => rough(row.share)],
      ["Games", (row) => count(row.games)],
      ["Score", (row) => row.score !== null && whole(row.score)],
      ["95% interval", (row) => row.score !== null && faint(span(row.low, row.high, whole))],
    ]));
  }));
  return section("explorer", "Opening explorer",
    "Each side's commonest first decisions in the sample, and that side's raw score after them.",
    chooser([
      ["Whose openings", whose.map((name) => (name === null ? "All agents together" : short(name)))],
      ["Depth", depths.map((depth) => `The first ${depth > 1 ? `${depth} decisions` : "decision"}`), depths.length - 1],
    ], draw));
}
