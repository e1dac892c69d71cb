--- The agents as a tree, one to a line.
local server = require("sage.server")
local view = require("sage.view")

local M = {}

local namespace = vim.api.nvim_create_namespace("sage.tree")
local buffer = -1
local shown = {} ---@type sage.Agent[]

--- Each agent's indent, and the width of the longest name with its indent.
local function indents()
  local found, widest = {}, 0
  for _, agent in ipairs(server.agents) do
    found[agent.name] = found[agent.parent] and found[agent.parent] .. "  " or ""
    widest = math.max(widest, #found[agent.name] + #agent.name)
  end
  return found, widest
end

local function rows()
  local indent, widest = indents()
  local longest = vim.iter(server.agents):fold(0, function(most, agent)
    return math.max(most, #(agent.runtime or ""))
  end)
  return vim.tbl_map(function(agent)
    local sign, group, doing = view.state(agent)
    local runtime, lead = agent.runtime or "", indent[agent.name]
    return {
      { lead .. sign .. " ", group },
      { agent.name .. (" "):rep(widest + 2 - #lead - #agent.name), "SageName" },
      { runtime .. (" "):rep(longest + 2 - #runtime), "SageQuiet" },
      { doing, group },
    }
  end, server.agents)
end

local function paint(chunks_by_row)
  local lines = vim.tbl_map(function(chunks)
    return vim.iter(chunks):fold("", function(line, chunk)
      return line .. chunk[1]
    end)
  end, chunks_by_row)
  view.write(buffer, 0, lines)
  vim.api.nvim_buf_clear_namespace(buffer, namespace, 0, -1)
  for row, chunks in ipairs(chunks_by_row) do
    local column = 0
    for _, chunk in ipairs(chunks) do
      local mark = { end_col = column + #chunk[1], hl_group = chunk[2] }
      vim.api.nvim_buf_set_extmark(buffer, namespace, row - 1, column, mark)
      column = mark.end_col
    end
  end
end

--- Make the tree no taller than it needs to be, if a panel can have the rest.
function M.fit()
  local window = view.window("tree")
  if window and view.window("panel") then
    local height = math.max(#shown, 1) + 2
    vim.api.nvim_win_set_height(window, math.min(height, math.floor(vim.o.lines / 3)))
  end
end

local function draw()
  if not vim.api.nvim_buf_is_loaded(buffer) then
    return
  end
  local before, selected = #shown, {}
  for _, window in ipairs(vim.fn.win_findbuf(buffer)) do
    selected[window] = shown[vim.api.nvim_win_get_cursor(window)[1]]
  end
  shown = server.agents
  paint(#shown > 0 and rows() or { { { "No agents yet. Press c to create one.", "SageQuiet" } } })
  for row, agent in ipairs(shown) do -- a key must act on the agent that the user picked
    for window, was in pairs(selected) do
      if was.name == agent.name then
        vim.api.nvim_win_set_cursor(window, { row, vim.api.nvim_win_get_cursor(window)[2] })
      end
    end
  end
  if #shown ~= before then
    M.fit()
  end
end

server.on("agents", draw)

--- The agent under the cursor, if the cursor is in the tree.
---@return string?
function M.selected()
  local agent = vim.api.nvim_get_current_buf() == buffer and shown[vim.fn.line(".")]
  return agent and agent.name or nil
end

--- Put the tree's cursor on an agent, so that the next key acts on it.
---@param name string
function M.select(name)
  for row, agent in ipairs(shown) do
    for _, window in ipairs(agent.name == name and vim.fn.win_findbuf(buffer) or {}) do
      vim.api.nvim_win_set_cursor(window, { row, 0 })
    end
  end
end

function M.open()
  buffer = view.buffer("sage:///agents")
  local window = view.dock(buffer, "tree")
  local options = vim.wo[window][0]
  options.wrap, options.winfixheight = false, true
  view.bar(window, { { "Agents", "SageName" }, { " g? for keys", "SageQuiet" } })
  view.map(buffer, view.KEYS)
  view.map(buffer, { ["<CR>"] = "open" })
  vim.bo[buffer].filetype = "sage-tree"
  draw()
  M.fit()
  vim.api.nvim_set_current_win(window)
end

return M
