// The three pictures, and the figures that stand beside them.
import { LINKS, signed } from "./plots.js";

const PANELS = ["sent", ...LINKS];
const BACK_ENDS = {
  model: "model: the integer reference",
  sim: "sim: the RTL in Verilator",
  board: "board: PYNQ-Z2",
};

export const figure = (value, digits, unit = "") =>
  Number.isFinite(value) ? signed(value.toFixed(digits)) + unit : "–";

// Short enough for its place however long the demo runs: 9,999, and then 12.3K.
const COMPACT = { notation: "compact", maximumSignificantDigits: 3 };
const tally = (count) => count.toLocaleString("en", count < 10_000 ? {} : COMPACT);

// Lay pictures `first` to `end` of a stack side by side on a canvas.
function paint(canvas, pixels, [, height, width, channels], first, end) {
  const image = new ImageData((canvas.width = width * (end - first)), (canvas.height = height));
  const step = channels === 3 ? 1 : 0;
  let from = first * height * width * channels;
  for (let picture = 0; picture < end - first; picture++) {
    for (let row = 0; row < height; row++) {
      let to = 4 * (row * image.width + picture * width);
      for (let column = 0; column < width; column++, from += channels) {
        image.data[to++] = pixels[from];
        image.data[to++] = pixels[from + step];
        image.data[to++] = pixels[from + 2 * step];
        image.data[to++] = 255;
      }
    }
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
}

export function showPictures(find, round, payload) {
  const [count, side] = round.shape;
  find("#app").classList.toggle("coarse", side < 96);
  PANELS.forEach((name, index) => {
    const pixels = payload.subarray((index * payload.length) / 3);
    paint(find(`#${name} .picture`), pixels, round.shape, 0, 1);
    const strip = find(`#${name} .strip`);
    strip.hidden = count === 1;
    if (count > 1) paint(strip, pixels, round.shape, 1, Math.min(count, 10));
    const { verdict } = round[name] ?? round;
    Object.assign(find(`#${name} .verdict`), { hidden: verdict === null, textContent: verdict });
    find(`#${name} .verdict`).classList.toggle("differs", verdict !== round.verdict);
  });
}

export function showFigures(find, round, plots) {
  const write = (selector, text) => (find(selector).textContent = text);
  for (const link of LINKS) {
    const { ssim, frames, frames_lost, damaged } = round[link];
    write(`#${link} .psnr`, figure(plots.running(link, "psnr_db"), 1));
    write(`#${link} .ssim`, figure(ssim && plots.running(link, "ssim"), 3));
    write(`#${link} .frames-lost`, frames_lost === null ? "–" : tally(frames_lost));
    write(`#${link} .frames`, frames_lost === null ? " no CRC" : ` of ${tally(frames)}`);
    find(`#${link} .lost`).hidden = !damaged;
  }
  const textbook = round.rate_hz === null;
  const kind = textbook
    ? ": a textbook channel"
    : round.radio === "sim"
      ? ": two virtual Plutos"
      : "";
  write("#fpga", BACK_ENDS[round.fpga] ?? round.fpga);
  write("#radio", round.radio + kind);
  write("#measured", figure(round.snr_db_measured, 1, " dB"));
  write("#fps", figure(round.fps, 1));
  write("#latency", figure(round.latency_ms, 0, " ms"));
  const symbols = new Set(
    LINKS.map((link) => Math.round(round[link].symbols).toLocaleString("en")),
  );
  write("#symbols", `${[...symbols].join(" and ")} symbols`);
  find("#symbols").title = "Symbols for each picture, on each link";
  write("#spectrum-note", textbook ? "Of the symbols: no modem" : "Received, dBFS");
}

// The only way by which a picture reaches a disk.
export function savePictures(find) {
  const pictures = PANELS.map((name) => find(`#${name} .picture`));
  const { width, height } = pictures[0];
  const sheet = Object.assign(document.createElement("canvas"), { width: 3 * width, height });
  pictures.forEach((picture, index) => sheet.getContext("2d").drawImage(picture, index * width, 0));
  const link = { href: sheet.toDataURL(), download: "semlink.png" };
  Object.assign(document.createElement("a"), link).click();
}
