--- What goes on without `:Sage`: news of the agents, and the server's offers in files.
local comments = require("sage.review.comments")
local files = require("sage.files")
local flow = require("sage.flow")
local server = require("sage.server")
local view = require("sage.view")

local M = {}

local opened = os.time()
local heard = {} ---@type table<string, number> when each agent's last task ended

--- The one change most worth a message, if any is.
---@param before sage.Agent[]
---@return string?, integer?
local function news(before)
  local asking, ended, failed
  for _, agent in ipairs(server.agents) do
    local was, request, last = server.agent(agent.name, before), agent.requests[1], agent.last
    if request and not (was and vim.deep_equal(was.requests[1], request)) then
      asking = ("%s waits for :Sage approve: %s"):format(agent.name, request.command)
    end
    if last and not agent.parent and last.finished_at > (heard[agent.name] or opened) then
      heard[agent.name] = last.finished_at
      ended = agent.name .. ": " .. last.status .. (last.error and ": " .. last.error or "")
      failed = last.status == "failed" and ended or failed
    end
  end
  local urgent = asking or failed
  return urgent or ended, urgent and vim.log.levels.WARN or vim.log.levels.INFO
end

server.on("agents", function(before)
  local text, level = news(before)
  if text then
    view.say(text, level)
  end
  files.reload()
  vim.cmd("redrawstatus!")
end)

server.on("overview", function(before)
  for _, vendor in ipairs(server.vendors) do
    local was = vim.iter(before):find(function(each)
      return each.runtime == vendor.runtime
    end) or {}
    if vendor.held and not was.held then
      view.say("Work is " .. view.held(vendor.held), vim.log.levels.WARN)
    elseif vendor.warning and not (was.warning or vendor.held) then
      view.say(vendor.warning, vim.log.levels.WARN)
    end
  end
  vim.cmd("redrawstatus!")
end)

server.on("open", function(asked)
  flow.run(require(asked.diff and "sage.review" or "sage.panel").open, asked.agent)
end)

--- Attaching changes `K` and 'omnifunc', so leave alone a file with no server and no comment.
local function attach(buffer)
  local client = server.client()
  if not client or vim.bo[buffer].buftype ~= "" or vim.api.nvim_buf_get_name(buffer) == "" then
    return
  end
  local wanted = #vim.lsp.get_clients({ bufnr = buffer }) > 0
    or vim.api.nvim_buf_call(buffer, function()
      return vim.fn.search([[\C@sage\s]], "cnw", 0, 20) > 0
    end)
  if wanted and not vim.lsp.buf_is_attached(buffer, client.id) then
    vim.lsp.buf_attach_client(buffer, client.id)
  end
end

server.on("connected", function()
  for _, info in ipairs(vim.fn.getbufinfo({ bufloaded = 1 })) do
    attach(info.bufnr)
  end
end)

function M.start()
  local group = vim.api.nvim_create_augroup("sage", {})
  vim.api.nvim_create_autocmd({ "BufWinEnter", "LspAttach", "TextChanged", "TextChangedI" }, {
    group = group,
    callback = function(event)
      if not event.event:find("^Text") or vim.api.nvim_get_current_line():find("@sage%s") then
        attach(event.buf)
      end
    end,
  })
  comments.start(group)
  vim.api.nvim_create_autocmd("DirChanged", { group = group, callback = server.follow_folder })
  if server.options().autostart and view.has_screen() then
    server.start()
  end
end

return M
