// What the server is told of the settings. Each workspace folder has its own, and its own Python.

import * as vscode from "vscode";
import { selectedInterpreter } from "./locate";

interface FolderSettings {
  aporia: vscode.WorkspaceConfiguration;
  interpreter?: string;
}

export interface Settings extends FolderSettings {
  folders: Record<string, FolderSettings>;
}

export async function currentSettings(): Promise<Settings> {
  const folders: Settings["folders"] = {};
  for (const { uri } of vscode.workspace.workspaceFolders ?? []) {
    folders[uri.toString()] = await settingsOf(uri);
  }
  return { ...(await settingsOf()), folders };
}

async function settingsOf(folder?: vscode.Uri): Promise<FolderSettings> {
  const interpreter = await selectedInterpreter(folder);
  return { aporia: vscode.workspace.getConfiguration("aporia", folder ?? null), interpreter };
}
