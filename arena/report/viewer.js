// Stepping through a game.

// Solid shapes for both colours. The selector after the pawn keeps it from becoming an emoji.
const SHAPES = { k: "♚", q: "♛", r: "♜", b: "♝", n: "♞", p: "♟\ufe0e" };

function viewer() {
  if (!facts.shown.length) return null;
  const names = facts.shown.map(({ white, black, result }) =>
    `${shortened(white, 36)} against ${shortened(black, 36)}: ${spaced(result)}`);
  return section("games", "Games", "Games of typical length, with different endings. The arrow keys step through them.",
    chooser("Game", names, (place) => gameView(facts.shown[place])));
}

function gameView(game) {
  const last = game.actions.length;
  const [picture, status] = [html("div"), html("div", { "aria-live": "polite" })];
  const slider = html("input", {
    type: "range", max: last, "aria-label": "Decision", oninput: () => show(slider.valueAsNumber),
  });
  const button = (text, title, target) =>
    html("button", { "aria-label": title, title, onclick: () => show(target()) }, text);
  const moves = html("div", { class: "moves" }, game.actions.map((_, place) =>
    html("button", { class: game.frames[place].player, tabindex: -1, onclick: () => show(place + 1) },
      actionText(game, place))));
  let now = 0;

  function show(wanted) {
    now = slider.value = Math.max(0, Math.min(last, wanted));
    picture.replaceChildren(positionBoard(game, now));
    status.replaceChildren(positionFacts(game, now));
    [...moves.children].forEach((move, place) => move.setAttribute("aria-current", place === now - 1));
    moves.scrollTop = (moves.children[now - 1]?.offsetTop ?? 0) - 100;
  }

  function onkeydown(event) {
    const wanted = { ArrowLeft: now - 1, ArrowRight: now + 1, Home: 0, End: last }[event.key];
    if (wanted === undefined) return;
    event.preventDefault();
    show(wanted);
  }

  show(0);
  const controls = html("div", { class: "controls" },
    button("«", "Start", () => 0), button("‹", "Back", () => now - 1), slider,
    button("›", "Forward", () => now + 1), button("»", "End", () => last));
  return html("div", { class: "columns", tabindex: 0, style: "outline: none", onkeydown },
    html("div", {}, picture, controls), html("div", {}, status, html("h4", {}, "Actions"), moves));
}

function actionText({ actions, dice }, place) {
  return actions[place] + (dice[place].length ? ` (${dice[place].join(", ")})` : "");
}

function positionBoard(game, now) {
  const touched = game.actions[now - 1]?.match(/[a-h][1-8]/g) ?? [];
  return board(11, (square, box) => {
    const letter = game.frames[now].board[square];
    const side = letter === letter.toUpperCase() ? "white" : "black";
    const dark = ((square >> 3) + square) % 2 === 0;
    const shape = SHAPES[letter.toLowerCase()] ?? letter;
    return [
      svg("rect", { ...box, fill: dark ? "var(--dark-square)" : "var(--light-square)" }),
      touched.includes(squareName(square)) && svg("rect", { ...box, fill: "#a9c23f", opacity: 0.5 }),
      letter !== game.empty && label(box.x + CELL / 2, box.y + CELL / 2, shape, "middle",
        { class: `piece ${side}`, "data-square": squareName(square) }),
    ];
  });
}

function positionFacts(game, now) {
  const { headline, details } = game.frames[now];
  const lines = {
    White: game.white,
    Black: game.black,
    Decision: `${now} of ${game.actions.length}${now ? `: ${actionText(game, now - 1)}` : ""}`,
    ...details,
  };
  return html("div", {},
    html("h3", {}, now === game.actions.length ? titled(game.result) : headline),
    html("dl", {}, Object.entries(lines).map(([name, text]) => [html("dt", {}, name), html("dd", {}, text)])));
}
