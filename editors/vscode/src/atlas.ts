// The Atlas panel. Its page is the engine's own rendering of a report.

import * as vscode from "vscode";
import { CLOSED, nameOf, RESTARTED, Server, Status, Subject } from "./server";

export class Atlas implements vscode.Disposable {
  private panel?: vscode.WebviewPanel;
  private subject?: Subject;
  private drawn = 0;
  private notice = "";
  private readonly subscription: vscode.Disposable;

  constructor(private readonly server: Server) {
    this.subscription = vscode.Disposable.from(
      server.onStatus((status) => void this.follow(status)),
      vscode.workspace.onDidSaveTextDocument((saved) => this.followSaving(saved)),
      server.onStart(() => {
        this.drawn = 0;
        this.mark(RESTARTED);
      }),
    );
  }

  async show(asked: Subject): Promise<void> {
    const page = await this.server.execute<Page>("aporia.atlas", asked);
    if (page) {
      this.subject = { uri: vscode.Uri.parse(page.uri), place: page.function };
      this.panel ??= this.createPanel();
      this.draw(page);
      this.panel.reveal(undefined, true);
      // The result may have moved on while its page was drawn.
      await this.follow(this.server.status(this.subject.uri));
    }
  }

  dispose(): void {
    this.subscription.dispose();
    this.panel?.dispose();
  }

  private draw(page: Page): void {
    if (this.panel) {
      this.drawn = page.report;
      this.panel.webview.html = page.html;
      this.mark(page.notice);
    }
  }

  private mark(notice: string): void {
    this.notice = notice;
    if (this.panel && this.subject) {
      this.panel.title = `Atlas: ${nameOf(this.subject)}${notice ? " (out of date)" : ""}`;
      void this.panel.webview.postMessage({ type: "notice", text: notice });
    }
  }

  private async follow(status?: Status): Promise<void> {
    const subject = this.subject;
    if (!this.panel || !subject || status?.uri !== subject.uri.toString()) {
      return;
    }
    const result = status.results.find((each) => each.function === subject.place);
    if (!result) {
      this.mark(CLOSED);
    } else if (!result.report) {
      this.mark(this.notice || RESTARTED);
    } else if (result.report <= this.drawn || result.running) {
      this.mark(result.report > this.drawn ? "Out of date: a new campaign is running." : result.notice);
    } else {
      this.drawn = result.report;
      const page = await this.server.execute<Page>("aporia.atlas", subject);
      if (page && subject === this.subject && page.report >= this.drawn) {
        this.draw(page);
        await this.follow(this.server.status(subject.uri));
      }
    }
  }

  /** An untitled model that is saved becomes another document, whose next campaign the panel should show. */
  private followSaving(saved: vscode.TextDocument): void {
    const shown = vscode.workspace.textDocuments.find((each) => each.uri.toString() === this.subject?.uri.toString());
    if (shown?.isUntitled && saved.languageId === shown.languageId && saved.getText().trim() === shown.getText().trim()) {
      this.subject = { uri: saved.uri, place: "" };
      this.mark("Out of date: it was drawn before the model was saved.");
    }
  }

  private createPanel(): vscode.WebviewPanel {
    const panel = vscode.window.createWebviewPanel(
      "aporia.atlas",
      "Atlas",
      { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true },
      { enableScripts: true, localResourceRoots: [], retainContextWhenHidden: true },
    );
    panel.onDidDispose(() => (this.panel = undefined));
    panel.webview.onDidReceiveMessage((message) => {
      if (message.type === "ready") {
        this.mark(this.notice); // A page that is still loading hears nothing.
      } else if (message.type === "reveal" && this.subject) {
        void this.reveal(this.subject, message.line, message.column, message.file ?? "");
      }
    });
    return panel;
  }

  /** The page counts in the text that was run. The server knows where that place is now. */
  private async reveal(subject: Subject, line: number, column: number, file: string): Promise<void> {
    const found = await this.server.request<Place>("aporia.locate", subject.uri.toString(), line, column, file, subject.place);
    if (found) {
      const uri = vscode.Uri.parse(found.uri);
      const shown = vscode.window.visibleTextEditors.find((editor) => editor.document.uri.toString() === uri.toString());
      await vscode.window.showTextDocument(uri, {
        viewColumn: shown?.viewColumn ?? vscode.ViewColumn.One,
        selection: new vscode.Range(found.start.line, found.start.character, found.end.line, found.end.character),
      });
    }
  }
}

interface Page {
  html: string;
  uri: string;
  function: string;
  report: number;
  notice: string;
}

interface Place {
  uri: string;
  start: vscode.Position;
  end: vscode.Position;
}
