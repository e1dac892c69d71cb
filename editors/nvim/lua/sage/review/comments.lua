--- The comments on agents' work: under their lines, and in the quickfix list.
local files = require("sage.files")
local flow = require("sage.flow")
local server = require("sage.server")
local view = require("sage.view")

local M = {}

---@class sage.Comment
---@field id string
---@field from string
---@field path string
---@field start integer
---@field end integer
---@field text string
---@field outdated boolean
---@field state "open"|"sent"

local namespace = vim.api.nvim_create_namespace("sage.comments")
local known = {} ---@type table<string, { root: string, comments: sage.Comment[] }> by agent

local function worded(comment)
  local author = comment.from == "cli" and "" or comment.from .. ": "
  local sent = comment.state == "sent" and " (sent)" or ""
  return author .. comment.text .. (comment.outdated and " (its lines have changed)" or "") .. sent
end

--- The comments on a file that have not been sent.
---@param file string? its real path
---@return sage.Comment[]
function M.on_file(file)
  local found = {}
  for _, review in pairs(known) do
    for _, comment in ipairs(review.comments) do
      if comment.state == "open" and vim.fs.joinpath(review.root, comment.path) == file then
        table.insert(found, comment)
      end
    end
  end
  return found
end

--- Virtual lines do not wrap by themselves.
local function wrapped(text, width)
  local lines = {}
  for paragraph in vim.gsplit(text, "\n") do
    table.insert(lines, "")
    for word in paragraph:gmatch("%s*%S+") do
      if lines[#lines] ~= "" and vim.fn.strdisplaywidth(lines[#lines] .. word) > width then
        table.insert(lines, vim.trim(word))
      else
        lines[#lines] = lines[#lines] .. word
      end
    end
  end
  return lines
end

local function put(buffer, line, lines)
  local row = math.min(math.max(line, 1), vim.api.nvim_buf_line_count(buffer)) - 1
  vim.api.nvim_buf_set_extmark(buffer, namespace, row, 0, { virt_lines = lines })
end

--- Show a file's comments in a buffer. In a diff, blank lines keep the other side level.
---@param buffer integer
---@param file string?
---@param other? { buffer: integer, facing: fun(line: integer): integer }
function M.draw(buffer, file, other)
  local shown = vim.fn.getwininfo(vim.fn.bufwinid(buffer))[1]
  local width = math.max(shown and shown.width - shown.textoff - 3 or 70, 20)
  for _, each in ipairs({ buffer, other and other.buffer }) do
    vim.api.nvim_buf_clear_namespace(each, namespace, 0, -1)
  end
  for _, comment in ipairs(M.on_file(file)) do
    local lines = vim.tbl_map(function(line)
      return { { "┃ " .. line, "SageComment" } }
    end, wrapped(worded(comment), width))
    put(buffer, comment["end"], lines)
    if other then
      put(other.buffer, other.facing(comment["end"]), vim.fn["repeat"]({ { { "" } } }, #lines))
    end
  end
end

local function quickfix_of(agent)
  local review, items = known[agent], {}
  for _, comment in ipairs(review and review.comments or {}) do
    local item = { text = worded(comment), user_data = { sage_agent = agent } }
    if comment.path ~= "" then
      item.filename, item.module = vim.fs.joinpath(review.root, comment.path), comment.path
      item.lnum = math.max(comment.start, 1)
    end
    table.insert(items, item)
  end
  return { title = "Comments for " .. agent, items = items }
end

local function is_listed(agent)
  return vim.fn.getqflist({ title = 0 }).title == quickfix_of(agent).title
end

--- In a flow: read an agent's comments again, and show them wherever they are shown.
---@param agent string
---@return sage.Comment[]
function M.read(agent)
  known[agent] = server.agent(agent) and server.try("review", { agent = agent }) or nil
  for _, info in ipairs(vim.fn.getbufinfo({ bufloaded = 1 })) do
    if files.of(info.bufnr) and info.changed == 0 then -- in a changed one, the marks have moved
      M.draw(info.bufnr, files.of(info.bufnr))
    end
  end
  if is_listed(agent) then
    vim.fn.setqflist({}, "u", quickfix_of(agent))
  end
  server.tell("comments", agent)
  return known[agent] and known[agent].comments or {}
end

--- In a flow: put an agent's comments in the quickfix list, and open that.
---@param agent string
function M.list(agent)
  local count = #M.read(agent)
  if count == 0 then
    return view.say("There are no comments for " .. agent)
  end
  if not is_listed(agent) then
    vim.fn.setqflist({}, " ", quickfix_of(agent))
  end
  vim.cmd("botright copen " .. math.min(count + 1, 8))
end

server.on("agents", function(before)
  for _, agent in ipairs(server.agents) do
    local was = server.agent(agent.name, before) or {}
    if
      agent.review and not vim.deep_equal({ agent.review, agent.last }, { was.review, was.last })
    then
      flow.run(M.read, agent.name)
    end
  end
  for name in pairs(known) do
    if not server.agent(name) then
      flow.run(M.read, name)
    end
  end
end)

---@param group integer
function M.start(group)
  vim.api.nvim_create_autocmd({ "BufReadPost", "BufWritePost" }, {
    group = group,
    callback = function(event)
      local file = next(known) and files.of(event.buf)
      for name, review in pairs(file and known or {}) do
        if #M.on_file(file) > 0 and vim.fs.relpath(review.root, file or "") then
          flow.run(M.read, name) -- the lines may have moved
        end
      end
    end,
  })
end

return M
