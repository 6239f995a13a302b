// Tells the user that something they asked for has failed. An error left to VS Code would be shown
// with its links alive.

import * as vscode from "vscode";
import { explain, isCancellation } from "./daemon/connection";
import { line } from "./text";

/** Runs `work`, and shows its failure as text. A cancellation is not one. */
export async function showingFailure(work: () => unknown): Promise<void> {
  try {
    await work();
  } catch (error) {
    if (!(error instanceof vscode.CancellationError || isCancellation(error))) {
      void vscode.window.showErrorMessage(line(explain(error).replace("\n", " — "), 900));
    }
  }
}
