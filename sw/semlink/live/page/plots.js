// The four plots. Each is a few SVG paths, whose colours come from the style sheet.

export const LINKS = ["ours", "classical"];
const HISTORY_S = 30;
const MARGIN = { left: 36, right: 16, top: 6, bottom: 24 };
const QUALITY_TICKS = { psnr_db: [10, 20, 30, 40], ssim: [0, 0.5, 1] };
const QUALITY_RANGE = { psnr_db: [5, 45], ssim: [0, 1] };

export const signed = (text) => String(text).replace("-", "−");
const path = (style, points, joint = "L") =>
  points.length ? `<path class="${style}" d="M${points.join(joint)}h0"/>` : "";
const dots = (style, points) => path(style, points, "h0M");
const multiples = (step, low, high) =>
  Array.from(
    { length: Math.floor(high / step) - Math.ceil(low / step) + 1 },
    (_, index) => (Math.ceil(low / step) + index) * step,
  );

// Draws a grid, and over it what `draw(place)` returns; `place` takes a point to its pixel.
function chart(svg, x, y, draw) {
  const [left, right] = [MARGIN.left, svg.clientWidth - MARGIN.right];
  const [top, bottom] = [MARGIN.top, svg.clientHeight - MARGIN.bottom];
  const scale = (value, [low, high], from, to) =>
    +(from + (to - from) * Math.min(Math.max((value - low) / (high - low || 1), 0), 1)).toFixed(1);
  const place = (a, b) => [scale(a, x.range, left, right), scale(b, y.range, bottom, top)];
  const rows = y.ticks.map((tick) => {
    const [, at] = place(0, tick);
    const label = `<text x="${left - 7}" y="${at + 4}" text-anchor="end">${signed(tick)}</text>`;
    return (
      path("grid", [
        [left, at],
        [right, at],
      ]) + label
    );
  });
  const columns = x.ticks.map((tick, index) => {
    const [at] = place(tick, 0);
    const label = signed(tick) + (index === 0 ? x.unit : "");
    return `<text x="${at}" y="${bottom + 15}" text-anchor="middle">${label}</text>`;
  });
  svg.innerHTML = rows.join("") + columns.join("") + draw(place);
}

export class Plots {
  constructor(find) {
    this.find = find;
    this.history = []; // the last HISTORY_S of rounds
    this.levels = new Map(); // the mean qualities at each place of the slider, in this scene
    find("#metric").onchange = () => this.draw();
  }

  add(round, dial) {
    const scene = `${round.scene} ${round.shape}`;
    if (scene !== this.scene) this.levels.clear();
    Object.assign(this, { scene, round, dial, level: round.controls[dial?.control] });
    const entry = { time_s: performance.now() / 1000, scene, level: this.level };
    const means = this.levels.get(this.level) ?? { count: 0, ours: {}, classical: {} };
    means.count = Math.min(means.count + 1, 20); // Old rounds fade, as a camera's picture changes.
    for (const link of LINKS) {
      const { psnr_db, ssim } = round[link];
      entry[link] = { psnr_db, ssim };
      for (const [metric, value] of Object.entries(entry[link])) {
        const mean = means[link][metric] ?? 0;
        means[link][metric] = mean + (value - mean) / means.count;
      }
    }
    this.levels.set(this.level, means);
    this.history = [...this.history.filter((old) => old.time_s > entry.time_s - HISTORY_S), entry];
    this.draw();
  }

  // The mean over the last half second, since the last change: steady enough to read.
  running(link, metric) {
    const { time_s, scene, level } = this.history.at(-1);
    const recent = this.history.filter(
      (entry) => entry.time_s > time_s - 0.5 && entry.scene === scene && entry.level === level,
    );
    return recent.reduce((sum, entry) => sum + entry[link][metric], 0) / recent.length;
  }

  draw() {
    if (!this.round) return;
    const metric = this.find("#metric").value;
    const quality = { range: QUALITY_RANGE[metric], ticks: QUALITY_TICKS[metric] };
    this.drawHistory(metric, quality);
    this.drawCliff(metric, quality);
    this.drawConstellations();
    this.drawSpectrum();
  }

  drawHistory(metric, quality) {
    const now_s = this.history.at(-1).time_s;
    const time = { range: [-HISTORY_S, 0], ticks: multiples(10, -HISTORY_S, 0), unit: " s" };
    chart(this.find("#history"), time, quality, (place) =>
      LINKS.map((link) => {
        const points = this.history.map((e) => place(e.time_s - now_s, e[link][metric]));
        return path(`line ${link}`, points);
      }).join(""),
    );
  }

  drawCliff(metric, quality) {
    if (!this.dial) return this.find("#cliff").replaceChildren();
    const { low, high } = this.dial;
    const ticks = multiples(high - low > 40 ? 20 : 5, low, high);
    const levels = [...this.levels].sort(([a], [b]) => a - b);
    chart(this.find("#cliff"), { range: [low, high], ticks, unit: " dB" }, quality, (place) =>
      LINKS.map((link) => {
        const points = levels.map(([level, means]) => place(level, means[link][metric]));
        const now = place(this.level, this.levels.get(this.level)[link][metric]);
        return path(`line ${link}`, points) + dots(`now ${link}`, [now]);
      }).join(""),
    );
  }

  drawConstellations() {
    const svg = this.find("#constellation");
    const [width, middle] = [svg.clientWidth - 12, svg.clientHeight / 2 - 6];
    const radius = Math.min(width / 4 - 4, middle);
    svg.innerHTML = LINKS.map((link, index) => {
      const centre = 6 + (width * (1 + 2 * index)) / 4;
      const values = this.round[link].constellation;
      const points = [];
      for (let at = 0; at < values.length; at += 2) {
        const [i, q] = [values[at] / 200, values[at + 1] / 200]; // The edge is at 2.
        if (Math.max(Math.abs(i), Math.abs(q)) > 1) continue;
        points.push([(centre + radius * i).toFixed(1), (middle - radius * q).toFixed(1)]);
      }
      const axes = `M${centre - radius},${middle}h${2 * radius}M${centre},${middle - radius}v${2 * radius}`;
      return `<path class="grid" d="${axes}"/>${dots(`dots ${link}`, points)}`;
    }).join("");
  }

  drawSpectrum() {
    const { spectrum_db, rate_hz } = this.round;
    const span = rate_hz ? rate_hz / 1e6 : 1;
    // The scale holds still while the signal stays on it, so that a change of level is seen.
    const median_db = [...spectrum_db].sort((a, b) => a - b)[spectrum_db.length / 2];
    if (!(median_db < this.top_db - 5 && median_db > this.top_db - 40)) {
      this.top_db = 10 * Math.round(median_db / 10 + 2);
    }
    const range = [this.top_db - 50, this.top_db];
    const ticks = [-span / 2, 0, span / 2].map((tick) => +tick.toPrecision(3));
    const frequency = { range: [-span / 2, span / 2], ticks, unit: rate_hz ? " MHz" : "" };
    chart(this.find("#spectrum"), frequency, { range, ticks: multiples(10, ...range) }, (place) => {
      const points = spectrum_db.map((db, bin) =>
        place(span * (bin / spectrum_db.length - 0.5), db),
      );
      const [, floor] = place(0, range[0]);
      const area = [[points[0][0], floor], ...points, [points.at(-1)[0], floor]];
      return path("area ours", area) + path("line ours", points);
    });
  }
}
