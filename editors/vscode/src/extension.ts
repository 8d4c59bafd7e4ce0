// Wires the commands to the server.

import * as vscode from "vscode";
import { Atlas } from "./atlas";
import { pythonApi } from "./locate";
import { Server } from "./server";
import { createStatusBar } from "./statusBar";

const IR_SCHEME = "aporia-ir";

let server: Server;

export function activate(context: vscode.ExtensionContext): void {
  server = new Server();
  const atlas = new Atlas(server);
  const listings = new Map<string, string>();
  const listingChanged = new vscode.EventEmitter<vscode.Uri>();

  async function showIr(model: vscode.Uri): Promise<void> {
    const text = await server.execute<string>("aporia.ir", model.toString());
    if (text) {
      const listing = vscode.Uri.from({ scheme: IR_SCHEME, path: `${model.path}.air` });
      listings.set(listing.path, text);
      listingChanged.fire(listing);
      await vscode.window.showTextDocument(listing, { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true });
    }
  }

  context.subscriptions.push(
    atlas,
    createStatusBar(server),
    modelCommand("aporia.runCampaign", (model) => server.execute("aporia.run", model.toString())),
    modelCommand("aporia.showAtlas", (model) => atlas.show(model)),
    modelCommand("aporia.showIr", showIr),
    vscode.commands.registerCommand("aporia.cancelCampaign", () => server.execute("aporia.cancel")),
    vscode.commands.registerCommand("aporia.restart", () => server.restart()),
    vscode.workspace.registerTextDocumentContentProvider(IR_SCHEME, {
      onDidChange: listingChanged.event,
      provideTextDocumentContent: (listing) => listings.get(listing.path),
    }),
    vscode.workspace.onDidGrantWorkspaceTrust(() => server.restart()),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("aporia.serverPath")) {
        void server.restart();
      }
    }),
  );
  void pythonApi().then((python) =>
    python?.environments.onDidChangeActiveEnvironmentPath(() => server.restart(), undefined, context.subscriptions),
  );
  void server.restart();
}

export function deactivate(): Promise<void> {
  return server.stop();
}

/** A code lens passes the model as a string, a title button as a URI, and the palette not at all. */
function modelCommand(name: string, action: (model: vscode.Uri) => Promise<unknown>): vscode.Disposable {
  return vscode.commands.registerCommand(name, async (given?: string | vscode.Uri) => {
    const model = typeof given === "string" ? vscode.Uri.parse(given) : (given ?? vscode.window.activeTextEditor?.document.uri);
    if (model) {
      await action(model);
    }
  });
}
