--- Making, showing, changing and removing agents.
local flow = require("sage.flow")
local orders = require("sage.order")
local panel = require("sage.panel")
local prompt = require("sage.prompt")
local server = require("sage.server")
local tree = require("sage.tree")
local view = require("sage.view")

---@type table<string, fun(order: sage.Order): any>
local M = {}

local LEVELS = {
  { "read-only: it changes nothing", "read-only" },
  { "ask: it asks before edits and commands", "ask" },
  { "edit: it edits its folder, and asks before commands", "edit" },
  { "sandbox: it runs commands too, held to its folder", "sandbox" },
  { "full: it does not ask", "full" },
}

function M.status()
  tree.open()
end

--- Ask for whatever the order leaves open, and create the agent.
function M.create(order)
  local settings, names = orders.settings(order.words)
  local offer = server.call("runtimes", { workdir = settings.workdir })
  settings.name = settings.name or names[#names] or flow.input("Name (optional): "):match("%S+")
  if not (settings.runtime or settings.preset) then
    settings.runtime = orders.runtime(offer, offer.default)
  end
  if offer.repository and settings.worktree == nil then
    settings.worktree = flow.choose("Where should it work?", {
      { "In this folder", false },
      { "In a worktree of its own, to review and merge", true },
    })
  end
  local agent = server.call("create", settings)
  tree.select(agent.name)
  panel.open(agent.name)
  if agent.warning then
    vim.notify("sage: " .. agent.warning, vim.log.levels.WARN)
  end
  return agent
end

function M.open(order)
  vim.api.nvim_set_current_win(panel.open(orders.agent(order).name))
end

local function apply(name, settings)
  server.call("set", vim.tbl_extend("force", settings, { agent = name }))
  view.say(name .. ": changed from its next task on")
end

local function pick_setting(agent)
  local function shown(key, otherwise)
    local value = type(agent[key]) == "table" and table.concat(agent[key], ", ") or agent[key]
    return { ("%s: %s"):format(key, value ~= "" and value or otherwise), key }
  end
  return flow.choose("Settings of " .. agent.name, {
    shown("model", "the default"),
    shown("effort", "the default"),
    shown("permissions", "the default"),
    shown("allow", "no commands"),
    shown("verify", "nothing"),
  })
end

local function edit_rules(agent)
  local rules = table.concat(agent.allow, "\n")
  local asking = { title = "Commands to allow, one a line", kind = "rules", text = rules }
  asking.does, asking.filetype, asking.may_be_empty = "saves", "sh", true
  prompt.open(asking, function(text)
    apply(agent.name, { allow = vim.split(text, "\n", { trimempty = true }) })
  end)
end

function M.set(order)
  local agent = orders.agent(order)
  local settings, others = orders.settings(order.text)
  if #others > 0 then
    flow.refuse(others[1] .. " is no setting; write one like model=NAME, or none to choose")
  end
  local key = not next(settings) and pick_setting(agent)
  if key == "allow" then
    return edit_rules(agent)
  elseif key == "permissions" then
    settings[key] = flow.choose("What may it do unasked?", LEVELS)
  elseif key then
    settings[key] = flow.input(key .. " (empty for the default): ", agent[key])
  end
  apply(agent.name, settings)
end

function M.start(order)
  server.call("start", { agent = orders.agent(order).name })
end

function M.stop(order)
  server.call("stop", { agent = orders.agent(order).name })
end

function M.remove(order)
  local name = orders.agent(order).name
  local question = ("Remove %s and its history?"):format(name)
  if order.typed or flow.choose(question, { { "Keep it", false }, { "Remove it", true } }) then
    server.call("remove", { agent = name, force = order.bang })
  end
end

return M
