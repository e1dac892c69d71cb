--- `:checkhealth sage`
local flow = require("sage.flow")
local server = require("sage.server")

local M = {}

function M.check()
  local cmd, offer = server.options().cmd, nil
  vim.health.start("sage")
  if vim.fn.executable(cmd[1]) == 0 then
    return vim.health.error(cmd[1] .. " was not found", server.INSTALL)
  end
  flow.run(function()
    offer = server.call("runtimes", {})
  end)
  vim.wait(20000, function()
    return offer ~= nil or not server.client()
  end)
  if not offer then
    local advice = { "see :messages, and " .. vim.lsp.log.get_filename(), "run `sage doctor`" }
    return vim.health.error(cmd[1] .. " does not answer", advice)
  end
  local version = assert(server.client()).server_info.version
  vim.health.ok(("sage-lsp %s answers, from %s"):format(version, vim.fn.exepath(cmd[1])))
  vim.health.ok(("New agents run on %s; `sage doctor` checks each runtime"):format(offer.default))
  if offer.repository then
    vim.health.ok("The project is " .. offer.repository)
  else
    vim.health.info("This folder is in no git repository, so there are no worktrees or diffs")
  end
end

return M
