// Starts, restarts and talks to the language server.

import * as path from "node:path";
import * as vscode from "vscode";
import {
  DidChangeConfigurationNotification,
  DynamicFeature,
  ExecuteCommandRequest,
  LanguageClient,
  TextDocumentSyncKind,
} from "vscode-languageclient/node";
import { configuredServer, findServer } from "./locate";
import { currentSettings, Settings } from "./settings";

export const RESTARTED = "Out of date: the server was restarted.";
export const CLOSED = "Out of date: its file was closed.";

const FUNCTION_LANGUAGES = ["python", "c"];

// In a Python or C file, all else is left to the user's own server: a second formatter or colouring would displace it.
const FOR_FUNCTIONS = {
  didOpen: {},
  didChange: { syncKind: TextDocumentSyncKind.Incremental },
  didSave: {},
  didClose: {},
  codeLens: {},
  codeAction: {},
  inlayHint: {},
  hover: {},
  completion: { triggerCharacters: [" ", "[", "("] },
};

/** A model, or a Python or C function. */
export interface Subject {
  uri: vscode.Uri;
  /** The function's name, or a line in it, from 0. */
  place: string | number;
}

/** The `aporia/status` notification. */
export interface Status {
  uri: string;
  state: "idle" | "running" | "clean" | "findings" | "inconclusive" | "stale" | "failed";
  summary: string;
  /** One for a model; in a Python or C file, one for each function with a contract. */
  results: {
    function: string;
    running: boolean;
    /** Grows whenever there is a new page to draw; 0 while there is none. */
    report: number;
    /** Why the report is out of date, and why the A-IR that was last shown is. Empty if it is not. */
    notice: string;
    listing: string | null;
  }[];
}

export function nameOf({ uri, place }: Subject): string {
  return path.basename(uri.fsPath) + (place ? `:${place}` : "");
}

/** Whoever opens any other file has not asked for Aporia, and need not hear that it is missing. */
export function concernsAporia(document: vscode.TextDocument): boolean {
  const hasContract = () => /^\s*(#|\/\/|\/?\*+)\s*aporia:/m.test(document.getText());
  return document.languageId === "aporia" || (FUNCTION_LANGUAGES.includes(document.languageId) && hasContract());
}

export class Server {
  private readonly latest = new Map<string, Status>();
  private readonly statuses = new vscode.EventEmitter<Status>();
  readonly onStatus = this.statuses.event;
  private readonly starts = new vscode.EventEmitter<boolean>();
  /** Fires with whether the server started. All earlier results are gone. */
  readonly onStart = this.starts.event;
  private readonly log = vscode.window.createOutputChannel("Aporia", { log: true });
  private settings?: Settings;
  private client: Promise<LanguageClient | undefined> = Promise.resolve(undefined);

  async restart(isAsked = false): Promise<void> {
    this.client = this.stop().then(() => this.start(isAsked));
    if (!(await this.client)) {
      this.begin(false);
    }
  }

  async stop(): Promise<void> {
    await (await this.client)?.dispose().catch((error) => this.log.warn(String(error)));
  }

  async sendSettings(): Promise<void> {
    const client = await this.client;
    this.settings = await currentSettings();
    if (client?.isRunning()) {
      await client.sendNotification(DidChangeConfigurationNotification.type, { settings: this.settings });
    }
  }

  /** For a cell, that of its notebook. */
  status(uri: vscode.Uri): Status | undefined {
    const isHere = (cell: vscode.NotebookCell) => cell.document.uri.toString() === uri.toString();
    const notebook = vscode.workspace.notebookDocuments.find((each) => each.getCells().some(isHere));
    return this.latest.get((notebook?.uri ?? uri).toString());
  }

  execute<T>(command: string, { uri, place }: Subject): Promise<T | undefined> {
    return this.request<T>(command, uri.toString(), place);
  }

  /** Runs one of the server's commands. If that gives nothing, the user has been told why. */
  async request<T>(command: string, ...args: unknown[]): Promise<T | undefined> {
    if (!(await this.client)?.isRunning()) {
      await this.restart(true);
    }
    const client = await this.client;
    return (await client?.sendRequest(ExecuteCommandRequest.type, { command, arguments: args })) ?? undefined;
  }

  private begin(isRunning: boolean): void {
    this.latest.clear();
    this.starts.fire(isRunning);
  }

  private async start(isAsked: boolean): Promise<LanguageClient | undefined> {
    const command = await findServer();
    if (!command) {
      if (isAsked || vscode.workspace.textDocuments.some(concernsAporia)) {
        void this.explainMissing();
      }
      return undefined;
    }
    this.log.info(`Starting ${command} lsp`);
    this.settings = await currentSettings();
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
        // The client also starts a server anew after a crash, so what follows is tied to each start.
        initializationOptions: () => {
          this.begin(true);
          return { ...this.settings, plugin: true, trusted: vscode.workspace.isTrusted };
        },
      },
    );
    client.registerFeature({
      fillClientCapabilities() {},
      initialize: () => followFunctions(client),
      getState: () => ({ kind: "static" }),
      clear() {},
    });
    client.onNotification("aporia/status", (status: Status) => {
      this.latest.set(status.uri, status);
      this.statuses.fire(status);
    });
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
      // On a remote host, the User settings do not list a setting of the machine.
      const settings = vscode.env.remoteName ? "openRemoteSettings" : "openSettings";
      await vscode.commands.executeCommand(`workbench.action.${settings}`, { query: "aporia.serverPath" });
    } else if (choice === "Try Again") {
      await this.restart(true);
    }
  }
}

function followFunctions(client: LanguageClient): void {
  for (const [name, options] of Object.entries(FOR_FUNCTIONS)) {
    const feature = client.getFeature(`textDocument/${name}` as "textDocument/hover") as DynamicFeature<object>;
    const documentSelector = FUNCTION_LANGUAGES.map((language) => ({ language, scheme: "file" }));
    // The text of a cell comes with its notebook's.
    if (!name.startsWith("did")) {
      documentSelector.push({ language: "python", scheme: "vscode-notebook-cell" });
    }
    feature.register({ id: `functions-${name}`, registerOptions: { documentSelector, ...options } });
  }
}
