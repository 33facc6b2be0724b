// Connects clicks and keys to the session, and starts the first game.

import { GONE, lastGame, request } from "./api.js";
import { Board } from "./board.js";
import { chooseAmong, newGame, showLesson, teachNewcomer } from "./dialogs.js";
import { draw } from "./draw.js";
import { ignoreDoubleClicks, onKey } from "./input.js";
import { $, capital, el, remembered } from "./parts.js";
import { nextBlunder } from "./review.js";
import { Session } from "./session.js";
import { setUp } from "./setup.js";

const TOAST_MILLISECONDS = 10_000;

$("arriving")?.remove(); // a site may keep an older page that its owner has edited

const board = new Board($("board"), chooseSquare);
const session = new Session(() => draw(session, board), tell);
let offers = [];
let toastTimer;

function tell(news) {
  Object.assign($("toast"), { hidden: false, textContent: capital(news) });
  clearTimeout(toastTimer);
  if (session.view) toastTimer = setTimeout(() => ($("toast").hidden = true), TOAST_MILLISECONDS);
}

const failed = (what) => (error) => tell(`${what}: ${error.message}`);

function chooseSquare(square) {
  const actions = session.offered().filter((action) => action.target === square);
  if (actions.length === 1) return session.play(actions[0]);
  if (actions.length > 1) return chooseAmong(session, actions);
  // While a choice is forced, its squares stay on offer whatever else is clicked.
  const selectable = session.myDecision && !session.offered(null).length && session.view.position.board[square];
  session.set({ selected: selectable ? square : null });
}

async function save({ id, game }) {
  const href = `data:application/octet-stream,${encodeURIComponent(await request("GET", `games/${id}/record`))}`;
  Object.assign(el("a"), { href, download: `${game.name}-game.jsonl` }).click();
}

/** Opens the game that the address names. Only one that the server no longer has gives way to a new one. */
async function followAddress() {
  const id = location.hash.match(/^#(\w+)$/)?.[1] ?? lastGame();
  const fresh = () => session.start({ black: offers[0].default_bot ?? offers[0].bots[0] });
  try {
    offers = await request("GET", "offers");
    $("open-new").disabled = false;
    if (id) await session.resume(id);
    else if (!session.view) await fresh();
  } catch (error) {
    if (error.status !== 404 || session.view) throw error;
    await fresh();
    tell(`${GONE} This is a new one.`);
  }
  teachNewcomer(session);
}

const clicks = {
  "open-new": () => newGame(session, offers),
  "open-lesson": () => showLesson(session),
  "open-setup": () => setUp(session, offers),
  save: () => save(session.view).catch(failed("Not saved")),
  load: () => $("file").click(),
  hint: () => session.toggleHint(),
  undo: () => session.undo(),
  flip: () => session.set({ flipped: !session.flipped }),
  pause: () => session.togglePause(),
  first: () => session.go(() => 0),
  back: () => session.go((ply) => ply - 1),
  forward: () => session.go((ply) => ply + 1),
  last: () => session.go(() => Infinity),
  "show-review": () => session.set({ reviewing: !session.showsReview, review: null }),
  "next-blunder": () => session.go((ply) => nextBlunder(session, ply)),
  toast: () => ($("toast").hidden = true),
};
for (const [id, onclick] of Object.entries(clicks)) $(id).onclick = onclick;
document.onkeydown = (event) => onKey(event, session);
ignoreDoubleClicks();

$("pace").value = remembered("pace") ?? session.pace;
session.pace = Number($("pace").value);
$("pace").onchange = ({ target }) => {
  remembered("pace", target.value);
  session.set({ pace: Number(target.value) });
};
const mayClose = () => !session.inProgress || confirm("Close the game in progress? Save it first to keep it.");
$("game-number").onchange = ({ target }) => (mayClose() ? session.pick(Number(target.value)).catch(failed("Not opened")) : session.set({}));
$("file").onchange = ({ target }) => {
  if (target.files.length && mayClose()) session.load(target.files[0]).catch(failed("Not loaded"));
  target.value = ""; // so that the same file can be chosen again
};

document.onvisibilitychange = () => document.hidden || session.refresh(); // Back, too, may bring the page back as it was
window.onhashchange = () => followAddress().catch(failed("The game could not be fetched"));
window.onhashchange();
