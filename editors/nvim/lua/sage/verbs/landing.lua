--- Taking all of an agent's work: into the checkout, onto the branch or into a pull request.
local decisions = require("sage.review.decisions")
local files = require("sage.files")
local flow = require("sage.flow")
local orders = require("sage.order")
local prompt = require("sage.prompt")
local reviews = require("sage.review")
local server = require("sage.server")
local sheet = require("sage.sheet")
local sides = require("sage.review.sides")
local view = require("sage.view")

---@type table<string, fun(order: sage.Order)>
local M = {}

local function all_changes(name)
  return server.call("diff", { agent = name, all = true, stat = true })
end

--- All that the agent has changed, as the user has read it if a review of that is open.
---@param agent sage.Agent
local function read_changes(agent)
  local review = reviews.of(agent.name)
  local changes = review and review.scope.all and review.changes or all_changes(agent.name)
  local paths = vim.tbl_map(function(file)
    return file.path
  end, changes.files)
  decisions.refuse_unsaved(agent, changes, paths)
  if agent.worktree then
    files.refuse_unsaved({ changes.root })
  end
  return changes
end

--- For the verbs that take no `expect`.
local function refuse_changed(changes)
  if all_changes(changes.agent).id ~= changes.id then
    decisions.refresh(changes.agent)
    flow.refuse(changes.agent .. "'s changes are no longer those that were read; read them again")
  end
end

local function is_all_on_screen(name)
  local review = reviews.here()
  return review ~= nil
    and review.agent == name
    and review.scope.all
    and #review.changes.files == 1
    and sides.are_visible(review, review.texts.hunks)
end

--- Add the files that would be taken, and what a dry run says of them.
local function describe(parts, changes, planned)
  local counts = {}
  for _, file in ipairs(changes.files) do
    counts[file.path] = ("  +%d -%d"):format(file.added, file.removed)
  end
  local listed = vim.tbl_map(function(path)
    return path .. (counts[path] or "")
  end, #planned.files > 0 and planned.files or vim.fn.sort(vim.tbl_keys(counts)))
  sheet.list(parts, "", listed)
  sheet.list(parts, "Conflicts: ", planned.conflicts, "SageFailed")
  sheet.list(parts, "Left out: ", planned.skipped, "SageQuiet")
  sheet.list(parts, "Take care: ", planned.warnings, "SageFailed")
  return parts
end

local function edit_message(name, planned, does, deliver)
  local title = ("Message for %s from %s"):format(view.counted(#planned.files, "file"), name)
  local asking = { title = title, kind = "commit " .. name, text = planned.message or "" }
  asking.does, asking.filetype = does, "gitcommit"
  prompt.open(asking, deliver)
end

--- The settings after the agent's name, and the dry run of its merge.
local function prepare(order)
  local agent = orders.agent(order)
  local changes, wanted = read_changes(agent), orders.settings(order.text)
  wanted.agent, wanted.expect = agent.name, changes.id
  local dry = { agent = agent.name, expect = changes.id, dry_run = true }
  return agent, wanted, changes, decisions.call("merge", dry)
end

local function commit(wanted, planned)
  edit_message(wanted.agent, planned, "commits", function(message)
    decisions.make("merge", vim.tbl_extend("force", wanted, { message = message }), "Committed")
  end)
end

function M.merge(order)
  local agent, wanted, changes, planned = prepare(order)
  local is_plain = planned.status == "merged"
  if is_plain and view.has_screen() and not (order.bang or is_all_on_screen(agent.name)) then
    local keys = agent.worktree and { { "y", "merge" }, { "C", "commit" } } or { { "y", "keep" } }
    local title = ("Take %s from %s?"):format(view.counted(#planned.files, "file"), agent.name)
    if sheet.ask(title, describe({}, changes, planned), keys) == "C" then
      return commit(wanted, planned)
    end
  end
  decisions.make("merge", wanted, agent.worktree and "Merged" or "Kept")
end

function M.commit(order)
  local agent, wanted, changes, planned = prepare(order)
  if not agent.worktree then
    flow.refuse(agent.name .. " works in your own files, so commit them with git")
  elseif planned.status == "conflict" then
    return decisions.conflicted("merge", planned)
  elseif #planned.files == 0 then
    flow.refuse(agent.name .. " has nothing new to commit")
  elseif not (order.bang or is_all_on_screen(agent.name)) then
    local title = ("Commit %s on %s?"):format(view.counted(#planned.files, "file"), planned.branch)
    sheet.ask(title, describe({}, changes, planned), { { "y", "write the message" } })
  end
  commit(wanted, planned)
end

local function report_landing(outcome)
  local told, troubles = {}, {}
  for _, entry in ipairs(outcome.entries) do
    decisions.refresh(entry.agent)
    local waits = #entry.requests > 0 and "it waits for :Sage approve" or nil
    table.insert(told, entry.agent .. " " .. entry.status)
    for _, why in ipairs(vim.list_extend({ entry.reason or waits }, entry.warnings)) do
      table.insert(troubles, entry.agent .. ": " .. why)
    end
  end
  if #troubles > 0 then
    return view.warn(vim.list_extend({ table.concat(told, ", ") }, troubles))
  end
  view.say(table.concat(told, ", "))
end

--- Edit the messages from the agent at `index` on, and then go on.
local function edit_messages(wanted, plans, index, go_on)
  local name = wanted.agents[index]
  if not name then
    return go_on()
  end
  edit_message(name, plans[name], index < #wanted.agents and "goes on" or "lands", function(text)
    wanted.messages = vim.tbl_extend("force", wanted.messages or {}, { [name] = text })
    edit_messages(wanted, plans, index + 1, go_on)
  end)
end

function M.land(order)
  local wanted, names = orders.settings(order.words)
  wanted.agents = #names > 0 and names or { orders.agent(order).name }
  local parts, plans, read = {}, {}, {}
  for _, name in ipairs(wanted.agents) do
    local changes = read_changes(server.require(name))
    plans[name] = server.call("merge", { agent = name, dry_run = true })
    sheet.list(parts, name .. ": ", { (plans[name].message or ""):match("[^\n]*") }, "SageName")
    vim.list_extend(parts, describe({}, changes, plans[name]))
    table.insert(read, changes)
  end
  local function land()
    for _, changes in ipairs(read) do
      refuse_changed(changes)
    end
    view.say("Landing " .. table.concat(wanted.agents, ", "))
    report_landing(server.call("land", wanted))
  end
  local title = ("Land on %s?"):format(plans[wanted.agents[1]].branch)
  local keys = { { "y", "land" }, { "e", "edit the messages first" } }
  if not order.bang and sheet.ask(title, parts, keys) == "e" then
    return edit_messages(wanted, plans, 1, land)
  end
  land()
end

function M.sync(order)
  local agent = orders.agent(order)
  files.refuse_unsaved({ agent.worktree and agent.workdir or nil })
  local outcome = server.call("sync", { agent = agent.name })
  if outcome.status == "conflict" then
    return decisions.conflicted("sync", outcome)
  end
  decisions.refresh(agent.name)
  view.say(files.named("Synced ", outcome.files)[1] or agent.name .. " is up to date")
end

function M.pr(order)
  local agent = orders.agent(order)
  local changes, wanted = read_changes(agent), orders.settings(order.text)
  wanted.agent = agent.name
  local planned = server.call("pr", vim.tbl_extend("force", wanted, { dry_run = true }))
  local title = ("Push %s, for a pull request into %s?"):format(planned.branch, planned.base)
  sheet.ask(title, describe({}, changes, planned), { { "y", "write the message" } })
  edit_message(agent.name, planned, "pushes", function(message)
    refuse_changed(changes)
    local outcome = server.call("pr", vim.tbl_extend("force", wanted, { message = message }))
    vim.notify(("Pull request %s: %s"):format(outcome.status, outcome.url))
  end)
end

return M
