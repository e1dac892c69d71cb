--- Going back to an earlier turn.
local files = require("sage.files")
local flow = require("sage.flow")
local orders = require("sage.order")
local panel = require("sage.panel")
local server = require("sage.server")
local sheet = require("sage.sheet")
local tree = require("sage.tree")
local view = require("sage.view")

---@type table<string, fun(order: sage.Order)>
local M = {}

local DOES = { added = "bring back", deleted = "delete", modified = "change", renamed = "rename" }

--- The turn that was typed, or else one picked from the history or from `others`.
---@return { to?: integer, undo?: true, redo?: true }
local function turn_of(order, agent, question, others)
  if order.text ~= "" then
    return { to = tonumber(order.text) or flow.refuse(order.text .. " is not the number of a turn") }
  end
  local turns, choices = server.call("history", { agent = agent }).turns, { others[1] }
  for index = #turns, 1, -1 do
    local label = ("Before %d: %s"):format(index, view.one_line(turns[index].text))
    table.insert(choices, { label, { to = index - 1 } })
  end
  return flow.choose(question, vim.list_extend(choices, others, 2))
end

local function listing(planned)
  local parts = {}
  local turns = vim.tbl_map(function(turn)
    return ("%d: %s"):format(turn.turn, turn.text)
  end, planned.turns)
  local changes = vim.tbl_map(function(change)
    return DOES[change.status] .. " " .. change.path
  end, planned.changes)
  sheet.list(parts, "forget turn ", turns)
  sheet.list(parts, "", changes, "SageWaiting")
  sheet.list(parts, "Edited since, on the same lines: ", planned.conflicts, "SageFailed")
  sheet.list(parts, "Not saved, so it stays: ", planned.skipped, "SageQuiet")
  sheet.list(parts, "Take care: ", planned.warnings, "SageFailed")
  return #parts > 0 and parts or { { "Bring back the turns that were forgotten." } }
end

--- Show what a rewind would do, and settle whether it takes the files.
local function confirm(agent, wanted, with_files)
  local dry = vim.tbl_extend("force", wanted, { dry_run = true })
  local planned = wanted.to
      and agent.project
      and server.try("rewind", vim.tbl_extend("force", dry, { files = true }))
    or server.call("rewind", dry)
  local keys = { { "y", "go ahead" } }
  local has_choice = wanted.to and #planned.changes + #planned.conflicts > 0
  if has_choice and #planned.conflicts > 0 then
    keys = { { "c", "only forget, and leave the files" } }
  elseif has_choice then
    keys = { { "y", "do all that" }, { "c", "only forget, and leave the files" } }
  end
  local key = sheet.ask("Rewind " .. agent.name, listing(planned), keys)
  wanted.files = key == "y" and (has_choice or with_files) or false
  if key == "y" then
    files.refuse_unsaved({ agent.workdir }, planned.files)
  end
end

function M.rewind(order)
  local agent = orders.agent(order)
  local ways_back =
    { { "Undo the last rewind", { undo = true } }, { "Redo what was undone", { redo = true } } }
  local wanted = turn_of(order, agent.name, "Rewind " .. agent.name, ways_back)
  wanted = vim.tbl_extend("force", wanted, { agent = agent.name, files = order.bang })
  if order.text == "" or order.bang and view.has_screen() then
    confirm(agent, wanted, order.bang)
  end
  local done = server.call("rewind", wanted)
  files.reload()
  view.say(("%s is rewound, with %s"):format(agent.name, view.counted(#done.files, "file")))
end

function M.fork(order)
  local agent = orders.agent(order)
  local to = turn_of(order, agent.name, "Fork " .. agent.name, { { "As it is now", {} } }).to
  local runtime = orders.runtime(server.call("runtimes", {}), agent.runtime)
  local fork = server.call("fork", { agent = agent.name, to = to, runtime = runtime })
  tree.select(fork.name)
  panel.open(fork.name)
  view.warn(files.named("Not copied: ", fork.skipped))
end

return M
