// Tells the user of a problem, with buttons for the next step. An error left to VS Code would be
// shown with its links alive.

import { CancelledError, type Problem } from "swb";
import * as vscode from "vscode";
import { type Action, type Advice, advise, adviseOn } from "./advice";
import { line } from "./text";

const SHOW = {
  error: "showErrorMessage",
  warning: "showWarningMessage",
  information: "showInformationMessage",
} as const;

/** Runs `work`, and shows its failure as text. A cancellation is not one. */
export async function showingFailure(work: () => unknown): Promise<void> {
  try {
    await work();
  } catch (error) {
    if (!(error instanceof vscode.CancellationError || error instanceof CancelledError)) {
      void notify("error", adviseOn(error));
    }
  }
}

export function showProblems(problems: Problem[]): void {
  for (const problem of problems) {
    void notify(problem.severity, advise(problem));
  }
}

export async function notify(
  severity: "error" | "warning" | "information",
  { text, actions }: Advice,
): Promise<void> {
  const show = SHOW[severity];
  const action = await vscode.window[show](
    line(text.replace(/(?<![.:?])\n/g, " — "), 900),
    ...actions,
  );
  if (action) {
    await act(action);
  }
}

export async function act({ command, target }: Action): Promise<void> {
  await vscode.commands.executeCommand(`switchboard.${command}`, target);
}
