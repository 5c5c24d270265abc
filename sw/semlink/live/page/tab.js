// The dashboard in a browser tab, on a WebSocket that reopens by itself.
import { Dashboard } from "./dashboard.js";

let socket;
const dashboard = new Dashboard(
  document.querySelector("#host"),
  document.querySelector("template").innerHTML,
  (message) => socket?.readyState === WebSocket.OPEN && socket.send(message),
);

function connect() {
  socket = new WebSocket(new URL(`socket${location.search}`, location.href.replace("http", "ws")));
  socket.binaryType = "arraybuffer";
  socket.onopen = () => dashboard.ask();
  socket.onmessage = (event) => dashboard.receive(new DataView(event.data));
  socket.onclose = () => {
    dashboard.disconnected("Is semlink live still running?");
    dashboard.sources.stopCamera();
    setTimeout(connect, 1000);
  };
}
connect();
