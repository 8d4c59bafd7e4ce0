// Asks what supplies one model's outputs, and keeps the answer in the workspace's settings.

import * as vscode from "vscode";

interface Choice {
  program?: string;
  python?: string;
}

export async function chooseOutsideCode(model: vscode.Uri): Promise<void> {
  const settings = vscode.workspace.getConfiguration("aporia");
  const choices = settings.inspect<Record<string, Choice>>("outside")?.workspaceValue ?? {};
  const key = vscode.workspace.asRelativePath(model, false);
  const { program, python, ...rest } = choices[key] ?? {};
  const answer = await vscode.window.showInputBox({
    title: `What supplies the outputs of ${key}?`,
    prompt: "A command, or --python FILE.py:FUNCTION. It runs in the model's folder when you run a campaign.",
    value: python ? `--python ${python}` : program,
  });
  if (answer?.trim()) {
    const named = /^\s*--python\s+(.*\S)/.exec(answer);
    const choice = named ? { python: named[1] } : { program: answer.trim() };
    await settings.update("outside", { ...choices, [key]: { ...choice, ...rest } }, vscode.ConfigurationTarget.Workspace);
  }
}
