--- The public interface. All else is reached through `:Sage`.
local M = {}

--- How many agents are at work, such as "sage: 2 running, 1 waiting", and any quota that
--- is near its end. Empty if there is neither.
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
  for _, vendor in ipairs(require("sage.server").vendors) do
    local words, is_low = require("sage.view").quota(vendor)
    if is_low then
      table.insert(parts, words)
    end
  end
  return #parts > 0 and "sage: " .. table.concat(parts, ", ") or ""
end

return M
