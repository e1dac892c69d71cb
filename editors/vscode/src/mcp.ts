/** Offers sage-mcp to VS Code's own agent, so that it can delegate to sage's. */

import { realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { type Disposable, lm, McpStdioServerDefinition, workspace } from "vscode";
import { isProgram, type Server } from "./server";

export function offerMcp(server: Server): Disposable {
  return lm.registerMcpServerDefinitionProvider("sage", {
    onDidChangeMcpServerDefinitions: server.onConnect,
    provideMcpServerDefinitions() {
      const program = server.program && join(dirname(realpathSync(server.program)), "sage-mcp");
      if (!program || !isProgram(program)) return [];
      const definition = new McpStdioServerDefinition("sage", program, [], {});
      definition.cwd = workspace.workspaceFolders?.[0]?.uri;
      return [definition];
    },
  });
}
