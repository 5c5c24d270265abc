// Pictures that come from the browser: an upload, a drawing, or the camera.

const FEED_SIDE = 256;
const PEN_WIDTH = 20;

// The middle square of a picture or a video, as the engine takes a feed.
function square(source, width, height) {
  const context = new OffscreenCanvas(FEED_SIDE, FEED_SIDE).getContext("2d", {
    willReadFrequently: true,
  });
  const side = Math.min(width, height);
  context.imageSmoothingQuality = "high";
  context.drawImage(
    source,
    (width - side) / 2,
    (height - side) / 2,
    side,
    side,
    0,
    0,
    FEED_SIDE,
    FEED_SIDE,
  );
  return context.getImageData(0, 0, FEED_SIDE, FEED_SIDE).data;
}

export class Sources {
  constructor(dashboard) {
    const { find, root } = (this.dashboard = dashboard);
    this.pad = find("#pad");
    this.pen = this.pad.getContext("2d");
    this.video = Object.assign(document.createElement("video"), { muted: true, playsInline: true });
    this.buttons = root.querySelectorAll("[data-source]");
    const choose = {
      sample: () => dashboard.set({ source: "sample" }),
      upload: () => find("#file").click(),
      drawing: () => this.startDrawing(),
      camera: () => this.startCamera(),
    };
    for (const button of this.buttons) button.onclick = choose[button.dataset.source];
    find("#next").onclick = () => dashboard.set({ sample: ++dashboard.state.controls.sample });
    find("#clear").onclick = () => this.clear();
    find("#file").onchange = ({ target }) => {
      this.upload(target.files[0]);
      target.value = ""; // so that the same file can be chosen again
    };
    find("#app").ondragover = (event) => event.preventDefault();
    find("#app").ondrop = (event) => {
      event.preventDefault();
      this.upload(event.dataTransfer.files[0]);
    };
    this.pad.onpointerdown = this.pad.onpointermove = (event) => this.stroke(event);
  }

  // Show the engine's source, and hand it what is new. Views pace the feed, so none piles up.
  follow({ source, running }) {
    const { find } = this.dashboard;
    for (const button of this.buttons) {
      button.setAttribute("aria-pressed", button.dataset.source === source);
    }
    find("#next").hidden = source !== "sample";
    this.pad.hidden = find("#clear").hidden = source !== "drawing";
    if (source !== "camera") this.stopCamera();
    if (source === "drawing" && this.drawn)
      this.feed(source, square(this.pad, FEED_SIDE, FEED_SIDE));
    if (this.camera && running && this.video.videoWidth) {
      this.feed(source, square(this.video, this.video.videoWidth, this.video.videoHeight));
    }
    this.drawn = false;
  }

  feed(source, pixels) {
    this.dashboard.tell({ type: "feed", source }, pixels);
  }

  async upload(file) {
    if (!file) return;
    const { dashboard } = this;
    const limit = dashboard.state.max_upload_bytes;
    dashboard.notify("");
    try {
      if (file.size <= limit) {
        const bytes = new Uint8Array(await file.arrayBuffer());
        return dashboard.tell({ type: "upload", name: file.name.slice(0, 200) }, bytes);
      }
      const picture = await createImageBitmap(file); // too large to send, so it is scaled here
      dashboard.set({ source: "upload" });
      this.feed("upload", square(picture, picture.width, picture.height));
      picture.close();
    } catch {
      dashboard.notify(
        `${file.name} cannot be read as a picture. Try a JPEG or PNG file under ${limit / 2 ** 20} MB.`,
      );
    }
  }

  startDrawing() {
    const { state, tiled } = this.dashboard;
    const model = tiled && state.models.includes("digits") ? { model: "digits" } : {};
    this.dashboard.set({ source: "drawing", ...model });
    this.clear();
  }

  clear() {
    this.pen.fillRect(0, 0, FEED_SIDE, FEED_SIDE);
    this.drawn = true;
  }

  stroke(event) {
    const scale = FEED_SIDE / this.pad.clientWidth;
    const point = [event.offsetX * scale, event.offsetY * scale];
    if (event.type === "pointerdown") {
      this.pad.setPointerCapture(event.pointerId);
      this.point = point;
    }
    if (!this.pad.hasPointerCapture(event.pointerId)) return;
    Object.assign(this.pen, { strokeStyle: "#fff", lineWidth: PEN_WIDTH, lineCap: "round" });
    this.pen.stroke(new Path2D(`M${this.point}L${point}`));
    Object.assign(this, { point, drawn: true });
  }

  async startCamera() {
    const { dashboard } = this;
    if (!navigator.mediaDevices) {
      return dashboard.notify(
        "Browsers offer the camera only to localhost or over HTTPS. Reach this machine through " +
          `a tunnel: ssh -L 9000:127.0.0.1:${location.port || 80} USER@${location.hostname}, ` +
          "and then open localhost:9000.",
      );
    }
    try {
      const camera = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "user" } });
      this.stopCamera();
      this.video.srcObject = this.camera = camera;
      dashboard.set({ source: "camera" });
      await this.video.play();
    } catch (error) {
      if (error.name !== "AbortError")
        dashboard.notify(`The camera is not available: ${error.message}.`);
    }
  }

  stopCamera() {
    for (const track of this.camera?.getTracks() ?? []) track.stop();
    this.video.srcObject = this.camera = null;
  }
}
