// Finds the `aporia` command, and the Python that the user has selected.

import * as os from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";
import which from "which";

/** The part of the Python extension's API that is used here. */
interface PythonApi {
  environments: {
    getActiveEnvironmentPath(resource?: vscode.Uri): { path: string };
    resolveEnvironment(environment: { path: string }): Promise<{ executable: { uri?: vscode.Uri } } | undefined>;
    onDidChangeActiveEnvironmentPath: vscode.Event<unknown>;
  };
}

const SCRIPTS = process.platform === "win32" ? "Scripts" : "bin";

export async function pythonApi(): Promise<PythonApi | undefined> {
  try {
    return await vscode.extensions.getExtension<PythonApi>("ms-python.python")?.activate();
  } catch {
    return undefined; // Its trouble need not be ours.
  }
}

/** An untrusted workspace gets no say in what is run. */
export async function selectedInterpreter(folder?: vscode.Uri): Promise<string | undefined> {
  const environments = vscode.workspace.isTrusted ? (await pythonApi())?.environments : undefined;
  return (await environments?.resolveEnvironment(environments.getActiveEnvironmentPath(folder)))?.executable.uri?.fsPath;
}

export function configuredServer(): string {
  return vscode.workspace.getConfiguration("aporia").get("serverPath", "");
}

export async function findServer(): Promise<string | undefined> {
  for (const candidate of await candidates()) {
    const found = await which(candidate, { nothrow: true });
    if (found) {
      return found;
    }
  }
  return undefined;
}

async function candidates(): Promise<string[]> {
  const roots = vscode.workspace.isTrusted ? (vscode.workspace.workspaceFolders ?? []).map((folder) => folder.uri.fsPath) : [];
  const configured = configuredServer().replace(/^~(?=[\\/])/, os.homedir());
  if (configured) {
    return [path.basename(configured) === configured ? configured : path.resolve(roots[0] ?? os.homedir(), configured)];
  }
  const selected = await selectedInterpreter();
  const folders = [
    ...(selected ? [path.dirname(selected), path.join(path.dirname(selected), SCRIPTS)] : []),
    ...roots.map((root) => path.join(root, ".venv", SCRIPTS)),
  ];
  // `uv tool install` writes to ~/.local/bin, which an editor started from the desktop may not have on PATH.
  const userTool = path.join(os.homedir(), ".local", "bin", "aporia");
  return [...folders.map((folder) => path.join(folder, "aporia")), "aporia", userTool];
}
