import { commands, type ExtensionContext, window, workspace } from "vscode";
import { showNotices, showStatus } from "./attention";
import { registerCommands } from "./commands";
import { offerMcp } from "./mcp";
import { Panels, VIEW_TYPE } from "./panels";
import { showQuota } from "./quota";
import { Comments } from "./review/comments";
import { offerHunks } from "./review/hunks";
import { Reviews } from "./review/reviews";
import { Server } from "./server";
import { showTree } from "./tree";

let server: Server;

export function activate(context: ExtensionContext): void {
  server = new Server();
  const panels = new Panels(server, context);
  const reviews = new Reviews(server);
  const comments = new Comments(server, reviews);
  context.subscriptions.push(
    server.log,
    showTree(server),
    showStatus(server),
    showQuota(server),
    showNotices(server, panels),
    reviews,
    comments,
    offerHunks(server, reviews),
    offerMcp(server),
    ...registerCommands(server, panels, reviews, comments),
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
