import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, isAbsolute, join } from "node:path";
import { commands, type ExtensionContext, window, workspace } from "vscode";
import { LanguageClient } from "vscode-languageclient/node";

const LANGUAGES = ["ptx", "cuda-cpp", "cuda", "cpp", "c", "python", "julia"];
const PROGRAM = process.platform === "win32" ? "ptxlint.exe" : "ptxlint";

let client: LanguageClient | undefined;
let restarted = Promise.resolve();

export function activate(context: ExtensionContext): void {
  context.subscriptions.push(
    commands.registerCommand("ptxlint.restart", restart),
    workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("ptxlint.path")) restart();
    }),
  );
  restart();
}

export async function deactivate(): Promise<void> {
  const running = client;
  client = undefined;
  await running?.dispose().catch(() => undefined);
}

/** One after the other, so that two servers never run at once. */
function restart(): void {
  restarted = restarted
    .then(deactivate)
    .then(start)
    .catch((error: unknown) => void window.showErrorMessage(`ptxlint: ${String(error)}`));
}

async function start(): Promise<void> {
  const command = findProgram();
  if (command === undefined) {
    void window.showErrorMessage(
      "ptxlint was not found. Install it, or set ptxlint.path to its absolute path.",
    );
    return;
  }
  const documentSelector = [
    ...LANGUAGES.flatMap((language) => ["file", "untitled"].map((scheme) => ({ scheme, language }))),
    // Style sheets have this extension too; the server tells them apart by content.
    { scheme: "file", pattern: "**/*.sass" },
  ];
  client = new LanguageClient("ptxlint", { command, args: ["lsp"] }, { documentSelector });
  await client.start();
}

/** Only absolute paths count: a relative one would run a program from the open folder. */
function findProgram(): string | undefined {
  const setting = workspace.getConfiguration("ptxlint").inspect<string>("path");
  const configured = setting?.globalValue?.replace(/^~(?=[/\\])/, homedir());
  const cargo = join(process.env.CARGO_HOME ?? join(homedir(), ".cargo"), "bin");
  const folders = [...(process.env.PATH ?? "").split(delimiter), cargo];
  const candidates = configured ? [configured] : folders.map((folder) => join(folder, PROGRAM));
  return candidates.find((path) => isAbsolute(path) && existsSync(path));
}
