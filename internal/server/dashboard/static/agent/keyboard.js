// Attaches to an agent's terminal, as muster attach does, and turns a browser's keys into a terminal's.

import { token } from "../api.js";

const named = {
  Enter: "\r", Escape: "\x1b", Tab: "\t", ShiftTab: "\x1b[Z", Backspace: "\x7f", Delete: "\x1b[3~", PageUp: "\x1b[5~", PageDown: "\x1b[6~",
};
const cursorKeys = { ArrowUp: "A", ArrowDown: "B", ArrowRight: "C", ArrowLeft: "D", Home: "H", End: "F" };

// The modes by which a program changes what its terminal sends.
const [applicationCursor, bracketedPaste] = ["1", "2004"];

/**
 * Opens the socket. onOpen and onOutput take nothing, and onClose takes a sentence unless close() ended it.
 * It sends no size, so the agent's terminal keeps its own.
 */
export function attach(agentID, { onOpen, onOutput, onClose }) {
  const address = new URL(`../v1/agents/${agentID}/attach`, location.href);
  address.protocol = address.protocol.replace("http", "ws");
  const socket = new WebSocket(address, ["muster", `bearer.${token()}`]);
  const modes = {};
  let reason = "The server did not let you at the terminal.";

  socket.binaryType = "arraybuffer";
  socket.onopen = () => ((reason = "The connection to the terminal was lost."), onOpen());
  socket.onclose = ({ code }) => onClose(code === 1000 ? "The agent has exited." : reason);
  socket.onmessage = ({ data }) => {
    if (typeof data === "string") return void (reason = JSON.parse(data).error.message);
    for (const [, mode, letter] of new TextDecoder().decode(data).matchAll(/\x1b\[\?(\d+)([hl])/g)) modes[mode] = letter === "h";
    onOutput();
  };

  const type = (text) => socket.readyState === WebSocket.OPEN && socket.send(new TextEncoder().encode(text));
  return {
    type,

    /** Sends a key that is not text, and returns false if it knows no such key. */
    press({ key, ctrlKey }) {
      let bytes = named[key];
      if (cursorKeys[key]) bytes = (modes[applicationCursor] ? "\x1bO" : "\x1b[") + cursorKeys[key];
      if (ctrlKey && /^[a-z]$/i.test(key)) bytes = String.fromCharCode(key.charCodeAt(0) & 0x1f);
      if (bytes) type(bytes);
      return Boolean(bytes);
    },

    /** Control characters are dropped, since one of them could end the paste and have the rest taken as keys. */
    paste(text) {
      const plain = text.replace(/\r?\n/g, "\r").replace(/(?![\r\t])\p{Cc}/gu, "");
      type(modes[bracketedPaste] ? `\x1b[200~${plain}\x1b[201~` : plain);
    },

    close() {
      socket.onclose = null;
      socket.close();
    },
  };
}
