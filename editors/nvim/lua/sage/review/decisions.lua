--- Moving an agent's work, and taking that back. All run in a flow.
local files = require("sage.files")
local flow = require("sage.flow")
local reviews = require("sage.review")
local server = require("sage.server")
local view = require("sage.view")

local M = {}

local made = {} ---@type table<string, ("merge"|"discard")[]> by agent, what can be undone

--- Bring the buffers and the agent's review up to date with the files.
---@param agent string
function M.refresh(agent)
  files.reload()
  local review = reviews.of(agent)
  if review then
    reviews.reload(review)
  end
end

--- Stop if a buffer has edits that the agent's work would pass over or collide with.
---@param agent sage.Agent
---@param changes table a diff
---@param paths string[]
function M.refuse_unsaved(agent, changes, paths)
  files.refuse_unsaved({ changes.root, agent.project }, paths)
end

--- Offer to hand conflicts back to the agent.
---@param verb "merge"|"sync"
---@param outcome table
function M.conflicted(verb, outcome)
  local name = outcome.agent
  local question = "Nothing was changed. Conflicts: " .. table.concat(outcome.conflicts, ", ")
  local choices = { { "Have " .. name .. " resolve them", true }, { "Leave it", false } }
  if flow.choose(question, choices) then
    server.call(verb, { agent = name, resolve = true })
    M.refresh(name)
  end
end

--- Run a verb that has an `expect`. If it refuses, show the changes as they are now.
---@param verb string
---@param arguments table
---@return table
function M.call(verb, arguments)
  local outcome, refusal = server.try(verb, arguments)
  if refusal then
    M.refresh(arguments.agent)
  end
  return outcome or flow.refuse(assert(refusal).message)
end

--- Run `merge` or `discard`, and tell what came of it.
---@param verb "merge"|"discard"
---@param arguments table
---@param done string such as "Merged"
function M.make(verb, arguments, done)
  local name, outcome = arguments.agent, M.call(verb, arguments)
  if outcome.status == "conflict" then
    return M.conflicted("merge", outcome)
  end
  made[name] = made[name] or {}
  if arguments.undo then
    table.remove(made[name])
  elseif #outcome.files > 0 then
    table.insert(made[name], verb)
  end
  M.refresh(name)
  local commit = outcome.commit and " as " .. outcome.commit:sub(1, 7) or ""
  view.say((files.named(done .. " ", outcome.files)[1] or "Nothing new") .. commit)
  view.warn(vim.list_extend(files.named("Left out ", outcome.skipped), outcome.warnings or {}))
end

--- Take back the last merge or discard. If that was not made here, ask which.
---@param agent sage.Agent
function M.undo(agent)
  local stack = made[agent.name] or {}
  local verb = stack[#stack]
    or flow.choose(
      "Undo",
      { { "The last merge or keep", "merge" }, { "The last discard", "discard" } }
    )
  M.make(verb, { agent = agent.name, undo = true }, ("Undid the %s of"):format(verb))
end

return M
