--- The public interface. All else is reached through `:Sage`.
local M = {}

--- How many agents are at work, such as "sage: 2 running, 1 waiting". Empty if none is.
---@return string
function M.statusline()
  local counts = { running = 0, waiting = 0, idle = 0, stopped = 0 }
  for _, agent in ipairs(require("sage.server").agents) do
    counts[agent.state] = counts[agent.state] + 1
  end
  local parts = {}
  for _, state in ipairs({ "running", "waiting" }) do
    if counts[state] > 0 then
      table.insert(parts, counts[state] .. " " .. state)
    end
  end
  return #parts > 0 and "sage: " .. table.concat(parts, ", ") or ""
end

return M
