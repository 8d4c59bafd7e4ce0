// Wires the commands to the server.

import * as vscode from "vscode";
import { Atlas } from "./atlas";
import { Listings } from "./listings";
import { pythonApi } from "./locate";
import { chooseOutsideCode } from "./outside";
import { Server, Subject } from "./server";
import { createStatusBar } from "./statusBar";

let server: Server;

export function activate(context: vscode.ExtensionContext): void {
  server = new Server();
  const [atlas, listings] = [new Atlas(server), new Listings(server)];
  context.subscriptions.push(
    atlas,
    listings,
    createStatusBar(server),
    subjectCommand("aporia.runCampaign", (subject) => server.execute("aporia.run", subject)),
    subjectCommand("aporia.showAtlas", (subject) => atlas.show(subject)),
    subjectCommand("aporia.showIr", (subject) => listings.show(subject)),
    subjectCommand("aporia.cancelCampaign", ({ uri }) => server.request("aporia.cancel", uri.toString())),
    subjectCommand("aporia.chooseOutsideCode", ({ uri }) => chooseOutsideCode(uri)),
    vscode.commands.registerCommand("aporia.cancelAll", () => server.request("aporia.cancel")),
    vscode.commands.registerCommand("aporia.restart", () => server.restart(true)),
    vscode.workspace.onDidGrantWorkspaceTrust(() => server.restart()),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("aporia.serverPath")) {
        void server.restart();
      } else if (change.affectsConfiguration("aporia")) {
        void server.sendSettings();
      }
    }),
    vscode.workspace.onDidChangeWorkspaceFolders(() => server.sendSettings()),
  );
  void pythonApi().then((python) =>
    python?.environments.onDidChangeActiveEnvironmentPath(() => server.restart(), undefined, context.subscriptions),
  );
  void server.restart();
}

export function deactivate(): Promise<void> {
  return server.stop();
}

/** A code lens passes a string and a function's name, a title button a URI, and the palette nothing. */
function subjectCommand(name: string, action: (subject: Subject) => Promise<unknown>): vscode.Disposable {
  return vscode.commands.registerCommand(name, async (given?: string | vscode.Uri, named?: unknown) => {
    const editor = vscode.window.activeTextEditor;
    const uri = typeof given === "string" ? vscode.Uri.parse(given) : (given ?? editor?.document.uri);
    const line = editor && editor.document.uri.toString() === uri?.toString() ? editor.selection.active.line : 0;
    if (uri) {
      await action({ uri, place: typeof named === "string" ? named : line });
    }
  });
}
