// How each agent plays, with each colour.

function strategy() {
  if (!facts.strategies) {
    return section("strategy", "Strategy", "A ladder keeps no moves. Name its agents to see how they play.");
  }
  const draw = (place) => html("div", { class: "columns" }, facts.strategies.agents[place].map(seat));
  return section("strategy", "Strategy",
    "Counted in a sample of each agent's games. Time is in decisions of both sides, and spans nine games in ten.",
    chooser("Agent", agents, draw));
}

function seat({ games, width, mix, maps, events }, side) {
  const name = ["white", "black"][side];
  return html("div", {},
    html("h3", {}, html("i", { class: `disc ${name}` }), `As ${titled(name)} `, html("small", {}, `${count(games)} games`)),
    games > 0 && [
      html("h4", {}, "Its mix of actions over the game"),
      actionMix(mix, width),
      events.length > 0 && [html("h4", {}, "What it uses, and when"), eventTable(events, games)],
      html("div", { class: "maps" }, maps.map(heatMap)),
    ]);
}

function actionMix(mix, width) {
  const layers = facts.strategies.kinds.map((name, kind) => ({
    name: spaced(name),
    fill: colour(kind),
    values: mix.map((phase) => (100 * phase[kind]) / (sum(phase) || 1)),
    share: sum(mix.map((phase) => phase[kind])) / sum(mix.map(sum)),
  }));
  const axes = { xs: [0, width * mix.length], ys: [0, 100], xTitle: "decision", yText: (value) => `${value}%` };
  return [
    chart(axes, (x, y) => stacks(layers, width, x, y, (value) => percent(value / 100))),
    legend(layers.map(({ name, share, fill }) => [`${name} ${rough(share || 0)}`, fill])),
  ];
}

function eventTable(events, games) {
  const when = (phases) => svg("svg", { width: 100, height: 18 }, phases.map((times, phase) => {
    const [width, height] = [100 / phases.length, (18 * times) / Math.max(...phases, 1)];
    return svg("rect", { x: phase * width, y: 18 - height, width: width - 1, height, fill: "var(--accent)" });
  }));
  return table(["", "A game", "In games", "First at", "When"], events.map((event) => [
    event.name,
    (event.times / games).toFixed(2),
    rough(event.games / games),
    event.first === null ? "–" : String(Math.round(event.first)),
    when(event.phases),
  ]));
}

function heatMap({ title, counts }) {
  const most = Math.max(...counts, 1);
  return html("div", { class: "map" }, html("h4", {}, title), board(20, (square, box) => {
    const fill = counts[square] ? tint("--heat", Math.sqrt(counts[square] / most)) : "var(--card)";
    return svg("rect", { ...box, class: "grid", style: `fill: ${fill}` },
      tip(`${squareName(square)}: ${count(counts[square])}`));
  }));
}
