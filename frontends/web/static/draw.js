// Draws a session: the board, the two players and the panel.

import { animate } from "./board.js";
import { $, capital, choice, die, el, fill, other, percent, refill } from "./parts.js";
import { blunderHere, cost, drawReview } from "./review.js";

const PERSON = "human"; // as records call one
const SHOWN_PLIES = 10; // of a best line

let drawn = null; // the view that is on the page

new ResizeObserver(scrollLog).observe($("log")); // the prompt and the curve take room from it

export function draw(session, board) {
  const { view, module } = session;
  const focused = document.activeElement?.dataset.id;
  if (view.id !== drawn?.id) drawFrame(session);
  drawBoard(session, board);
  drawStrip(session, $("top"), session.flipped ? "white" : "black");
  drawStrip(session, $("bottom"), session.flipped ? "black" : "white");
  drawPrompt(session);
  drawHint(session);
  drawToolbars(session);
  if (view !== drawn) {
    drawRoll(session);
    drawLog(session);
    $("chooser").close(); // its options were for another position
  }
  drawReview(session);
  if (view.id === drawn?.id && view.ply === drawn.ply + 1) {
    const [played, duration] = [view.history[drawn.ply], Math.min(session.pace, 240)];
    board.show(played, drawn.position.board, view.position.board, duration);
    for (const cube of played.dice.length ? $("roll").querySelectorAll(".die") : []) {
      animate(cube, { rotate: ["-270deg", "0deg"], scale: [0.4, 1] }, 2 * duration);
    }
    $("announcer").textContent = `${capital(played.player)}: ${module.narrate(played, drawn.position.text, drawn.game.rules).text}`;
  }
  drawn = view;
  if (focused && !document.activeElement.dataset.id) restoreFocus(focused, board);
}

/** Someone at the keyboard must not be thrown back to the top of the page when their button goes. */
function restoreFocus(id, board) {
  const marked = board.root.querySelector(".mark")?.parentElement;
  const same = document.querySelector(`main [data-id="${CSS.escape(id)}"]:enabled`);
  (marked ?? same ?? board.root.querySelector('[tabindex="0"]'))?.focus({ preventScroll: true });
}

function drawFrame({ view, module, headings }) {
  $("main").hidden = false;
  $("game-title").textContent = capital(view.game.name);
  for (const id of ["open-lesson", "open-setup", "save"]) $(id).disabled = false;
  const entry = ({ number, white, black, result }) => new Option(`${number}. ${white} – ${black}, ${result}`, number);
  const entries = document.createDocumentFragment(); // too many, perhaps, to pass as arguments
  for (const heading of headings) entries.append(entry(heading));
  Object.assign(fill($("game-number"), entries), { hidden: !headings.length, title: view.file?.name ?? "" });
  document.title = `${capital(view.game.name)} · Trono`;
  fill($("guide"), module.guide(view.game.rules));
  fill($("log"));
}

function drawBoard(session, board) {
  const { view, module, selected, hint } = session;
  const { position } = view;
  const marks = {};
  for (const action of session.offered()) marks[action.target] ??= module.mark(action, view);
  const ends = (action) => (action ? [action.source, action.target] : []);
  const origins = session.legal.flatMap((action) => module.origins(action, position));
  const states = {
    touched: ends(view.history[view.ply - 1]),
    hinted: ends(hint?.choices[0] ?? blunderHere(session)?.best),
    blundered: ends(blunderHere(session)?.played),
    selected: [selected],
    alert: module.alerts(position),
    active: [...Object.keys(marks), ...origins],
  };
  fill($("details"), module.details(position).map(([title, value]) => [el("dt", title), el(`dd.${value.includes("\n") ? "lines" : ""}`, value)]));
  board.draw({ size: view.game.board, hexagonal: view.game.hexagonal, pieces: position.board, marked: position.marked_squares, flipped: session.flipped, states, marks });
}

/** A menu shows the user's choice until the server has answered, and then what holds. */
function showChosen({ pending }, menu, value) {
  if (!pending && menu.value !== value) menu.value = value;
}

function drawStrip(session, strip, side) {
  const { view, module } = session;
  // The menu is kept while its content stays the same, so that a bot's action does not close it.
  const content = JSON.stringify([view.id, side]);
  if (strip.content !== content) {
    const menu = el("select", new Option("You", ""), view.game.bots.map((bot) => new Option(bot, bot)));
    menu.onchange = () => session.seat(side, menu.value || null);
    menu.setAttribute("aria-label", `Who plays ${capital(side)}`);
    menu.dataset.id = `seat-${side}`;
    fill(strip, el("div.seat", el("b"), menu), el("div.trays")).content = content;
  }
  showChosen(session, strip.querySelector("select"), view.players[side] ?? "");
  const recorded = view.names[side] !== (view.players[side] ?? PERSON) && ` · ${view.names[side]}`;
  fill(strip.querySelector("b"), capital(side), module.badge(view.position, side), recorded).title = view.names[side];
  refill(strip.querySelector(".trays"), module.trays(view, side));
  strip.classList.toggle("deciding", !session.outcome && view.position.player === side);
}

function drawPrompt(session) {
  const { view, module, outcome } = session;
  const { title, text, urgent, controls } = outcome ? ending(session, outcome) : session.latest ? advice(session) : past(session);
  $("prompt").className = `card ${outcome ? "over" : urgent ? "urgent" : ""}`;
  fill($("gauge"), module.gauge(view));
  if ($("advice").textContent !== title + text) fill($("advice"), el("h2", title), el("p", text));
  refill($("controls"), controls.map(choice));
}

function advice(session) {
  const { view, module, people } = session;
  const side = view.position.player;
  const mine = people.length === 1 ? "Your turn" : `${capital(side)} to play`;
  const theirs = session.paused ? "Paused" : `${capital(side)} is playing…`;
  return { title: session.myDecision ? mine : theirs, controls: [], ...module.advise(session) };
}

function ending(session, { winner, reason }) {
  const { view, module } = session;
  const yours = winner && view.names[winner] === PERSON && view.names[other(winner)] !== PERSON;
  const title = !winner ? "A draw" : yours ? "You win!" : `${capital(winner)} wins`;
  const text = module.endings[reason] ?? `The game ended: ${reason.replaceAll("_", " ")}.`;
  const again = { id: "again", title: "New game", style: "primary", onclick: $("open-new").onclick };
  const playOn = { id: "branch", title: "Play on", note: "Drop the result", onclick: () => session.undo(view.ply) };
  return { title, text, controls: view.position.outcome ? [{ ...again, style: "wide.primary" }] : [again, playOn] };
}

function past(session) {
  const { view, module } = session;
  const { ply, history } = view;
  const controls = [
    { id: "return", title: "To the end", note: "Keep the game", onclick: () => session.go(() => Infinity) },
    { id: "branch", title: "Play from here", note: "Drop what follows", onclick: () => session.undo(ply) },
  ];
  const [played, blunder] = [history[ply - 1], blunderHere(session)];
  if (blunder) {
    const [chosen, best] = [blunder.played, blunder.best].map((action) => module.option(action, view).summary);
    const text = `“${chosen}” costs ${cost(blunder)} of its chance. ${session.review.judge} prefers “${best}”.`;
    return { title: `${capital(view.position.player)} blunders next`, text, urgent: true, controls };
  }
  return {
    title: ply ? `Action ${ply} of ${history.length}` : `The start, with ${history.length} actions`,
    text: played ? `${capital(played.player)}: ${module.narrate(played, session.textAt(ply - 1), session.view.game.rules).text}` : "Step through the game with the arrows.",
    controls,
  };
}

const diceOf = (played, { game }) => played.dice.map((face, place) => die(face, place ? other(played.player) : played.player, game.die_faces));

function drawRoll(session) {
  const { view, module } = session;
  const ply = view.history.slice(0, view.ply).findLastIndex((played) => played.dice.length);
  $("roll").hidden = ply < 0 && !module.hasDice;
  $("roll").classList.toggle("old", ply < 0 || ply < view.ply - 2);
  if (ply < 0) return fill($("roll"), die(6), el("p", "No die has been rolled yet."));
  const played = view.history[ply];
  const { text, sums } = module.narrate(played, session.textAt(ply), session.view.game.rules);
  fill($("roll"), diceOf(played, view), el("p", `${capital(played.player)}: ${text}`, sums && el("small", sums)));
}

function drawLog(session) {
  const [{ history, ply }, log] = [session.view, $("log")];
  // Rows are kept for as long as they tell of the same actions.
  const key = (played) => played && `${played.name} ${played.dice} ${played.position}`;
  const stale = [...log.children].findIndex((row, number) => row.key !== key(history[number]));
  while (stale >= 0 && log.children[stale]) log.lastChild.remove();
  for (let number = log.children.length; number < history.length; number++) {
    const played = history[number];
    const row = el(`li.${played.player}`, el("span", session.module.narrate(played, session.textAt(number), session.view.game.rules).text), diceOf(played, session.view));
    log.append(Object.assign(row, { key: key(played), title: played.name, onclick: () => session.go(() => number + 1) }));
  }
  log.querySelector("[aria-current]")?.removeAttribute("aria-current");
  log.children[ply - 1]?.setAttribute("aria-current", "step");
  scrollLog();
}

function scrollLog() {
  const [log, current] = [$("log"), $("log").querySelector("[aria-current]")];
  log.scrollTop = current ? current.offsetTop + current.offsetHeight / 2 - log.clientHeight / 2 : 0;
}

function drawHint(session) {
  const { hint, view, module } = session;
  $("hints").hidden = !hint;
  $("hint").setAttribute("aria-pressed", Boolean(hint));
  if (!hint) return;
  const rows = hint.choices.map((action) => {
    const row = el("button", el("span", module.option(action, view).summary), action.probability !== null && el("b", percent(action.probability)));
    Object.assign(row, { disabled: !session.myDecision, onclick: () => session.play(action) });
    row.dataset.id = `hint-${action.name}`;
    row.style.setProperty("--share", `${100 * (action.probability ?? 1)}%`);
    return row;
  });
  const title = hint.choices[0].probability === null ? `What ${hint.bot} would play` : `How often ${hint.bot} plays each`;
  const { mate, notation, depth } = hint.line ?? {};
  const verdict = mate
    ? `${mate > 0 ? "White" : "Black"} wins in ${Math.abs(mate)}.`
    : `It expects White to score ${percent((1 + hint.value) / 2)} (value ${hint.value.toFixed(2)}).`;
  const line = hint.line && ` Best line, at depth ${depth}: ${notation.slice(0, SHOWN_PLIES).join(" ")}`;
  refill($("hints"), [el("h3", title), el("div", rows), el("small", verdict, line)]);
}

function drawToolbars(session) {
  const { view, people } = session;
  const botIsNext = session.goesOn && !session.myDecision;
  const enabled = {
    hint: view.game.bots.length && !view.position.outcome,
    flip: view.game.board[0],
    undo: session.latest && view.history.some((played) => people.includes(played.player)),
    first: view.ply,
    back: view.ply,
    pause: !session.latest || botIsNext,
    forward: !session.latest || botIsNext,
    last: !session.latest,
  };
  for (const [id, on] of Object.entries(enabled)) $(id).disabled = !on;
  $("pause").textContent = session.paused && enabled.pause ? "Go on" : "Pause";
  showChosen(session, $("game-number"), String(view.file?.number));
}
