// The open game as the page holds it, and what can be done with it.

import { request } from "./api.js";
import { gameModule } from "./games/index.js";
import { remembered, SIDES } from "./parts.js";

const MOVED_ON = "The game had moved on, perhaps in another tab. This is how it stands now.";

export class Session {
  view = null; // the server's GameView
  selected = null; // a square, or a kind of action that is waiting for its square
  hint = null;
  headings = []; // of the games in the loaded file
  review = null; // the server's Review, perhaps of an earlier version, or an {error}
  reviewing = null; // whether the curve is shown; until the user says, it is for a loaded or finished game
  paused = false;
  looking = false; // the pause is only for a look back, and ends on return
  flipped = false;
  pace = 750; // milliseconds between a bot's actions
  pending = 0;
  #queue = Promise.resolve();
  #timer;
  asLoaded = null; // the version at which the game came from its file
  #judging = null; // the `id` of the game whose review is under way, and its `stopper`
  #thinking = null; // while a bot decides: its `side`, and whether the user has since made that `unwanted` or asked to `undo`
  #hinting = false;

  constructor(onchange, onnews) {
    Object.assign(this, { onchange, onnews });
  }

  get module() { return gameModule(this.view.game.name); }
  get latest() { return this.view.ply === this.view.history.length; }
  get people() { return SIDES.filter((side) => !this.view.players[side]); }
  get outcome() { return this.latest ? this.view.result ?? this.view.position.outcome : null; }
  get goesOn() { return this.latest && !this.outcome; }
  get myDecision() { return this.goesOn && this.people.includes(this.view.position.player); }
  get legal() { return this.myDecision ? this.view.position.legal : []; }
  get inProgress() { return Boolean(this.view?.history.length) && !this.view.result && this.view.version !== this.asLoaded; }
  get showsReview() { return this.reviewing ?? Boolean(this.view.file || this.view.result); }

  /** The text of the position after `ply` actions. */
  textAt(ply) { return this.view.history[ply - 1]?.position ?? this.view.start; }

  /** The actions that a click on their target would play, from a selection or from none. */
  offered(origin = this.selected) {
    return this.legal.filter((action) => this.module.origins(action, this.view.position).includes(origin));
  }

  set(changes) {
    Object.assign(this, changes);
    if (!this.view) return;
    const { view, paused, looking, flipped, reviewing, asLoaded } = this;
    const place = { ply: this.latest ? null : view.ply, paused, looking, flipped, reviewing, asLoaded };
    remembered(view.id, JSON.stringify(place), "sessionStorage");
    this.onchange();
    this.#schedule();
    this.#judge();
  }

  // These four reject when the server refuses, and the open game then stays as it is.

  start(body) { return this.#enqueue(async () => this.#replace(await request("POST", "games", body))); }

  load(file) {
    return this.#enqueue(async () => {
      const view = await request("POST", `files?name=${encodeURIComponent(file.name)}`, await file.arrayBuffer());
      await this.#replace(view, { paused: true, asLoaded: view.version });
    });
  }

  /** Opens another game of the loaded file. */
  pick(number) {
    return this.#enqueue(async () => {
      const view = await request("POST", `games/${this.view.id}/file`, { number });
      await this.#replace(view, { paused: true, asLoaded: view.version, headings: this.headings });
    });
  }

  /** Shows a game that is open on the server, as this tab left it. */
  resume(id) {
    return this.#enqueue(async () => {
      const { ply, ...place } = JSON.parse(remembered(id, undefined, "sessionStorage")) ?? {};
      const view = await request("GET", `games/${id}`);
      const earlier = Number.isInteger(ply) && ply < view.history.length;
      await this.#adopt(earlier ? await request("GET", `games/${id}?ply=${ply}`) : view, place);
    });
  }

  play(action) {
    // A hint that is under way leaves the position as it is.
    if (this.pending === Number(this.#hinting)) this.#attempt(() => this.#change("POST", "actions", { action: action.name }, { paused: false }));
  }

  undo(ply) {
    if (this.#thinking?.undo) return; // the first has not shown yet
    if (this.#thinking) Object.assign(this.#thinking, { unwanted: true, undo: true });
    this.#attempt(() => this.#change("POST", "undo", { ply }, { paused: false }));
  }

  togglePause() {
    if (this.#thinking && !this.paused) this.#thinking.unwanted = true;
    this.set({ paused: !this.paused, looking: false });
  }

  seat(side, bot) {
    if (this.#thinking?.side === side) this.#thinking.unwanted = true;
    this.#attempt(async () => {
      const [{ ply, players }, { latest }] = [this.view, this];
      await this.#change("PUT", "players", { ...players, [side]: bot });
      if (!latest) await this.#show(ply);
    });
  }

  /** `where` gives a ply from the current one, once earlier requests are done. */
  go(where) {
    if (!this.paused) Object.assign(this, { paused: true, looking: true });
    this.#attempt(async () => {
      const { ply, history } = this.view;
      const wanted = Math.max(0, where(ply));
      if (wanted === history.length + 1 && this.goesOn && !this.myDecision) return this.#advance();
      await this.#show(wanted);
      this.paused = !(this.looking && this.latest && this.people.length);
    });
  }

  toggleHint() {
    if (this.hint) return this.set({ hint: null });
    if (this.#hinting) return;
    this.#hinting = true;
    this.#attempt(async () => {
      this.hint = await this.#about("POST", "hint", { ply: this.view.ply }).finally(() => (this.#hinting = false));
    });
  }

  /** Catches up with whatever was done to the game while the page was out of sight. */
  refresh() { if (this.view) this.#attempt(() => this.#catchUp()); }

  async #adopt(view, changes) {
    const flipped = Boolean(view.game.mirror && view.players.white && !view.players.black);
    const headings = changes?.headings ?? (view.file?.games > 1 ? await request("GET", `games/${view.id}/file`) : []);
    const fresh = { selected: null, hint: null, review: null, reviewing: null, paused: false, looking: false, asLoaded: null };
    Object.assign(this, { view, flipped, headings }, fresh, changes);
    history.replaceState(null, "", `#${view.id}`); // so that reloading the page keeps the game
  }

  async #replace(view, changes) {
    const old = this.view;
    await this.#adopt(view, changes);
    if (view.warning) this.onnews(`Note: ${view.warning}`);
    if (old) await request("DELETE", `games/${old.id}`).catch(() => {});
  }

  /** A request that the server refuses if the game is no longer as this page shows it. */
  #about(method, route, body) { return request(method, `games/${this.view.id}/${route}?version=${this.view.version}`, body); }

  #take(view, changes) { Object.assign(this, { view, selected: null, hint: null }, changes); }

  async #show(ply) {
    this.#take(await request("GET", `games/${this.view.id}${ply < this.view.history.length ? `?ply=${ply}` : ""}`));
  }

  async #change(method, route, body, changes) {
    const view = await this.#about(method, route, body);
    this.#take(view, changes);
    // A piece that has just acted stays in hand if its side goes on, since it often acts again.
    const played = route === "actions" && view.history.at(-1);
    if (played && played.source !== played.target && view.position.player === played.player) {
      this.selected = [played.source, played.target].find((square) => this.offered(square).length) ?? null;
    }
  }

  #advance() { return this.latest ? this.#letBotPlay() : this.#show(this.view.ply + 1); }

  /** An action that the user has overruled meanwhile is taken back before it shows. */
  async #letBotPlay() {
    const { id, ply, position } = this.view;
    const thinking = (this.#thinking = { side: position.player });
    const view = await this.#about("POST", "bot", {}).finally(() => (this.#thinking = null));
    this.#take(thinking.unwanted ? await request("POST", `games/${id}/undo?version=${view.version}`, { ply }) : view);
  }

  /** Gives whether the page had fallen behind. */
  async #catchUp() {
    const view = await request("GET", `games/${this.view.id}`);
    const behind = view.version !== this.view.version;
    if (behind) this.#take(view);
    return behind;
  }

  #attempt(work, { asked = true } = {}) {
    this.#enqueue(async () => {
      try {
        await work();
      } catch (error) {
        if (error.status && (await this.#catchUp().catch(() => false))) return asked && this.onnews(MOVED_ON);
        Object.assign(this, { paused: true, looking: false });
        this.onnews(error.message);
      }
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
    if (this.paused || this.pending || (this.latest && (!this.goesOn || this.myDecision))) return;
    const rolled = this.view.history[this.view.ply - 1]?.dice.length;
    this.#timer = setTimeout(() => this.#attempt(() => this.#advance(), { asked: false }), this.pace * (rolled ? 1.7 : 1));
  }

  /** Keeps the review up with the game. It may take seconds, so it does not join the queue. */
  async #judge() {
    const { id, version } = this.view;
    if (this.#judging && (this.#judging.id !== id || !this.showsReview)) this.#judging.stopper.abort();
    if (!this.showsReview || this.#judging || this.pending || this.review?.version >= version) return;
    const { stopper } = (this.#judging = { id, stopper: new AbortController() });
    const review = await request("GET", `games/${id}/review`, undefined, stopper.signal).catch((error) => ({ version, error: error.message }));
    this.#judging = null;
    if (id === this.view.id && !stopper.signal.aborted) this.review = review;
    this.onchange();
    this.#judge();
  }
}
