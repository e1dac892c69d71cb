import { commands, type ExtensionContext, window, workspace } from "vscode";
import { showNotices, showStatus } from "./attention";
import { registerCommands } from "./commands";
import { offerMcp } from "./mcp";
import { Panels, VIEW_TYPE } from "./panels";
import { serveOriginals } from "./review";
import { Server } from "./server";
import { showTree } from "./tree";

let server: Server;

export function activate({ subscriptions, extensionUri }: ExtensionContext): void {
  server = new Server();
  const panels = new Panels(server, extensionUri);
  subscriptions.push(
    server.log,
    showTree(server),
    showStatus(server),
    showNotices(server, panels),
    serveOriginals(server),
    offerMcp(server),
    ...registerCommands(server, panels),
    server.onOpen(({ agent, diff }) =>
      diff ? commands.executeCommand("sage.ui.diff", agent) : panels.show(agent),
    ),
    window.registerWebviewPanelSerializer(VIEW_TYPE, {
      deserializeWebviewPanel: (view) => Promise.resolve(panels.adopt(view)),
    }),
    workspace.onDidGrantWorkspaceTrust(() => server.restart()),
    workspace.onDidChangeConfiguration(
      (change) => change.affectsConfiguration("sage.serverPath") && server.restart(),
    ),
  );
  void server.restart();
}

export function deactivate(): Promise<void> {
  return server.stop();
}
