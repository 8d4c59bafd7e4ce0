// Starts, restarts and talks to the language server.

import * as vscode from "vscode";
import { ExecuteCommandRequest, LanguageClient } from "vscode-languageclient/node";
import { configuredServer, findServer } from "./locate";

/** The `aporia/status` notification. */
export interface Status {
  uri: string;
  state: "idle" | "running" | "clean" | "findings" | "inconclusive" | "stale";
  summary: string;
  /** Changes whenever there is a new report to draw; 0 while there is none. */
  report: number;
}

export class Server {
  private readonly statuses = new vscode.EventEmitter<Status>();
  readonly onStatus = this.statuses.event;
  private readonly starts = new vscode.EventEmitter<boolean>();
  /** Fires with whether the server started. */
  readonly onStart = this.starts.event;
  private readonly log = vscode.window.createOutputChannel("Aporia", { log: true });
  private client: Promise<LanguageClient | undefined> = Promise.resolve(undefined);

  async restart(): Promise<void> {
    this.client = this.stop().then(() => this.start());
    this.starts.fire((await this.client) !== undefined);
  }

  async stop(): Promise<void> {
    await (await this.client)?.dispose().catch((error) => this.log.warn(String(error)));
  }

  /** Runs one of the server's commands. If that gives nothing, the user has been told why. */
  async execute<T>(command: string, ...args: unknown[]): Promise<T | undefined> {
    if (!(await this.client)?.isRunning()) {
      await this.restart();
    }
    const client = await this.client;
    return (await client?.sendRequest(ExecuteCommandRequest.type, { command, arguments: args })) ?? undefined;
  }

  private async start(): Promise<LanguageClient | undefined> {
    const command = await findServer();
    if (!command) {
      void this.explainMissing();
      return undefined;
    }
    this.log.info(`Starting ${command} lsp`);
    const client = new LanguageClient(
      "aporia",
      "Aporia",
      { command, args: ["lsp"] },
      {
        documentSelector: [
          { language: "aporia", scheme: "file" },
          { language: "aporia", scheme: "untitled" },
        ],
        outputChannel: this.log,
        synchronize: { configurationSection: "aporia" },
        initializationOptions: {
          aporia: vscode.workspace.getConfiguration("aporia"),
          plugin: true,
          trusted: vscode.workspace.isTrusted,
        },
      },
    );
    client.onNotification("aporia/status", (status: Status) => this.statuses.fire(status));
    // The client shows its own message if this fails.
    return client.start().then(
      () => client,
      () => undefined,
    );
  }

  private async explainMissing(): Promise<void> {
    const configured = configuredServer();
    const message = configured
      ? `Aporia cannot run "${configured}". Correct or clear the setting aporia.serverPath.`
      : 'The aporia command was not found. Run "uv tool install ." in a clone of Aporia, or set the path to it.';
    const choice = await vscode.window.showErrorMessage(message, "Set Path", "Try Again");
    if (choice === "Set Path") {
      await vscode.commands.executeCommand("workbench.action.openSettings", "aporia.serverPath");
    } else if (choice === "Try Again") {
      await this.restart();
    }
  }
}
