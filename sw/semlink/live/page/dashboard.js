// The dashboard, whatever carries its messages. `views.py` gives their form.
import { figure, savePictures, showFigures, showPictures } from "./panels.js";
import { LINKS, Plots } from "./plots.js";
import { Sources } from "./sources.js";

const PATIENCE_MS = 5000;
const STATUSES = {
  loading: "Loading",
  running: "Running",
  waiting: "Retrying",
  stopped: "Stopped",
  failed: "Stopped",
  offline: "Not connected",
};
const CHANNELS = {
  ideal: "Ideal",
  awgn: "AWGN",
  rayleigh: "Rayleigh fading",
  sim: "Virtual Pluto",
};

export class Dashboard {
  // `send` takes an ArrayBuffer to the engine, whose answers go to `receive`.
  constructor(host, markup, send) {
    this.root = host.attachShadow({ mode: "open" });
    this.root.innerHTML = markup;
    const find = (this.find = (selector) => this.root.querySelector(selector));
    for (const link of LINKS) find(`#${link}`).append(find("#received").content.cloneNode(true));
    Object.assign(this, { send, changes: 0, settled: true });
    this.plots = new Plots(find);
    this.sources = new Sources(this);
    for (const name of ["model", "baseline", "channel", "size"]) {
      find(`#${name}`).onchange = ({ target: { value } }) => {
        const again = this.state.status === "failed" ? { running: true } : {};
        this.set({ [name]: name === "size" ? +value : value, ...again });
      };
    }
    find("#level").oninput = () => this.slide();
    find("#run").onclick = () => this.set({ running: !this.state.controls.running });
    find("#save").onclick = () => savePictures(find);
    find("#dismiss").onclick = () => this.notify("");
    find("#theme").onclick = () => this.setTheme(this.isDark ? "light" : "dark");
    this.resizes = new ResizeObserver(() => this.plots.draw());
    this.resizes.observe(host);
    addEventListener("pagehide", (this.leave = () => this.tell({ type: "leave" })));
  }

  tell(fields, payload = new Uint8Array()) {
    const text = new TextEncoder().encode(JSON.stringify({ ...fields, serial: this.changes }));
    const message = new Uint8Array(4 + text.length + payload.length);
    new DataView(message.buffer).setUint32(0, text.length);
    message.set(text, 4);
    message.set(payload, 4 + text.length);
    this.send(message.buffer);
  }

  ask() {
    this.tell({ type: "next" });
    clearTimeout(this.watchdog);
    this.watchdog = setTimeout(() => {
      this.disconnected("The engine is busy or has ended.");
      this.ask();
    }, PATIENCE_MS);
  }

  set(changes) {
    Object.assign(this, { changes: this.changes + 1, settled: false });
    this.tell({ type: "set", changes });
  }

  // While the slider is dragged, one change at a time is on its way.
  slide() {
    this.showLevel();
    this.sliding = !this.settled;
    if (this.settled) this.set({ [this.state.dial.control]: this.find("#level").valueAsNumber });
  }

  receive({ buffer, byteOffset, byteLength }) {
    const length = new DataView(buffer, byteOffset).getUint32(0);
    const bytes = new Uint8Array(buffer, byteOffset + 4, byteLength - 4);
    const state = (this.state = JSON.parse(new TextDecoder().decode(bytes.subarray(0, length))));
    // Until the engine has heard the latest change, what it says of the controls is stale.
    this.settled = state.heard === this.changes;
    if (this.settled) this.sources.follow(state.controls);
    if (this.sliding && state.dial) this.slide();
    if (this.settled) this.showControls(state);
    this.ask();
    this.showStatus(state);
    if (state.notice) this.notify(state.notice);
    if (state.round) this.showRound(state.round, bytes.subarray(length));
  }

  showRound(round, payload) {
    this.tiled = round.tiled;
    this.find("#size").hidden = !round.tiled;
    this.find("#size").options[0]?.replaceChildren(
      round.controls.size ? "Auto" : `Auto: ${round.shape[1]} px`,
    );
    this.plots.add(round, this.state.dial);
    showPictures(this.find, round, payload);
    showFigures(this.find, round, this.plots);
    // So that a script can tell which settings the pictures were sent with.
    this.find("#app").dataset.shown = JSON.stringify(round.controls);
  }

  showControls({ controls, dial, models, baselines, channels, sides }) {
    const choices = {
      model: models.map((name) => [name, name]),
      baseline: Object.entries(baselines),
      channel: channels.map((name) => [name, CHANNELS[name] ?? name]),
      size: [[0, "Auto"], ...sides.map((side) => [side, `${side} px`])],
    };
    for (const [name, options] of Object.entries(choices)) {
      const select = this.find(`#${name}`);
      if (
        [...select.options].map(({ value }) => value).join() !==
        options.map(([value]) => value).join()
      ) {
        select.replaceChildren(...options.map(([value, text]) => new Option(text, value)));
      }
      if (select.value !== String(controls[name])) select.value = controls[name];
    }
    this.find("#run").textContent = controls.running ? "Stop" : "Start";
    const byGain = dial?.control === "tx_gain_db";
    this.find("#level-name").textContent = byGain ? "Transmit gain" : "SNR";
    this.find("#cliff-title").textContent = byGain ? "Against gain" : "Against SNR";
    this.find("#low").textContent = figure(dial?.low, 0, " dB");
    this.find("#high").textContent = figure(dial?.high, 0, " dB");
    const level = dial ? { min: dial.low, max: dial.high, value: controls[dial.control] } : {};
    Object.assign(this.find("#level"), { disabled: !dial, ...level });
    this.showLevel(dial ? level.value : null);
  }

  showLevel(value = this.find("#level").valueAsNumber) {
    const { min, max, style } = this.find("#level");
    this.find("#level-value").textContent = figure(value, 1, " dB");
    style.setProperty("--share", `${(100 * (value - min)) / (max - min) || 0}%`);
  }

  showStatus({ status, text, elapsed_s }) {
    const loading = status === "loading";
    const { dataset } = this.find("#app");
    if (dataset.status === "waiting" && status === "running") this.notify(""); // The fault is over.
    dataset.status = status;
    if (this.find("#status").textContent !== STATUSES[status])
      this.find("#status").textContent = STATUSES[status];
    this.find("#banner").hidden = !text;
    this.find("#banner").classList.toggle("warn", !loading);
    this.find("#banner-text").textContent = loading ? `${text}… ${Math.floor(elapsed_s)} s` : text;
    this.find("#progress").hidden = !loading;
  }

  notify(text) {
    this.find("#notice").hidden = !text;
    this.find("#notice-text").textContent = text;
  }

  disconnected(reason) {
    this.showStatus({ status: "offline", text: `There is no answer. ${reason}` });
  }

  get isDark() {
    const chosen = this.find("#app").style.colorScheme;
    return chosen ? chosen === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  }

  setTheme(name) {
    this.find("#app").style.colorScheme = name;
  }

  close() {
    clearTimeout(this.watchdog);
    this.resizes.disconnect();
    this.sources.stopCamera();
    removeEventListener("pagehide", this.leave);
    this.leave();
  }
}
