// The open game as the page holds it, and all that talks to the server.

import { gameModule } from "./games/index.js";
import { SIDES } from "./parts.js";

export async function request(method, path, body) {
  const options = body && { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  const response = await fetch(`api/${path}`, { method, ...options }).catch(() => {
    throw new Error("The server does not answer. Is trono play still running?");
  });
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(answer.detail ?? `The server answered ${response.status}.`);
  return answer;
}

export class Session {
  view = null; // the server's GameView
  selected = null; // a square, or a kind of action that is waiting for its square
  hint = null;
  file = null; // the loaded record: its text, and which of how many games is open
  paused = false;
  flipped = false;
  pace = 750; // milliseconds between a bot's actions
  pending = 0;
  #queue = Promise.resolve();
  #timer;

  constructor(onchange, onerror) {
    Object.assign(this, { onchange, onerror });
  }

  get module() { return gameModule(this.view.game.name); }
  get latest() { return this.view.ply === this.view.history.length; }
  get people() { return SIDES.filter((side) => !this.view.players[side]); }
  get goesOn() { return this.latest && !this.view.position.outcome; }
  get myDecision() { return this.goesOn && this.people.includes(this.view.position.player); }
  get legal() { return this.myDecision ? this.view.position.legal : []; }

  /** The text of the position after `ply` actions. */
  textAt(ply) { return this.view.history[ply - 1]?.position ?? this.view.start; }

  /** The actions that a click on their target would play, from a selection or from none. */
  offered(origin = this.selected) {
    return this.legal.filter((action) => this.module.origins(action, this.view.position).includes(origin));
  }

  set(changes) {
    Object.assign(this, changes);
    this.onchange();
    this.#schedule();
  }

  // These three reject when the server refuses, and the open game then stays as it is.

  start(body) { return this.#enqueue(async () => this.#adopt(await request("POST", "games", body))); }

  load(text, number = 1) {
    return this.#enqueue(async () => {
      const view = await request("POST", "records", { text, number });
      await this.#adopt(view, { paused: true, file: { text, number, count: view.games_in_file } });
    });
  }

  resume(id) { return this.#enqueue(async () => this.#adopt(await request("GET", `games/${id}`))); }

  play(action) {
    if (!this.pending) this.#call("POST", "/actions", { action: action.name, ply: this.view.ply }, { paused: false });
  }

  undo(ply) { this.#call("POST", "/undo", { ply }, { paused: false }); }
  seat(side, bot) { this.#call("PUT", "/players", { ...this.view.players, [side]: bot }, { paused: false }); }

  /** `where` gives a ply from the current one, once earlier requests are done. */
  go(where) {
    this.paused = true;
    this.#attempt(async () => {
      const { ply, history } = this.view;
      const wanted = Math.max(0, where(ply));
      if (wanted === history.length + 1 && this.goesOn && !this.myDecision) return this.#advance();
      await this.#fetch("GET", `?ply=${Math.min(wanted, history.length)}`);
      this.paused = !(this.latest && this.people.length);
    });
  }

  askHint() {
    this.#attempt(async () => {
      this.hint = await request("POST", `games/${this.view.id}/hint`, { ply: this.view.ply });
    });
  }

  async #adopt(view, changes) {
    const old = this.view;
    const flipped = Boolean(view.players.white && !view.players.black);
    Object.assign(this, { view, flipped, selected: null, hint: null, file: null, paused: false }, changes);
    history.replaceState(null, "", `#${view.id}`); // so that reloading the page keeps the game
    if (old) await request("DELETE", `games/${old.id}`).catch(() => {});
  }

  async #fetch(method, path, body, changes) {
    const view = await request(method, `games/${this.view.id}${path}`, body);
    Object.assign(this, { view, selected: null, hint: null }, changes);
    // A piece that has just acted stays in hand if its side goes on, since it often acts again.
    const played = path === "/actions" && view.history.at(-1);
    if (played && played.source !== played.target) {
      this.selected = [played.source, played.target].find((square) => this.offered(square).length) ?? null;
      if (view.position.player !== played.player) this.selected = null;
    }
  }

  #advance() {
    const { ply } = this.view;
    return this.latest ? this.#fetch("POST", "/bot", { ply }) : this.#fetch("GET", `?ply=${ply + 1}`);
  }

  #call(...parts) { this.#attempt(() => this.#fetch(...parts)); }

  #attempt(work) {
    this.#enqueue(work).catch((error) => {
      this.set({ paused: true });
      this.onerror(error);
    });
  }

  /** Requests run one at a time, so that answers never overtake each other. */
  #enqueue(work) {
    clearTimeout(this.#timer);
    this.pending += 1;
    document.body.setAttribute("aria-busy", "true");
    const done = this.#queue.then(work).finally(() => {
      this.set({ pending: this.pending - 1 });
      document.body.setAttribute("aria-busy", this.pending > 0);
    });
    this.#queue = done.catch(() => {});
    return done;
  }

  #schedule() {
    clearTimeout(this.#timer);
    if (!this.view || this.paused || this.pending || (this.latest && (!this.goesOn || this.myDecision))) return;
    const rolled = this.view.history[this.view.ply - 1]?.dice.length;
    this.#timer = setTimeout(() => this.#attempt(() => this.#advance()), this.pace * (rolled ? 1.7 : 1));
  }
}
