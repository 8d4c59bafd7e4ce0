// Asks what supplies one model's outputs, and keeps the answer in the settings of the model's folder.

import * as vscode from "vscode";

interface Choice {
  program?: string;
  python?: string;
}

export async function chooseOutsideCode(model: vscode.Uri): Promise<void> {
  if (model.scheme === "untitled") {
    void vscode.window.showWarningMessage("Aporia: save the model first, as its outside code runs in its folder.");
    return;
  }
  // A model in no folder of the workspace goes by its whole path, in the user's own settings.
  const folder = vscode.workspace.getWorkspaceFolder(model);
  const settings = vscode.workspace.getConfiguration("aporia", model);
  const saved = settings.inspect<Record<string, Choice>>("outside");
  const choices = (folder ? saved?.workspaceFolderValue : saved?.globalValue) ?? {};
  const key = folder ? vscode.workspace.asRelativePath(model, false) : model.fsPath;
  const { program, python, ...rest } = choices[key] ?? {};
  const answer = await vscode.window.showInputBox({
    title: `What supplies the outputs of ${key}?`,
    prompt: "A command, or --python FILE.py:FUNCTION. It runs in the model's folder when you run a campaign.",
    value: python ? `--python ${python}` : program,
  });
  if (answer?.trim()) {
    const named = /^\s*--python\s+(.*\S)/.exec(answer);
    const choice = named ? { python: named[1] } : { program: answer.trim() };
    const target = folder ? vscode.ConfigurationTarget.WorkspaceFolder : vscode.ConfigurationTarget.Global;
    await settings.update("outside", { ...choices, [key]: { ...choice, ...rest } }, target);
  }
}
