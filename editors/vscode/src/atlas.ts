// The Atlas panel. Its page is the engine's own rendering of a report.

import * as path from "node:path";
import * as vscode from "vscode";
import { Server, Status } from "./server";

export class Atlas implements vscode.Disposable {
  private panel?: vscode.WebviewPanel;
  private model?: vscode.Uri;
  private drawn = 0;
  private readonly subscription: vscode.Disposable;

  constructor(private readonly server: Server) {
    this.subscription = server.onStatus((status) => void this.follow(status));
  }

  async show(model: vscode.Uri): Promise<void> {
    const page = await this.page(model);
    if (page) {
      this.model = model;
      this.panel ??= this.createPanel();
      this.draw(page);
      this.panel.reveal(undefined, true);
    }
  }

  dispose(): void {
    this.subscription.dispose();
    this.panel?.dispose();
  }

  private page(model: vscode.Uri): Promise<Page | undefined> {
    return this.server.execute<Page>("aporia.atlas", model.toString());
  }

  private draw(page: Page): void {
    if (this.panel) {
      this.drawn = page.report;
      this.panel.webview.html = page.html;
      this.entitle(page.stale);
    }
  }

  private entitle(stale: boolean): void {
    if (this.panel && this.model) {
      this.panel.title = `Atlas: ${path.basename(this.model.fsPath)}${stale ? " (before your edit)" : ""}`;
    }
  }

  private async follow(status: Status): Promise<void> {
    const model = this.model;
    if (!this.panel || status.uri !== model?.toString() || status.state === "running" || !status.report) {
      return;
    }
    if (status.report === this.drawn) {
      this.entitle(status.state === "stale");
      return;
    }
    this.drawn = status.report;
    const page = await this.page(model);
    if (page && model === this.model) {
      this.draw(page);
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
      if (message.type === "reveal" && this.model) {
        void this.reveal(this.model, message.line, message.column);
      }
    });
    return panel;
  }

  /** The page counts in the text that was run. The server knows where that place is now. */
  private async reveal(model: vscode.Uri, line: number, column: number): Promise<void> {
    const range = await this.server.execute<vscode.Range>("aporia.locate", model.toString(), line, column);
    if (range) {
      const shown = vscode.window.visibleTextEditors.find((editor) => editor.document.uri.toString() === model.toString());
      await vscode.window.showTextDocument(model, {
        viewColumn: shown?.viewColumn ?? vscode.ViewColumn.One,
        selection: new vscode.Range(range.start.line, range.start.character, range.end.line, range.end.character),
      });
    }
  }
}

interface Page {
  html: string;
  report: number;
  stale: boolean;
}
