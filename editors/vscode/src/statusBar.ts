// The last campaign of the active model, in the status bar.

import * as vscode from "vscode";
import { Server, Status } from "./server";

const LOOKS: Record<Status["state"], { icon: string; command: string; tooltip: string }> = {
  idle: { icon: "play", command: "aporia.runCampaign", tooltip: "Run a campaign" },
  stale: { icon: "history", command: "aporia.runCampaign", tooltip: "Run the campaign again" },
  running: { icon: "sync~spin", command: "aporia.cancelCampaign", tooltip: "Cancel the campaign" },
  clean: { icon: "pass", command: "aporia.showAtlas", tooltip: "Show the atlas" },
  findings: { icon: "error", command: "aporia.showAtlas", tooltip: "Show the atlas" },
  inconclusive: { icon: "question", command: "aporia.showAtlas", tooltip: "Show the atlas" },
};

export function createStatusBar(server: Server): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("aporia.status", vscode.StatusBarAlignment.Left);
  item.name = "Aporia";
  const statuses = new Map<string, Status>();
  let started = true;

  function draw(): void {
    const document = vscode.window.activeTextEditor?.document;
    if (document?.languageId !== "aporia") {
      item.hide();
      return;
    }
    const status = statuses.get(document.uri.toString());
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
    vscode.workspace.onDidCloseTextDocument((document) => statuses.delete(document.uri.toString())),
    server.onStatus((status) => {
      statuses.set(status.uri, status);
      draw();
    }),
    server.onStart((success) => {
      started = success;
      if (!success) {
        statuses.clear();
      }
      draw();
    }),
  );
}
