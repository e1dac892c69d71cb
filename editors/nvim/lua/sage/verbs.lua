--- What each `:Sage VERB` does. Each runs in a flow.
local flow = require("sage.flow")
local panel = require("sage.panel")
local prompt = require("sage.prompt")
local review = require("sage.review")
local server = require("sage.server")
local tree = require("sage.tree")
local view = require("sage.view")

---@class sage.Order
---@field name? string the agent that was typed, or else the one under the cursor
---@field typed? string the first word after the verb
---@field text string all that follows that word
---@field bang boolean
---@field attachment? table

---@type table<string, fun(order: sage.Order)>
local M = {}

---@param order sage.Order
---@return sage.Agent
local function agent_of(order)
  local name = order.name or #server.agents == 1 and server.agents[1].name
  if not name and #server.agents == 0 then
    flow.refuse("there is no agent yet; make one with :Sage create")
  end
  name = name
    or flow.select("Agent", server.agents, function(agent)
      return ("%s: %s"):format(agent.name, select(3, view.state(agent)))
    end).name
  return server.require(name)
end

--- One of the runtimes that are installed, with `first` at the top.
local function pick_runtime(offer, first)
  local names = { first }
  for _, runtime in ipairs(offer.runtimes) do
    if runtime.installed and runtime.name ~= first then
      table.insert(names, runtime.name)
    end
  end
  return flow.select("Runtime", names)
end

--- Ask for whatever `settings` leaves open, and create the agent.
local function create(settings)
  local offer = server.call("runtimes", { workdir = settings.workdir })
  settings.name = settings.name or flow.input("Name (optional): "):match("%S+")
  if not (settings.runtime or settings.preset) then
    settings.runtime = pick_runtime(offer, offer.default)
  end
  if offer.repository and settings.worktree == nil then
    settings.worktree = flow.choose("Where should it work?", {
      { "In this folder", false },
      { "In a worktree of its own, to review and merge", true },
    })
  end
  return server.call("create", settings)
end

--- Deliver the order's text, or else what the user writes in a prompt buffer.
local function with_text(order, title, deliver)
  if order.text ~= "" then
    deliver(order.text)
  else
    prompt.open(title, deliver)
  end
end

--- The turn that was typed, or else one picked from the history.
local function turn_of(order, agent, question, extra)
  if order.text ~= "" then
    return tonumber(order.text) or flow.refuse(order.text .. " is not the number of a turn")
  end
  local turns, choices = server.call("history", { agent = agent }).turns, { extra }
  for index = #turns, 1, -1 do
    table.insert(choices, { ("Before %d: %s"):format(index, turns[index].text), index - 1 })
  end
  return flow.choose(question, choices)
end

function M.status()
  tree.open()
end

function M.create(order)
  local settings = {}
  for word in ((order.typed or "") .. " " .. order.text):gmatch("%S+") do
    local key, value = word:match("^([%w_]+)=(.*)")
    local is_json, decoded = pcall(vim.json.decode, value)
    if key and is_json then
      settings[key] = decoded
    else
      settings[key or "name"] = value or word
    end
  end
  panel.open(create(settings).name)
end

function M.open(order)
  vim.api.nvim_set_current_win(panel.open(agent_of(order).name))
end

function M.send(order)
  local name = (#server.agents == 0 and not order.name and create({}) or agent_of(order)).name
  panel.open(name)
  with_text(order, "Task for " .. name, function(text)
    server.call("send", { agent = name, text = text, attachments = { order.attachment } })
  end)
end

function M.fix(order)
  order.text = order.text ~= "" and order.text or "Fix the problems in the attached code."
  M.send(order)
end

function M.steer(order)
  local name = agent_of(order).name
  with_text(order, "Steer " .. name, function(text)
    local agent = server.call("status", { agent = name }).agents[1]
    if agent.task or agent.queued > 0 then
      local steer = { agent = name, text = text, once = true, restart = order.bang }
      local how = { live = "steered", next = "steered from its next turn", restart = "restarted" }
      view.say(name .. ": " .. how[server.call("steer", steer).delivered])
    else
      server.call("send", { agent = name, text = text })
      view.say(name .. " had no task to steer, so this is its next")
    end
  end)
end

function M.approve(order)
  local requests = {} ---@type sage.Request[]
  for _, agent in ipairs(order.typed and { agent_of(order) } or server.agents) do
    vim.list_extend(requests, agent.requests)
  end
  local function label(request)
    return request.agent .. ": " .. vim.fn.strtrans(request.command)
  end
  if #requests == 0 then
    flow.refuse("nothing waits for approval")
  end
  local request = #requests == 1 and requests[1]
    or order.name and agent_of(order).requests[1]
    or flow.select("Request", requests, label)
  local answers = { { "Allow", {} }, { "Deny", { allow = false } } }
  if request.always then
    table.insert(answers, { "Always allow, in this project", { always = true } })
  end
  local answer = flow.choose(label(request), answers)
  server.call("approve", vim.tbl_extend("error", answer, { request = request.id }))
end

function M.cancel(order)
  local agent = agent_of(order)
  server.call("cancel", { task = agent.task or flow.refuse(agent.name .. " is running no task") })
end

function M.retry(order)
  local agent = agent_of(order)
  local last = agent.last or flow.refuse(agent.name .. " has no task to retry")
  server.call("retry", { task = last.id })
end

function M.start(order)
  server.call("start", { agent = agent_of(order).name })
end

function M.stop(order)
  server.call("stop", { agent = agent_of(order).name })
end

function M.remove(order)
  local name = agent_of(order).name
  local question = ("Remove %s and its history?"):format(name)
  if order.typed or flow.choose(question, { { "Keep it", false }, { "Remove it", true } }) then
    server.call("remove", { agent = name, force = order.bang })
  end
end

function M.diff(order)
  review.open(agent_of(order).name)
end

function M.merge(order)
  local name = agent_of(order).name
  local outcome = server.call("merge", { agent = name })
  if outcome.status ~= "conflict" then
    vim.cmd.checktime()
    local merged = #outcome.files > 0 and "Merged " .. table.concat(outcome.files, ", ")
    local left = #outcome.skipped > 0 and "Left out " .. table.concat(outcome.skipped, ", ") .. ". "
    view.say((left or "") .. (merged or "Nothing new"))
    return
  end
  local question = "Nothing was merged. Conflicts: " .. table.concat(outcome.conflicts, ", ")
  if
    flow.choose(question, { { "Have " .. name .. " resolve them", true }, { "Leave it", false } })
  then
    server.call("merge", { agent = name, resolve = true })
  end
end

function M.rewind(order)
  local name = agent_of(order).name
  local to = turn_of(order, name, "Rewind " .. name, { "Undo the last rewind", false })
  server.call("rewind", { agent = name, to = to or nil, undo = not to, files = order.bang })
  vim.cmd.checktime()
end

function M.fork(order)
  local agent = agent_of(order)
  local to = turn_of(order, agent.name, "Fork " .. agent.name, { "As it is now", false })
  local runtime = pick_runtime(server.call("runtimes", {}), agent.runtime)
  panel.open(server.call("fork", { agent = agent.name, to = to or nil, runtime = runtime }).name)
end

return M
