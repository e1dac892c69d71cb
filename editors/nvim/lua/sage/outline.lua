--- The order of the tree's rows: the agents outside any flow, then each flow with its steps.
local server = require("sage.server")

---@class sage.Row
---@field indent string
---@field name string
---@field agent? sage.Agent
---@field step? sage.Step
---@field flow? sage.Flow

local M = {}

--- For each step of a flow its agents, and under "" the others. Sub-agents go with their parent.
local function grouped()
  local steps, groups, placed = {}, { [""] = {} }, {}
  for _, flow in ipairs(server.flows) do
    for _, step in ipairs(flow.steps) do
      steps[flow.name .. "/" .. step.name] = step
    end
  end
  for _, agent in ipairs(server.agents) do
    local key, above =
      agent.flow and agent.flow.name .. "/" .. agent.flow.step, placed[agent.parent]
    local row = { name = agent.name, agent = agent, indent = "", group = "", step = steps[key] }
    if row.step then
      row.indent, row.group = "  ", key
    elseif above then
      row.indent, row.group = above.indent .. "  ", above.group
    end
    placed[agent.name], groups[row.group] = row, groups[row.group] or {}
    table.insert(groups[row.group], row)
  end
  return groups
end

---@return sage.Row[]
function M.rows()
  local groups = grouped()
  local rows = groups[""]
  for _, flow in ipairs(server.flows) do
    table.insert(rows, { indent = "", name = flow.name, flow = flow })
    for _, step in ipairs(flow.steps) do
      local alone = { { indent = "  ", name = step.name, step = step } }
      vim.list_extend(rows, groups[flow.name .. "/" .. step.name] or alone)
    end
  end
  return rows
end

return M
