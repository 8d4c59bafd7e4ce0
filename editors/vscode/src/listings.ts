// The A-IR tabs. One whose model has changed says so on its first line.

import * as vscode from "vscode";
import { CLOSED, RESTARTED, Server, Status, Subject } from "./server";

const SCHEME = "aporia-ir";

interface Listing {
  subject: Subject;
  text: string;
  notice: string;
}

export class Listings implements vscode.Disposable {
  private readonly listings = new Map<string, Listing>();
  private readonly changed = new vscode.EventEmitter<vscode.Uri>();
  private readonly subscription: vscode.Disposable;

  constructor(private readonly server: Server) {
    this.subscription = vscode.Disposable.from(
      vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
        onDidChange: this.changed.event,
        provideTextDocumentContent: (tab) => {
          const listing = this.listings.get(tab.path);
          return listing && (listing.notice ? `${listing.notice}\n\n` : "") + listing.text;
        },
      }),
      server.onStatus((status) => this.follow(status)),
      server.onStart(() => this.listings.forEach((listing, path) => this.keep(path, { ...listing, notice: RESTARTED }))),
    );
  }

  async show(asked: Subject): Promise<void> {
    const answer = await this.server.execute<{ text: string; uri: string; function: string }>("aporia.listing", asked);
    if (answer) {
      const uri = vscode.Uri.parse(answer.uri);
      const path = `${uri.path}${answer.function ? `.${answer.function}` : ""}.air`;
      const tab = this.keep(path, { subject: { uri, place: answer.function }, text: answer.text, notice: "" });
      this.follow(this.server.status(uri));
      await vscode.window.showTextDocument(tab, { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true });
    }
  }

  dispose(): void {
    this.subscription.dispose();
  }

  private keep(path: string, listing: Listing): vscode.Uri {
    const tab = vscode.Uri.from({ scheme: SCHEME, path });
    this.listings.set(path, listing);
    this.changed.fire(tab);
    return tab;
  }

  private follow(status?: Status): void {
    for (const [path, listing] of this.listings) {
      const { uri, place } = listing.subject;
      if (status?.uri !== uri.toString()) {
        continue;
      }
      const result = status.results.find((each) => each.function === place);
      const notice = result ? result.listing : CLOSED;
      if (typeof notice === "string" && notice !== listing.notice) {
        this.keep(path, { ...listing, notice });
      }
    }
  }
}
