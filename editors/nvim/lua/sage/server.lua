--- The connection to sage-lsp, and the agents as it last announced them.
local flow = require("sage.flow")

---@class sage.Request
---@field id string
---@field agent string
---@field kind "command"|"edit"|"read"|"other"|"host"|"question"|"plan"
---@field command string
---@field cwd string
---@field paths string[]
---@field diff? string
---@field plan? string
---@field questions? { text: string, options: string[], details?: string[], multiple?: boolean }[]
---@field warning? string
---@field rule? string what "always" would save

---@class sage.Agent
---@field name string
---@field runtime? string
---@field parent? string
---@field workdir? string
---@field project? string
---@field worktree boolean
---@field review? string changes with its comments, keeps and discards
---@field error? string
---@field state "idle"|"running"|"waiting"|"stopped"
---@field task? string
---@field text? string
---@field activity? string
---@field queued integer
---@field held? sage.Held
---@field flow? { name: string, step: string }
---@field requests sage.Request[]
---@field last? { id: string, status: string, error?: string, finished_at: number }

---@alias sage.Held { reason: string, until?: number }
---@alias sage.Step { name: string, status: string, needs: string[], runtime: string, reason?: string }
---@alias sage.Flow { name: string, status: string, steps: sage.Step[] }
---@alias sage.Vendor { runtime: string, summary: string, warning?: string, held?: sage.Held, windows: table[] }

local M = {}

M.INSTALL = "install sage (see :help sage-install), or set vim.g.sage.cmd"

---@type sage.Agent[]
M.agents = {}
---@type sage.Flow[]
M.flows = {}
---@type sage.Vendor[]
M.vendors = {}

local client_id ---@type integer?
local folder ---@type lsp.WorkspaceFolder
local waiting = {} ---@type function[]? until the first list of agents has come
local listeners =
  { agents = {}, overview = {}, events = {}, open = {}, connected = {}, comments = {} }

---@return { cmd: string[], autostart: boolean }
function M.options()
  return vim.tbl_extend("keep", vim.g.sage or {}, { cmd = { "sage-lsp" }, autostart = true })
end

---@alias sage.Topic "agents"|"overview"|"events"|"open"|"connected"|"comments"

---@param topic sage.Topic
---@param listener function
function M.on(topic, listener)
  table.insert(listeners[topic], listener)
end

---@param topic sage.Topic
function M.tell(topic, ...)
  for _, listener in ipairs(listeners[topic]) do
    listener(...)
  end
end

--- Neovim 0.12 gives `vim.NIL` for a null, and that is true.
local function without_nulls(value)
  if type(value) == "table" then
    return vim.tbl_map(without_nulls, value)
  end
  if value ~= vim.NIL then
    return value
  end
end

local function announce(agents)
  local before = M.agents
  M.agents = agents
  M.tell("agents", before)
end

local function announce_overview(news)
  local before = M.vendors
  M.flows, M.vendors = news.flows, news.vendors
  M.tell("overview", before)
end

--- The agents after some news of them, parents before their children.
local function updated(news)
  local named, listed = {}, {}
  for _, agent in ipairs(vim.list_extend(news.reset and {} or { unpack(M.agents) }, news.agents)) do
    named[agent.name] = agent
  end
  for _, name in ipairs(news.removed) do
    named[name] = nil
  end
  local lineage = {}
  for name, agent in pairs(named) do
    local above, seen = named[agent.parent], { [name] = true }
    lineage[name] = name
    while above and not seen[above.name] do -- parents edited by hand may form a ring
      seen[above.name], lineage[name] = true, above.name .. " " .. lineage[name]
      above = named[above.parent]
    end
    table.insert(listed, agent)
  end
  table.sort(listed, function(one, other)
    return lineage[one.name] < lineage[other.name]
  end)
  return listed
end

local handlers = {
  ["sage/agents"] = function(_, params)
    announce(updated(without_nulls(params)))
    if waiting then
      local ready = waiting
      waiting = nil
      M.tell("connected")
      for _, resume in ipairs(ready) do
        resume(true)
      end
    end
  end,
  ["sage/overview"] = function(_, news)
    announce_overview(without_nulls(news))
  end,
  ["sage/events"] = function(_, batch)
    M.tell("events", batch)
  end,
  ["sage/open"] = function(_, params)
    M.tell("open", params)
  end,
}

--- A lens or a code action drops its command's result, and a merge's may be a conflict.
local commands = {
  ["sage.merge"] = function(offered)
    vim.cmd.Sage({ args = { "merge", offered.arguments[1].agent } })
  end,
}

local function working_folder()
  local path = vim.fn.getcwd(-1, -1)
  return { uri = vim.uri_from_fname(path), name = path }
end

local function command(verb, arguments)
  local argument = next(arguments) and arguments or vim.empty_dict()
  return { command = "sage." .. verb, arguments = { argument } }
end

local function execute(client, verb, arguments, callback)
  client:request("workspace/executeCommand", command(verb, arguments), callback)
end

local function exited()
  client_id, waiting = nil, {}
  announce({})
  announce_overview({ flows = {}, vendors = {} })
end

---@return vim.lsp.Client?
function M.client()
  return client_id and vim.lsp.get_client_by_id(client_id)
end

--- Start the server, unless it is running. Tells whether it is now.
---@return boolean
function M.start()
  local cmd = M.options().cmd
  if not client_id and vim.fn.executable(cmd[1]) == 1 then
    folder = working_folder()
    client_id = vim.lsp.start({
      name = "sage",
      cmd = cmd,
      workspace_folders = { folder },
      init_options = { approvals = false, progress = false, documents = false },
      handlers = handlers,
      commands = commands,
      on_init = function(client)
        execute(client, "subscribe", { changes = true, overview = true }, function() end)
      end,
      on_exit = vim.schedule_wrap(exited),
    }, { attach = false })
  end
  return client_id ~= nil
end

--- Move the server to the working folder, so that it shows that project's agents.
function M.follow_folder()
  local client, now = M.client(), working_folder()
  if client and now.uri ~= folder.uri then
    local event = { added = { now }, removed = { folder } }
    client:notify("workspace/didChangeWorkspaceFolders", { event = event })
    folder = now
  end
end

--- In a flow: wait until the agents are known.
function M.connect()
  if not M.start() then
    flow.refuse(("%s was not found; %s"):format(M.options().cmd[1], M.INSTALL))
  end
  if waiting then
    flow.await(function(resume)
      table.insert(waiting, resume)
    end)
  end
end

--- In a flow: run `sage.VERB`, and return its result or else its refusal.
---@param verb string
---@param arguments table
---@return table? result, { message: string, data?: { code: string } }? refusal
function M.try(verb, arguments)
  M.connect()
  local answer = flow.await(function(resume)
    execute(M.client(), verb, arguments, function(refusal, result)
      resume(without_nulls({ result = result, refusal = refusal }))
    end)
  end)
  return answer.result, answer.refusal
end

--- In a flow: run `sage.VERB`. A refusal is shown, and ends the flow.
---@param verb string
---@param arguments table
---@return table
function M.call(verb, arguments)
  local result, refusal = M.try(verb, arguments)
  return result or flow.refuse(assert(refusal).message)
end

--- An agent's slash commands. Completion cannot be put off, so this waits, for a second at most.
---@param name string
---@return { name: string, description: string }[]
function M.slash_commands(name)
  local client, asked = M.client(), command("commands", { agent = name })
  local answer = client and client:request_sync("workspace/executeCommand", asked, 1000)
  return answer and answer.result and answer.result.commands or {}
end

---@param name string?
---@param agents? sage.Agent[]
---@return sage.Agent?
function M.agent(name, agents)
  return vim.iter(agents or M.agents):find(function(agent)
    return agent.name == name
  end)
end

--- In a flow: an agent that must exist. For a known one there is no wait, during which the
--- user's next keys would go to the wrong window.
---@param name string
---@return sage.Agent
function M.require(name)
  return M.agent(name) or M.call("status", { agent = name }).agents[1]
end

return M
