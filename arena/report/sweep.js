// The page of a sweep, which leads with its settings.

function sweepPage() {
  const tournaments = [...groupBy(tables.settings ?? [], (row) => row.rules).values()];
  return [
    heading(`A sweep of ${counted(facts.settings, "setting")}`,
      ["Intervals are over seeds, because the games of one run share its luck. ",
        facts.judge && ["Scores and ratings leave out the luck of the dice, as ", named(facts.judge), " judges it."]],
      [tournaments.length === 1 && !tables.balance && winnerTiles(tournaments[0]), tile("Runs", count(facts.runs),
        `${count(facts.runs / facts.settings)} a setting`), tile("Games", count(facts.games), "between the finished runs")]),
    tournaments.map((rows, place) => settings(rows, place, tournaments.length > 1 || Boolean(tables.balance))),
    mainEffects(), balance(), learningCurves(), runTable(), fullNames(), footer(),
  ];
}

const leadsOf = ([best]) => (tables.setting_differences ?? []).filter((gap) => gap.a === best.setting);
const isClear = (gap) => gap.corrected_p < 0.05;

function winnerTiles(rows) {
  const [best, second] = rows;
  const lead = leadsOf(rows).find((gap) => gap.b === second?.setting);
  return [
    tile("Best setting", `${rated(best)} Elo`, named(best.setting)),
    lead && tile("Its lead", `${rated(lead)} Elo`, span(lead.low, lead.high)),
    lead && tile("Chance it is better", chance(lead.chance_better), "than ", named(lead.b)),
  ];
}

function whoWins(rows) {
  const [best] = rows;
  if (rows.length === 1) return null;
  if (best.seeds < 2) return [named(best.setting), " leads, but one seed cannot tell a better setting from a lucky run."];
  const baseline = rows.find((row) => facts.baselines.includes(row.setting));
  if (baseline) {
    const gaps = tables.setting_differences.filter((gap) => gap.b === baseline.setting);
    const clear = (sign) => gaps.filter((gap) => isClear(gap) && Math.sign(gap.elo) === sign).length;
    return [named(best.setting), " leads. Against ", named(baseline.setting),
      `, ${clear(1)} of ${counted(gaps.length, "setting")} did clearly better, and ${clear(-1)} clearly worse.`];
  }
  const close = leadsOf(rows).filter((gap) => !isClear(gap));
  if (!close.length) return [named(best.setting), " wins: its lead over each other setting holds, corrected for all comparisons."];
  const rivals = close.length > 3 ? `${close.length} other settings`
    : close.map((gap, place) => [place > 0 && " or from ", named(gap.b)]);
  return [named(best.setting), ` leads, but ${best.seeds} seeds cannot tell it from `, rivals, "."];
}

function settings(rows, place, several) {
  const own = new Set(rows.map((row) => row.setting));
  const elos = ({ setting }) => tables.runs.filter((run) => run.setting === setting).map((run) => run.elo);
  return section(`settings${place || ""}`, several ? `Settings under ${rows[0].rules || "the default rules"}` : "Settings",
    `The mean Elo above ${facts.anchor} of each setting's finished runs, in one tournament.`,
    html("p", { class: "verdict" }, whoWins(rows)),
    groupTable(rows, "setting", elos),
    differenceTable(tables.setting_differences?.filter((gap) => own.has(gap.a))));
}

function mainEffects() {
  return tables.main_effects && section("effects", "Main effects",
    "What each key's value is worth, averaged over all values of the other keys.",
    differenceTable(tables.main_effects, null));
}

function balance() {
  const rows = tables.balance;
  if (!rows) return null;
  const names = namesOf("ending", rows[0]).filter((name) => rows.some((row) => row[`ending_${name}`]));
  return section("balance", "Balance between the colours",
    "White's score, when each run's White plays the Black of every other seed. Under other rules, agents cannot meet.",
    table(rows, [
      ["Setting", (row) => named(row.setting)],
      ...scoreColumns("white_score", rows),
      ["95% interval", (row) => seedInterval(row, percent), "is over the seeds, which each have a tick on the bar. The line is at 50%."],
      intervalColumn(rows, (row) => ({ ...row, value: row.white_score, dots: row.by_seed }), 0.5),
      ["Decisions", (row) => fixed(row.mean_length, 0)],
      ...names.map((name) => [spaced(name), (row) => rough(row[`ending_${name}`])]),
    ]));
}

function learningCurves() {
  if (!tables.curves) return null;
  const measures = groupBy(tables.curves, (row) => row.measure);
  const names = [...measures.keys()];
  const draw = (place, band) => {
    const elo = names[place] === "elo";
    const format = elo ? signed : compact;
    const points = measures.get(names[place]).map((row) => ({
      ...row,
      value: row.mean,
      ...(band && row.low !== null ? {} : { low: row.least, high: row.most }),
      text: `${row.setting} at step ${count(row.step)}: ${format(row.mean)}; seeds from ${span(row.least, row.most, format)}`,
    }));
    const curves = groupBy(points, (point) => point.setting);
    return trainingChart(curves, elo ? [[facts.anchor, 0]] : [], format, elo ? 1 : 0);
  };
  return section("curves", "Learning curves",
    "Each line is the mean over a setting's seeds. Elo is from a tournament of the runs' checkpoints under their own rules, " +
    "with fewer games than the comparison. The other curves are what the runs logged.",
    chooser([
      ["Curve", names.map((name) => (name === "elo" ? `Elo above ${facts.anchor}` : name))],
      ["Band", ["Band: from the lowest seed to the highest", "Band: 95% interval over seeds"]],
    ], draw));
}

function runTable() {
  const rows = tables.runs;
  return rows && section("runs", "Runs", "Each run's last checkpoint. Here the intervals are over games.",
    table(rows, [
      ["Run", (row) => [named(row.setting), faint(` ${row.run}`)]],
      eloColumn(rows),
      ["95% interval", (row) => faint(span(row.low, row.high))],
      intervalColumn(rows, eloInterval),
      ...scoreColumns("score", rows),
      ["Steps", (row) => count(row.step)],
    ]));
}
