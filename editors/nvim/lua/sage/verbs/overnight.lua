--- What happened while the user was away, and how much quota is left.
local flow = require("sage.flow")
local server = require("sage.server")
local sheet = require("sage.sheet")
local view = require("sage.view")

---@type table<string, fun(order: sage.Order)>
local M = {}

--- For the verb of a next step, the `:Sage` verb that does it here. Any other opens the agent.
local VERBS = { diff = "diff", land = "land", start = "start", sync = "sync" }

local function read_messages(sender)
  local parts = {}
  for _, message in ipairs(server.call("inbox", {}).messages) do
    if message.from == sender then
      table.insert(parts, { tostring(message.payload.text) })
    end
  end
  sheet.ask("From " .. sender, parts, {}, "markdown")
end

--- An item's next step: the words for it, and what takes it.
---@return string?, function?
local function next_step(item)
  local verb, arguments = vim.tbl_get(item, "next", "verb"), vim.tbl_get(item, "next", "arguments")
  if verb == "retry" then
    return "retry", function()
      server.call("retry", arguments)
    end
  elseif verb == "flow" then
    return "resume it",
      function()
        server.call("flow", vim.tbl_extend("force", arguments, { wait = false }))
      end
  elseif verb == "inbox" then
    return "read it", function()
      read_messages(item.agent)
    end
  elseif item.agent then
    local words = { item.request and "approve" or VERBS[verb] or "open", item.agent }
    return ":Sage " .. table.concat(words, " "),
      function()
        vim.cmd.Sage({ args = words })
      end
  end
end

function M.report(order)
  local hours = order.typed and (tonumber(order.typed) or flow.refuse("give a number of hours"))
  local report = server.call("report", { since = hours and hours * 3600 })
  if #report.items == 0 then
    return view.say(report.summary ~= "" and report.summary or "Nothing has happened")
  end
  local widest = vim.iter(report.items):fold(0, function(most, item)
    return math.max(most, #item.name)
  end)
  local chosen = flow.select(report.summary, report.items, function(item)
    local words = next_step(item)
    local name = item.name .. (" "):rep(widest - #item.name)
    return ("%s  %s%s"):format(name, item.text, words and "  → " .. words or "")
  end)
  local _, take = next_step(chosen)
  if take then
    take()
  end
end

function M.quota()
  local parts, held = {}, {}
  for _, vendor in ipairs(server.call("quota", {}).vendors) do
    table.insert(parts, { vendor.summary, vendor.warning and "SageWaiting" or "SageName" })
    for _, window in ipairs(vendor.windows) do
      local used = window.used and (" is %.0f%% used"):format(window.used * 100) or ""
      local reset = window.resets_at and ", resets at " .. view.clock(window.resets_at) or ""
      table.insert(parts, { "  " .. view.one_line(window.name:gsub("_", " ") .. used .. reset) })
    end
    if vendor.held then
      table.insert(parts, { "  " .. view.held(vendor.held), "SageFailed" })
      table.insert(held, vendor.runtime)
    end
  end
  if #parts == 0 then
    flow.refuse("no vendor has reported its quota yet")
  end
  sheet.ask("Quota", parts, #held > 0 and { { "r", "release the hold" } } or {})
  server.call("quota", { release = #held == 1 and held[1] or flow.select("Release", held) })
end

return M
