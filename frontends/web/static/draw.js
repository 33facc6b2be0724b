// Draws a session: the board, the two players and the panel.

import { animate } from "./board.js";
import { $, capital, choice, die, el, fill, labelled, other, percent, readBoard } from "./parts.js";

let drawn = null; // the view that is on the page

new ResizeObserver(scrollLog).observe($("log")); // a hint takes room from it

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
  }
  if (view.id === drawn?.id && view.ply === drawn.ply + 1) {
    const [played, duration] = [view.history[drawn.ply], Math.min(session.pace, 240)];
    board.show(played, drawn.position.board, view.position.board, duration);
    for (const cube of played.dice.length ? $("roll").querySelectorAll(".die") : []) {
      animate(cube, { rotate: ["-270deg", "0deg"], scale: [0.4, 1] }, 2 * duration);
    }
    $("announcer").textContent = `${capital(played.player)}: ${module.narrate(played, drawn.position.text).text}`;
  }
  drawn = view;
  if (focused && !document.activeElement.dataset.id) restoreFocus(focused, board);
}

/** Someone at the keyboard must not be thrown back to the top of the page when their button goes. */
function restoreFocus(id, board) {
  const marked = board.root.querySelector(".mark")?.parentElement;
  const same = document.querySelector(`main [data-id="${CSS.escape(id)}"]:enabled`);
  (marked ?? same ?? board.root.querySelector('[tabindex="0"]')).focus({ preventScroll: true });
}

function drawFrame({ view, module }) {
  $("main").hidden = false;
  $("game-title").textContent = capital(view.game.name);
  $("save").href = `api/games/${view.id}/record`;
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
    hinted: ends(hint?.choices[0]),
    selected: [selected],
    alert: module.alerts(position),
    active: [...Object.keys(marks), ...origins],
  };
  board.draw({ pieces: position.board, marked: position.marked_squares, flipped: session.flipped, states, marks });
}

function drawStrip(session, strip, side) {
  const { view, module } = session;
  // The menu is kept while its content stays the same, so that a bot's action does not close it.
  const content = JSON.stringify([view.id, side, view.players[side]]);
  if (strip.content !== content) {
    const menu = el("select", new Option("You", ""), view.game.bots.map((bot) => new Option(bot, bot)));
    Object.assign(menu, { value: view.players[side] ?? "", onchange: () => session.seat(side, menu.value || null) });
    menu.setAttribute("aria-label", `Who plays ${capital(side)}`);
    menu.dataset.id = `seat-${side}`;
    fill(strip, el("div.seat", el("b"), menu), el("div.trays")).content = content;
  }
  const recorded = session.file && ` · ${view.names[side]}`;
  fill(strip.querySelector("b"), capital(side), module.badge(view.position, side), recorded);
  fill(strip.querySelector(".trays"), module.trays(view.position, side));
  strip.classList.toggle("deciding", !view.position.outcome && view.position.player === side);
}

function drawPrompt(session) {
  const { view, module } = session;
  const outcome = session.latest ? view.result : null;
  const { title, text, urgent, controls } = outcome ? ending(session, outcome) : session.latest ? advice(session) : past(session);
  $("prompt").className = `card ${outcome ? "over" : urgent ? "urgent" : ""}`;
  fill($("gauge"), module.gauge(view));
  if ($("advice").textContent !== title + text) fill($("advice"), el("h2", title), el("p", text));
  fill($("controls"), controls.map(choice));
}

function advice(session) {
  const { view, module, people } = session;
  const side = view.position.player;
  const mine = people.length === 1 ? "Your turn" : `${capital(side)} to play`;
  const theirs = session.paused ? "Paused" : `${capital(side)} is playing…`;
  return { title: session.myDecision ? mine : theirs, controls: [], ...module.advise(session) };
}

function ending({ module, people }, { winner, reason }) {
  const lone = people.length === 1 && people[0];
  const title = !winner ? "A draw" : winner === lone ? "You win!" : `${capital(winner)} wins`;
  const text = module.endings[reason] ?? `The game ended: ${reason.replaceAll("_", " ")}.`;
  return { title, text, controls: [{ id: "again", title: "New game", style: "wide.primary", onclick: $("open-new").onclick }] };
}

function past(session) {
  const { ply, history } = session.view;
  const played = history[ply - 1];
  const story = played && session.module.narrate(played, session.textAt(ply - 1));
  return {
    title: ply ? `Action ${ply} of ${history.length}` : `The start, with ${history.length} actions to come`,
    text: played ? `${capital(played.player)}: ${story.text}` : "Step through the game with the arrows under its list.",
    controls: [
      { id: "return", title: "To the end", note: "Keep the game", onclick: () => session.go(() => Infinity) },
      { id: "branch", title: "Play from here", note: "Drop what follows", onclick: () => session.undo(ply) },
    ],
  };
}

const diceOf = (played) => played.dice.map((face, place) => die(face, place ? other(played.player) : played.player));

function drawRoll(session) {
  const { view, module } = session;
  const ply = view.history.slice(0, view.ply).findLastIndex((played) => played.dice.length);
  $("roll").hidden = ply < 0 && !module.hasDice;
  $("roll").classList.toggle("old", ply < 0 || ply < view.ply - 2);
  if (ply < 0) return fill($("roll"), die(6), el("p", "No die has been rolled yet."));
  const played = view.history[ply];
  const { text, sums } = module.narrate(played, session.textAt(ply));
  fill($("roll"), diceOf(played), el("p", `${capital(played.player)}: ${text}`, sums && el("small", sums)));
}

function drawLog(session) {
  const [{ history, ply }, log] = [session.view, $("log")];
  // Rows are kept for as long as they tell of the same actions.
  const key = (played) => played && `${played.name} ${played.dice} ${played.position}`;
  const stale = [...log.children].findIndex((row, number) => row.key !== key(history[number]));
  while (stale >= 0 && log.children[stale]) log.lastChild.remove();
  for (let number = log.children.length; number < history.length; number++) {
    const played = history[number];
    const row = el(`li.${played.player}`, el("span", session.module.narrate(played, session.textAt(number)).text), diceOf(played));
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
  if (!hint) return;
  const shaded = (node, share) => (node.style.setProperty("--share", `${100 * share}%`), node);
  const rows = hint.choices.map((action) => {
    const odds = action.probability === null ? "its choice" : percent(action.probability);
    const row = el("button", el("span", module.option(action, view).summary), el("b", odds));
    Object.assign(row, { disabled: !session.myDecision, onclick: () => session.play(action) });
    row.dataset.id = `hint-${action.name}`;
    return shaded(row, action.probability ?? 1);
  });
  const score = (1 + hint.value) / 2;
  const verdict = `It expects White to score ${percent(score)} (value ${hint.value.toFixed(2)}).`;
  const bar = labelled(shaded(el("div.balance"), score), verdict);
  fill($("hints"), el("h3", `What ${hint.bot} would play`), rows, bar, el("small", verdict));
  $("hints").scrollIntoView({ block: "nearest" });
}

function drawToolbars(session) {
  const { view, file, people } = session;
  const botIsNext = session.goesOn && !session.myDecision;
  const enabled = {
    hint: view.game.bots.length && !view.position.outcome,
    undo: session.latest && view.history.some((played) => people.includes(played.player)),
    first: view.ply,
    back: view.ply,
    pause: !session.latest || botIsNext,
    forward: !session.latest || botIsNext,
    last: !session.latest,
  };
  for (const [id, on] of Object.entries(enabled)) $(id).disabled = !on;
  $("pause").textContent = session.paused && enabled.pause ? "Go on" : "Pause";
  const title = file ? `Game ${file.number} of the file's ${file.count}` : "";
  Object.assign($("game-number"), { hidden: !(file?.count > 1), max: file?.count, value: file?.number ?? 1, title });
}
