// The dashboard in a notebook, on the kernel's connection.
import { Dashboard } from "./dashboard.js";

function render({ model, el }) {
  const view = Math.random();
  const host = el.appendChild(document.createElement("div"));
  const dashboard = new Dashboard(host, model.get("_markup"), (message) =>
    model.send({ view }, undefined, [message]),
  );
  const receive = (content, buffers) => content.view === view && dashboard.receive(buffers[0]);
  model.on("msg:custom", receive);
  // Start in Jupyter's theme, and keep its shortcuts from taking the keys of the controls.
  dashboard.setTheme(document.body.dataset.jpThemeLight === "false" ? "dark" : "light");
  host.dataset.lmSuppressShortcuts = "true";
  host.addEventListener("keydown", (event) => event.stopPropagation());
  dashboard.ask();
  return () => {
    model.off("msg:custom", receive);
    dashboard.close();
  };
}

export default { render };
