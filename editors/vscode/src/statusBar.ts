// The last campaign of the active file, in the status bar.

import * as vscode from "vscode";
import { concernsAporia, Server, Status } from "./server";

const LOOKS: Record<Status["state"], { icon: string; command: string; tooltip: string }> = {
  idle: { icon: "play", command: "aporia.runCampaign", tooltip: "Run a campaign" },
  stale: { icon: "history", command: "aporia.runCampaign", tooltip: "Run the campaign again" },
  failed: { icon: "warning", command: "workbench.actions.view.problems", tooltip: "Show why" },
  running: { icon: "sync~spin", command: "aporia.cancelCampaign", tooltip: "Cancel the campaign" },
  clean: { icon: "pass", command: "aporia.showAtlas", tooltip: "Show the atlas" },
  findings: { icon: "error", command: "aporia.showAtlas", tooltip: "Show the atlas" },
  inconclusive: { icon: "question", command: "aporia.showAtlas", tooltip: "Show the atlas" },
};

export function createStatusBar(server: Server): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("aporia.status", vscode.StatusBarAlignment.Left);
  item.name = "Aporia";
  let started = true;

  function draw(): void {
    const document = vscode.window.activeTextEditor?.document;
    const status = document && server.status(document.uri);
    const isShown = started ? Boolean(status?.results.length) : Boolean(document && concernsAporia(document));
    void vscode.commands.executeCommand("setContext", "aporia.canRun", isShown);
    if (!isShown) {
      item.hide();
      return;
    }
    const { icon, command, tooltip } = started
      ? LOOKS[status?.state ?? "idle"]
      : { icon: "warning", command: "aporia.restart", tooltip: "Look for the server again" };
    const summary = started ? status?.summary : "no server";
    item.text = `$(${icon}) Aporia${summary ? `: ${summary}` : ""}`;
    item.command = command;
    item.tooltip = tooltip;
    item.show();
  }

  draw();
  return vscode.Disposable.from(
    item,
    vscode.window.onDidChangeActiveTextEditor(draw),
    server.onStatus(draw),
    server.onStart((success) => {
      started = success;
      draw();
    }),
  );
}
