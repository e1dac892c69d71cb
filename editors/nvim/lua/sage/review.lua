--- An agent's changes in Neovim's own diff mode: one tab, and one file at a time.
local flow = require("sage.flow")
local server = require("sage.server")
local view = require("sage.view")

local M = {}

local function fill(window, agent, side, path, text)
  local buffer = view.buffer(("sage://%s/%s/%s"):format(agent, side, path))
  local lines = vim.split(((text or "(not text)"):gsub("\n$", "")), "\n", { plain = true })
  vim.b[buffer].sage_agent = agent
  view.write(buffer, 0, lines)
  vim.api.nvim_win_set_buf(window, buffer)
  vim.api.nvim_win_call(window, function()
    vim.bo.filetype = vim.filetype.match({ filename = path, contents = lines }) or ""
    vim.cmd.diffthis()
  end)
  return buffer
end

local function show(agent, files, index, windows)
  local file = files[index]
  local change = server.call("diff", { agent = agent, path = file.path, stat = true })
  if not windows then
    vim.cmd("tab split")
    windows =
      { vim.api.nvim_get_current_win(), vim.api.nvim_open_win(0, true, { split = "right" }) }
  elseif not vim.iter(windows):all(vim.api.nvim_win_is_valid) then
    return
  end
  local function step(by)
    return function()
      flow.run(show, agent, files, (index + by - 1) % #files + 1, windows)
    end
  end
  local keys =
    { ["]f"] = step(1), ["[f"] = step(-1), p = "merge", s = "send", q = vim.cmd.tabclose }
  view.map(fill(windows[1], agent, "before", file.old_path, change.before), keys)
  view.map(fill(windows[2], agent, "after", file.path, change.after), keys)
  view.bar(
    windows[1],
    { { file.old_path, "SageName" }, { " ]f next, p merge, q close", "SageQuiet" } }
  )
  view.bar(windows[2], {
    { file.path, "SageName" },
    { "+" .. file.added, "SageDone" },
    { "-" .. file.removed, "SageFailed" },
    { (" %s by %s, %d of %d"):format(file.status, agent, index, #files), "SageQuiet" },
  })
end

--- In a flow.
---@param agent string
function M.open(agent)
  local files = server.call("diff", { agent = agent, stat = true }).files
  if #files == 0 then
    flow.refuse(agent .. " has no changes to review")
  end
  show(agent, files, 1)
end

return M
