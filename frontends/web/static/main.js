// Connects clicks and keys to the session, and starts the first game.

import { Board } from "./board.js";
import { chooseAmong, newGame, setUp, showLesson, teachNewcomer } from "./dialogs.js";
import { draw } from "./draw.js";
import { $, capital, remembered } from "./parts.js";
import { request, Session } from "./session.js";

const TOAST_MILLISECONDS = 10_000;
const SHORTCUTS = {
  "?": "hint", u: "undo", f: "flip", p: "pause", home: "first", end: "last",
  ",": "back", arrowleft: "back", ".": "forward", arrowright: "forward",
};

const board = new Board($("board"), chooseSquare);
const session = new Session(() => session.view && draw(session, board), complain);
let offers = [];
let toastTimer;

function complain(error) {
  Object.assign($("toast"), { hidden: false, textContent: capital(error.message) });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").hidden = true), TOAST_MILLISECONDS);
}

function chooseSquare(square) {
  const actions = session.offered().filter((action) => action.target === square);
  if (actions.length === 1) return session.play(actions[0]);
  if (actions.length > 1) return chooseAmong(session, actions);
  // While a choice is forced, its squares stay on offer whatever else is clicked.
  const selectable = session.myDecision && !session.offered(null).length && session.view.position.board[square];
  session.set({ selected: selectable ? square : null });
}

function onKey(event) {
  const typing = event.target.matches("input, select") || document.querySelector("dialog[open]");
  if (typing || event.ctrlKey || event.metaKey || event.altKey || !session.view) return;
  const key = event.key.toLowerCase();
  if (key === "escape") return session.set({ selected: null, hint: null });
  const button = [...$("controls").children].find((each) => each.dataset.key === key) ?? $(SHORTCUTS[key]);
  if (!button || button.disabled) return;
  event.preventDefault();
  if (button.dataset.key) button.focus({ preventScroll: true }); // from there it moves on to any square to choose
  button.click();
}

const clicks = {
  "open-new": () => newGame(session, offers),
  "open-lesson": () => showLesson(session),
  "open-setup": () => setUp(session),
  load: () => $("file").click(),
  hint: () => session.askHint(),
  undo: () => session.undo(),
  flip: () => session.set({ flipped: !session.flipped }),
  pause: () => session.set({ paused: !session.paused }),
  first: () => session.go(() => 0),
  back: () => session.go((ply) => ply - 1),
  forward: () => session.go((ply) => ply + 1),
  last: () => session.go(() => Infinity),
  toast: () => ($("toast").hidden = true),
};
for (const [id, onclick] of Object.entries(clicks)) $(id).onclick = onclick;
document.onkeydown = onKey;

$("pace").value = remembered("pace") ?? session.pace;
session.pace = Number($("pace").value);
$("pace").onchange = ({ target }) => {
  remembered("pace", target.value);
  session.set({ pace: Number(target.value) });
};
$("game-number").onchange = ({ target }) => session.load(session.file.text, Number(target.value)).catch(complain);
$("file").onchange = ({ target }) => {
  const reader = new FileReader(); // unlike `File.text`, it heeds the byte-order mark of UTF-16
  reader.onload = () => session.load(reader.result).catch(complain);
  reader.onerror = () => complain(reader.error);
  if (target.files.length) reader.readAsText(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
};

try {
  offers = await request("GET", "offers");
  const fresh = () => session.start({ black: offers[0].bots[0] });
  const id = location.hash.slice(1);
  await (/^\w+$/.test(id) ? session.resume(id).catch(fresh) : fresh());
  teachNewcomer(session);
} catch (error) {
  complain(error);
}
