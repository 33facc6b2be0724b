// Stepping through a game, with the curve of White's chances and the blunders on it.

// Solid shapes for both colours. The selector after the pawn keeps it from becoming an emoji.
const SHAPES = { k: "♚", q: "♛", r: "♜", b: "♝", n: "♞", p: "♟\ufe0e" };

const decisionsIn = (game) => (tables.decisions ?? []).filter((row) => row.game === game); // none without a judge

function viewer() {
  if (!facts.shown.length) return null;
  const blunders = (place) => decisionsIn(place).filter((row) => row.blunder).length;
  const names = facts.shown.map(({ white, black, result }, place) =>
    `${place + 1}. ${short(white)} against ${short(black)}: ${spaced(result)}` +
    (blunders(place) ? `, ${counted(blunders(place), "blunder")}` : ""));
  let view;
  const games = section("games", "Games",
    ["Games of typical length, with different endings. The left and right arrow keys step through them. ",
      facts.analyst && ["The chances and the blunders are as ", named(facts.analyst), " sees them. At a blunder, a blue outline marks the best action."]],
    chooser([["Game", names]], (place) => (view = gameView(facts.shown[place], place)).element));

  // Caught on its way down, so that a menu that still has the focus does not take the key.
  addEventListener("keydown", (event) => {
    const { top, bottom } = games.getBoundingClientRect();
    const inside = games.contains(event.target);
    const needsKeys = event.target.matches?.("select, .scroll") && !inside && (bottom < 0 || top > innerHeight);
    const by = { ArrowLeft: -1, ArrowRight: 1, ...(inside && { Home: -Infinity, End: Infinity }) }[event.key];
    if (!by || needsKeys || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    view.step(by);
  }, true);
  return games;
}

function gameView(game, number) {
  const decisions = decisionsIn(number);
  const last = game.actions.length;
  const blunders = decisions.flatMap((row, place) => (row.blunder ? [place + 1] : []));
  let now = 0; // how many decisions have been played

  const [picture, status] = [html("div"), html("div", { class: "status", "aria-live": "polite" })];
  const slider = html("input", {
    type: "range", max: last, "aria-label": "Decision", autocomplete: "off", oninput: () => show(slider.valueAsNumber),
  });
  const button = (text, title, target) =>
    html("button", { "aria-label": title, title, onclick: () => show(target() ?? now) }, text);
  const moves = html("div", { class: "moves" }, game.actions.map((_, place) =>
    html("button", { class: game.frames[place].player, tabindex: -1, onclick: () => show(place + 1) },
      actionText(game, place), decisions[place]?.blunder && html("b", {}, " ??"))));
  const cursor = svg("line", { class: "cursor" });
  let placeCursor = () => {};

  function curve() {
    const points = game.chances.map((share, place) => [place, share]);
    const axes = { height: 170, xs: [0, last], ys: [0, 1], yText: whole, xTitle: "White's chances, by decision" };
    return html("div", { class: "chances" }, chart(axes, (x, y) => {
      placeCursor = () => filled(cursor, { x1: x(now), x2: x(now), y1: y(0), y2: y(1) }, []);
      const onclick = (event) => {
        const { left, width } = event.currentTarget.getBoundingClientRect();
        show(Math.round((last * (event.clientX - left)) / width));
      };
      return [
        svg("polygon", { class: "area", points: path([[0, 0.5], ...points, [last, 0.5]], x, y) }),
        line(points, x, y, "var(--accent)"),
        placeCursor(),
        svg("rect", { x: x(0), y: y(1), width: Math.max(x(last) - x(0), 0), height: y(0) - y(1), fill: "transparent", onclick }),
        blunders.map((place) => svg("circle", { class: "blunder", cx: x(place), cy: y(game.chances[place]), r: 5, onclick: () => show(place) },
          tip(`${actionText(game, place - 1)} cost ${inPoints(decisions[place - 1].loss)}`))),
      ];
    }), html("div", { class: "controls" }, blunders.length ? [
      button("‹ Blunder", "Previous blunder", () => blunders.findLast((place) => place < now) ?? blunders.at(-1)),
      button("Blunder ›", "Next blunder", () => blunders.find((place) => place > now) ?? blunders[0]),
      faint(`${count(blunders.length)} in this game`),
    ] : [
      button("Worst decision", "Worst decision", () => decisions.toSorted((a, b) => b.loss - a.loss)[0].ply + 1),
      faint("No blunders in this game"),
    ]));
  }

  function show(wanted) {
    now = slider.value = Math.max(0, Math.min(last, wanted));
    picture.replaceChildren(positionBoard(game, decisions[now - 1], now) || "");
    status.replaceChildren(positionFacts(game, decisions, now));
    [...moves.children].forEach((move, place) => move.setAttribute("aria-current", place === now - 1));
    moves.scrollTop = (moves.children[now - 1]?.offsetTop ?? 0) - 50;
    placeCursor();
  }

  show(0);
  const controls = html("div", { class: "controls" },
    button("«", "Start", () => 0), button("‹", "Back", () => now - 1), slider,
    button("›", "Forward", () => now + 1), button("»", "End", () => last));
  const element = html("div", { class: "columns" },
    html("div", {}, picture, controls), html("div", {}, game.chances && curve(), moves, status));
  return { element, step: (by) => show(now + by) };
}

const inPoints = (share) => `${fixed(100 * share, 1)} points`;
const actionText = ({ spelt, dice }, place) => spelt[place] + (dice[place].length ? ` (${dice[place].join(", ")})` : "");

function positionBoard(game, decision, now) {
  const squaresOf = (action) => action?.match(/[a-s](1[0-9]|[1-9])/g) ?? [];
  const [touched, better] = [squaresOf(game.actions[now - 1]), decision?.blunder ? squaresOf(decision.best) : []];
  return board((square) => {
    const [letter, name] = [game.frames[now].board[square], squareName(square)];
    const side = letter === letter.toUpperCase() ? "white" : "black";
    const shade = (Math.floor(square / facts.stride) + (square % facts.stride)) % 2 ? "light" : "dark";
    return html("div", { class: `${shade} ${touched.includes(name) ? "touched" : ""} ${better.includes(name) ? "better" : ""}` },
      letter !== game.empty && html("span", { class: `piece ${side}`, "data-square": name }, SHAPES[letter.toLowerCase()] ?? "●"));
  });
}

function positionFacts(game, decisions, now) {
  const { headline, details } = game.frames[now];
  const row = decisions[now - 1];
  const lines = [
    ["Decision", `${now} of ${game.actions.length}${now ? `: ${actionText(game, now - 1)}` : ""}`],
    ...(game.chances ? [
      ["White's chances", whole(game.chances[now])],
      ["Best was", !row ? "-" : row.best === row.action ? "that" : `${game.spelt_best[now - 1]}, by ${inPoints(row.loss)}`],
    ] : []),
    ...(game.chances && game.dice.some((dice) => dice.length) ? [
      ["Luck of the roll", game.dice[now - 1]?.length ? `${signed(100 * row.luck, 1)} points for ${titled(row.side)}` : "-"],
    ] : []),
    ["White", named(game.white)],
    ["Black", named(game.black)],
    ...Object.entries(details),
  ];
  return html("div", {},
    html("h3", {}, now === game.actions.length ? titled(game.result) : headline),
    html("dl", {}, lines.map(([name, text]) => [html("dt", {}, name), html("dd", { class: String(text).includes("\n") ? "lines" : "" }, text)])));
}
