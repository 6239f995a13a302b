// A page's side of its link to the extension.

import { parseJson, stringifyJson } from "swb/json";
import type { Common, FromChat, FromReview, FromTool } from "../pages/messages";

/** What VS Code keeps of a chat's page when the window is reloaded. */
interface State {
  chat?: string;
  unsent?: string;
}

declare function acquireVsCodeApi(): {
  postMessage(message: string): void;
  getState(): State | undefined;
  setState(state: State): void;
};

const api = acquireVsCodeApi();

export function send(message: Common | FromChat | FromTool | FromReview): void {
  api.postMessage(stringifyJson(message));
}

export function listen(receive: (message: never) => void): void {
  addEventListener("message", ({ data }: MessageEvent<unknown>) => {
    if (typeof data === "string") {
      receive(parseJson(data) as never);
    }
  });
}

export function state(): State {
  return api.getState() ?? {};
}

export function remember(change: State): void {
  api.setState({ ...state(), ...change });
}
