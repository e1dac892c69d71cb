--- An agent's transcript: a Markdown buffer that grows as the server sends more of it.
local flow = require("sage.flow")
local server = require("sage.server")
local tree = require("sage.tree")
local view = require("sage.view")

local M = {}

local TAIL = 200
local GATHER = 40 -- milliseconds in which batches are collected, to be drawn as one
local MOST_PARSED = 1000 -- lines; Tree-sitter reads them all again at each change
local EARLIER = "*Press O for older messages.*\n\n"
local MARKED = {
  ["^%s*✓ "] = "SageDone",
  ["^%s*✗ "] = "SageFailed",
  ["^  %? "] = "SageWaiting",
  ["^  ↳ "] = "SageQuiet",
}

local namespace = vim.api.nvim_create_namespace("sage.panel")
local panels = {} ---@type table<string, { buffer: integer, limit: integer }>
local due = {} ---@type table<string, { text: string, afresh: boolean }> what is not drawn yet

local function subscribe(name)
  local wanted = { agent = name, format = "markdown", limit = panels[name].limit }
  flow.run(server.call, "subscribe", wanted)
end

local function highlight(buffer, first, lines)
  vim.api.nvim_buf_clear_namespace(buffer, namespace, first, -1)
  for index, line in ipairs(lines) do
    local hashes = line:match("^## ") or line:match("^(### )»")
    if hashes then
      local mark = { end_col = #hashes, conceal = "" }
      vim.api.nvim_buf_set_extmark(buffer, namespace, first + index - 1, 0, mark)
    end
    for pattern, group in pairs(MARKED) do
      if line:find(pattern) then
        local mark = { end_col = #line, hl_group = group }
        vim.api.nvim_buf_set_extmark(buffer, namespace, first + index - 1, 0, mark)
      end
    end
  end
end

--- Add text to the end of a buffer. A window goes with it if its cursor is on the last line.
local function append(buffer, text, afresh)
  local last, from_end = vim.api.nvim_buf_line_count(buffer), {}
  for _, window in ipairs(vim.fn.win_findbuf(buffer)) do
    from_end[window] = last - vim.api.nvim_win_get_cursor(window)[1]
  end
  local first = afresh and 0 or last - 1
  local unended = afresh and "" or vim.api.nvim_buf_get_lines(buffer, first, last, true)[1]
  local lines = vim.split(unended .. text, "\n", { plain = true })
  if first + #lines > MOST_PARSED and vim.b[buffer].ts_highlight then
    vim.treesitter.stop(buffer)
  end
  view.write(buffer, first, lines)
  highlight(buffer, first, lines)
  for window, distance in pairs(from_end) do
    if distance == 0 or afresh then
      local row = math.max(first + #lines - distance, 1)
      vim.api.nvim_win_set_cursor(window, { row, distance == 0 and #lines[#lines] or 0 })
    end
  end
end

local function title(name)
  local agent = server.agent(name)
  local why = server.client() and "" or "has no server"
  local chunks = { { name, "SageName" }, { why, "SageQuiet" } }
  if agent then
    local sign, group, doing = view.state(agent)
    local place = (agent.runtime or "") .. (agent.worktree and ", worktree" or "")
    chunks = { { sign, group }, { name, "SageName" }, { place, "SageQuiet" }, { doing, group } }
  end
  for _, window in ipairs(vim.fn.win_findbuf(panels[name].buffer)) do
    view.bar(window, chunks)
  end
end

local function draw()
  local taken = due
  due = {}
  for name, new in pairs(taken) do
    if panels[name] then
      append(panels[name].buffer, new.text, new.afresh)
    end
  end
end

server.on("events", function(batch)
  if not next(due) then
    vim.defer_fn(draw, GATHER)
  end
  local new = not batch.reset and due[batch.agent]
    or { text = batch.earlier and EARLIER or "", afresh = batch.reset }
  new.text = new.text .. batch.markdown
  due[batch.agent] = new
end)

server.on("agents", function()
  vim.iter(panels):each(title)
end)

server.on("connected", function()
  vim.iter(panels):each(subscribe)
end)

--- A window that grew would otherwise show a gap under the end that it follows.
vim.api.nvim_create_autocmd("WinResized", {
  group = vim.api.nvim_create_augroup("sage.panel", {}),
  callback = function()
    local window = view.window("panel")
    if window and vim.fn.line(".", window) == vim.fn.line("$", window) then
      vim.fn.win_execute(window, "call winrestview({ 'topline': 1, 'skipcol': 0 })")
    end
  end,
})

---@param agent sage.Agent
local function create(agent)
  local name = agent.name
  local buffer = view.buffer("sage://" .. name)
  panels[name] = { buffer = buffer, limit = TAIL }
  vim.b[buffer].sage_agent = name
  vim.bo[buffer].path = vim.fn.escape(agent.workdir or "", " ,\\`") -- for gf
  vim.bo[buffer].modifiable = false
  view.map(buffer, view.KEYS)
  view.map(buffer, {
    O = function()
      panels[name].limit = panels[name].limit * 5
      subscribe(name)
    end,
  })
  vim.api.nvim_create_autocmd("BufUnload", {
    buffer = buffer,
    callback = function()
      panels[name] = nil
      if server.client() then
        flow.run(server.call, "unsubscribe", { agent = name })
      end
    end,
  })
end

--- In a flow: show an agent's panel, and leave the cursor where it is.
---@param name string
---@return integer window
function M.open(name)
  local agent = server.require(name)
  local new = not panels[name]
  if new then
    create(agent)
  end
  local buffer = panels[name].buffer
  local window = view.dock(buffer, "panel")
  if new then
    vim.bo[buffer].filetype = "markdown"
    pcall(vim.treesitter.start, buffer) -- some builds have no parser
  end
  local options = vim.wo[window][0]
  options.wrap, options.linebreak, options.breakindent = true, true, true
  options.smoothscroll, options.conceallevel, options.concealcursor = true, 2, "n"
  title(name)
  tree.fit()
  if new then
    subscribe(name)
  end
  return window
end

return M
