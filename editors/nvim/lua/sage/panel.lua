--- An agent's transcript: a Markdown buffer that grows as the server sends more of it.
local code = require("sage.code")
local flow = require("sage.flow")
local markup = require("sage.markup")
local server = require("sage.server")
local tree = require("sage.tree")
local view = require("sage.view")

local M = {}

local TAIL = 200
local GATHER = 40 -- milliseconds in which batches are collected, to be drawn as one
local MOST_PARSED = 1000 -- lines; Tree-sitter reads them all again at each change
local EARLIER = "*Press O for older messages.*\n\n"

---@type table<string, { buffer: integer, limit: integer, markup: sage.Markup, context?: table }>
local panels = {}
local due = {} ---@type table<string, { text: string, afresh: boolean }> what is not drawn yet

local function subscribe(name)
  local wanted = { agent = name, format = "markdown", limit = panels[name].limit }
  flow.run(server.call, "subscribe", wanted)
end

--- Add text to the end of a buffer. A window goes with it if its cursor is on the last line.
local function append(panel, text, afresh)
  local buffer = panel.buffer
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
  if afresh then
    panel.markup = markup.new(buffer)
  end
  view.write(buffer, first, lines)
  markup.extend(panel.markup, first, lines)
  for window, distance in pairs(from_end) do
    if distance == 0 or afresh then
      local row = math.max(first + #lines - distance, 1)
      vim.api.nvim_win_set_cursor(window, { row, distance == 0 and #lines[#lines] or 0 })
    end
  end
  code.colour(buffer)
end

--- How full the context is, if the runtime has said.
local function fullness(context)
  local known = context and type(context.size) == "number" and context.size > 0
  return known and (" %d%% of context"):format(100 * context.used / context.size) or ""
end

local function title(name)
  local agent = server.agent(name)
  local why = server.client() and "" or "has no server"
  local chunks = { { name, "SageName" }, { why, "SageQuiet" } }
  if agent then
    local sign, group, doing = view.state(agent)
    local place = (agent.runtime or "") .. (agent.worktree and ", worktree" or "")
    chunks = { { sign, group }, { name, "SageName" }, { place, "SageQuiet" }, { doing, group } }
    table.insert(chunks, { fullness(panels[name].context), "SageQuiet" })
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
      append(panels[name], new.text, new.afresh)
      title(name)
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
  local panel = panels[batch.agent]
  if panel and (batch.context or batch.reset) then
    panel.context = batch.context
  end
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
  panels[name] = { buffer = buffer, limit = TAIL, markup = markup.new(buffer) }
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
